//! The numeric instructions.

use crate::prelude::*;

pub(crate) static MODELS: &[Model] = &[];

/// The arithmetic of a floating-point `atom` or `red` on one element of type `ty`, as a function
/// of the old bits and the operand's.
pub(crate) fn atomic(_op: Modifier, _ty: Modifier, _global: bool) -> Option<fn(u64, u64) -> u64> {
    None
}
