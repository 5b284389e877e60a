//! Floating point, matrices and the asynchronous units, through small kernels.

mod copy;
mod harness;
mod im2col;
mod mma;
mod movement;
mod proxies;
mod scalar;
mod tcgen05;
mod tcgen05_order;
mod tensor_core;
mod wgmma;
