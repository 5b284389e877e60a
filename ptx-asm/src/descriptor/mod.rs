//! The words that describe the operands of `wgmma` and `tcgen05`.
//!
//! Each encoder is a `const fn` that panics on a field that does not fit. Call it in a `const`, and
//! a mistake is an error of `cargo check`.

mod instruction;
mod matrix;

pub use instruction::{Format, InstructionDescriptor, Kind};
pub use matrix::{Swizzle, Tcgen05Descriptor, WgmmaDescriptor};
