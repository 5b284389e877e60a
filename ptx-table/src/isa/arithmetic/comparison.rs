//! Comparison and selection.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "comparison",
    summary: "Comparison and selection.",
    build: || vec![setp(), selp()],
};

const ORDERED: [Modifier; 6] = [Eq, Ne, Lt, Le, Gt, Ge];
const UNSIGNED_ONLY: [Modifier; 4] = [Lo, Ls, Hi, Hs];
const FLOAT_ONLY: [Modifier; 8] = [Equ, Neu, Ltu, Leu, Gtu, Geu, Num, Nan];

fn setp() -> Entry {
    let mut e = pure("setp", "Compares two values and sets a predicate.");
    let cmp = e.required("cmp_op", [&ORDERED[..], &UNSIGNED_ONLY, &FLOAT_ONLY].concat());
    let combine = e.optional("bool_op", [And, Or, Xor]);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [&BITS[..], &INTEGERS, &HALVES, &[F32, F64]].concat());
    e.require(ty.is(BITS), cmp.is([Eq, Ne]), "untyped bits compare only with `.eq` or `.ne`");
    e.require(cmp.is(UNSIGNED_ONLY), ty.is(UNSIGNED), "this comparison needs an unsigned type");
    e.forbid(cmp.is(FLOAT_ONLY) & ty.is(INTEGERS), "this comparison needs a floating-point type");
    e.require(ftz, ty.is([F16, F16x2, F32]), "`.ftz` needs `.f16`, `.f16x2` or `.f32`");
    e.needs(ty.is([Bf16, Bf16x2]), SM_90);
    let predicate = |name| destination(name, Pred).allow(Allows::SINK);
    e.operands([
        pair(predicate("p"), predicate("q").optional()),
        source("a", ty),
        source("b", ty),
        source("c", Pred).allow(Allows::NOT).when(combine),
    ]);
    e
}

fn selp() -> Entry {
    let mut e = pure("selp", "Gives `a` where the predicate holds, else `b`.");
    let ty = e.required("type", [&BITS[..], &INTEGERS, &[F32, F64]].concat());
    e.has(Traits::SELECTS);
    e.operands(uniform(ty, 2).into_iter().chain([source("c", Pred).allow(Allows::NOT)]));
    e
}
