//! Bitwise logic and shifts.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "logic",
    summary: "Bitwise logic and shifts.",
    build: || {
        vec![
            bitwise("and", "Gives the bits that are set in both values.", &["a", "b"]),
            bitwise("or", "Gives the bits that are set in either value.", &["a", "b"]),
            bitwise("xor", "Gives the bits in which two values differ.", &["a", "b"]),
            bitwise("not", "Inverts every bit.", &["a"]),
            shift("shl", "Shifts left, filling with zeros.", &BITS),
            shift(
                "shr",
                "Shifts right, filling with the sign if the type is signed.",
                &[&BITS[..], &INTEGERS].concat(),
            ),
        ]
    },
};

fn bitwise(name: &'static str, summary: &'static str, sources: &[&'static str]) -> Entry {
    let mut e = pure(name, summary);
    let ty = e.required("type", [Pred, B16, B32, B64]);
    let input = |&name| source(name, ty).allow_when(ty.is([Pred]), Allows::NOT);
    e.operands([destination("d", ty)].into_iter().chain(sources.iter().map(input)));
    e
}

fn shift(name: &'static str, summary: &'static str, types: &[Modifier]) -> Entry {
    let mut e = pure(name, summary);
    let ty = e.required("type", types.iter().copied());
    e.operands([destination("d", ty), source("a", ty), source("b", U32)]);
    e
}
