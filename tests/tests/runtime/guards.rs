//! Each guard, through each way to launch, on each kind of device.

use tir::Compiled;
use tir::prelude::*;
use tir::runtime::{Buffer, Device, Error, Function, Result, Simulator};

use crate::{assert_fails, compile, devices, load};

type Arguments<'a> = (&'a Buffer<u8>, u32);

type Way = fn(&Device, &Function, Arguments) -> Result<()>;

/// Direct, prepared, recorded in a graph, and updated in one.
const WAYS: [Way; 4] = [
    |_, function, arguments| function.call(arguments).map(drop),
    |_, function, arguments| function.prepare(arguments)?.launch(),
    |device, function, arguments| {
        let mut graph = device.graph();
        graph.record(|recorder| recorder.call(function, arguments))?;
        graph.launch()
    },
    |device, function, arguments| {
        let mut graph = device.graph();
        let other = device.zeros::<u8>(1)?;
        let recording = graph.record(|recorder| recorder.call(function, (&other, GOOD)))?;
        graph.launch()?;
        graph.update(recording, |recorder| recorder.call(function, arguments))?;
        graph.launch()
    },
];

/// A size that every kernel here takes.
const GOOD: u32 = 8;

/// `f(out, n)`, whose first thread writes `mark` to `out[0]`. `host` gives the launch.
fn marker(
    mark: u8,
    host: impl FnOnce(&Kernel, Ptr<u8>, Reg<u32>) -> Launch,
) -> impl FnOnce(&Kernel) {
    move |k| {
        let out = k.param::<Ptr<u8>>("out");
        let n = k.param::<Reg<u32>>("n");
        k.device_entry(host(k, out, n), || k.if_(k.global_index().eq(0), || out.store(mark)));
    }
}

fn first(buffer: &Buffer<u8>) -> u8 {
    buffer.slice(..1).unwrap().read().unwrap()[0]
}

/// Every way takes `good` and refuses `bad`, launching nothing.
#[track_caller]
fn assert_guards(device: &Device, compiled: &Compiled, good: Arguments, bad: Arguments, why: &str) {
    let function = load(device, compiled).function("f").unwrap();
    for way in WAYS {
        let refusal = way(device, &function, bad);
        assert!(matches!(refusal, Err(Error::Refused(_))), "{refusal:?}");
        assert_fails(refusal, why);
        assert_eq!(first(bad.0), 0);
        way(device, &function, good).unwrap();
        assert_eq!(first(good.0), 1);
        good.0.slice(..1).unwrap().write(&[0]).unwrap();
    }
}

#[track_caller]
fn assert_guards_size(compiled: &Compiled, good: u32, bad: u32, why: &str) {
    for device in devices() {
        let out = device.zeros::<u8>(1).unwrap();
        assert_guards(&device, compiled, (&out, good), (&out, bad), why);
    }
}

/// A buffer of 2³¹ bytes that costs no memory until it is touched.
fn huge(device: &Device) -> Buffer<u8> {
    let Some(stream) = device.stream().as_cudarc() else { return device.zeros(1 << 31).unwrap() };
    // SAFETY: only its first byte is ever read, and that is written here.
    let slice = unsafe { stream.alloc::<u8>(1 << 31) }.unwrap();
    let buffer = device.adopt(slice.into()).unwrap();
    buffer.slice(..1).unwrap().write(&[0]).unwrap();
    buffer
}

#[test]
fn narrow_indexing_refuses_a_buffer_that_it_could_overflow() {
    let m = ModuleBuilder::new();
    // The opt-in is in a helper, not in the function that is called.
    let index = m.private("index", |k, ()| k.global_index32());
    m.exposed("f", |k| {
        let out = k.param::<Ptr<u8>>("out");
        k.param::<Reg<u32>>("n");
        k.device_entry(Launch::new(1, 1), || (out + k.call(index, ())).store(1));
    });
    let narrow = m.finish().unwrap().compile(Target::Sm90).unwrap();
    for device in devices() {
        let all = huge(&device);
        let most = all.slice(..(1 << 31) - 1).unwrap();
        assert_guards(&device, &narrow, (&most, 0), (&all, 0), "`out` must have fewer than 2^31");
        let wide = compile(marker(1, |_, _, _| Launch::new(1, 1)));
        load(&device, &wide).call("f", (&all, 0_u32)).unwrap();
        assert_eq!(first(&all), 1);
    }
}

#[test]
fn narrow_indexing_refuses_a_grid_that_it_could_overflow() {
    let compiled = compile(marker(1, |k, _, n| {
        k.narrow_indexing();
        Launch::new(n, 4)
    }));
    assert_guards_size(&compiled, GOOD, (1 << 30) + 1, "cannot tell 4294967300 threads apart");
}

fn multiple_of_eight(k: &Kernel, _: Ptr<u8>, n: Reg<u32>) -> Launch {
    k.require((n % 8).eq(0), "`n` is a multiple of 8");
    Launch::new(1, 1)
}

#[test]
fn a_precondition_refuses_a_size_that_does_not_divide() {
    let why = "`f` requires: `n` is a multiple of 8, at tests/tests/runtime/guards.rs";
    assert_guards_size(&compile(marker(1, multiple_of_eight)), 1000, 1003, why);
}

#[test]
fn a_precondition_refuses_a_misaligned_buffer() {
    let compiled = compile(marker(1, |k, out, _| {
        k.require((out.addr() % 16).eq(0), "`out` is aligned");
        Launch::new(1, 1)
    }));
    for device in devices() {
        let buffer = device.zeros::<u8>(32).unwrap();
        let [good, bad] = [16, 8].map(|start| buffer.slice(start..).unwrap());
        assert_guards(&device, &compiled, (&good, 0), (&bad, 0), "`out` is aligned");
    }
}

#[test]
fn shared_memory_counts_static_with_dynamic() {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u8>>("out");
        let bytes = k.param::<Reg<u32>>("bytes");
        k.device_entry(Launch::new(1, 1).shared_bytes(bytes), || {
            let fixed = k.shared::<u8>("fixed", 40 << 10);
            let last = k.dynamic_shared::<u8>(16) + (bytes - 1);
            fixed.store(1);
            last.store(fixed.load());
            out.store(last.load());
        });
    });
    let room = (227 - 40) << 10;
    assert_guards_size(&compiled, room, room + 1, "40960 static and 191489 dynamic bytes");
    // Under 48 KiB by itself, and over it with the static array.
    assert_guards_size(&compiled, 16 << 10, u32::MAX, "more than the 232448 that a block can have");
}

#[test]
fn a_launch_must_fit_the_device_and_the_kernel() {
    let shaped = |launch: fn(Reg<u32>) -> Launch| compile(marker(1, move |_, _, n| launch(n)));
    assert_guards_size(&shaped(|n| Launch::new(n, 1).cluster(2, 1, 1)), 4, 3, "does not divide");
    assert_guards_size(&shaped(|n| Launch::new(1, n).max_threads(64)), 64, 65, "the kernel's 64");
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u8>>("out");
        let n = k.param::<Reg<u32>>("n");
        k.device_entry(Launch::new((1, n), 1), || {
            k.if_(k.read_special(special::CTAID_Y).eq(0), || out.store(1))
        });
    });
    assert_guards_size(&compiled, GOOD, 65536, "the grid [1, 65536, 1] is larger");
}

fn for_target(mark: u8, target: Target) -> Compiled {
    Module::build("f", marker(mark, |_, _, _| Launch::new(1, 1))).unwrap().compile(target).unwrap()
}

#[test]
fn a_module_with_no_code_for_the_device_is_refused_when_it_is_loaded() {
    for device in devices() {
        let variants = [Target::Sm100a, Target::Sm120].map(|target| for_target(1, target));
        let refusal = device.load_variants(&variants, Backend::Direct);
        assert!(matches!(&refusal, Err(Error::Refused(reasons)) if reasons.len() == 2));
        assert_fails(refusal, &format!("code for sm_100a does not run on {device}"));
    }
}

#[test]
fn a_device_runs_a_set_of_targets() {
    use Target::*;
    let runs = |gpu| {
        let device = Simulator::new().architecture(gpu).open();
        let targets = [Sm80, Sm90a, Sm100, Sm100a, Sm100f, Sm103f, Sm120f];
        targets.into_iter().filter(|&target| device.runs(target)).collect::<Vec<_>>()
    };
    assert_eq!(runs(Sm75), []);
    assert_eq!(runs(Sm90), [Sm80, Sm90a]);
    assert_eq!(runs(Sm100), [Sm80, Sm100, Sm100a, Sm100f]);
    assert_eq!(runs(Sm103), [Sm80, Sm100, Sm100f, Sm103f]);
    assert_eq!(runs(Sm121), [Sm80, Sm100, Sm120f]);
}

#[test]
fn the_first_variant_whose_guard_passes_is_used() {
    let even = |k: &Kernel, _, n: Reg<u32>| {
        k.require((n % 2).eq(0), "`n` is even");
        Launch::new(1, 1)
    };
    let variants = [
        for_target(9, Target::Sm100a),
        compile(marker(1, multiple_of_eight)),
        compile(marker(2, even)),
    ];
    for device in devices() {
        let function =
            device.load_variants(&variants, Backend::Direct).unwrap().function("f").unwrap();
        let out = device.zeros::<u8>(1).unwrap();
        for way in WAYS {
            for (n, variant) in [(16, 1), (18, 2)] {
                way(&device, &function, (&out, n)).unwrap();
                assert_eq!(first(&out), variant);
                assert_eq!(function.prepare((&out, n)).unwrap().variant(), usize::from(variant));
            }
            let message = way(&device, &function, (&out, 17)).unwrap_err().to_string();
            assert!(message.contains("multiple of 8") && message.contains("is even"), "{message}");
        }
    }
}
