//! What the GEMM examples share. Each computes `C = A * Bᵀ`, with A `m` by `k`, B `n` by `k` and C
//! `m` by `n`, all row-major; sums are `f32` and C is `bf16`.
#![allow(dead_code, reason = "each example uses a part")]

mod problem;

pub use problem::*;
pub use tir::library::Schedule;

/// The columns of the result that are stored at once: 128 bytes, the widest swizzle.
pub const PANEL: u32 = 64;
