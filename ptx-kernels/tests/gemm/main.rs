//! The GEMM, against plain Rust.

mod case;
mod front;
mod mma;
#[path = "../support/mod.rs"]
mod support;
mod tcgen05;
mod wgmma;
