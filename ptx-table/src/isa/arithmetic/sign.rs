//! Changes of sign.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "sign",
    summary: "Changes of sign.",
    names: &["abs", "neg", "copysign"],
    build: || vec![abs(), neg(), copysign()],
};

fn abs() -> Entry {
    let mut e = pure("abs", "Gives the absolute value.");
    let ty = signed(&mut e, &[]);
    e.needs(ty.is([F16, F16x2]), ALL.since(6, 5));
    e
}

fn neg() -> Entry {
    let mut e = pure("neg", "Negates a value.").computing(ScalarOp::Neg);
    let ty = signed(&mut e, &[S8x4]);
    e.needs(ty.is([S8x4]), PACKED_BYTES);
    e
}

/// Describes `{.ftz}.type d, a` over the signed types and `packed`, and returns the type's slot.
fn signed(e: &mut Entry, packed: &[Modifier]) -> Slot {
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [&SIGNED, packed, &HALVES, &[F32, F64]].concat());
    flushes_narrow_floats(e, ftz, ty);
    e.needs(ty.is([Bf16, Bf16x2]), SM_80);
    e.operands(uniform(ty, 1));
    ty
}

fn copysign() -> Entry {
    let mut e = pure("copysign", "Gives `b` with the sign of `a`.");
    let ty = e.required("type", [F32, F64]);
    e.operands(uniform(ty, 2));
    e
}
