//! Copies of 4, 8 or 16 bytes from global to shared memory.

use super::parts::{cache_hint, pending_groups};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "async_copy",
    summary: "Asynchronous copies of 4, 8 or 16 bytes from global to shared memory.",
    names: &[
        "cp.async",
        "cp.async.commit_group",
        "cp.async.wait_group",
        "cp.async.wait_all",
        "cp.async.mbarrier.arrive",
    ],
    build: || vec![copy(), commit_group(), wait_group(), wait_all(), mbarrier_arrive()],
};

fn entry(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.available(SM_80);
    e
}

fn copy() -> Entry {
    let mut e = entry("cp.async", "Starts to copy a few bytes from global to shared memory.");
    let cop = e.required("cop", [Ca, Cg]);
    e.required("dst", [Shared, SharedCta]);
    e.required("src", [Global]);
    let (hint, cache_policy) = cache_hint(&mut e);
    let prefetch_size = e.optional("prefetch_size", [L2Bytes64, L2Bytes128, L2Bytes256]);
    e.needs(hint | prefetch_size, ALL.since(7, 4));

    let l2_only = cop.is([Cg]);
    let least = l2_only.choose(16, 4);
    let sizes = l2_only.choose(Range::OneOf(&[16]), Range::OneOf(&[4, 8, 16]));
    let src_size =
        source("src_size", U32).at_most_previous().within(Range::between(0, 16)).optional();
    let ignore_src = register("ignore_src", Pred).allow(Allows::NOT).needs(ALL.since(7, 5));
    for zero_fill in [src_size, ignore_src] {
        e.operands([
            address("dst", Space::Shared).accessing(least),
            address("src", Space::Global),
            immediate("cp_size", U32).within(sizes),
            zero_fill,
            cache_policy.clone(),
        ]);
    }
    e
}

fn commit_group() -> Entry {
    let summary = "Closes the thread's uncommitted `cp.async` copies into a group.";
    let mut e = entry("cp.async.commit_group", summary);
    e.operands([]);
    e
}

fn wait_group() -> Entry {
    let summary = "Waits until at most the `n` latest groups of `cp.async` copies are pending.";
    let mut e = entry("cp.async.wait_group", summary);
    e.operands([pending_groups()]);
    e
}

fn wait_all() -> Entry {
    let mut e = entry("cp.async.wait_all", "Waits for all of the thread's `cp.async` copies.");
    e.operands([]);
    e
}

fn mbarrier_arrive() -> Entry {
    let summary = "Arrives on an mbarrier once the thread's earlier `cp.async` copies are done.";
    let mut e = entry("cp.async.mbarrier.arrive", summary);
    e.flag(Noinc);
    let space = e.optional("space", [Shared, SharedCta]);
    e.fixed([B64]);
    e.needs(space.is([SharedCta]), ALL.since(7, 8));
    e.operands([address("addr", space).accessing(8).or_type(Type::U32)]);
    e
}
