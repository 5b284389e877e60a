//! What only the simulator does.

use tir::prelude::*;
use tir::runtime::{Device, FaultKind, Simulator};

use crate::{compile, load};

#[test]
fn a_fault_names_the_thread_the_parameter_and_the_line_of_rust() {
    tests::tools();
    let line = line!() + 3;
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("counts");
        k.device_entry(Launch::new(1, 5), || (out + k.thread_index()).store(1));
    });
    for backend in tests::BACKENDS {
        let device = Device::simulator();
        let program = device.load(&compiled, backend).unwrap();
        let error = program.call("f", &device.zeros::<u32>(4).unwrap()).unwrap_err();
        let fault = error.fault().unwrap();
        assert_eq!((fault.kind, fault.place.thread), (FaultKind::OutOfBounds, [4, 0, 0]));
        assert_eq!(std::error::Error::source(&error).unwrap().to_string(), fault.to_string());
        let text = error.to_string();
        assert!(
            text.contains(&format!("{}:{line}", file!())) && text.contains("`counts`"),
            "{text}"
        );
    }
}

#[test]
fn the_options_reach_the_simulator() {
    let racy = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 256), || out.store(k.thread_index() / 32));
    });
    let run = |simulator: Simulator| {
        let device = simulator.open();
        let out = device.zeros::<u32>(1).unwrap();
        let outcome = load(&device, &racy).call("f", &out);
        outcome.map(|_| out.read().unwrap()[0]).map_err(|error| error.fault().unwrap().kind)
    };
    assert_eq!(run(Simulator::new()), Err(FaultKind::Race));
    let unchecked = || Simulator::new().checks(false);
    let winners = || (1..9).map(|seed| run(unchecked().seed(seed)).unwrap()).collect::<Vec<_>>();
    assert_eq!(winners(), winners());
    assert!(winners().iter().any(|&winner| winner != winners()[0]));
    let endless = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 1), || k.loop_(|| out.store(out.load() + 1)));
    });
    let device = Simulator::new().step_limit(1000).open();
    let error = load(&device, &endless).call("f", &device.zeros::<u32>(1).unwrap()).unwrap_err();
    assert_eq!(error.fault().unwrap().kind, FaultKind::StepLimit);
}

#[test]
fn output_can_be_captured() {
    let compiled =
        compile(|k| k.device_entry(Launch::new(2, 1), || k.printf("%u\n", k.block_index())));
    let device = Simulator::new().capture_output().open();
    load(&device, &compiled).call("f", ()).unwrap();
    assert_eq!([device.take_output(), device.take_output()], ["0\n1\n", ""]);
}

#[test]
fn a_warning_can_be_taken_or_made_an_error() {
    let line = line!() + 5;
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 64), || {
            let is_first = (out + 64).load().eq(k.thread_index() / 32);
            k.if_(is_first, || ptx!(k, bar.sync 0));
            (out + k.thread_index()).store(1);
        });
    });
    let run = |simulator: Simulator| {
        let device = simulator.open();
        let out = device.zeros::<u32>(65).unwrap();
        let program = load(&device, &compiled);
        tir::take_warnings(|| program.call("f", &out).map(drop))
    };
    let (outcome, warnings) = run(Simulator::new());
    outcome.unwrap();
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert_eq!(warning.fault.as_ref().unwrap().kind, FaultKind::DivergentBarrier);
    assert_eq!(warning.location.as_ref().unwrap().line, line);
    assert!(warning.to_string().starts_with("warning[divergent_barrier]"), "{warning}");

    let (outcome, warnings) = run(Simulator::new().strict(true));
    assert_eq!(outcome.unwrap_err().fault().unwrap().kind, FaultKind::DivergentBarrier);
    assert_eq!(warnings, []);
}

#[test]
fn a_programmatic_kernel_overlaps_only_the_launch_just_before_it() {
    let reads_early = compile(|k| {
        let x = k.param::<Ptr<u32>>("x");
        k.device_entry(Launch::new(1, 1).programmatic(), || {
            let old = x.load();
            ptx!(k, griddepcontrol.wait);
            x.store(old + 1);
        });
    });
    let device = Device::simulator();
    let x = device.zeros::<u32>(1).unwrap();
    let early = load(&device, &reads_early);
    early.call("f", &x).unwrap();
    device.synchronize().unwrap();
    early.call("f", &x).unwrap();
    assert_eq!(x.read().unwrap(), [2]);
    early.call("f", &x).unwrap();
    assert_eq!(early.call("f", &x).unwrap_err().fault().unwrap().kind, FaultKind::Race);
}
