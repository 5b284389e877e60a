//! The command line that every example has.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tir::{Module, Target};

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    Ir,
    Cuda,
    Ptx,
}

#[derive(Parser)]
struct Options {
    /// The GPU to compile for, such as sm_90a.
    #[arg(long)]
    target: Option<Target>,
    /// What to print.
    #[arg(long, value_enum, default_value = "ptx")]
    emit: Emit,
}

pub fn main(default_target: Target, module: fn() -> tir::Result<Module>) -> ExitCode {
    let options = Options::parse();
    let compiled =
        module().and_then(|module| module.compile(options.target.unwrap_or(default_target)));
    match (compiled, options.emit) {
        (Ok(compiled), Emit::Ir) => print!("{}", compiled.ir()),
        (Ok(compiled), Emit::Cuda) => print!("{}", compiled.cuda()),
        (Ok(compiled), Emit::Ptx) => print!("{}", compiled.ptx()),
        (Err(error), _) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
