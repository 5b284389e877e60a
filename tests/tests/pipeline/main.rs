//! From a builder to a cubin, through both back ends.

mod backends;
mod bind_target;
mod block_scaling;
mod building;
mod hazards;
mod manual;
mod operators;
mod predication;
mod repetition;
mod text;

use ptx_sim::{Device, LaunchConfig};
use tir::Compiled;
use tir::prelude::*;

/// A function whose one kernel, of `threads` threads, is given a buffer of words.
#[track_caller]
fn module(threads: u32, body: impl FnOnce(&Kernel, Ptr<u64>)) -> tir::Result<Module> {
    Module::build("test", |k| {
        let data = k.param("data");
        k.device_entry(Launch::new(1, threads), || body(k, data));
    })
}

#[track_caller]
fn compile(target: Target, threads: u32, body: impl FnOnce(&Kernel, Ptr<u64>)) -> Compiled {
    module(threads, body).unwrap().compile(target).unwrap()
}

/// Assembles the kernel and simulates it through both back ends, which must agree; returns the
/// buffer and what was printed.
fn run(compiled: &Compiled, threads: u32, data: &[u64]) -> (Vec<u64>, String) {
    let [direct, nvrtc] = tests::assemble(compiled).map(|binary| {
        let mut device = Device::new();
        let kernel =
            device.load(&binary.ptx).unwrap().kernel(compiled.kernels().next().unwrap()).unwrap();
        let buffer = device.upload(data).unwrap();
        device
            .launch(&kernel, LaunchConfig::new(1, threads), &[&buffer])
            .unwrap_or_else(|fault| panic!("{fault}"));
        (device.read(buffer).unwrap(), device.take_output())
    });
    pretty_assertions::assert_eq!(direct, nvrtc, "the back ends disagree");
    direct
}

/// The message of the one mistake in `result`.
#[track_caller]
fn mistake<T>(result: tir::Result<T>) -> String {
    let Err(error) = result else { panic!("no mistake was found") };
    assert_eq!(error.findings().len(), 1, "{error}");
    error.findings()[0].message.clone()
}
