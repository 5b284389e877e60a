//! Kernels that rustc compiles, with `ptx-asm`. Run these with `cargo xtask rustc-kernels`.

mod build;
mod convergence;
mod cover;
mod kernels;
mod manual;

#[expect(dead_code, reason = "the rest serves tir's builders")]
#[path = "../typed/sample.rs"]
mod sample;

#[expect(dead_code, reason = "only its module is needed")]
#[path = "../../../tir/examples/gamma.rs"]
mod gamma;
