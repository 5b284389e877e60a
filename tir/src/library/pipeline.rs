//! Barriers in shared memory, and the ring of buffers that pairs of them guard.

use super::cta_group::leader_rank;
use super::{CtaGroup, SharedPool};
use crate::{Kernel, Ptr, Reg, Shared, SharedCluster, Value, ptx, special};

/// An `mbarrier`: a phase ends when all of its arrivals, and all the bytes that they announced,
/// have come.
#[derive(Clone, Copy, Debug)]
pub struct Barrier(Ptr<u64, Shared>, CtaGroup);

/// An operand that is a constant if `value` is, so that its range is checked.
#[track_caller]
fn operand(k: &Kernel, value: impl Value<u32>) -> crate::operand::Element {
    use crate::operand::Scalar;
    match crate::build::constant(value) {
        Some(bits) => bits.element(),
        None => k.var(value).element(),
    }
}

/// Whether the launch may have clusters. Only a `device_entry` can know that it has none.
fn may_have_clusters(k: &Kernel) -> bool {
    let has_clusters = k.with_attributes(|launch| launch.cluster.is_some());
    has_clusters.unwrap_or(true)
}

impl Barrier {
    /// Allocates a barrier whose phases take `arrivals` arrivals, and has the block's first thread
    /// set it up. Synchronise the block or the cluster before using it.
    #[track_caller]
    pub fn new(pool: SharedPool, arrivals: u32) -> Self {
        Self::array(pool, [arrivals].into_iter())
    }

    /// The first of several.
    #[track_caller]
    fn array(pool: SharedPool, arrivals: impl Iterator<Item = u32>) -> Self {
        let k = pool.kernel;
        let arrivals = Vec::from_iter(arrivals);
        let first = pool.array::<u64>(arrivals.len() as u32, 8);
        k.attributed(|| {
            // From `%tid.x` alone ptxas sees that one thread acts, and writes shorter code.
            let mut thread = k.thread_index();
            if !k.is_known_flat() {
                thread = thread | k.read_special(special::TID_Y) | k.read_special(special::TID_Z);
            }
            k.if_(thread.eq(0), || {
                for (index, count) in arrivals.into_iter().enumerate() {
                    ptx!(k, mbarrier.init.shared::cta.b64 first.at(index), count);
                }
                if may_have_clusters(k) {
                    ptx!(k, fence.mbarrier_init.release.cluster);
                }
            });
        });
        Self(first, CtaGroup::One)
    }

    /// The same barrier, shared by the blocks of `group`. In a pair:
    ///
    /// - The threads and the tensor copies of both blocks arrive at the leader's barrier, so its
    ///   count must allow for both, and only the leader can wait for them.
    /// - A multiply's completion arrives at the barrier of each block, and both can wait for it.
    /// - It orders the accesses to shared memory, and not those to global memory.
    #[must_use]
    #[track_caller]
    pub fn shared_by(self, group: CtaGroup) -> Self {
        group.check_launch(&Kernel::current());
        Self(self.0, group)
    }

    /// Where a pair's threads and copies arrive, if a pair shares it.
    #[track_caller]
    pub(super) fn in_leader(self) -> Option<Ptr<u64, SharedCluster>> {
        match self.1 {
            CtaGroup::One => None,
            CtaGroup::Two => Some(self.in_block(leader_rank(&Kernel::current()))),
        }
    }

    /// Where it is, in a pointer of the caller's own.
    #[track_caller]
    pub fn address(self) -> Ptr<u64, Shared> {
        Kernel::current().snapshot(self.0)
    }

    /// Arrives.
    #[track_caller]
    pub fn arrive(self) {
        let k = Kernel::current();
        match self.1 {
            CtaGroup::One => ptx!(k, mbarrier.arrive.shared::cta.b64 _, [self.0]),
            CtaGroup::Two => self.release_shared_at(leader_rank(&k)),
        }
    }

    /// Arrives, and makes the phase wait for `bytes` more bytes of copies.
    ///
    /// In a pair, each block must copy that many. The leader arrives, once, for both.
    #[track_caller]
    pub fn arrive_expecting(self, bytes: impl Value<u32>) {
        let k = Kernel::current();
        if self.1 == CtaGroup::One {
            return ptx!(k, mbarrier.arrive.expect_tx.shared::cta.b64 _, [self.0], operand(&k, bytes));
        }
        let both = match crate::build::constant(bytes) {
            Some(bytes) => operand(&k, (bytes as u32).saturating_mul(2)),
            None => operand(&k, k.var(bytes) * 2),
        };
        let leads = self.1.rank(&k).eq(0);
        ptx!(k, @leads mbarrier.arrive.expect_tx.shared::cta.b64 _, [self.0], both);
    }

    /// Arrives at the same barrier of the block that has `rank` in the cluster.
    ///
    /// It releases all memory to the cluster, which takes a slow fence. To free or fill shared
    /// memory, [`release_shared_at`](Self::release_shared_at) is enough.
    #[track_caller]
    pub fn arrive_at(self, rank: impl Value<u32>) {
        let remote = self.in_block(rank);
        ptx!(Kernel::current(), mbarrier.arrive.release.cluster.shared::cluster.b64 _, [remote]);
    }

    /// Arrives as [`arrive_at`](Self::arrive_at) does, but releases only the accesses to this
    /// block's shared memory. Its fence stays within the block. It needs CUDA 12.8.
    #[track_caller]
    pub fn release_shared_at(self, rank: impl Value<u32>) {
        let remote = self.in_block(rank);
        ptx!(Kernel::current(), {
            fence.release.sync_restrict::shared::cta.cluster;
            mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [remote];
        });
    }

    /// Where the same barrier is in the block that has `rank` in the cluster.
    #[track_caller]
    pub(super) fn in_block(self, rank: impl Value<u32>) -> Ptr<u64, SharedCluster> {
        let k = Kernel::current();
        let remote = k.declare::<Ptr<u64, SharedCluster>>();
        ptx!(k, mapa.shared::cluster.u32 remote, self.0, operand(&k, rank));
        remote
    }

    /// Arrives once the thread's earlier `tcgen05.mma` and `tcgen05.cp` have completed.
    #[track_caller]
    pub fn arrive_after_mma(self) {
        let k = Kernel::current();
        match self.1 {
            CtaGroup::One => {
                ptx!(k, tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [self.0]);
            }
            CtaGroup::Two => {
                self.multicast_after_mma((k.var(0b11_u32) << leader_rank(&k)).cast::<u16>());
            }
        }
    }

    /// As [`arrive_after_mma`](Self::arrive_after_mma), at the same barrier of each block of the
    /// cluster that has its bit in `blocks`. That frees a stage which several blocks fill.
    #[track_caller]
    pub fn multicast_after_mma(self, blocks: impl Value<u16>) {
        let k = Kernel::current();
        ptx!(k, tcgen05.commit.{cta_group = self.1.modifier()}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64
            [self.0], k.var(blocks));
    }

    /// Arrives after the warp's loads and stores of tensor memory, which it must have waited for.
    /// One lane may arrive for its warp. In a pair it releases no other memory, and so costs no fence.
    #[track_caller]
    pub fn arrive_after_tensor_memory(self) {
        let k = Kernel::current();
        ptx!(k, tcgen05.fence::before_thread_sync);
        match self.in_leader() {
            Some(leader) => {
                ptx!(k, mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [leader])
            }
            None => self.arrive(),
        }
    }

    /// Waits until the phase of this `parity` has ended. The first phase has parity 0, and a new
    /// barrier counts as having ended one of parity 1. In a cluster, it also acquires what other
    /// blocks have released.
    #[track_caller]
    pub fn wait(self, parity: impl Value<u32>) {
        let k = Kernel::current();
        if self.1 == CtaGroup::Two {
            return self.wait_shared(parity);
        }
        let ended = k.reg::<bool>();
        let parity = operand(&k, parity);
        k.attributed(|| {
            k.loop_(|| {
                if may_have_clusters(&k) {
                    ptx!(k, mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 ended, [self.0], parity);
                } else {
                    ptx!(k, mbarrier.try_wait.parity.shared::cta.b64 ended, [self.0], parity);
                }
                k.break_if(ended);
            });
        });
    }

    /// Waits as [`wait`](Self::wait) does, but acquires only the accesses to the cluster's shared
    /// memory. So it leaves the L1 cache alone, which the other empties. It needs CUDA 12.8.
    #[track_caller]
    pub fn wait_shared(self, parity: impl Value<u32>) {
        self.wait_relaxed(parity);
        ptx!(Kernel::current(), fence.acquire.sync_restrict::shared::cluster.cluster);
    }

    /// Waits, and acquires nothing.
    #[track_caller]
    pub(super) fn wait_relaxed(self, parity: impl Value<u32>) {
        let k = Kernel::current();
        let ended = k.reg::<bool>();
        let parity = operand(&k, parity);
        k.attributed(|| {
            k.loop_(|| {
                ptx!(k, mbarrier.try_wait.parity.relaxed.cluster.shared::cta.b64 ended, [self.0], parity);
                k.break_if(ended);
            });
        });
    }
}

/// A ring of stages that producers fill and consumers empty. It holds the barriers; the data are
/// [`Tiles`](super::Tiles) or anything else that a stage's index picks.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    /// Every stage's `full` barrier, then every `empty` one.
    barriers: Barrier,
    stages: u32,
}

/// One stage of a [`Pipeline`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// Its place in the ring.
    pub index: Reg<u32>,
    /// Where producers arrive once they have filled it.
    pub full: Barrier,
    /// Where consumers arrive once they are done with it.
    pub empty: Barrier,
}

impl Pipeline {
    /// More stages than any target has shared memory for.
    const MOST_STAGES: u32 = 1 << 14;

    /// A ring of `stages`, each filled by `producers` arrivals and emptied by `consumers`.
    /// Synchronise the block or the cluster before using it.
    #[track_caller]
    pub fn new(pool: SharedPool, stages: u32, producers: u32, consumers: u32) -> Self {
        let is_legal = pool.kernel.ensure(
            (1..=Self::MOST_STAGES).contains(&stages),
            format_args!("a pipeline has from 1 to {} stages, not {stages}", Self::MOST_STAGES),
        );
        let stages = if is_legal { stages } else { 1 };
        let arrivals =
            [producers, consumers].map(|count| std::iter::repeat_n(count, stages as usize));
        Self { barriers: Barrier::array(pool, arrivals.into_iter().flatten()), stages }
    }

    /// The same ring, with every barrier [shared by](Barrier::shared_by) the blocks of `group`.
    #[must_use]
    #[track_caller]
    pub fn shared_by(self, group: CtaGroup) -> Self {
        Self { barriers: self.barriers.shared_by(group), ..self }
    }

    /// A stage, without waiting for it.
    #[track_caller]
    pub fn stage(self, index: impl Value<u32>) -> Stage {
        let k = Kernel::current();
        let full = k.confine(self.barriers.0 + k.var(index), "stage", index, self.stages);
        // As a copy, it is not taken for a lost result where the caller has no use for it.
        let empty = (full + self.stages).cast();
        let group = self.barriers.1;
        Stage { index: k.var(index), full: Barrier(full, group), empty: Barrier(empty, group) }
    }

    /// A producer's place in the ring. Make it outside the loop that uses it.
    #[track_caller]
    pub fn producer(self) -> Cursor {
        self.cursor(true)
    }

    /// A consumer's place in the ring. Make it outside the loop that uses it.
    #[track_caller]
    pub fn consumer(self) -> Cursor {
        self.cursor(false)
    }

    #[track_caller]
    fn cursor(self, produces: bool) -> Cursor {
        let k = Kernel::current();
        // Every stage starts empty, so a producer's first lap must not wait.
        Cursor { pipeline: self, produces, index: k.var(0), phase: k.var(u32::from(produces)) }
    }
}

/// The stage and the phase that a producer or a consumer has reached.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    pipeline: Pipeline,
    produces: bool,
    index: Reg<u32>,
    phase: Reg<u32>,
}

impl Cursor {
    /// Waits until the next stage is empty, for a producer, or full, for a consumer; and moves on.
    #[must_use = "the stage must be handed on, through its `full` or `empty` barrier"]
    #[track_caller]
    pub fn acquire(self) -> Stage {
        let (stage, barrier) = self.awaited();
        barrier.wait(self.phase);
        self.advance();
        stage
    }

    /// As [`acquire`](Self::acquire), by [`Barrier::wait_shared`]. That is cheaper in a cluster, and
    /// enough for stages in shared memory.
    #[must_use = "the stage must be handed on, through its `full` or `empty` barrier"]
    #[track_caller]
    pub fn acquire_shared(self) -> Stage {
        let (stage, barrier) = self.awaited();
        barrier.wait_shared(self.phase);
        self.advance();
        stage
    }

    /// Moves on by `count` stages that another role takes. A barrier tells only two phases apart, so
    /// something else must hold this role back until the other has acquired them all.
    #[track_caller]
    pub fn skip(self, count: impl Value<u32>) {
        let stages = self.pipeline.stages;
        let ahead = self.index + count;
        self.phase.set(self.phase ^ (ahead / stages % 2));
        self.index.set(ahead % stages);
    }

    /// The next stage, and the barrier of it that this side waits for.
    #[track_caller]
    fn awaited(self) -> (Stage, Barrier) {
        let stage = self.pipeline.stage(self.index);
        (stage, if self.produces { stage.empty } else { stage.full })
    }

    #[track_caller]
    fn advance(self) {
        let next = self.index + 1;
        let wraps = next.eq(self.pipeline.stages);
        self.index.set(wraps.select(0, next));
        self.phase.set(self.phase ^ wraps.cast::<u32>());
    }
}
