//! Products, alone or added to a third value.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "multiplication",
    summary: "Products, alone or added to a third value.",
    build: || vec![mul(), mad(), fma()],
};

fn product_type(mode: Slot, ty: Slot) -> By<Type> {
    let doubled = ty.then(|ty| match ty {
        U16 => U32.into(),
        S16 => S32.into(),
        U32 => U64.into(),
        S32 => S64.into(),
        other => other.into(),
    });
    mode.is([Wide]).choose(doubled, ty)
}

fn mul() -> Entry {
    let mut e = pure("mul", "Multiplies two values.");
    let mode = e.optional("mode", [Hi, Lo, Wide]);
    let rnd = e.optional("rnd", ROUNDINGS);
    e.flag(Ftz);
    e.flag(Sat);
    let ty = e.required("type", [&INTEGERS[..], &HALVES, &[F32, F32x2, F64]].concat());
    e.together(mode, ty.is(INTEGERS), "integers, and only they, need `.hi`, `.lo` or `.wide`");
    e.forbid(rnd & ty.is(INTEGERS), "integers take no rounding");
    e.needs(ty.is([Bf16, Bf16x2]), SM_90);
    e.operands([destination("d", product_type(mode, ty)), source("a", ty), source("b", ty)]);
    e
}

fn mad() -> Entry {
    let mut e = pure("mad", "Multiplies `a` by `b` and adds `c`.");
    let mode = e.optional("mode", [Hi, Lo, Wide]);
    e.pin();
    let rnd = e.optional("rnd", ROUNDINGS);
    e.flag(Ftz);
    e.flag(Sat);
    let ty = e.required("type", [&INTEGERS[..], &[F32, F64]].concat());
    e.together(mode, ty.is(INTEGERS), "integers, and only they, need `.hi`, `.lo` or `.wide`");
    e.together(rnd, ty.is([F32, F64]), "floats, and only they, need a rounding");
    let sum = product_type(mode, ty);
    e.operands([destination("d", sum), source("a", ty), source("b", ty), source("c", sum)]);
    e
}

fn fma() -> Entry {
    let mut e = pure("fma", "Multiplies `a` by `b` and adds `c`, rounding once.");
    e.required("rnd", ROUNDINGS);
    e.flag(Ftz);
    e.flag(Sat);
    let ty = e.required("type", [&HALVES[..], &[F32, F32x2, F64]].concat());
    e.needs(ty.is([Bf16, Bf16x2]), SM_80);
    e.operands(uniform(ty, 3));
    e
}
