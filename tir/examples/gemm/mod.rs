//! What the GEMM examples share. Each computes `C = A * Bᵀ`, with A `m` by `k`, B `n` by `k` and C
//! `m` by `n`, all row-major; sums are `f32` and C is `bf16`.
#![allow(dead_code, reason = "each example uses a part")]

pub mod fp4;
mod problem;

pub use problem::*;
use tir::runtime::{Device, Program, Result};
use tir::{Module, Target};

use super::common::Example;

/// An example's flags, which say what product to compute.
pub trait Product: clap::Args {
    /// The size of an element of A or of B.
    const BITS: u64 = 16;

    /// Makes the operands, and the call of the example's function.
    fn prepare(&self, device: &Device, program: &Program) -> Result<Call>;
}

/// An example that checks its product against plain Rust, and is timed on a large one.
pub const fn example<F: Product>(
    name: &'static str,
    target: Target,
    module: fn(Target, &F) -> tir::Result<Module>,
) -> Example<F> {
    Example {
        name,
        target,
        module,
        run: |device, program, flags| flags.prepare(device, program)?.run(),
        timing: Some((&["--m=8192", "--n=8192", "--k=8192"], |device, program, flags| {
            Ok(flags.prepare(device, program)?.workload(F::BITS))
        })),
    }
}
