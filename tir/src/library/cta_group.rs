//! One block, or a pair of blocks that multiply as one.

use crate::{Kernel, Modifier, Reg, ptx, special};

/// The blocks that one `tcgen05` instruction works for, which is the same throughout a kernel.
///
/// A pair is two blocks of a cluster whose ranks differ only in the last bit. Each holds half of
/// the rows of A and of the result, and half of the rows of B. The even one is the *leader*, which
/// issues the multiplies for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CtaGroup {
    /// `.cta_group::1`: the block itself.
    One,
    /// `.cta_group::2`: a pair.
    Two,
}

impl CtaGroup {
    /// How many blocks it has.
    pub const fn blocks(self) -> u32 {
        match self {
            Self::One => 1,
            Self::Two => 2,
        }
    }

    /// The `.cta_group` of an instruction, or of an
    /// [`InstructionDescriptor`](super::InstructionDescriptor).
    pub const fn modifier(self) -> Modifier {
        match self {
            Self::One => Modifier::CtaGroup1,
            Self::Two => Modifier::CtaGroup2,
        }
    }

    /// The block's place in its group, which is 0 in the leader.
    #[track_caller]
    pub fn rank(self, k: &Kernel) -> Reg<u32> {
        match self {
            Self::One => k.var(0),
            Self::Two => k.read_special(special::CLUSTER_CTARANK) & 1,
        }
    }

    /// Reports a launch whose clusters do not divide into such groups.
    #[track_caller]
    pub(super) fn check_launch(self, k: &Kernel) {
        let Some(blocks) = cluster_blocks(k) else { return };
        k.ensure(
            blocks.is_multiple_of(self.blocks()),
            format_args!("a pair needs a launch with clusters of an even size, not of {blocks}"),
        );
    }

    /// Waits for every thread of the group, and for a pair those of the whole cluster.
    #[track_caller]
    pub(super) fn synchronize(self, k: &Kernel) {
        match self {
            Self::One => ptx!(k, bar.sync 0),
            Self::Two => ptx!(k, {
                barrier.cluster.arrive;
                barrier.cluster.wait;
            }),
        }
    }
}

/// The blocks in a cluster. Only a `device_entry` can know.
pub(super) fn cluster_blocks(k: &Kernel) -> Option<u32> {
    let shape = k.with_attributes(|launch| launch.cluster.unwrap_or([1; 3]))?;
    Some(shape.into_iter().fold(1, u32::saturating_mul))
}

/// The rank in the cluster of the leader of this block's pair.
#[track_caller]
pub(super) fn leader_rank(k: &Kernel) -> Reg<u32> {
    match cluster_blocks(k) {
        Some(2) => k.var(0),
        Some(_) | None => k.read_special(special::CLUSTER_CTARANK) & !1,
    }
}
