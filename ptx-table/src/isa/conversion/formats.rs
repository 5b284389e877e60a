//! The groups of types that `cvt` tells apart.

use crate::isa::prelude::*;

pub(super) const INTEGERS: [Modifier; 8] = [U8, U16, U32, U64, S8, S16, S32, S64];
pub(super) const FLOATS: [Modifier; 4] = [F16, Bf16, F32, F64];
pub(super) const HALF_PAIRS: [Modifier; 2] = [F16x2, Bf16x2];
/// Pairs of signed floats of 8, 6 and 4 bits.
pub(super) const SMALL_PAIRS: [Modifier; 5] = [E4m3x2, E5m2x2, E2m3x2, E3m2x2, E2m1x2];
/// [`SMALL_PAIRS`], the two scale formats, and the fixed-point one.
pub(super) const NARROW_PAIRS: [Modifier; 8] =
    [E4m3x2, E5m2x2, E2m3x2, E3m2x2, E2m1x2, Ue8m0x2, Ue5m3x2, S2f6x2];
pub(super) const QUADS: [Modifier; 5] = [E4m3x4, E5m2x4, E2m3x4, E3m2x4, E2m1x4];
