//! What the examples share: the command line of tir's own, round a call of a ready kernel.

#![allow(dead_code, unused_imports, reason = "each example uses only a part")]

#[path = "../../../tir/examples/common/mod.rs"]
mod examples;

use std::process::ExitCode;

use clap::{Args, Parser};
use examples::Options;
pub use examples::{Output, random};
use ptx_kernels::{Calls, Kernels};
use tir::Target;
use tir::runtime::{Device, Result};

/// A problem that is ready to run.
pub struct Job {
    pub calls: Calls,
    /// Once the calls have run, gives each result with that of a plain Rust reference.
    pub outputs: Box<dyn FnOnce() -> Result<Vec<Output>>>,
}

/// Sets a problem up, given the example's own flags.
pub type Prepare<F> = fn(&Kernels, &F) -> Result<Job>;

/// Runs an example, for `target` unless `--target` names another.
pub fn main<F: Args>(name: &str, target: Target, prepare: Prepare<F>) -> ExitCode {
    let options = Options::<F>::parse();
    examples::finish(report(name, options.target.unwrap_or(target), &options, prepare))
}

/// What to print: the modules, or the verdict on a run.
fn report<F: Args>(
    name: &str,
    target: Target,
    options: &Options<F>,
    prepare: Prepare<F>,
) -> examples::Result<String> {
    let device =
        if options.emit.is_some() { Device::simulator() } else { options.device(target)? };
    let kernels = Kernels::new(&device).with_target(target).with_backend(options.backend);
    let Job { calls, outputs } = prepare(&kernels, &options.flags)?;
    if let Some(emit) = options.emit {
        return calls.modules().map(|module| emit.text(module, options.backend)).collect();
    }
    options.verdict(name, target, &device, calls.launch().and_then(|()| outputs()))
}
