//! Minima and maxima.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "extremum",
    summary: "Minima and maxima.",
    names: &["min", "max"],
    build: || {
        vec![
            extremum("min", "Gives the least value.").computing(ScalarOp::Min),
            extremum("max", "Gives the greatest value.").computing(ScalarOp::Max),
        ]
    },
};

fn extremum(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    let ftz = e.flag(Ftz);
    let nan = e.optional("nan", [NaN]);
    let xorsign = e.flag(Xorsign);
    let abs = e.flag(Abs);
    let relu = e.flag(Relu);
    let ty = e.required("type", [&INTEGERS[..], &PACKED_INTEGERS, &HALVES, &[F32, F64]].concat());
    let narrow_float = ty.is(HALVES) | ty.is([F32]);
    flushes_narrow_floats(&mut e, ftz, ty);
    e.require(nan, narrow_float, "`.NaN` needs `.f32` or a half-precision type");
    e.require(xorsign, abs, "`.xorsign` needs `.abs`");
    e.require(abs, narrow_float, "`.abs` needs `.f32` or a half-precision type");
    e.require(abs & ty.is(HALVES), xorsign, "on a half-precision type, `.abs` needs `.xorsign`");
    e.require(relu, ty.is([S32, S16x2, S8x4]), "`.relu` needs `.s32`, `.s16x2` or `.s8x4`");
    e.needs(nan | ty.is(HALVES), SM_80);
    e.needs(xorsign, SM_86.since(7, 2));
    e.needs(relu | ty.is([U16x2, S16x2]), SM_90.since(8, 0));
    e.needs(ty.is([U8x4, S8x4]), PACKED_BYTES);
    let three_inputs = SM_100.since(8, 8);
    e.needs(abs & !xorsign, three_inputs);
    e.operands_when(!abs | xorsign, uniform(ty, 2));
    let third = source("c", F32).needs(three_inputs);
    e.operands_when(ty.is([F32]) & !xorsign, uniform(ty, 2).into_iter().chain([third]));
    e
}
