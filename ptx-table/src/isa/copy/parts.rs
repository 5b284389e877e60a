//! Modifiers that several kinds of copy share, each with the operand that it brings.

use crate::isa::prelude::*;

/// The bytes that a bulk operation moves at a time, to which its addresses are aligned.
pub(super) const CHUNK: u16 = 16;

/// The number of bytes in a bulk operation.
pub(super) fn size() -> Operand {
    let step = CHUNK.into();
    source("size", U32).within(Range::Stepped { low: 0, high: (1 << 20) - step, step })
}

/// How many of the latest groups a wait leaves pending.
pub(super) fn pending_groups() -> Operand {
    immediate("n", U32).sensibly(Range::between(0, i32::MAX.into()))
}

/// Adds `.cp_mask`; returns it with the mask of bytes to write in each chunk.
pub(super) fn cp_mask(e: &mut Entry) -> (Slot, Operand) {
    let cp_mask = e.flag(CpMask);
    e.needs(cp_mask, SM_100);
    (cp_mask, source("byte_mask", U16).when(cp_mask))
}

/// Adds a prefetch's two ways to say how long data stays cached; returns the hint's operand.
pub(super) fn prefetch_policy(e: &mut Entry) -> Operand {
    let (hint, cache_policy) = cache_hint(e);
    let priority = e.optional("eviction_priority", [L2EvictLast]);
    e.forbid(hint & priority, "a prefetch takes `.L2::cache_hint` or `.L2::evict_last`, not both");
    e.needs(priority, SM_107F);
    cache_policy
}

/// Says which types each group of operations takes.
pub(super) fn operation_types(
    e: &mut Entry,
    op: Slot,
    ty: Slot,
    groups: &[(&[Modifier], &[Modifier])],
) {
    for &(ops, types) in groups {
        let message = format!("{} takes {}", either(ops), either(types));
        e.require(op.is(ops.iter().copied()), ty.is(types.iter().copied()), message);
    }
}

/// Adds `.L2::cache_hint`; returns it with its operand.
pub(super) fn cache_hint(e: &mut Entry) -> (Slot, Operand) {
    let hint = e.optional("cache_hint", [L2CacheHint]);
    (hint, source("cache_policy", U64).when(hint))
}

/// Adds the multicast modifiers; returns them with the mask of receiving blocks.
pub(super) fn multicast(e: &mut Entry, direction: Direction) -> (Slot, Operand) {
    let multicast =
        e.optional("multicast", [MulticastCluster, MulticastCluster16b, MulticastCluster32b]);
    e.require(
        multicast,
        direction.dst.is([SharedCluster]) & direction.from_global(),
        "only a copy from `.global` to `.shared::cluster` can multicast",
    );
    let wide = multicast.is([MulticastCluster32b]);
    e.needs(multicast.is([MulticastCluster16b]), ALL.since(9, 4));
    e.needs(wide, SM_107F);
    let masks = wide.choose(Range::between(0, u32::MAX.into()), Range::between(0, u16::MAX.into()));
    (multicast, source("cta_mask", wide.choose(U32, U16)).within(masks).when(multicast))
}

/// The state spaces that a bulk copy goes to and comes from.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    pub(super) dst: Slot,
    pub(super) src: Slot,
}

impl Direction {
    /// Adds the two state spaces, which must differ.
    pub(super) fn new(e: &mut Entry) -> Self {
        let dst = e.required("dst", [SharedCta, SharedCluster, Global]);
        let src = e.required("src", [Global, SharedCta]);
        e.forbid(dst.equals(src), "a copy goes from one state space to another");
        Self { dst, src }
    }

    #[expect(clippy::wrong_self_convention, reason = "`from` is the direction of the copy")]
    pub(super) fn from_global(self) -> Condition {
        self.src.is([Global])
    }

    pub(super) fn to_global(self) -> Condition {
        self.dst.is([Global])
    }
}

/// Adds the completion mechanism, which follows from the destination; returns the mbarrier operand.
pub(super) fn completion(e: &mut Entry, dst: Slot) -> Operand {
    let completion = e.required("completion_mechanism", [MbarrierCompleteTxBytes, BulkGroup]);
    let to_global = dst.is([Global]);
    e.together(
        to_global,
        completion.is([BulkGroup]),
        "a copy to `.global` completes by `.bulk_group`, and one to shared memory by \
         `.mbarrier::complete_tx::bytes`",
    );
    address("mbar", dst).accessing(8).when(!to_global)
}

/// Adds the modifiers by which a load tells its mbarrier whether the data was valid.
pub(super) fn report(e: &mut Entry) -> Slot {
    let report = e.optional(
        "report_mechanism",
        [
            MbarrierReportDisabled,
            MbarrierReportValidityPer16bytes80000000,
            MbarrierReportValidityPer16bytes8000,
            MbarrierReportValidityPer16bytes80,
            MbarrierReportValidityPer16bytes8,
            MbarrierReportValidityPerElementFf,
        ],
    );
    e.needs(report, SM_107F);
    report
}
