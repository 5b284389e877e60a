//! Control flow, the stack, and miscellaneous instructions.

mod flow;
mod miscellaneous;
mod stack;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[flow::FAMILY, stack::FAMILY, miscellaneous::FAMILY];
