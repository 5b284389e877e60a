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

/// An example, whose own command-line flags are `F`.
pub struct Example<F> {
    pub name: &'static str,
    /// The target, unless `--target` names another.
    pub target: Target,
    /// Sets the problem up.
    pub prepare: fn(&Kernels, &F) -> Result<Job>,
}

impl<F: Args> Example<F> {
    pub fn main(&self) -> ExitCode {
        examples::finish(self.report(&Options::parse()))
    }

    /// What it prints for a command line, such as `--target sm_90a --emit ptx`.
    #[cfg(test)]
    pub fn run(&self, line: &str) -> examples::Result<String> {
        self.report(&Options::try_parse_from([self.name].into_iter().chain(line.split(' ')))?)
    }

    /// What to print: the modules, or the verdict on a run.
    fn report(&self, options: &Options<F>) -> examples::Result<String> {
        let target = options.target.unwrap_or(self.target);
        let device =
            if options.emit.is_some() { Device::simulator() } else { options.device(target)? };
        let kernels = Kernels::new(&device).with_target(target).with_backend(options.backend);
        let Job { calls, outputs } = (self.prepare)(&kernels, &options.flags)?;
        if let Some(emit) = options.emit {
            if calls.modules().count() == 0 {
                return Err("an empty problem has no kernel to print".into());
            }
            return calls.modules().map(|module| emit.text(module, options.backend)).collect();
        }
        options.verdict(self.name, target, &device, calls.launch().and_then(|()| outputs()))
    }
}
