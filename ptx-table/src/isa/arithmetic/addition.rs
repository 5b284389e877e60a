//! Sums and differences.

use super::numbers::*;
use super::precision::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "addition",
    summary: "Sums and differences.",
    names: &["add", "sub", "addc", "subc", "sad"],
    build: || {
        vec![
            add(),
            sub(),
            carries_through(pure("addc", "Adds two values and the carry flag."), 2),
            carries_through(pure("subc", "Subtracts `b` and the borrow from `a`."), 2),
            sad(),
        ]
    },
};

fn add() -> Entry {
    let mut e = pure("add", "Adds two values.").computing(ScalarOp::Add);
    let (sat, ty) = sum(&mut e, &PACKED_INTEGERS, &[U32, S32]);
    e.needs(ty.is([U16x2, S16x2]), SM_90.since(8, 0));
    e.needs(sat & ty.is([U32, U16x2, S16x2]), PACKED_BYTES);
    e
}

fn sub() -> Entry {
    let mut e = pure("sub", "Subtracts `b` from `a`.").computing(ScalarOp::Sub);
    sum(&mut e, &[U8x4, S8x4], &[S32]);
    e
}

/// Describes `add` or `sub`, given its packed integer types and the plain ones that saturate.
/// Returns the slots of `.sat` and the type.
fn sum(e: &mut Entry, packed: &[Modifier], saturating: &[Modifier]) -> (Slot, Slot) {
    let cc = e.flag(Cc);
    let rounding @ Rounding { rnd, sat, .. } = Rounding::new(e);
    let integers = [&INTEGERS, packed].concat();
    let sources = [F16, Bf16, F16x2, Bf16x2, F32x2];
    let types @ Types { d, a, b } = Types::new(e, rounding, &integers, &sources, &[F32x2]);
    types.widening(e);
    types.narrowing(e, rounding);
    // With no rounding, a narrowing sum passes the front end of ptxas and then crashes it.
    e.stricter_than_ptxas(Leniency::Crash);
    e.require(b, a.is([F16x2, Bf16x2, F32x2]), "only `x2` formats take a third type");
    e.forbid(rnd & d.is(integers), "integers take no rounding");
    let saturating = [saturating, packed, &[F16, F16x2, F32]].concat();
    let message = format!("`.sat` needs {}", either(&saturating));
    e.require(sat, d.is(saturating), message);
    e.forbid(sat & b, "mixed `x2` formats take no `.sat`");
    carries_out(e, cc, d);
    e.forbid(cc & sat, "`.cc` and `.sat` cannot go together");
    e.needs(d.is([U8x4, S8x4]), PACKED_BYTES);
    e.operands([destination_of("d", d), source_or("a", a, d), source_or("b", b, d)]);
    (sat, d)
}

fn sad() -> Entry {
    let mut e = pure("sad", "Adds the absolute difference of `a` and `b` to `c`.");
    let ty = e.required("type", INTEGERS);
    e.operands(uniform(ty, 3));
    e
}
