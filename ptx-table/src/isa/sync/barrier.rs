//! Barriers of a warp, a block and a cluster.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "barrier",
    summary: "Barriers of a warp, a block and a cluster.",
    names: &["bar", "barrier", "bar.warp.sync", "barrier.cluster.arrive", "barrier.cluster.wait"],
    build: || vec![bar(), barrier(), bar_warp_sync(), cluster_arrive(), cluster_wait()],
};

fn bar() -> Entry {
    let mut e =
        block_barrier("bar", "Meets the block's threads at a barrier, whole warps at once.");
    operation(&mut e, false);
    e.has(Traits::ALIGNED);
    e
}

fn barrier() -> Entry {
    let mut e = block_barrier("barrier", "Meets the block's threads at a barrier.");
    operation(&mut e, true);
    e
}

fn block_barrier(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.has(Traits::MEETS);
    let cta = e.flag(Cta);
    e.needs(cta, ALL.since(7, 8));
    e
}

/// Adds `.action{.op}{.aligned}{.type}` and the operands.
fn operation(e: &mut Entry, may_be_aligned: bool) {
    let action = e.required("action", [Sync, Arrive, Red]);
    e.pin();
    let op = e.optional("op", [Popc, And, Or]);
    if may_be_aligned {
        e.flag(Aligned);
    }
    let ty = e.optional("type", [U32, Pred]);
    let red = action.is([Red]);
    e.together(red, op, "`.red` goes together with `.popc`, `.and` or `.or`");
    e.together(op.is([Popc]), ty.is([U32]), "`.popc` and `.u32` go together");
    e.together(op.is([And, Or]), ty.is([Pred]), "`.pred` goes together with `.and` or `.or`");
    e.has_when(red, Traits::COLLECTIVE);

    let a = || source("a", U32).within(Range::between(0, 15));
    let warps = |low, high| Range::Stepped { low, high, step: 32 };
    let b = |least| {
        source("b", U32)
            .within(warps(least, i64::MAX))
            .sensibly(warps(0, Target::MAX_BLOCK_THREADS.into()))
    };
    e.operands_when(action.is([Sync]), [a(), b(i64::MIN).optional()]);
    e.operands_when(action.is([Arrive]), [a(), b(32)]);
    let c = source("c", Pred).allow(Allows::NOT);
    e.operands_when(red, [destination("d", ty), a(), b(i64::MIN).optional(), c]);
}

fn bar_warp_sync() -> Entry {
    let mut e = Entry::new("bar.warp.sync", Effect::Memory, "Waits for lanes of the warp.");
    e.has(Traits::MEETS);
    e.operands([source("membermask", U32)]);
    e
}

fn cluster_arrive() -> Entry {
    cluster_barrier(
        "barrier.cluster.arrive",
        "Arrives at the cluster's barrier.",
        &[Release, Relaxed],
    )
}

fn cluster_wait() -> Entry {
    cluster_barrier(
        "barrier.cluster.wait",
        "Waits until the whole cluster has arrived.",
        &[Acquire],
    )
}

fn cluster_barrier(name: &'static str, summary: &'static str, semantics: &[Modifier]) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.has(Traits::MEETS);
    let sem = e.optional("sem", semantics.iter().copied());
    e.flag(Aligned);
    e.available(SM_90);
    e.needs(sem, ALL.since(8, 0));
    e.operands([]);
    e
}
