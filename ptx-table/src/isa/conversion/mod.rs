//! Moves between registers, and conversions between types.

mod cvt;
mod formats;
mod mov;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[mov::FAMILY, cvt::FAMILY];
