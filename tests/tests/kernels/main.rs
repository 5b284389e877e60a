//! The kernel library, the GEMM examples, and the quality of the direct back end's code.

mod copy_ring;
mod descriptors;
#[path = "../../src/examples.rs"]
mod examples;
mod fragments;
mod gemm;
mod instruction_descriptors;
mod main_loop;
mod mutants;
mod operand_rings;
mod optimizer;
mod pairs;
mod pieces;
mod sass;
mod schedule;
mod staging;

use tests::BACKENDS;
use tir::prelude::*;
use tir::runtime::{Arguments, Buffer, BufferElement, Device, Simulator};
use tir::{Compiled, FindingKind};

/// The library and the examples must give no warning.
fn strict() -> Simulator {
    Simulator::new().strict(true)
}

/// A kernel of one block, whose one parameter is a buffer.
fn block<T: BufferElement>(
    target: Target,
    threads: u32,
    body: impl FnOnce(&Kernel, Ptr<T>),
) -> Compiled {
    let module = Module::build("test", |k| {
        let data = k.param::<Ptr<T>>("data");
        k.device_entry(Launch::new(1, threads), || body(k, data));
    });
    module.unwrap().compile(target).unwrap().with_line_info()
}

fn call(
    device: &Device,
    compiled: &Compiled,
    backend: Backend,
    arguments: impl Arguments,
) -> tir::runtime::Result<()> {
    if backend != Backend::Direct {
        tests::tools();
    }
    device.load(compiled, backend)?.call("test", arguments)?;
    device.synchronize()
}

/// What the buffer holds after a run.
fn run<T: BufferElement>(compiled: &Compiled, backend: Backend, data: &[T]) -> Vec<T> {
    let device = strict().open();
    let data: Buffer<T> = device.upload(data).unwrap();
    call(&device, compiled, backend, &data).unwrap_or_else(|error| panic!("{error}"));
    data.read().unwrap()
}

/// Both back ends turn `data` into `expected`.
#[track_caller]
fn assert_computes<T: BufferElement + PartialEq + std::fmt::Debug>(
    compiled: &Compiled,
    data: &[T],
    expected: &[T],
) {
    for backend in BACKENDS {
        pretty_assertions::assert_eq!(run(compiled, backend, data), expected, "from {backend}");
    }
}

/// What `body` writes in a block of 384 threads has one mistake, which is placed in the caller's
/// file rather than in the library.
#[track_caller]
fn assert_refused<R>(kind: FindingKind, words: &str, body: impl FnOnce(&Kernel) -> R) {
    let caller = std::panic::Location::caller();
    let module = Module::build("test", |k| k.device_entry(Launch::new(1, 384), || _ = body(k)));
    let error = module.and_then(|module| module.compile(Target::Sm100a)).expect_err(words);
    let [finding] = error.findings() else { panic!("{error}") };
    assert!(finding.kind == kind && finding.message.contains(words), "{error}");
    assert_eq!(finding.location.as_ref().unwrap().file, caller.file(), "{error}");
}
