//! Waiting for and ordering operations on tensor memory.

use super::{cta_group, entry};
use crate::isa::prelude::*;

pub(in crate::isa::matrix) const FAMILY: Family = Family {
    name: "tcgen05_synchronization",
    summary: "Waits, fences and commits for operations on tensor memory.",
    names: &[
        "tcgen05.wait::ld",
        "tcgen05.wait::st",
        "tcgen05.fence::before_thread_sync",
        "tcgen05.fence::after_thread_sync",
        "tcgen05.commit",
    ],
    build: || {
        vec![
            wait_ld(),
            wait("tcgen05.wait::st", "Waits for the thread's stores to tensor memory."),
            fence(
                "tcgen05.fence::before_thread_sync",
                "Orders earlier `tcgen05` operations before the next synchronisation of threads.",
            ),
            fence(
                "tcgen05.fence::after_thread_sync",
                "Orders later `tcgen05` operations after the last synchronisation of threads.",
            ),
            commit(),
        ]
    },
};

fn wait(name: &'static str, summary: &'static str) -> Entry {
    let mut e = entry(name, summary);
    e.fixed([Sync, Aligned]);
    e.operands([]);
    e
}

fn wait_ld() -> Entry {
    let mut e = wait("tcgen05.wait::ld", "Waits for the thread's loads from tensor memory.");
    e.asynchrony = Some(Asynchrony::Waits(Queue::TensorLoad));
    e
}

fn fence(name: &'static str, summary: &'static str) -> Entry {
    let mut e = entry(name, summary);
    e.operands([]);
    e
}

fn commit() -> Entry {
    let summary = "Arrives on an mbarrier once the thread's earlier `tcgen05` operations are done.";
    let mut e = entry("tcgen05.commit", summary);
    cta_group(&mut e);
    e.fixed([MbarrierArriveOne]);
    let sync_restrict = e.flag(SyncRestrictSharedReadMmaA);
    let space = e.optional("space", [SharedCluster]);
    let multicast =
        e.optional("multicast", [MulticastCluster, MulticastCluster16b, MulticastCluster32b]);
    e.fixed([B64]);
    let wide_mask = multicast.is([MulticastCluster32b]);
    e.needs(multicast.is([MulticastCluster16b]), ALL.since(9, 4));
    e.needs(sync_restrict | wide_mask, SM_107F);
    let masks =
        wide_mask.choose(Range::between(0, u32::MAX.into()), Range::between(0, u16::MAX.into()));
    e.operands([
        address("mbar", space).accessing(8),
        source("cta_mask", wide_mask.choose(U32, U16)).within(masks).when(multicast),
    ]);
    e
}
