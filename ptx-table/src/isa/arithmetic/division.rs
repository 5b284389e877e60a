//! Quotients, remainders, reciprocals and roots.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "division",
    summary: "Quotients, remainders, reciprocals and roots.",
    names: &["div", "rem", "rcp", "sqrt", "rsqrt"],
    build: || vec![div(), rem(), rcp(), sqrt(), rsqrt()],
};

const PRECISIONS: [Modifier; 5] = [Approx, Rn, Rz, Rm, Rp];

fn div() -> Entry {
    let mut e = pure("div", "Divides `a` by `b`.").computing(ScalarOp::Div);
    let full = e.flag(Full);
    e.pin();
    let rnd = e.optional("rnd", PRECISIONS);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [&INTEGERS[..], &[F32, F64]].concat());
    e.require(full | rnd.is([Approx]), ty.is([F32]), "`.approx` and `.full` need `.f32`");
    e.forbid(full & rnd, "`.full` takes neither `.approx` nor a rounding");
    e.forbid(rnd & ty.is(INTEGERS), "integers take no rounding");
    e.require(
        ty.is([F32]),
        full | rnd,
        "`div.f32` needs `.approx`, `.full` or a rounding such as `.rn`",
    );
    e.require(ty.is([F64]), rnd, "`div.f64` needs `.rn`, `.rz`, `.rm` or `.rp`");
    e.require(ftz, ty.is([F32]), "`.ftz` needs `.f32`");
    e.operands(uniform(ty, 2));
    e
}

fn rem() -> Entry {
    let mut e = pure("rem", "Gives the remainder of `a` divided by `b`.").computing(ScalarOp::Rem);
    let ty = e.required("type", INTEGERS);
    e.operands(uniform(ty, 2));
    e
}

fn rcp() -> Entry {
    let mut e = pure("rcp", "Gives the reciprocal.");
    let rnd = e.required("rnd", PRECISIONS);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [F32, F64]);
    e.require(rnd.is([Approx]) & ty.is([F64]), ftz, "`rcp.approx.f64` needs `.ftz`");
    e.require(ftz & ty.is([F64]), rnd.is([Approx]), "on `.f64`, `.ftz` needs `.approx`");
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.operands(uniform(ty, 1));
    e
}

fn sqrt() -> Entry {
    let mut e = pure("sqrt", "Gives the square root.");
    let rnd = e.required("rnd", PRECISIONS);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [F32, F64]);
    e.require(rnd.is([Approx]) | ftz, ty.is([F32]), "`.approx` and `.ftz` need `.f32`");
    e.operands(uniform(ty, 1));
    e
}

fn rsqrt() -> Entry {
    let mut e = pure("rsqrt", "Approximates the reciprocal of the square root.");
    e.fixed([Approx]);
    e.flag(Ftz);
    let ty = e.required("type", [F32, F64]);
    e.operands(uniform(ty, 1));
    e
}
