//! Fences between memory accesses, and between proxies.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "fence",
    summary: "Fences between memory accesses, and between proxies.",
    build: || vec![fence(), fence_proxy(), membar(), membar_proxy()],
};

fn fence() -> Entry {
    let mut e = Entry::new("fence", Effect::Memory, "Orders the thread's memory accesses.");
    let op_restrict = e.optional("op_restrict", [MbarrierInit]);
    let sem = e.optional("sem", [Sc, AcqRel, Acquire, Release]);
    let restrict = e.optional("sync_restrict", [SyncRestrictSharedCta, SyncRestrictSharedCluster]);
    let scope = e.required("scope", SCOPES);
    e.require(op_restrict, sem.is([Release]), "`.mbarrier_init` needs `.release`");
    e.forbid(op_restrict & restrict, "`.mbarrier_init` takes no `.sync_restrict`");
    e.require(op_restrict | restrict, scope.is([Cluster]), "a restricted fence needs `.cluster`");
    e.needs(scope.is([Cluster]), SM_90);
    e.needs(op_restrict, ALL.since(8, 0));
    e.needs(sem.is([Acquire, Release]) & !op_restrict, SM_90.since(8, 6));
    e.operands([]);
    e
}

fn fence_proxy() -> Entry {
    let summary = "Orders accesses that reach memory through different proxies.";
    let mut e = Entry::new("fence.proxy", Effect::Memory, summary);
    let direction = e.optional(
        "direction",
        [TensormapGeneric, AsyncGeneric, GenericFabric, FabricGeneric, FabricFabric],
    );
    let kind = e.optional("proxykind", [Alias, Async]);
    let space = e.optional("space", [Global, SharedCta, SharedCluster]);
    let sem = e.optional("sem", [Acquire, Release]);
    e.optional(
        "sync_restrict",
        [SyncRestrictSharedCta, SyncRestrictSharedCluster, SyncRestrictSharedClusterRead],
    );
    let scope = e.optional("scope", SCOPES);
    e.require(space, kind.is([Async]), "only `.async` takes a state space");
    e.together(sem, scope, "a scope goes together with `.acquire` or `.release`");
    e.available(ALL.since(7, 5));
    e.needs(kind.is([Async]), SM_90.since(8, 0));
    e.needs(direction, SM_90.since(8, 3));
    let acquires_map = direction.is([TensormapGeneric]) & sem.is([Acquire]);
    e.operands_when(!acquires_map, []);
    e.operands_when(
        acquires_map,
        [address("addr", Space::Generic), immediate("size", U32).within(Range::OneOf(&[128]))],
    );
    e
}

fn membar() -> Entry {
    let mut e = Entry::new("membar", Effect::Memory, "The older spelling of `fence.sc`.");
    e.required("level", [Cta, Gl, Sys]);
    e.operands([]);
    e
}

fn membar_proxy() -> Entry {
    let mut e = Entry::new("membar.proxy", Effect::Memory, "The older spelling of `fence.proxy`.");
    e.required("proxykind", [Alias]);
    e.available(ALL.since(7, 5));
    e.operands([]);
    e
}
