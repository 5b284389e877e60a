//! Sums and differences.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "addition",
    summary: "Sums and differences.",
    build: || vec![sum("add", "Adds two values."), sum("sub", "Subtracts `b` from `a`.")],
};

fn sum(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    let cc = e.flag(Cc);
    let rnd = e.optional("rnd", ROUNDINGS);
    let ftz = e.flag(Ftz);
    let sat = e.flag(Sat);
    let ty = e.required("type", [&INTEGERS[..], &HALVES, &[F32, F32x2, F64]].concat());
    e.require(cc, ty.is([U32, S32, U64, S64]), "`.cc` needs a 32-bit or 64-bit integer type");
    e.forbid(rnd & ty.is(INTEGERS), "integers take no rounding");
    e.require(ftz, ty.is([F16, F16x2, F32, F32x2]), "this type takes no `.ftz`");
    e.require(sat, ty.is([S32, F16, F16x2, F32]), "this type takes no `.sat`");
    e.effect = cc.choose(Effect::Volatile, Effect::Pure);
    e.has_when(cc, Traits::WRITES_CARRY);
    e.needs(ty.is([Bf16, Bf16x2]), SM_90);
    e.needs(ty.is([F32x2]), SM_100);
    e.operands(uniform(ty, 2));
    e
}
