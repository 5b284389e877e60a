//! Ready kernels for NVIDIA GPUs, written with nothing but what [`tir`] offers to everyone.
//!
//! [`Kernels`] has one method for each. It picks the variant for the device and the shape, builds
//! it on first use, and refuses a bad shape with the reason. Each module also has its kernels'
//! builders, for an author who wants to start from one.

pub mod attention;
pub mod decode;
pub mod gemm;
mod kernels;
pub mod rows;
pub mod scaled;
mod shape;

pub use kernels::{Calls, Kernels};
