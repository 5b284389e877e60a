//! Fences between memory accesses, and between proxies.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "fence",
    summary: "Fences between memory accesses, and between proxies.",
    names: &["fence", "fence.proxy", "membar", "membar.proxy"],
    build: || vec![fence(), fence_proxy(), membar(), membar_proxy()],
};

fn fence() -> Entry {
    let mut e = Entry::new("fence", Effect::Memory, "Orders the thread's memory accesses.");
    let op_restrict = e.optional("op_restrict", [MbarrierInit, Alias]);
    let sem = e.optional("sem", [Sc, AcqRel, Acquire, Release]);
    let sync_restrict = sync_restrict(&mut e, sem, SyncRestrictRead);
    let scope = e.required("scope", SCOPES);

    let init = op_restrict.is([MbarrierInit]);
    let alias = op_restrict.is([Alias]);
    let shared = sync_restrict.is([SyncRestrictSharedCta, SyncRestrictSharedCluster]);
    e.together(
        alias,
        sync_restrict.is([SyncRestrictRead]),
        "`.alias` and `.sync_restrict::read` go together",
    );
    e.require(alias, scope.is([Sys]), "`.alias` needs `.sys`");
    e.require(init, sem.is([Release]), "`.mbarrier_init` needs `.release`");
    e.require(
        init | shared,
        scope.is([Cluster]),
        "a fence restricted to shared memory or to `.mbarrier_init` needs `.cluster`",
    );
    e.needs(scope.is([Cluster]), SM_90);
    e.needs(init, ALL.since(8, 0));
    e.needs(sem.is([Acquire, Release]) & (!init | shared), SM_90.since(8, 6));
    e.needs(alias, ALL.since(9, 5));
    e.operands([]);
    e
}

fn fence_proxy() -> Entry {
    const FABRIC: [Modifier; 3] = [GenericFabric, FabricGeneric, FabricFabric];
    let summary = "Orders accesses that reach memory through different proxies.";
    let mut e = Entry::new("fence.proxy", Effect::Memory, summary);
    let direction =
        e.optional("direction", [TensormapGeneric, AsyncGeneric].into_iter().chain(FABRIC));
    let kind = e.optional("proxykind", [Alias, Async]);
    let space = e.optional("space", [Global, SharedCta, SharedCluster]);
    let sem = e.optional("sem", [Acquire, Release]);
    let sync_restrict = sync_restrict(&mut e, sem, SyncRestrictSharedClusterRead);
    let scope = e.optional("scope", SCOPES);

    let tensormap = direction.is([TensormapGeneric]);
    let to_async = direction.is([AsyncGeneric]);
    let alias = kind.is([Alias]);
    let reads = sync_restrict.is([SyncRestrictSharedClusterRead]);
    e.forbid(
        !direction & !kind,
        "`fence.proxy` needs `.alias`, `.async` or a direction such as `.tensormap::generic`",
    );
    e.forbid((tensormap | to_async) & kind, "only a fabric direction takes a proxy kind");
    e.require(direction.is(FABRIC), alias, "a fabric direction needs `.alias`");
    // ptxas ignores a state space or a restriction that means nothing to the proxy.
    e.require(space, kind.is([Async]), "only `.async` takes a state space");
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.require(direction, sem, "a direction needs `.acquire` or `.release`");
    e.forbid(
        kind.is([Async]) & sem,
        "`.async` orders both ways: it takes no `.acquire` or `.release`",
    );
    e.together(sem, scope, "a scope goes together with `.acquire` or `.release`");
    e.require(alias & scope, scope.is([Sys]), "the scope of `.alias` is `.sys`");
    e.together(to_async, sync_restrict, "`.async::generic` and a `.sync_restrict` go together");
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.require(
        to_async,
        scope.is([Cluster]) | (scope.is([Cta]) & reads),
        "`.async::generic` needs `.cluster`; restricted to reads, it also takes `.cta`",
    );
    e.available(ALL.since(7, 5));
    e.needs(kind.is([Async]), SM_90.since(8, 0));
    e.needs(tensormap, SM_90.since(8, 3));
    e.needs(to_async, SM_90.since(8, 6));
    e.needs(direction.is(FABRIC), SM_100.since(9, 3));
    e.needs(reads | (!direction & sem), SM_90.since(9, 4));

    let acquires_map = tensormap & sem.is([Acquire]);
    e.operands([
        address("addr", Space::Generic).when(acquires_map),
        immediate("size", U32).within(Range::OneOf(&[128])).when(acquires_map),
    ]);
    e
}

/// Adds `{.sync_restrict}`, whose modifier for releasing only reads is `reads`.
fn sync_restrict(e: &mut Entry, sem: Slot, reads: Modifier) -> Slot {
    let slot =
        e.optional("sync_restrict", [SyncRestrictSharedCta, SyncRestrictSharedCluster, reads]);
    e.require(
        slot.is([SyncRestrictSharedCluster]),
        sem.is([Acquire]),
        "`.sync_restrict::shared::cluster` needs `.acquire`",
    );
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.require(
        slot.is([SyncRestrictSharedCta, reads]),
        sem.is([Release]),
        format!("`.sync_restrict::shared::cta` and `{reads}` need `.release`"),
    );
    e.stricter_than_ptxas(Leniency::Undocumented);
    slot
}

fn membar() -> Entry {
    let mut e = Entry::new("membar", Effect::Memory, "The older spelling of `fence.sc`.");
    e.required("level", [Cta, Gl, Sys]);
    e.operands([]);
    e
}

fn membar_proxy() -> Entry {
    let mut e = Entry::new("membar.proxy", Effect::Memory, "The older spelling of `fence.proxy`.");
    let kind = e.required("proxykind", [Alias, Async]);
    e.available(ALL.since(7, 5));
    e.needs(kind.is([Async]), SM_90.since(8, 0));
    e.operands([]);
    e
}
