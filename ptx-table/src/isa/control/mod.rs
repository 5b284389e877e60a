//! Control flow, the stack, and miscellaneous instructions.

mod flow;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[flow::FAMILY];
