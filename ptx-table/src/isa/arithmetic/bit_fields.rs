//! Counting and finding bits, and moving fields of them.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "bit_fields",
    summary: "Counting and finding bits, and moving fields of them.",
    names: &["popc", "clz", "bfind", "fns", "brev", "bfe", "bfi", "szext", "bmsk"],
    build: || {
        vec![
            count("popc", "Counts the bits that are set."),
            count("clz", "Counts the leading zeros."),
            bfind(),
            fns(),
            brev(),
            bfe(),
            bfi(),
            szext(),
            bmsk(),
        ]
    },
};

fn count(name: &'static str, summary: &'static str) -> Entry {
    let mut e = pure(name, summary);
    let ty = e.required("type", [B32, B64]);
    e.operands([destination("d", U32), source("a", ty)]);
    e
}

fn bfind() -> Entry {
    let mut e = pure("bfind", "Finds the highest bit that is not a sign bit.");
    e.flag(Shiftamt);
    let ty = e.required("type", LONG_INTEGERS);
    e.operands([destination("d", U32), source("a", ty)]);
    e
}

fn fns() -> Entry {
    let mut e = pure("fns", "Finds the set bit that is `offset` set bits away from `base`.");
    e.fixed([B32]);
    e.operands([
        destination("d", B32),
        source("mask", B32),
        source("base", B32).sensibly(Range::between(0, 31)),
        source("offset", B32),
    ]);
    e
}

fn brev() -> Entry {
    let mut e = pure("brev", "Reverses the order of the bits.");
    let ty = e.required("type", [B32, B64]);
    e.operands(uniform(ty, 1));
    e
}

/// The position and the length of a field.
fn field() -> [Operand; 2] {
    ["position", "length"].map(|name| source(name, U32).within(Range::between(0, 255)))
}

fn bfe() -> Entry {
    let mut e = pure("bfe", "Extracts a field of bits, and extends it as its type says.");
    e.has(Traits::BITWISE);
    let ty = e.required("type", LONG_INTEGERS);
    e.operands(uniform(ty, 1).into_iter().chain(field()));
    e
}

fn bfi() -> Entry {
    let mut e = pure("bfi", "Gives `b` with a field replaced by the low bits of `a`.");
    e.has(Traits::BITWISE);
    let ty = e.required("type", [B32, B64]);
    e.operands(uniform(ty, 2).into_iter().chain(field()));
    e
}

fn szext() -> Entry {
    let mut e = pure("szext", "Extends the low `b` bits of `a` with their sign or with zeros.");
    e.required("mode", [Clamp, Wrap]);
    let ty = e.required("type", [U32, S32]);
    e.available(ALL.since(7, 6));
    e.operands([destination("d", ty), source("a", ty), source("b", U32)]);
    e
}

fn bmsk() -> Entry {
    let mut e = pure("bmsk", "Makes a mask of `b` bits that starts at bit `a`.");
    e.required("mode", [Clamp, Wrap]);
    e.fixed([B32]);
    e.available(ALL.since(7, 6));
    e.operands([destination("d", U32), source("a", U32), source("b", U32)]);
    e
}
