//! The floating-point side of `add`, `sub`, `mul` and `fma`.
//!
//! One type means that every operand has it. Further types name the sources, in order, and make
//! the instruction mixed-precision.

use super::numbers::HALVES;
use crate::isa::prelude::*;

/// The formats in which four 8-bit results are packed.
const X4_RESULTS: [Modifier; 2] = [E4m3x4, E5m2x4];
/// The formats in which four narrow inputs are packed.
pub(super) const X4_SOURCES: [Modifier; 7] =
    [E4m3x4, E5m2x4, E2m3x4, E3m2x4, E2m1x4, E2m1p4x4, Ue8m0x4];
pub(super) const HALF_PAIRS: [Modifier; 2] = [F16x2, Bf16x2];

/// `{.rnd}{.ftz}{.sat}{.satfinite}`.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    pub(super) rnd: Slot,
    pub(super) ftz: Slot,
    pub(super) sat: Slot,
    satfinite: Slot,
}

/// `.type{.atype}{.btype}`.
#[derive(Clone, Copy)]
pub(super) struct Types {
    pub(super) d: Slot,
    pub(super) a: Slot,
    pub(super) b: Slot,
}

impl Rounding {
    pub(super) fn new(e: &mut Entry) -> Self {
        let rnd = e.optional("rnd", ROUNDINGS);
        Self { rnd, ftz: e.flag(Ftz), sat: e.flag(Sat), satfinite: e.flag(Satfinite) }
    }

    /// Holds for the roundings other than to nearest.
    pub(super) fn is_directed(self) -> Condition {
        self.rnd.is([Rz, Rm, Rp])
    }
}

impl Types {
    /// Adds the type slots, with the rules that all four instructions share. `a` and `b` are
    /// what the sources can be besides the `x4` formats, which `a` can always be.
    pub(super) fn new(
        e: &mut Entry,
        rounding: Rounding,
        integers: &[Modifier],
        a: &[Modifier],
        b: &[Modifier],
    ) -> Self {
        let types = Self {
            d: e.required("type", [integers, &HALVES, &[F32, F32x2, F64], &X4_RESULTS].concat()),
            a: e.optional("atype", [a, &X4_SOURCES].concat()),
            b: e.optional("btype", b.iter().copied()),
        };
        let Self { d, a, .. } = types;
        let x4 = types.is_x4();
        e.require(x4, a.is(X4_SOURCES), "an `x4` result needs the `x4` format of `a` as well");
        e.require(a.is(X4_SOURCES), x4, "`x4` sources give `.e4m3x4` or `.e5m2x4`");
        e.require(rounding.satfinite, x4, "`.satfinite` needs `.e4m3x4` or `.e5m2x4`");
        e.forbid(rounding.is_directed() & x4, "`x4` arithmetic rounds only with `.rn`");
        e.require(
            rounding.ftz,
            (d.is([F16, F16x2, F32, F32x2]) & !a) | (d.is([F16x2]) & a.matches(|a| a == F32x2)),
            "`.ftz` needs `.f16`, `.f16x2`, `.f32` or `.f32x2`, and no half-precision source type",
        );
        e.needs(d.is([F32x2]), SM_100);
        e.needs(x4, only(&[Target::Sm100a, Target::Sm103a]).since(9, 4));
        e.needs(a.is(HALF_PAIRS) | a.matches(|a| a == F32x2), SM_107F);
        types
    }

    pub(super) fn is_x4(self) -> Condition {
        self.d.is(X4_RESULTS)
    }

    /// The rules of `add`, `sub` and `fma` for half-precision sources and a wider result.
    pub(super) fn widening(self, e: &mut Entry) {
        let Self { d, a, b } = self;
        let single = a.is([F16, Bf16]);
        e.require(single, d.is([F32]), "a source type of `.f16` or `.bf16` gives `.f32`");
        e.require(
            a.is(HALF_PAIRS),
            d.is([F32x2]) & b.is([F32x2]),
            "a source type of `.f16x2` or `.bf16x2` goes between `.f32x2` and `.f32x2`",
        );
        e.needs(single, SM_100);
    }

    /// The rules of `add`, `sub` and `mul` for a half-precision result. The last asks for `.rz`.
    pub(super) fn narrowing(self, e: &mut Entry, rounding: Rounding) {
        let Self { d, a, b } = self;
        let narrows = a.is([F32x2]);
        e.require(
            narrows,
            d.is(HALF_PAIRS) & b.is([F32x2]),
            "narrowing needs the types `.f16x2` or `.bf16x2`, then `.f32x2.f32x2`",
        );
        e.require(narrows & d.is([F16x2]), rounding.ftz, "narrowing to `.f16x2` needs `.ftz`");
        e.forbid(
            rounding.is_directed() & d.is(HALVES) & !narrows,
            "half-precision arithmetic rounds only with `.rn`",
        );
        e.require(narrows, rounding.rnd.is([Rz]), "narrowing from `.f32x2` needs `.rz`");
        e.needs(d.is([Bf16, Bf16x2]), SM_90);
    }
}
