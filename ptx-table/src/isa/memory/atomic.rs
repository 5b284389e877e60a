//! Atomic read-modify-write operations.

use super::access::{self, bytes, global_only, operand_b, operation_types, vector_width};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "atomic",
    summary: "Atomic read-modify-write operations.",
    names: &["atom", "red"],
    build: || vec![atom(), red()],
};

fn atom() -> Entry {
    let summary = "Updates memory atomically, and returns the old value.";
    let mut e = Entry::new("atom", Effect::Memory, summary);
    e.optional("sem", [Relaxed, Acquire, Release, AcqRel]);
    let Update { scope, op, cache_hint, vec, ty, operands: [a, b, policy] } =
        Update::add(&mut e, &[Cas, Exch], &[B16, B128]);
    e.require(ty.is([B16]), op.is([Cas]), "only `.cas` takes `.b16`");
    e.require(ty.is([B128]), op.is([Cas, Exch]), "only `.cas` and `.exch` take `.b128`");
    e.forbid(op.is([Cas]) & cache_hint, "`.cas` takes no `.L2::cache_hint`");
    e.needs(ty.is([B128]), SM_90.since(8, 3));
    e.needs(ty.is([B128]) & scope.is([Sys]), ALL.since(8, 4));

    // ptxas crashes on a 128-bit constant here.
    let c = register("c", ty).allow_when(!ty.is([B128]), Allows::IMMEDIATE).when(op.is([Cas]));
    let d =
        destination("d", ty).vector_or_scalar(vec.number()).only(Allows::REGISTER | Allows::SINK);
    e.operands([d, a.clone(), b.clone(), c, policy.clone()]);
    e.operands_when(vec, [sink("d"), a, b, policy]);
    e
}

fn red() -> Entry {
    let mut e = Entry::new("red", Effect::Memory, "Updates memory atomically.");
    e.optional("sem", [Relaxed, Release]);
    let update = Update::add(&mut e, &[], &[]);
    e.has_when(update.op.is([And, Or, Min, Max]), Traits::IDEMPOTENT);
    e.operands(update.operands);
    e
}

/// `{.scope}{.space}.op{.noftz}{.L2::cache_hint}{.vec}.type [a], b{, cache_policy}`.
struct Update {
    scope: Slot,
    op: Slot,
    cache_hint: Slot,
    vec: Slot,
    ty: Slot,
    operands: [Operand; 3],
}

impl Update {
    fn add(e: &mut Entry, more_operations: &[Modifier], more_types: &[Modifier]) -> Self {
        const HALVES: [Modifier; 4] = [F16, F16x2, Bf16, Bf16x2];
        let scope = access::scope(e);
        let space = access::space(e, [Global, Shared, SharedCta, SharedCluster]);
        let op =
            e.required("op", [&[And, Or, Xor, Add, Inc, Dec, Min, Max], more_operations].concat());
        let noftz = e.flag(Noftz);
        let (cache_hint, policy) = access::cache_hint(e, space);
        let vec = e.optional("vec", [V2, V4, V8]);
        let types = [more_types, &[B32, B64, U32, U64, S32, S64, F32, F64], &HALVES].concat();
        let ty = e.required("type", types);

        let half = ty.is(HALVES);
        operation_types(e, op, ty);
        e.forbid(op.is([Add]) & ty.is([S64]), "`.add` has no `.s64`; `.u64` gives the same bits");
        e.require(ty.is([F32, F64]), op.is([Add]), "only `.add` takes `.f32` or `.f64`");
        e.require(op.is([Min, Max]) & half, vec, "`.min` and `.max` take halves only in vectors");
        e.require(half, noftz, "a half-precision type needs `.noftz`");
        e.require(noftz, half | ty.is([F32]), "`.noftz` needs a half-precision type or `.f32`");
        e.require(vec, half | ty.is([F32]), "a vector needs a half-precision type or `.f32`");
        e.forbid(vector_width(vec, ty, |bits| bits > 128), "a vector has at most 128 bits");
        global_only(e, space, vec, "a vector");
        e.needs(ty.is([Bf16, Bf16x2]), SM_90);
        e.needs(vec, SM_90.since(8, 1));
        e.needs(noftz & ty.is([F32]), SM_90.since(9, 4));

        let a = address("a", space)
            .falling_in(&[Space::Global, Space::Shared])
            .falling_in_when(cache_hint | vec, &[Space::Global])
            .accessing(bytes(vec, ty));
        let b = operand_b(vec, ty);
        Self { scope, op, cache_hint, vec, ty, operands: [a, b, policy] }
    }
}
