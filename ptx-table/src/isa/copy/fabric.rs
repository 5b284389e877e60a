//! Asynchronous operations on the memory of other GPUs, named by endpoint and offset.

use super::parts::{CHUNK, cache_hint, cp_mask, operation_types, pending_groups};
use super::tensor_access::{TensorAccess, dimensions};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "fabric",
    summary: "Asynchronous operations on the memory of other GPUs, through logical endpoints.",
    names: &[
        "fabric.try_get.async",
        "fabric.try_put.async",
        "fabric.try_red.async",
        "fabric.try_pullred.async",
        "fabric.try_atom.async",
        "fabric.try_get.async.tensor",
        "fabric.try_put.async.tensor",
        "fabric.try_red.async.tensor",
        "fabric.submit",
        "fabric.wait",
    ],
    build: || {
        let bulk = [get(), put(), red(), pullred(), atom()];
        bulk.into_iter()
            .chain([get_tensor(), put_tensor(), red_tensor(), submit(), wait()])
            .collect()
    },
};

const REDUCTIONS: [Modifier; 6] = [And, Or, Xor, Min, Max, Add];

fn entry(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.available(SM_100.since(9, 3));
    e
}

/// Adds the mbarrier completion, whose transaction count is in `unit`.
fn completion(e: &mut Entry, unit: Modifier) {
    e.required("completion_mechanism", [unit]);
    e.required("report_mechanism", [MbarrierReportFabric]);
}

fn semantics(e: &mut Entry) {
    e.required("sem", [Relaxed]);
    e.stricter_than_ptxas(Leniency::Omission);
    e.required("scope", [Sys]);
}

/// The logical endpoint and the data's offset there.
fn handle() -> [Operand; 2] {
    [register("le_id", U32), register("data_off", U64)]
}

/// Adds `.counted::bytes`; returns it with a handle that also locates the counter.
fn counted_handle(e: &mut Entry) -> (Slot, [Operand; 3]) {
    let counted = e.optional("counted", [CountedBytes]);
    let [le_id, data_off] = handle();
    (counted, [le_id, data_off, register("counter_off", U64).when(counted)])
}

fn data(name: &'static str) -> Operand {
    address(name, Space::Shared).accessing(CHUNK)
}

fn size() -> Operand {
    source("size", U32).sensibly(Range::Stepped {
        low: 0,
        high: u32::MAX.into(),
        step: CHUNK.into(),
    })
}

fn mbar() -> Operand {
    address("mbar", Space::Shared).accessing(8)
}

fn get() -> Entry {
    let mut e = entry("fabric.try_get.async", "Starts to copy from an endpoint to shared memory.");
    e.required("dst", [SharedCta]);
    completion(&mut e, MbarrierCompleteTxBytes);
    let (_, cache_policy) = cache_hint(&mut e);
    semantics(&mut e);
    e.fixed([B128]);
    e.operands([data("dst"), bracket(handle()), size(), mbar(), cache_policy]);
    e
}

/// Adds the slots that open a put or a reduction; returns what [`counted_handle`] does.
fn outgoing(e: &mut Entry) -> (Slot, [Operand; 3]) {
    e.flag(Multimem);
    e.required("src", [SharedCta]);
    completion(e, MbarrierCompleteTx16B);
    counted_handle(e)
}

fn put() -> Entry {
    let mut e = entry("fabric.try_put.async", "Starts to copy from shared memory to an endpoint.");
    let (counted, handle) = outgoing(&mut e);
    let (cp_mask, byte_mask) = cp_mask(&mut e);
    let (_, cache_policy) = cache_hint(&mut e);
    semantics(&mut e);
    e.fixed([B128]);
    e.forbid(counted & cp_mask, "a put with `.cp_mask` cannot be `.counted::bytes`");
    e.operands([bracket(handle), data("src"), size(), mbar(), byte_mask, cache_policy]);
    e
}

fn red() -> Entry {
    let summary = "Starts to reduce an array in shared memory into one at an endpoint.";
    let mut e = entry("fabric.try_red.async", summary);
    let (_, handle) = outgoing(&mut e);
    let (_, cache_policy) = cache_hint(&mut e);
    semantics(&mut e);
    let op = e.required("red_op", REDUCTIONS);
    let ty = e.required("type", [B32, B64, U32, S32, U64, S64, F16, Bf16, F32, F64]);
    operation_types(
        &mut e,
        op,
        ty,
        &[
            (&[And, Or, Xor], &[B32, B64]),
            (&[Min, Max], &[U32, S32, U64, S64, F16, Bf16]),
            (&[Add], &[U32, U64, F16, Bf16, F32, F64]),
        ],
    );
    e.operands([bracket(handle), data("src"), size(), mbar(), cache_policy]);
    e
}

fn pullred() -> Entry {
    let summary = "Starts to reduce the arrays behind a multicast endpoint into shared memory.";
    let mut e = entry("fabric.try_pullred.async", summary);
    e.fixed([Multimem]);
    e.required("dst", [SharedCta]);
    completion(&mut e, MbarrierCompleteTxBytes);
    semantics(&mut e);
    let op = e.required("red_op", REDUCTIONS);
    let precision = e.optional("acc_precision", [AccF16, AccF32]);
    let ty = e.required("type", [B32, B64, U32, S32, U64, S64, F16, Bf16, F32, E4m3, E5m2]);
    e.fixed([Sync]);
    operation_types(
        &mut e,
        op,
        ty,
        &[
            (&[And, Or, Xor], &[B32, B64]),
            (&[Min, Max], &[U32, S32, U64, S64, F16, Bf16, E4m3, E5m2]),
            (&[Add], &[U32, U64, F16, Bf16, F32, E4m3, E5m2]),
        ],
    );
    let add = op.is([Add]);
    let eight_bit = ty.is([E4m3, E5m2]);
    e.require(precision, add, "only `.add` takes `.acc::f16` or `.acc::f32`");
    e.require(add & eight_bit, precision, "adding 8-bit floats needs `.acc::f16` or `.acc::f32`");
    operation_types(
        &mut e,
        precision,
        ty,
        &[(&[AccF16], &[E4m3, E5m2]), (&[AccF32], &[F16, Bf16, E4m3, E5m2])],
    );
    e.needs(precision | eight_bit, BLACKWELL);
    // Its only member mask is the whole warp.
    e.has(Traits::ALIGNED | Traits::COLLECTIVE);
    let membermask = immediate("membermask", U32).within(Range::OneOf(&[0xffff_ffff, -1]));
    e.operands([data("dst"), bracket(handle()), size(), mbar(), membermask]);
    e
}

fn atom() -> Entry {
    let summary = "Starts an atomic operation at an endpoint; the old value goes to shared memory.";
    let mut e = entry("fabric.try_atom.async", summary);
    e.required("space", [SharedCta]);
    completion(&mut e, MbarrierCompleteTx16B);
    let (_, cache_policy) = cache_hint(&mut e);
    semantics(&mut e);
    let op = e.required("op", REDUCTIONS.into_iter().chain([Exch, Cas]));
    // ptxas' front end also takes `.add.f16` and `.add.bf16`, but cannot generate code for them.
    let ty = e.required("type", [B32, B64, B128, U32, S32, U64, S64, F16x2, Bf16x2, F32, F64]);
    operation_types(
        &mut e,
        op,
        ty,
        &[
            (&[And, Or, Xor], &[B32, B64]),
            (&[Min, Max], &[U32, S32, U64, S64, F16x2, Bf16x2]),
            (&[Add], &[U32, U64, F16x2, Bf16x2, F32, F64]),
            (&[Exch, Cas], &[B32, B64, B128]),
        ],
    );
    e.available(ALL.since(9, 4));
    let [dst, src] = ["dst", "src"].map(|name| address(name, Space::Shared));
    e.operands([bracket(handle()), dst, src, mbar(), cache_policy]);
    e
}

/// Adds the slots that every tensor operation ends with; returns the tensor and the cache policy.
fn tensor(e: &mut Entry, dim: Slot, mode: Slot) -> (TensorAccess, Operand) {
    let (_, cache_policy) = cache_hint(e);
    let tensor = TensorAccess::relocated(e, dim, mode);
    semantics(e);
    (tensor, cache_policy)
}

fn get_tensor() -> Entry {
    let summary = "Starts to copy a box of a tensor at an endpoint to shared memory.";
    let mut e = entry("fabric.try_get.async.tensor", summary);
    let dim = dimensions(&mut e);
    e.required("dst", [SharedCta]);
    let mode = e.optional("load_mode", [Tile]);
    completion(&mut e, MbarrierCompleteTxBytes);
    let (tensor, cache_policy) = tensor(&mut e, dim, mode);
    e.fixed([B128]);
    e.operands([data("dst"), tensor.operand_with(handle()), mbar(), cache_policy]);
    e
}

/// A put or a reduction to a tensor, but for its last slot.
fn outgoing_tensor(name: &'static str, summary: &'static str) -> Entry {
    let mut e = entry(name, summary);
    e.flag(Multimem);
    let dim = dimensions(&mut e);
    e.required("src", [SharedCta]);
    let mode = e.optional("load_mode", [Tile]);
    completion(&mut e, MbarrierCompleteTx16B);
    let (_, handle) = counted_handle(&mut e);
    let (tensor, cache_policy) = tensor(&mut e, dim, mode);
    e.operands([tensor.operand_with(handle), data("src"), size(), mbar(), cache_policy]);
    e
}

fn put_tensor() -> Entry {
    let summary = "Starts to copy a box in shared memory to a tensor at an endpoint.";
    let mut e = outgoing_tensor("fabric.try_put.async.tensor", summary);
    e.fixed([B128]);
    e
}

fn red_tensor() -> Entry {
    let summary = "Starts to reduce a box in shared memory into a tensor at an endpoint.";
    let mut e = outgoing_tensor("fabric.try_red.async.tensor", summary);
    e.required("red_op", REDUCTIONS);
    e
}

fn submit() -> Entry {
    let mut e =
        entry("fabric.submit", "Submits the fabric operations that the thread has started.");
    let mode = e.optional("mode", [OpRestrictFetching, CommitGroup]);
    e.needs(mode.is([CommitGroup]), ALL.since(9, 5));
    e.operands([]);
    e
}

fn wait() -> Entry {
    let summary = "Waits until submitted fabric operations have read their shared memory.";
    let mut e = entry("fabric.wait", summary);
    let by_group =
        e.required("sync_restrict", [SyncRestrictReads, SyncRestrictRead]).is([SyncRestrictRead]);
    e.needs(by_group, ALL.since(9, 5));
    e.operands([pending_groups().when(by_group)]);
    e
}
