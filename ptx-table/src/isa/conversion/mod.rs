//! Moves between registers, and conversions between types.

mod cvt;
mod mov;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[mov::FAMILY, cvt::FAMILY];
