//! What the tests of every kernel share.

#![allow(dead_code, unused_imports, reason = "each test program uses only a part")]

#[path = "../../../tir/examples/common/mod.rs"]
mod examples;

pub use examples::{Output, random};
use ptx_kernels::{Calls, Kernels};
use tir::runtime::Simulator;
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
