//! Operands that take arithmetic of their own. Each computes what ptxas' code does.

use super::tracing::{Bits, traced2};
use crate::prelude::*;

/// `register + constant`, into a register that is as wide, and at least a word.
pub(crate) fn sum(operands: [Operand; 3]) -> Instruction {
    let mask = !u64::MAX.unbounded_shl(8 * u32::from(operands[1].bytes));
    traced2(operands, move |a: u64, b| (a & mask).wrapping_add(b), Bits::plus)
}

/// The address of `array[index]`, whose elements have `size` bytes. Whatever its type, an index is
/// an unsigned word.
pub(crate) fn element_address(operands: [Operand; 3], size: u8) -> Instruction {
    Instruction::map2(operands, move |array: u64, index: u32| {
        array.wrapping_add(u64::from(index) * u64::from(size))
    })
}
