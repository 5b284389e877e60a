//! A ring of stages that a whole block fills with `cp.async`.
//!
//! Each stage is one group of copies. While one stage is read, all the others are in flight but
//! for the one that was read last, which is being filled. So one barrier a turn both publishes a
//! stage and frees its predecessor.

use crate::{Kernel, Reg, ptx};

/// The place that a block has reached in a ring of stages. The data are [`Tiles`](super::Tiles),
/// which [`TileLoader`](super::TileLoader)s fill. Every thread of the block must execute its methods.
///
/// [`prime`](Self::prime) it once. Then each turn [`acquire`](Self::acquire)s a stage and
/// [`fill`](Self::fill)s another, even when nothing is left to copy, since the waits count groups.
#[derive(Clone, Copy, Debug)]
pub struct CopyRing {
    stages: u32,
    reading: Reg<u32>,
    writing: Reg<u32>,
}

impl CopyRing {
    /// More stages than any kernel gains from.
    const MOST_STAGES: u32 = 64;

    /// A ring of `stages` empty stages.
    #[track_caller]
    pub fn new(k: &Kernel, stages: u32) -> Self {
        k.ensure(
            (2..=Self::MOST_STAGES).contains(&stages),
            format_args!("a ring has from 2 to {} stages, not {stages}", Self::MOST_STAGES),
        );
        let stages = stages.clamp(2, Self::MOST_STAGES);
        Self { stages, reading: k.var(stages - 1), writing: k.var(stages - 1) }
    }

    /// Has `copy` start to fill each stage but the last, in order.
    #[track_caller]
    pub fn prime(self, mut copy: impl FnMut(Reg<u32>)) {
        let k = Kernel::current();
        for stage in 0..self.stages - 1 {
            copy(k.var(stage));
            ptx!(k, cp.async.commit_group);
        }
    }

    /// Waits until the oldest stage is full for the whole block, and returns it. The stage that
    /// was read until now must not be read again.
    #[track_caller]
    pub fn acquire(self) -> Reg<u32> {
        ptx!(Kernel::current(), { cp.async.wait_group self.stages - 2; bar.sync 0; });
        self.writing.set(self.reading);
        self.reading.set(self.reading.eq(self.stages - 1).select(0, self.reading + 1));
        self.reading()
    }

    /// The stage that was acquired last.
    #[track_caller]
    pub fn reading(self) -> Reg<u32> {
        Kernel::current().snapshot(self.reading)
    }

    /// Has `copy` start to fill the stage that the last [`acquire`](Self::acquire) freed. It may
    /// do other work between its copies.
    #[track_caller]
    pub fn fill(self, copy: impl FnOnce(Reg<u32>)) {
        let k = Kernel::current();
        copy(k.snapshot(self.writing));
        ptx!(k, cp.async.commit_group);
    }

    /// Waits for all of the block's copies and reads, after which the stages' memory is free for
    /// another use.
    #[track_caller]
    pub fn drain(self) {
        ptx!(Kernel::current(), { cp.async.wait_all; bar.sync 0; });
    }
}
