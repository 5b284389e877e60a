//! What the tests of every kernel share.

#![allow(dead_code, unused_imports, reason = "each test program uses only a part")]

#[path = "../../../tir/examples/common/mod.rs"]
mod examples;
mod host;

pub use examples::{Output, random};
pub use host::Host;
use ptx_kernels::{Calls, Kernels};
use tir::runtime::{Buffer, Result, Simulator};
use tir::{Backend, Target};

/// Whether `cargo xtask sweep` asked for more sizes and seeds than the test command has time for.
pub fn is_sweep() -> bool {
    std::env::var_os("TIR_SWEEP").is_some()
}

/// The kernels for `target` on a simulator that takes warnings for errors.
pub fn strict(target: Target, seed: u64) -> Kernels {
    let device = Simulator::new().architecture(target).strict(true).seed(seed).open();
    Kernels::new(&device).with_target(target)
}

/// [`strict`] kernels from both back ends, under several seeds.
pub fn runs(target: Target) -> Vec<Kernels> {
    tests::tools();
    let mut runs = vec![(Backend::Direct, 0), (Backend::Direct, 1), (Backend::Nvrtc, 2)];
    if is_sweep() {
        runs.extend((3..7).flat_map(|seed| tests::BACKENDS.map(|backend| (backend, seed))));
    }
    runs.into_iter().map(|(backend, seed)| strict(target, seed).with_backend(backend)).collect()
}

/// From both back ends, the calls' kernels have no spill, stack frame or serialised `wgmma`.
pub fn assert_assembles_cleanly(calls: &Calls) {
    assert_ne!(calls.modules().count(), 0);
    calls.modules().flat_map(tests::assemble).for_each(|binary| tests::assert_clean(&binary));
}

/// The call failed, with `reason` in its message.
#[track_caller]
pub fn assert_refused(outcome: Result<impl std::fmt::Debug>, reason: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(reason), "expected `{reason}` in: {message}");
}

/// An array that has 4 GiB of zeros before `values`, so that an offset in 32 bits cannot reach them.
/// The host gives the zeros no memory unless they are touched.
pub fn beyond_4_gib<T: Host>(kernels: &Kernels, values: &[T]) -> Buffer<T> {
    let zeros = (1 << 32) / size_of::<T>();
    let array = kernels.device().zeros(zeros + values.len()).unwrap();
    array.slice(zeros..).unwrap().write(values).unwrap();
    array
}
