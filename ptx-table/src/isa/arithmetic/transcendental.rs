//! Fast approximations of transcendental functions.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "transcendental",
    summary: "Fast approximations of transcendental functions.",
    names: &["sin", "cos", "lg2", "ex2", "tanh"],
    build: || {
        vec![
            trigonometric("sin", "Approximates the sine."),
            trigonometric("cos", "Approximates the cosine."),
            lg2(),
            ex2(),
            tanh(),
        ]
    },
};

fn trigonometric(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    e.fixed([Approx]);
    let turns = e.optional("unit", [N2pi]);
    let ftz = e.flag(Ftz);
    let ty = e.required("f32", [F32]);
    e.require(turns, ftz, "`.2pi` needs `.ftz`");
    e.needs(turns, ALL.since(9, 5));
    e.operands(uniform(ty, 1));
    e
}

fn lg2() -> Entry {
    let mut e = pure("lg2", "Approximates the logarithm to base 2.");
    e.fixed([Approx]);
    e.flag(Ftz);
    let ty = e.required("f32", [F32]);
    e.operands(uniform(ty, 1));
    e
}

fn ex2() -> Entry {
    let mut e = pure("ex2", "Approximates 2 to the power of `a`.");
    e.fixed([Approx]);
    let ftz = e.flag(Ftz);
    let ty = e.required("type", [F16, F16x2, Bf16, Bf16x2, F32]);
    e.forbid(ftz & ty.is([F16, F16x2]), "`.f16` and `.f16x2` take no `.ftz` here");
    e.require(ty.is([Bf16, Bf16x2]), ftz, "`.bf16` and `.bf16x2` need `.ftz` here");
    e.needs(ty.is([F16, F16x2]), ALL.since(7, 0));
    e.needs(ty.is([Bf16, Bf16x2]), SM_90);
    e.operands(uniform(ty, 1));
    e
}

fn tanh() -> Entry {
    let mut e = pure("tanh", "Approximates the hyperbolic tangent.");
    e.fixed([Approx]);
    let ty = e.required("type", [F16, F16x2, Bf16, Bf16x2, F32]);
    e.available(ALL.since(7, 0));
    e.needs(ty.is([Bf16, Bf16x2]), SM_90);
    e.operands(uniform(ty, 1));
    e
}
