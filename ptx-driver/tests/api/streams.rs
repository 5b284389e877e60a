//! What orders work on two streams, and what does not.

use crate::harness::*;

struct Scene {
    add: CUfunction,
    x: u64,
    y: u64,
}

impl Scene {
    fn new() -> Self {
        Self { add: function(KERNELS, c"add"), x: upload(&[10; 4]), y: upload(&[0; 4]) }
    }

    fn write_x(&self, stream: CUstream) {
        launch(self.add, 4, stream, &[self.x, self.x]);
    }

    fn read_x(&self, stream: CUstream) {
        launch(self.add, 4, stream, &[self.y, self.x]);
    }
}

fn pinned_word() -> *mut c_void {
    get!(cuMemAllocHost_v2(4))
}

type Make = fn() -> CUstream;

fn legacy() -> CUstream {
    DEFAULT
}

fn per_thread() -> CUstream {
    std::ptr::without_provenance_mut(2)
}

/// One stream writes and then another reads, with `between` in between.
fn hand_over(streams: [Make; 2], between: fn(CUstream, CUstream), races: bool) {
    let program = || {
        let scene = Scene::new();
        let [writer, reader] = streams.map(|make| make());
        scene.write_x(writer);
        between(writer, reader);
        scene.read_x(reader);
        match races {
            true => assert_eq!(code!(cuCtxSynchronize()), CUDA_ERROR_LAUNCH_FAILED),
            false => assert_eq!(read(scene.y), [12; 4]),
        }
    };
    run(program, |report| match races {
        true => _ = report.has_faults(&["race"]).says(&["error[race]", "reads it", "writes it"]),
        false => _ = report.is_quiet(),
    });
}

#[test]
fn only_the_legacy_stream_is_ordered_with_others_and_only_with_blocking_ones() {
    let pairs: [([Make; 2], bool); 8] = [
        ([legacy, blocking], false),
        ([blocking, legacy], false),
        ([per_thread, legacy], false),
        ([blocking, blocking], true),
        ([per_thread, blocking], true),
        ([legacy, non_blocking], true),
        ([non_blocking, legacy], true),
        ([non_blocking, non_blocking], true),
    ];
    pairs.into_iter().for_each(|(streams, races)| hand_over(streams, |_, _| {}, races));
}

#[test]
fn events_and_the_hosts_waits_order_streams() {
    let ways: [fn(CUstream, CUstream); 7] = [
        order,
        |writer, _| ok!(cuStreamSynchronize(writer)),
        |writer, _| ok!(cuStreamQuery(writer)),
        |_, _| ok!(cuCtxSynchronize()),
        |writer, _| {
            let event = get!(cuEventCreate(0));
            ok!(cuEventRecord(event, writer));
            ok!(cuEventSynchronize(event));
        },
        |writer, reader| {
            let third = non_blocking();
            order(writer, third);
            ok!(cuStreamDestroy_v2(writer));
            order(third, reader);
        },
        // Work on the legacy stream comes between two blocking streams.
        |_, _| ok!(cuMemsetD8_v2(get!(cuMemAlloc_v2(1)), 0, 1)),
    ];
    ways.into_iter().for_each(|between| hand_over([blocking; 2], between, false));
}

#[test]
fn a_wait_for_the_wrong_thing_orders_nothing() {
    let ways: [fn(CUstream, CUstream); 4] = [
        |writer, reader| order(reader, writer),
        |_, reader| ok!(cuStreamSynchronize(reader)),
        |_, _| ok!(cuStreamSynchronize(DEFAULT)),
        |_, reader| ok!(cuStreamWaitEvent(reader, get!(cuEventCreate(0)), 0)),
    ];
    ways.into_iter().for_each(|between| hand_over([non_blocking; 2], between, true));
}

#[test]
fn an_event_covers_only_the_work_before_it_even_if_that_is_repeated() {
    let program = || {
        let scene = Scene::new();
        let [writer, reader] = [(); 2].map(|()| non_blocking());
        scene.write_x(writer);
        order(writer, reader);
        scene.write_x(writer);
        scene.read_x(reader);
    };
    run(program, |report| _ = report.has_faults(&["race"]));
}

#[test]
fn reads_atomics_and_neighbouring_words_do_not_race() {
    run_quietly(|| {
        let Scene { add, x, y } = Scene::new();
        let count = function(KERNELS, c"count");
        let total = upload(&[0]);
        for at in 0..4 {
            let stream = non_blocking();
            launch(add, 1, stream, &[y + 4 * at, x]);
            launch(count, 8, stream, &[total]);
        }
        assert_eq!((read(y), read(total)), ([11; 4], [32]));
    });
}

#[test]
fn copies_memsets_and_frees_race_with_kernels_and_the_report_names_both() {
    type Second = fn(&Scene, CUstream);
    let cases: [(Second, &str, &str); 4] = [
        (|it, on| ok!(cuMemsetD32Async(it.x + 8, 0, 1, on)), "a memset on stream 0x", "byte 8 of"),
        (
            |it, on| ok!(cuMemcpyDtoDAsync_v2(it.x, it.x + 4, 4, on)),
            "a copy from device to device",
            "byte 0 of",
        ),
        (
            |it, on| ok!(cuMemcpyDtoHAsync_v2(pinned_word(), it.y + 4, 4, on)),
            "device to host",
            "byte 4 of",
        ),
        (|it, on| ok!(cuMemFreeAsync(it.x, on)), "cuMemFreeAsync on stream", "frees it"),
    ];
    for (second, name, detail) in cases {
        let program = || {
            let scene = Scene::new();
            scene.read_x(non_blocking());
            second(&scene, blocking());
        };
        let first = "earlier, the kernel `add` on the non-blocking stream 0x";
        run(program, |report| _ = report.has_faults(&["race"]).says(&[name, detail, first]));
    }
}

#[test]
fn stream_ordered_memory_is_not_there_for_another_stream_until_that_waits() {
    let program = || {
        let address = get!(cuMemAllocAsync(16, non_blocking()));
        ok!(cuMemsetD8Async(address, 0, 16, non_blocking()));
    };
    run(program, |report| _ = report.has_faults(&["race"]).says(&["cuMemAllocAsync", "allocates"]));
}

#[test]
fn addresses_that_are_used_again_bring_no_old_race() {
    run_quietly(|| {
        for _ in 0..1100 {
            let stream = non_blocking();
            let address = get!(cuMemAllocAsync(4, stream));
            ok!(cuMemsetD8Async(address, 0, 4, stream));
            ok!(cuMemFreeAsync(address, stream));
        }
    });
}

#[test]
fn relying_on_a_copy_from_pageable_memory_to_have_ended_is_a_warning() {
    let program = || {
        let scene = Scene::new();
        ok!(cuMemcpyHtoD_v2(scene.x, [1_u32].as_ptr().cast(), 4));
        scene.read_x(non_blocking());
    };
    run(program, |report| _ = report.has_faults(&[]).says(&["warning[race]", "pageable"]));
    let strict = Settings { strict: true, ..Settings::default() };
    run_with(strict, program, |report| _ = report.has_faults(&["race"]).says(&["error[race]"]));
    let unchecked = Settings { checks: false, ..Settings::default() };
    run_with(unchecked, program, |report| _ = report.is_quiet());
}

#[test]
fn events_time_work_and_a_host_function_runs_in_its_turn() {
    unsafe extern "C" fn double(word: *mut c_void) {
        assert_eq!(code!(cuCtxSynchronize()), CUDA_ERROR_NOT_PERMITTED);
        // SAFETY: it is the test's pinned word.
        unsafe { *word.cast::<u32>() *= 2 };
    }
    let program = || {
        let Scene { add, x, y } = Scene::new();
        let word = pinned_word();
        let stream = non_blocking();
        let [start, end] = [(); 2].map(|()| get!(cuEventCreate(0)));
        ok!(cuEventRecord(start, stream));
        launch(add, 1, stream, &[word as u64, x]);
        ok!(cuLaunchHostFunc(stream, Some(double), word));
        launch(add, 1, stream, &[y, word as u64]);
        ok!(cuEventRecord(end, stream));
        assert_eq!(read(y), [23]);
        assert!((0.25..0.26).contains(&get!(cuEventElapsedTime_v2(start, end))));
    };
    run(program, |report| _ = report.says(&["a callback may not call the driver"]));
}

#[test]
fn many_threads_share_a_context_and_each_has_its_own_current_one() {
    run_quietly(|| {
        let context = get!(cuCtxGetCurrent()) as usize;
        let total = upload(&[0]);
        let work = || {
            assert!(get!(cuCtxGetCurrent()).is_null());
            ok!(cuCtxPushCurrent_v2(context as sys::CUcontext));
            let scene = Scene::new();
            let count = function(KERNELS, c"count");
            for _ in 0..20 {
                scene.write_x(per_thread());
                launch(count, 1, per_thread(), &[total]);
            }
            assert_eq!(read(scene.x), [30; 4]);
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(work)));
        assert_eq!(read(total), [160]);
    });
}

#[test]
fn a_host_function_may_wait_for_a_thread_that_calls_the_driver() {
    unsafe extern "C" fn count_gpus(count: *mut c_void) {
        let counted = std::thread::spawn(|| get!(cuDeviceGetCount())).join().unwrap();
        // SAFETY: it is the test's variable.
        unsafe { *count.cast() = counted };
    }
    run_quietly(|| {
        let mut count = 0_i32;
        ok!(cuLaunchHostFunc(DEFAULT, Some(count_gpus), (&raw mut count).cast()));
        ok!(cuCtxSynchronize());
        assert_eq!(count, 1);
    });
}

#[test]
fn a_wait_for_earlier_work_of_a_stream_leaves_its_later_work_unordered() {
    for (offset, faults) in [(0, &[][..]), (4, &["race"])] {
        let program = || {
            let x = upload(&[0; 2]);
            let [first, second] = [(); 2].map(|()| non_blocking());
            let event = get!(cuEventCreate(0));
            ok!(cuMemsetD32Async(x, 1, 2, first));
            ok!(cuEventRecord(event, first));
            ok!(cuMemsetD32Async(x + 4, 2, 1, first));
            ok!(cuEventSynchronize(event));
            ok!(cuMemsetD32Async(x + offset, 3, 1, second));
        };
        run(program, |report| _ = report.has_faults(faults));
    }
}
