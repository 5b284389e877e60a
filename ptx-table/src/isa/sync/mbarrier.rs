//! Barrier objects in shared memory, which count arrivals and bytes.

use crate::isa::memory::space_availability;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "mbarrier",
    summary: "Barrier objects in shared memory, which count arrivals and bytes.",
    names: &[
        "mbarrier.init",
        "mbarrier.inval",
        "mbarrier.expect_tx",
        "mbarrier.complete_tx",
        "mbarrier.arrive",
        "mbarrier.arrive_drop",
        "mbarrier.test_wait",
        "mbarrier.try_wait",
        "mbarrier.pending_count",
        "mbarrier.check_layout",
    ],
    build: || {
        vec![
            init(),
            inval(),
            transaction("mbarrier.expect_tx", "Adds to the bytes that the phase waits for."),
            transaction("mbarrier.complete_tx", "Reports bytes as transferred."),
            arrive("mbarrier.arrive", "Arrives at a barrier.", ALL.since(7, 1)),
            arrive("mbarrier.arrive_drop", "Arrives, and leaves all later phases.", ALL),
            test_wait(),
            try_wait(),
            pending_count(),
            check_layout(),
        ]
    },
};

const RELAXED: Availability = SM_90.since(8, 6);
const LAYOUTS: Availability = SM_90.since(9, 3);
/// The most arrivals or bytes that a barrier can count.
const MAX_COUNT: i64 = (1 << 20) - 1;
const COUNTS: Range = Range::between(1, MAX_COUNT);

fn init() -> Entry {
    let mut e = mbarrier("mbarrier.init", "Sets up a barrier for a number of arrivals.");
    let layout = e.optional("layout", [LayoutV0, LayoutV1]);
    let addr = local_object(&mut e);
    e.needs(layout, LAYOUTS);
    e.operands([addr, count().within(COUNTS)]);
    e
}

fn inval() -> Entry {
    let mut e = mbarrier("mbarrier.inval", "Frees a barrier's memory for other uses.");
    let addr = local_object(&mut e);
    e.operands([addr]);
    e
}

fn transaction(name: &'static str, summary: &'static str) -> Entry {
    let mut e = mbarrier(name, summary);
    ordering(&mut e, &[Relaxed]);
    let (_, addr, cta_mask) = cluster_object(&mut e);
    e.available(SM_90.since(8, 0));
    e.operands([addr, tx_count(), cta_mask]);
    e
}

/// `sinks` says where the state may be `_`.
fn arrive(name: &'static str, summary: &'static str, sinks: Availability) -> Entry {
    let mut e = mbarrier(name, summary);
    let expect_tx = e.flag(ExpectTx);
    e.pin();
    let no_complete = e.optional("no_complete", [NoComplete]);
    let (sem, scope) = ordering(&mut e, &[Release, Relaxed]);
    let (remote, addr, cta_mask) = cluster_object(&mut e);
    e.forbid(
        no_complete & (expect_tx | sem.is([Relaxed]) | scope.is([Cluster]) | remote),
        "`.noComplete` takes only `.release.cta` and the block's own shared memory",
    );
    e.needs(expect_tx, SM_90.since(8, 0));
    e.needs(sem.is([Relaxed]), RELAXED);
    e.needs(remote, ALL.since(8, 0));

    // A barrier in another block cannot return its state.
    let states =
        [(!remote, destination("state", U64)), (Condition::ALWAYS, sink("state").needs(sinks))];
    for (when, state) in states {
        let with = |count| [state.clone(), addr.clone(), count, cta_mask.clone()];
        e.operands_when(when & !expect_tx & !no_complete, with(count().needs(SM_90).optional()));
        e.operands_when(when & expect_tx, with(tx_count()));
        e.operands_when(when & no_complete, with(count()));
    }
    e
}

fn test_wait() -> Entry {
    wait("mbarrier.test_wait", "Tests whether a phase is complete.", None)
}

fn try_wait() -> Entry {
    let summary = "Waits for a phase to complete, for a limited time.";
    let mut e = wait("mbarrier.try_wait", summary, Some(source("time_hint", U32).optional()));
    e.available(SM_90);
    e
}

fn wait(name: &'static str, summary: &'static str, time_hint: Option<Operand>) -> Entry {
    let mut e = mbarrier(name, summary);
    e.has(Traits::LOADS);
    let parity = e.flag(Parity);
    e.pin();
    let phase_type = e.optional("phase_type", [PhaseTypePrimary, PhaseTypeConditional]);
    let (sem, _) = ordering(&mut e, &[Acquire, Relaxed]);
    let addr = local_object(&mut e);
    e.require(
        phase_type.is([PhaseTypeConditional]),
        parity,
        "`.phase_type::conditional` needs `.parity`",
    );
    e.needs(parity, ALL.since(7, 1));
    e.needs(phase_type, LAYOUTS);
    e.needs(sem.is([Relaxed]), RELAXED);

    let state = source("state", U64).when(!parity);
    let parities = Range::between(0, 1);
    let phase_parity = source("phase_parity", U32).sensibly(parities).when(parity);
    let operands = |results: &[Operand], checked: Range| {
        let sources = [addr.clone(), state.clone(), phase_parity.clone().within(checked)];
        [results, &sources, time_hint.as_slice()].concat()
    };
    let complete = destination("wait_complete", Pred);
    let report = pair(complete.clone(), destination("report_predicate", Pred).allow(Allows::SINK));
    let primary = phase_type.is([PhaseTypePrimary]);
    e.operands(operands(&[complete], parities));
    e.operands_when(primary, operands(std::slice::from_ref(&report), parities));
    // With a report value, ptxas forgets to check the parity.
    e.operands_when(primary, operands(&[report, destination("report_value", B8)], Range::Any));
    e
}

fn pending_count() -> Entry {
    let mut e = mbarrier("mbarrier.pending_count", "Reads the arrivals still due from a state.");
    e.effect = Effect::Pure.into();
    let layout = e.optional("layout", [LayoutV0]);
    e.fixed([B64]);
    e.needs(layout, LAYOUTS);
    e.operands([destination("count", U32), register("state", U64)]);
    e
}

fn check_layout() -> Entry {
    let mut e = mbarrier("mbarrier.check_layout", "Tests whether a barrier has a layout.");
    e.required("layout", [LayoutV0, LayoutV1]);
    let addr = local_object(&mut e);
    e.available(LAYOUTS);
    e.has(Traits::LOADS);
    e.operands([destination("p", Pred), addr]);
    e
}

fn mbarrier(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.available(SM_80);
    e
}

/// Adds `{.sem.scope}`.
fn ordering(e: &mut Entry, semantics: &[Modifier]) -> (Slot, Slot) {
    let sem = e.optional("sem", semantics.iter().copied());
    let scope = e.optional("scope", [Cta, Cluster]);
    e.together(sem, scope, format!("a scope goes together with {}", either(semantics)));
    e.needs(sem, ALL.since(8, 0));
    e.needs(scope.is([Cluster]), SM_90);
    (sem, scope)
}

/// Adds `{.space}.b64` for a barrier in the block's own memory, and returns its address.
fn local_object(e: &mut Entry) -> Operand {
    let space = e.optional("space", [Shared, SharedCta]);
    e.fixed([B64]);
    object(e, space)
}

/// Adds `{.space}{.multicast}.b64` for a barrier anywhere in the cluster. Returns the condition
/// that it may be in another block, its address, and the mask of blocks to multicast to.
fn cluster_object(e: &mut Entry) -> (Condition, Operand, Operand) {
    let space = e.optional("space", [Shared, SharedCta, SharedCluster]);
    let multicast = e.optional("multicast", [MulticastCluster32b]);
    e.fixed([B64]);
    e.forbid(
        multicast & space.is([Shared, SharedCta]),
        "a multicast needs `.shared::cluster` or a generic address",
    );
    e.needs(multicast, SM_107F);
    let cta_mask = source("cta_mask", U32).within(Range::between(0, u32::MAX.into()));
    (space.is([SharedCluster]) | multicast, object(e, space), cta_mask.when(multicast))
}

fn object(e: &mut Entry, space: Slot) -> Operand {
    space_availability(e, space);
    address("addr", space).falling_in(&[Space::Shared]).accessing(8)
}

fn count() -> Operand {
    source("count", U32).within(Range::between(1, i64::MAX)).sensibly(COUNTS)
}

fn tx_count() -> Operand {
    source("tx_count", U32).sensibly(Range::between(0, MAX_COUNT))
}
