//! Runs PTX kernels on the CPU, and reports their faults.
#![allow(dead_code, unused_imports)]

mod fault;
mod machine;
mod matrix;
mod memory;
mod numeric;
mod prelude;
mod program;
mod race;
mod units;

pub use fault::{Fault, FaultKind, Place, SourceLine};
pub use units::{
    Interleave, L2Promotion, OobFill, Swizzle, TensorDataType, TensorMap, TensorMapError,
};
