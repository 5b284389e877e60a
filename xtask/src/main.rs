//! The project's own tasks, run as `cargo xtask`.

mod bench;
mod certify;
mod compat;
mod installable;
mod python;
mod rustc_kernels;
mod scratch;
mod stubs;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// The tasks of the tir repository.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the pinned ptxas, NVRTC and nvdisasm into the cache, and print their folder.
    Toolkit,
    /// Install the tools, then run every test.
    Test {
        /// Passed on to `cargo test`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Test every kernel of ptx-kernels on more sizes and seeds than `test` has time for.
    Sweep {
        /// Passed on to `cargo test`, as in `--test rows softmax`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Get the source of `core`, then build kernels with rustc and `ptx-asm`, and test them.
    RustcKernels {
        /// Passed on to `cargo test`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Get the pinned Python packages, then run the tests that need them.
    Python {
        /// Passed on to pytest, as in `-k softmax`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Regenerate the checked-in stub files from the table.
    Stubs {
        /// Change nothing, and fail unless the files are current.
        #[arg(long)]
        check: bool,
    },
    /// Run the benchmarks.
    Bench(bench::Options),
    /// Check that tir works outside this folder, from its packages and from git.
    Installable,
    /// Hold the ISA table against ptxas and NVRTC.
    Certify(certify::Options),
    /// Check that what was written against each release, or stored by it, still works.
    Compat(compat::Options),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Toolkit => toolkit(),
        Task::Test { arguments } => test(&["--workspace"], &[], &arguments),
        Task::Sweep { arguments } => {
            test(&["--package", "ptx-kernels"], &[("TIR_SWEEP", "1")], &arguments)
        }
        Task::RustcKernels { arguments } => rustc_kernels::run(&arguments),
        Task::Python { arguments } => python::run(&arguments),
        Task::Stubs { check } => stubs::run(&stubs::folder(), check),
        Task::Bench(options) => bench::run(&options),
        Task::Installable => installable::run(),
        Task::Certify(options) => certify::run(&options),
        Task::Compat(options) => compat::run(&options),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn toolkit() -> Result<()> {
    println!("{}", ptx_toolkit::install()?.display());
    Ok(())
}

fn test(packages: &[&str], variables: &[(&str, &str)], arguments: &[String]) -> Result<()> {
    eprintln!("Getting the CUDA tools, version {}", ptx_toolkit::PINNED_VERSION);
    ptx_toolkit::install()?;
    let mut cargo = scratch::cargo(scratch::root());
    cargo.args(["test", "--all-features"]).args(packages).args(arguments);
    cargo.envs(variables.iter().copied());
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the tests failed");
    Ok(())
}
