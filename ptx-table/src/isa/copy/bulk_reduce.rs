//! Asynchronous element-wise reductions of one array into another.

use super::parts::{CHUNK, cache_hint, completion, operation_types, size};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "bulk_reduce",
    summary: "Asynchronous element-wise reductions of one array into another.",
    names: &["cp.reduce.async.bulk", "multimem.cp.reduce.async.bulk"],
    build: || vec![reduce(), multimem()],
};

/// Adds `.relaxed` and its scope; returns the scope.
fn semantics(e: &mut Entry) -> Slot {
    let sem = e.optional("sem", [Relaxed]);
    let scope = e.optional("scope", SCOPES);
    e.together(sem, scope, "`.relaxed` and a scope go together");
    e.needs(sem, ALL.since(9, 3));
    scope
}

/// Adds the operation and the element type; returns both.
fn operation(e: &mut Entry) -> (Slot, Slot) {
    let op = e.required("red_op", [And, Or, Xor, Add, Inc, Dec, Min, Max]);
    let noftz = e.flag(Noftz);
    let ty = e.required("type", [B32, B64, U32, S32, U64, S64, F16, Bf16, F32, F64]);
    operation_types(
        e,
        op,
        ty,
        &[
            (&[And, Or, Xor], &[B32, B64]),
            (&[Add], &[U32, S32, U64, F16, Bf16, F32, F64]),
            (&[Inc, Dec], &[U32]),
            (&[Min, Max], &[U32, S32, U64, S64, F16, Bf16]),
        ],
    );
    let add = op.is([Add]);
    e.require(add & ty.is([F16, Bf16]), noftz, "adding `.f16` or `.bf16` needs `.noftz`");
    e.require(
        noftz,
        add & ty.is([F16, Bf16, F32]),
        "`.noftz` is only for adding `.f16`, `.bf16` or `.f32`",
    );
    e.needs(noftz & ty.is([F32]), ALL.since(9, 4));
    (op, ty)
}

fn arrays(dst: Slot, src: Slot) -> [Operand; 3] {
    [address("dst_mem", dst).accessing(CHUNK), address("src_mem", src).accessing(CHUNK), size()]
}

fn reduce() -> Entry {
    let summary = "Starts to reduce an array in shared memory into another array.";
    let mut e = Entry::new("cp.reduce.async.bulk", Effect::Memory, summary);
    let scope = semantics(&mut e);
    let dst = e.required("dst", [SharedCluster, Global]);
    let src = e.required("src", [SharedCta]);
    let mbar = completion(&mut e, dst);
    let (hint, cache_policy) = cache_hint(&mut e);
    let (op, ty) = operation(&mut e);

    let to_shared = dst.is([SharedCluster]);
    e.forbid(to_shared & hint, "a reduction into shared memory takes no `.L2::cache_hint`");
    e.forbid(
        to_shared & scope.is([Gpu, Sys]),
        "the scope of a reduction into shared memory is `.cta` or `.cluster`",
    );
    e.require(
        to_shared,
        ty.is([B32, U32, S32]) | (op.is([Add]) & ty.is([U64])),
        "a reduction into shared memory takes `.b32`, `.u32` or `.s32`, or is `.add.u64`",
    );
    e.available(SM_90.since(8, 0));
    e.operands(arrays(dst, src).into_iter().chain([mbar, cache_policy]));
    e
}

fn multimem() -> Entry {
    let summary = "Starts to reduce an array into every GPU behind a multimem address.";
    let mut e = Entry::new("multimem.cp.reduce.async.bulk", Effect::Memory, summary);
    semantics(&mut e);
    let dst = e.required("dst", [Global]);
    let src = e.required("src", [SharedCta]);
    e.required("completion_mechanism", [BulkGroup]);
    operation(&mut e);
    e.available(SM_90.since(9, 1));
    e.operands(arrays(dst, src));
    e
}
