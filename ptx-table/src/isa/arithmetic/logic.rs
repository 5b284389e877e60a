//! Bitwise logic and shifts.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "logic",
    summary: "Bitwise logic and shifts.",
    names: &["and", "or", "xor", "not", "cnot", "lop3", "shf", "shl", "shr"],
    build: || {
        vec![
            bitwise("and", "Gives the bits that are set in both values.", &["a", "b"])
                .computing(ScalarOp::And),
            bitwise("or", "Gives the bits that are set in either value.", &["a", "b"])
                .computing(ScalarOp::Or),
            bitwise("xor", "Gives the bits in which two values differ.", &["a", "b"])
                .computing(ScalarOp::Xor),
            bitwise("not", "Inverts every bit.", &["a"]).computing(ScalarOp::Not),
            cnot(),
            lop3(),
            shf(),
            shift("shl", "Shifts left, filling with zeros.", &BITS).computing(ScalarOp::Shl),
            shift(
                "shr",
                "Shifts right, filling with the sign if the type is signed.",
                &[&BITS[..], &INTEGERS].concat(),
            )
            .computing(ScalarOp::Shr),
        ]
    },
};

fn bitwise(name: &'static str, summary: &'static str, sources: &[&'static str]) -> Entry {
    let mut e = pure(name, summary);
    e.has(Traits::BITWISE);
    let ty = e.required("type", [Pred, B16, B32, B64]);
    let input = |&name| source(name, ty).allow_when(ty.is([Pred]), Allows::NOT);
    e.operands([destination("d", ty)].into_iter().chain(sources.iter().map(input)));
    e
}

fn shift(name: &'static str, summary: &'static str, types: &[Modifier]) -> Entry {
    let mut e = pure(name, summary);
    e.has(Traits::BITWISE);
    let ty = e.required("type", types.iter().copied());
    e.operands([destination("d", ty), source("a", ty), source("b", U32)]);
    e
}

fn cnot() -> Entry {
    let mut e = pure("cnot", "Gives 1 for zero, and 0 for anything else.");
    let ty = e.required("type", BITS);
    e.operands(uniform(ty, 1));
    e
}

fn lop3() -> Entry {
    let mut e = pure("lop3", "Combines three values bit by bit, as a truth table says.");
    e.has(Traits::BITWISE);
    let combine = e.optional("bool_op", [Or, And]);
    e.fixed([B32]);
    e.needs(combine, ALL.since(8, 2));
    e.operands([
        pair(
            destination("d", B32).allow_when(combine, Allows::SINK),
            destination("p", Pred).when(combine),
        ),
        source("a", B32),
        source("b", B32),
        source("c", B32),
        immediate("lut", U32).sensibly(Range::between(0, 255)),
        predicate("q").when(combine),
    ]);
    e
}

fn shf() -> Entry {
    let mut e = pure("shf", "Shifts the 64 bits of `b` above `a`, and keeps 32 of them.");
    e.has(Traits::BITWISE);
    e.required("direction", [L, R]);
    e.pin();
    e.required("mode", [Clamp, Wrap]);
    let ty = e.required("b32", [B32]);
    e.operands(uniform(ty, 2).into_iter().chain([source("c", U32)]));
    e
}
