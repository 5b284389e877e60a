//! The `tir` command. Each subcommand is a file that holds its arguments, its help and its work.

mod check;
mod compile;
mod console;
mod diagnostics;
mod exec;
mod explain;
mod files;
mod header;
mod layout;
mod profile;
mod render;
mod report;
mod run;
mod simulate;
mod spelling;

use std::process::ExitCode;

use clap::Parser;

use crate::report::Failure;

/// It takes memory from Linux in huge pages. With large buffers, that saves a quarter of a run.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Checks, explains, compiles, runs and profiles PTX, from one table of the instruction set.
#[derive(Parser)]
#[command(name = "tir", version, after_help = AFTER_HELP)]
enum Command {
    Check(check::Check),
    Explain(explain::Explain),
    Render(render::Render),
    Compile(compile::Compile),
    Run(run::Run),
    Profile(profile::Command),
    Exec(exec::Exec),
    Header(header::Header),
}

const AFTER_HELP: &str = "\
Examples:
  tir check kernel.ptx --target sm_90a     Would ptxas take this file for that GPU?
  tir explain tcgen05.mma                  Modifiers, operands, targets and the Rust builder
  tir render ld.shared.f32 --pred          An inline-asm helper for a CUDA C++ project
  tir compile kernel.tir --emit ptx        IR text to PTX, with no NVIDIA tool
  tir run launch.json --out results        Run a kernel with no GPU, and find its faults
  tir profile launch.json                  Bank conflicts, wasted sectors and occupancy
  tir exec -- python softmax.py            Find the faults of a whole CUDA or Triton program

`tir help COMMAND` says more.

Exit status: 0 if all is well, 1 for a finding in the input, 2 for misuse.";

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if exec::ptxas::is_called() {
        return exec::ptxas::run().map_or_else(Failure::finish, |()| ExitCode::SUCCESS);
    }
    let outcome = match Command::parse() {
        Command::Check(check) => check.run(),
        Command::Explain(explain) => explain.run(),
        Command::Render(render) => render.run(),
        Command::Compile(compile) => compile.run(),
        Command::Run(run) => run.run(),
        Command::Profile(profile) => profile.run(),
        Command::Exec(exec) => return exec.run().unwrap_or_else(Failure::finish),
        Command::Header(header) => header.run(),
    };
    outcome.map_or_else(Failure::finish, |()| ExitCode::SUCCESS)
}
