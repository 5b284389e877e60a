//! Control flow, the stack, and miscellaneous instructions.

mod flow;
mod miscellaneous;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[flow::FAMILY, miscellaneous::FAMILY];
