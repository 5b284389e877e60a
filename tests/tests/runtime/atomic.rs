//! `atomic_update` loses nothing, and never computes from a second load.

use tir::library::Word;
use tir::prelude::*;
use tir::runtime::{BufferElement, Device, Simulator};
use tir::{Compiled, Data};

use crate::{compile, examples, load};

/// Runs `f(data)` under a schedule. Plain loads beside atomics are races, so nothing checks for them.
fn run<T: BufferElement>(compiled: &Compiled, backend: Backend, seed: u64, data: &[T]) -> Vec<T> {
    let device = Simulator::new().seed(seed).checks(false).open();
    let buffer = device.upload(data).unwrap();
    device.load(compiled, backend).unwrap().call("f", &buffer).unwrap();
    buffer.read().unwrap()
}

fn kernel<T: Word>(launch: Launch, body: impl FnOnce(&Kernel, Ptr<T>)) -> Compiled {
    compile(|k| {
        let data = k.param::<Ptr<T>>("data");
        k.device_entry(launch, || body(k, data));
    })
}

/// The loads from global memory in PTX, and how many of them have a guard.
fn loads(ptx: &str) -> (usize, usize) {
    let lines = || ptx.lines().filter(|line| line.contains("ld.") && line.contains(".global"));
    (lines().count(), lines().filter(|line| line.contains('@')).count())
}

const BLOCKS: u32 = 200;
const TILES: u32 = 16;

/// Every block adds to every tile, each from its own start. A tile is one element to a thread.
fn staggered(add: impl Fn(&Kernel, Ptr<f32>, Reg<f32>)) -> Compiled {
    kernel(Launch::new(BLOCKS, 2), |k, data| {
        k.for_(0..TILES, |turn: Reg<u32>| {
            let element = (k.block_index() + turn) % TILES * 2 + k.thread_index();
            add(k, data + element, (k.block_index() % 4 + 1).cast::<f32>() * 0.5);
        });
    })
}

const TOTALS: [f32; 2 * TILES as usize] = [BLOCKS as f32 * 1.25; 2 * TILES as usize];

#[test]
fn staggered_blocks_lose_nothing_under_any_schedule() {
    tests::tools();
    let compiled =
        staggered(|_, slot, delta| _ = slot.atomic_update(|_| (slot.load() + delta).min(1e6)));
    for seed in 0..12 {
        let backend = if seed % 6 == 5 { Backend::Nvrtc } else { Backend::Direct };
        assert_eq!(run(&compiled, backend, seed, &TOTALS.map(|_| 0.0)), TOTALS, "seed {seed}");
    }
}

#[test]
fn a_loop_with_a_stale_reload_is_caught() {
    let stale = staggered(|k, slot, delta| {
        let compared = k.reg::<u32>();
        let seen = k.reg::<u32>();
        k.loop_(|| {
            let new = (slot.load() + delta).min(1e6);
            ptx!(k, {
                ld.relaxed.gpu.global.b32 compared, [slot];
                atom.global.cas.b32 seen, [slot], compared, new;
            });
            k.break_if(seen.eq(compared));
        });
    });
    let loses = |seed| run(&stale, Backend::Direct, seed, &TOTALS.map(|_| 0.0)) != TOTALS;
    assert!((1..12).any(loses));
    let device = Device::simulator();
    let error = load(&device, &stale).call("f", &device.upload(&TOTALS).unwrap()).unwrap_err();
    assert_eq!(error.fault().unwrap().kind, tir::runtime::FaultKind::Race);
}

#[test]
fn the_plain_loop_holds_no_reload() {
    tests::tools();
    let example = examples::atomic_update::module().unwrap().compile(Target::Sm80).unwrap();
    let reloading = staggered(|_, slot, delta| _ = slot.atomic_update(|_| slot.load() + delta));
    for compiled in [&example, &reloading] {
        for backend in tests::BACKENDS {
            let ptx = compiled.ptx_from(backend).unwrap();
            // NVRTC unrolls the outer loop. Each copy has its one load, and then a label.
            assert_eq!(loads(&ptx), (ptx.matches(".cas.").count(), 0), "{ptx}");
            for after_load in ptx.split("ld.relaxed").skip(1) {
                assert!(after_load.split_once("atom.").unwrap().0.contains(":\n"), "{ptx}");
            }
        }
    }
}

#[derive(Debug, PartialEq)]
enum Load {
    Forwarded,
    Kept,
    Selected,
}

/// What becomes of the load of `data[other(i, j)]` in an update of `data[2 * i]`. Run with `i` 3
/// and `j` 6, it must read `data[expected]`.
#[track_caller]
fn classify(other: impl Fn(&Kernel, Reg<u32>, Reg<u32>) -> Reg<u32>, expected: u32) -> Load {
    let compiled = compile(|k| {
        let data = k.param::<Ptr<u32>>("data");
        let [i, j] = ["i", "j"].map(|name| k.param::<Reg<u32>>(name));
        k.device_entry(Launch::new(1, 1), || {
            let i = i + k.thread_index();
            (data + i * 2).atomic_update(|_| (data + other(k, i, j)).load() + 1000);
        });
    });
    let device = Device::simulator();
    let data = device.upload(&(0..16).collect::<Vec<u32>>()).unwrap();
    load(&device, &compiled).call("f", (&data, 3_u32, 6_u32)).unwrap();
    assert_eq!(data.read().unwrap()[6], expected + 1000);
    match loads(&compiled.ptx()) {
        (1, 0) => Load::Forwarded,
        (2, 0) => Load::Kept,
        (2, 1) => Load::Selected,
        other => panic!("{other:?} loads"),
    }
}

#[test]
fn a_load_is_forwarded_kept_or_selected_by_what_can_be_proved() {
    assert_eq!(classify(|_, i, _| i * 2, 6), Load::Forwarded);
    assert_eq!(classify(|_, i, j| (i + j + 1) + (i - j) - 1, 6), Load::Forwarded);
    assert_eq!(
        classify(|k, i, _| (i << 1) + k.thread_index() - k.thread_index(), 6),
        Load::Forwarded
    );
    assert_eq!(classify(|_, i, _| i * 2 + 1, 7), Load::Kept);
    assert_eq!(classify(|_, i, _| i * 2 - 4, 2), Load::Kept);
    assert_eq!(classify(|_, _, j| j * 2 + 1, 13), Load::Kept);
    assert_eq!(classify(|_, _, j| j, 6), Load::Selected);
    assert_eq!(classify(|_, _, j| j + 2, 8), Load::Selected);
    let changed_on_one_path = |k: &Kernel, i: Reg<u32>, j: Reg<u32>| {
        let index = i * 2;
        k.if_(j.eq(6), || index.set(1));
        index
    };
    assert_eq!(classify(changed_on_one_path, 1), Load::Selected);
    let changed_in_a_loop = |k: &Kernel, i: Reg<u32>, j: Reg<u32>| {
        let mut index = i * 2 - 1;
        k.for_(range(0, j), |_| index += 1);
        index
    };
    assert_eq!(classify(changed_in_a_loop, 11), Load::Selected);
}

#[test]
fn what_a_later_turn_changes_is_not_taken_as_the_same() {
    let compiled = kernel::<u32>(Launch::new(1, 1), |k, data| {
        let fixed = k.thread_index();
        let mut moving = k.thread_index();
        k.for_(0..3, |_: Reg<u32>| {
            (data + fixed).atomic_update(|current| current + (data + moving).load());
            moving += 1;
        });
    });
    assert_eq!(run(&compiled, Backend::Direct, 0, &[1, 20, 300_u32])[0], 322);
}

#[test]
fn a_load_that_is_the_element_only_at_run_time_loses_nothing() {
    tests::tools();
    type Read = fn(&Kernel, Ptr<u32>) -> Reg<u32>;
    let reads: [Read; 4] = [
        |k, data| (data + k.read_special(special::CTAID_Y) + 1).load(),
        |_, data| (data.to_generic() + 1).load(),
        |k, data| {
            let from = data + k.read_special(special::CTAID_Y);
            let pair = k.regs::<u32, 2>();
            ptx!(k, ld.global.v2.u32 pair, [from]);
            pair[0] + pair[1]
        },
        |k, data| {
            let wide = k.var(7_u64);
            let always = k.lane().lt(32);
            ptx!(k, #[preserve_dst] @always ld.global.u32 wide, [data + 4]);
            wide.cast()
        },
    ];
    for (read, backend) in reads.into_iter().flat_map(|it| tests::BACKENDS.map(|b| (it, b))) {
        let compiled = kernel(Launch::new(20, 3), |k, data: Ptr<u32>| {
            (data + 1).atomic_update(|_| read(k, data) + 1);
        });
        assert_eq!(run(&compiled, backend, 3, &[0, 0_u32]), [0, 60]);
    }
}

fn counts<T: Word + BufferElement>(start: T, end: T, step: fn(&Kernel, Reg<T>) -> Reg<T>) {
    let compiled = kernel(Launch::new(5, 40), |k, data: Ptr<T>| {
        (data + 1).atomic_update(|current| step(k, current));
    });
    for backend in tests::BACKENDS {
        let bits = run(&compiled, backend, 2, &[start; 3]).into_iter().map(Data::to_raw);
        assert_eq!(bits.collect::<Vec<_>>(), [start, end, start].map(Data::to_raw));
    }
}

#[test]
fn every_width_of_integer_and_float_is_updated() {
    tests::tools();
    counts(-100_i16, 100, |_, x| x + 1);
    counts(1_u32, 601, |_, x| x + 3);
    counts(0_u64, 200 << 40, |_, x| x + (1 << 40));
    counts(0.5_f64, 50.5, |_, x| x + 0.25);
    counts(f16::ZERO, f16::from_f32(200.0), |_, x| (x.cast::<f32>() + 1.0).cast());
    counts(bf16::ZERO, bf16::from_f32(200.0), |_, x| (x.cast::<f32>() + 1.0).cast());
}

#[test]
fn bits_are_compared_so_a_nan_ends_the_loop() {
    tests::tools();
    counts(f32::from_bits(0x7fc0_0000), f32::from_bits(0x7fc0_00c8), |_, x| {
        (x.bitcast::<u32>() + 1).bitcast()
    });
}

#[test]
fn a_vector_is_updated_lane_by_lane_and_the_old_values_are_returned() {
    let compiled = kernel(Launch::new(6, 7), |k, data: Ptr<u32>| {
        let old = data.atomic_update_vector::<4>(|lane, _| {
            let all = k.regs::<u32, 4>();
            ptx!(k, ld.global.v4.u32 all, [data]);
            all[lane] + (lane as u32 + 1)
        });
        // Every thread saw another count, so each writes its own place.
        (data + 4 + old[0]).store(1);
    });
    let expected = [&[42, 84, 126, 168][..], &[1; 42]].concat();
    assert_eq!(run(&compiled, Backend::Direct, 5, &[0_u32; 46]), expected);
}

#[test]
fn shared_memory_is_updated_too() {
    let compiled = kernel(Launch::new(1, 96), |k, data: Ptr<u32>| {
        let most = k.shared::<u32>("most", 1);
        let first = k.thread_index().eq(0);
        k.if_(first, || most.store(0));
        ptx!(k, bar.sync 0);
        most.atomic_update(|_| most.load() + k.thread_index());
        ptx!(k, bar.sync 0);
        k.if_(first, || data.store(most.load()));
    });
    assert_eq!(run(&compiled, Backend::Direct, 4, &[0_u32]), [95 * 48]);
}

#[test]
fn a_read_that_cannot_be_forwarded_is_refused() {
    type Read = tir::Func<Ptr<u32>, Reg<u32>>;
    let refusal = |body: fn(&Kernel, Ptr<u32>, Read)| {
        let m = ModuleBuilder::new();
        let read = m.private("read", |_, from: Ptr<u32>| from.load());
        m.exposed("f", |k| {
            let data = k.param("data");
            k.device_entry(Launch::new(1, 1), || body(k, data, read));
        });
        m.finish().unwrap_err().to_string()
    };
    let call = refusal(|k, data, read| _ = data.atomic_update(|_| k.call(read, data)));
    assert!(call.contains("could load the element of an `atomic_update` a second time"), "{call}");
    let half =
        refusal(|_, data, _| _ = data.atomic_update(|_| (data.cast::<u16>() + 1).load().cast()));
    assert!(half.contains("at another width"), "{half}");
    let local = refusal(|k, _, _| _ = k.local::<u32>("mine", 1).atomic_update(|x| x));
    assert!(local.contains("only global and shared memory have atomics"), "{local}");
}
