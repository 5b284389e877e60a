//! The words that describe the operands of `wgmma` and `tcgen05`: their fields, and what each holds.
//!
//! The simulator decodes descriptors with bit positions of its own, as a second opinion.

mod instruction;
mod matrix;

pub use instruction::{InstructionFields, MultiplicandFields};
pub use matrix::{MatrixFormat, OFFSET_BITS, UNIT};
