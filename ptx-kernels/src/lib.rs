//! Ready kernels for NVIDIA GPUs, written with nothing but what [`tir`] offers to everyone.
//!
//! [`Kernels`] has one method for each. It picks the variant for the device and the shape, builds
//! it on first use, and refuses a bad shape with the reason. Each module also has its kernels'
//! builders, for an author who wants to start from one.
//!
//! A later release may choose other variants, and may add fields to a variant's shape. So make a
//! shape with its `new`, and then call its methods or assign to its fields.

// The modules are left out with it, so that this is the only error.
#[cfg(not(any(feature = "sim", feature = "driver")))]
compile_error!(
    "`ptx-kernels` needs a device: turn on one of its features `sim`, `cuda`, `cudarc`, `gpu` and `driver`"
);

#[cfg(any(feature = "sim", feature = "driver"))]
pub mod attention;
#[cfg(any(feature = "sim", feature = "driver"))]
pub mod decode;
#[cfg(any(feature = "sim", feature = "driver"))]
pub mod gemm;
#[cfg(any(feature = "sim", feature = "driver"))]
mod kernels;
#[cfg(any(feature = "sim", feature = "driver"))]
pub mod rows;
#[cfg(any(feature = "sim", feature = "driver"))]
pub mod scaled;
#[cfg(any(feature = "sim", feature = "driver"))]
mod shape;

#[cfg(any(feature = "sim", feature = "driver"))]
pub use kernels::{Calls, Kernels};
