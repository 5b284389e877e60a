//! Asynchronous copies of contiguous bytes, and the groups that bulk operations complete in.

use super::parts::{CHUNK, Direction, cache_hint, completion, cp_mask, multicast};
use super::parts::{pending_groups, prefetch_policy, report, size};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "bulk_copy",
    summary: "Asynchronous copies of contiguous bytes, and the groups of bulk operations.",
    names: &[
        "cp.async.bulk",
        "multimem.cp.async.bulk",
        "cp.async.bulk.prefetch",
        "cp.async.bulk.commit_group",
        "cp.async.bulk.wait_group",
    ],
    build: || vec![copy(), multimem(), prefetch(), commit_group(), wait_group()],
};

fn entry(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.available(SM_90.since(8, 0));
    e
}

/// Adds the memory semantics and their scope; returns both.
fn semantics(e: &mut Entry) -> (Slot, Slot) {
    let sem = e.optional("sem", [Weak, Relaxed]);
    let scope = e.optional("scope", SCOPES);
    e.together(sem.is([Relaxed]), scope, "`.relaxed` and a scope go together");
    e.needs(sem, ALL.since(9, 3));
    (sem, scope)
}

/// Adds the unit in which a relaxed copy is atomic.
fn atomic_type(e: &mut Entry, sem: Slot) {
    let ty = e.optional("type", [B128]);
    e.require(sem.is([Relaxed]), ty, "a `.relaxed` copy needs `.b128`");
    e.require(ty, sem.is([Relaxed]), "only a `.relaxed` copy takes `.b128`");
    e.stricter_than_ptxas(Leniency::Undocumented);
}

fn copy() -> Entry {
    let summary = "Starts to copy contiguous bytes to or from shared memory.";
    let mut e = entry("cp.async.bulk", summary);
    let (sem, scope) = semantics(&mut e);
    let direction @ Direction { dst, src } = Direction::new(&mut e);
    let mbar = completion(&mut e, dst);
    let report = report(&mut e);
    let (_, cta_mask) = multicast(&mut e, direction);
    let (hint, cache_policy) = cache_hint(&mut e);
    let (cp_mask, byte_mask) = cp_mask(&mut e);
    let ignore_oob = e.flag(IgnoreOob);
    atomic_type(&mut e, sem);

    let between_blocks = !direction.from_global() & !direction.to_global();
    e.forbid(between_blocks & hint, "a copy within shared memory takes no `.L2::cache_hint`");
    e.forbid(
        between_blocks & scope.is([Gpu, Sys]),
        "the scope of a copy within shared memory is `.cta` or `.cluster`",
    );
    e.require(report, direction.from_global(), "only a copy from `.global` takes a report");
    e.require(cp_mask, direction.to_global(), "only a copy to `.global` takes `.cp_mask`");
    e.require(ignore_oob, dst.is([SharedCta]), "only a copy to `.shared::cta` takes `.ignore_oob`");
    e.require(
        ignore_oob & report,
        report.is([MbarrierReportDisabled]),
        "a copy with `.ignore_oob` cannot report validity",
    );

    e.needs(dst.is([SharedCta]), ALL.since(8, 6));
    e.needs(ignore_oob, ALL.since(9, 2));
    e.needs(scope & dst.is([SharedCluster]) & direction.from_global(), SM_90A.or(TCGEN05));

    let ignored = |name| source(name, U32).within(Range::between(0, 15)).when(ignore_oob);
    e.operands([
        address("dst_mem", dst).accessing(CHUNK),
        address("src_mem", src).accessing(CHUNK),
        size(),
        ignored("ignore_bytes_left"),
        ignored("ignore_bytes_right"),
        mbar,
        cta_mask,
        cache_policy,
        byte_mask,
    ]);
    e
}

fn multimem() -> Entry {
    let summary = "Starts to copy contiguous bytes to every GPU behind a multimem address.";
    let mut e = entry("multimem.cp.async.bulk", summary);
    e.available(ALL.since(9, 1));
    let (sem, _) = semantics(&mut e);
    let dst = e.required("dst", [Global]);
    let src = e.required("src", [SharedCta]);
    e.required("completion_mechanism", [BulkGroup]);
    let (_, byte_mask) = cp_mask(&mut e);
    atomic_type(&mut e, sem);
    e.operands([
        address("dst_mem", dst).accessing(CHUNK),
        address("src_mem", src).accessing(CHUNK),
        size(),
        byte_mask,
    ]);
    e
}

fn prefetch() -> Entry {
    let summary = "Asks for contiguous bytes to be brought into the L2 cache.";
    let mut e = entry("cp.async.bulk.prefetch", summary);
    e.required("level", [L2]);
    let src = e.required("src", [Global]);
    let cache_policy = prefetch_policy(&mut e);
    e.operands([address("src_mem", src).accessing(CHUNK), size(), cache_policy]);
    e
}

fn commit_group() -> Entry {
    let summary = "Closes the thread's uncommitted `.bulk_group` operations into a group.";
    let mut e = entry("cp.async.bulk.commit_group", summary);
    e.operands([]);
    e
}

fn wait_group() -> Entry {
    let summary = "Waits until at most the `n` latest groups of bulk operations are pending.";
    let mut e = entry("cp.async.bulk.wait_group", summary);
    let restriction = e.optional("restriction", [Read, SyncRestrictProxyAsync]);
    e.needs(restriction.is([SyncRestrictProxyAsync]), ALL.since(9, 5));
    e.operands([pending_groups()]);
    e
}
