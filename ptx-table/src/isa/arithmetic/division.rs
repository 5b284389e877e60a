//! Quotients, remainders, reciprocals and roots.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "division",
    summary: "Quotients, remainders, reciprocals and roots.",
    build: || vec![div(), rem()],
};

fn div() -> Entry {
    let mut e = pure("div", "Divides `a` by `b`.");
    let rnd = e.optional("rnd", [Approx, Full, Rn, Rz, Rm, Rp]);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [&INTEGERS[..], &[F32, F64]].concat());
    e.forbid(rnd & ty.is(INTEGERS), "integer division takes no rounding");
    e.require(ty.is([F32]), rnd, "`div.f32` needs `.approx`, `.full` or a rounding such as `.rn`");
    e.require(ty.is([F64]), rnd.is(ROUNDINGS), "`div.f64` needs `.rn`, `.rz`, `.rm` or `.rp`");
    e.require(ftz, ty.is([F32]), "`.ftz` needs `.f32`");
    e.operands(uniform(ty, 2));
    e
}

fn rem() -> Entry {
    let mut e = pure("rem", "Gives the remainder of `a` divided by `b`.");
    let ty = e.required("type", INTEGERS);
    e.operands(uniform(ty, 2));
    e
}
