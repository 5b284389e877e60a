//! Changes of sign.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "sign",
    summary: "Changes of sign.",
    build: || vec![signed("abs", "Gives the absolute value."), signed("neg", "Negates a value.")],
};

fn signed(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [&SIGNED[..], &HALVES, &[F32, F64]].concat());
    e.require(ftz, ty.is([F16, F16x2, F32]), "`.ftz` needs `.f16`, `.f16x2` or `.f32`");
    e.needs(ty.is([Bf16, Bf16x2]), SM_80);
    e.operands(uniform(ty, 1));
    e
}
