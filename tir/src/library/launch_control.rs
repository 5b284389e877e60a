//! A persistent loop whose work comes from cluster launch control.
//!
//! - Question `n` asks for the cluster's work after its `n`th piece. Its answer lands in slot
//!   `n % SLOTS` of every block, and completes that block's `full` barrier.
//! - Only the cluster's first block asks. Every reader frees the slot at that block's `empty` barrier.
//! - A question is asked only after the last was granted, since one after a refusal is undefined.

use super::cta_group::cluster_blocks;
use super::{Pipeline, SharedPool};
use crate::build::Owner;
use crate::ir::Op;
use crate::{B128, Kernel, Modifier, Predicate, Ptr, Reg, Shared, ptx, special};

/// How far the asking thread may be ahead of the slowest reader. The loads of a GEMM are two tiles
/// ahead of its stores.
const SLOTS: u32 = 4;
const ANSWER_BYTES: u32 = 16;

/// Shares out a grid's work while it runs, from sm_100 on.
///
/// Launch one cluster for each piece of work, along x. A cluster does its own piece, and then
/// cancels clusters that have not started and does theirs. So it sets up only once, as in a
/// persistent kernel, but a multiprocessor that is slow or busy holds nobody up.
///
/// In each block, one thread calls [`lead`](Self::lead), and the others that need the work call
/// [`follow`](Self::follow). If the cluster has several blocks, synchronise it before they end.
#[derive(Clone, Copy, Debug)]
pub struct LaunchControl {
    answers: Ptr<B128, Shared>,
    slots: Pipeline,
    blocks: u32,
}

impl LaunchControl {
    /// For `followers` threads in each block, beside the one that leads. Synchronise the cluster
    /// before using it.
    #[track_caller]
    pub fn new(pool: SharedPool, followers: u32) -> Self {
        // With no `device_entry`, the pool has reported the mistake.
        let blocks = cluster_blocks(pool.kernel).unwrap_or(1);
        let readers = followers.saturating_add(1).saturating_mul(blocks);
        let answers = pool.array(SLOTS, ANSWER_BYTES);
        Self { answers, slots: Pipeline::new(pool, SLOTS, 1, readers), blocks }
    }

    /// As [`follow`](Self::follow), and asks for the next piece as each one starts. The role that
    /// runs furthest ahead should lead. Exactly one thread of each block must execute it.
    #[track_caller]
    pub fn lead(self, body: impl FnOnce(Reg<u32>)) {
        self.for_each(true, body);
    }

    /// Runs `body` for each piece that the cluster gets. A piece's index is that of the cluster
    /// which was launched for it. The body must not leave the loop, or go on to its next turn.
    #[track_caller]
    pub fn follow(self, body: impl FnOnce(Reg<u32>)) {
        self.for_each(false, body);
    }

    #[track_caller]
    fn for_each(self, leads: bool, body: impl FnOnce(Reg<u32>)) {
        let k = Kernel::current();
        let first_block = k.block_index();
        let question = k.var(0_u32);
        k.open(Op::Loop, &[], Owner::Library("LaunchControl"));
        if leads {
            k.attributed(|| self.ask(&k, question));
        }
        body(first_block / self.blocks);
        k.attributed(|| self.read(&k, question, first_block));
        question.set(question + 1);
        k.close();
    }

    fn ask(self, k: &Kernel, question: Reg<u32>) {
        let slot = self.slots.stage(question % SLOTS);
        let answer = self.answers + slot.index;
        slot.full.arrive_expecting(ANSWER_BYTES);
        k.if_(k.read_special(special::CLUSTER_CTARANK).eq(0), || {
            // Every slot starts empty, so the first lap does not wait.
            slot.empty.wait_relaxed((question / SLOTS + 1) % 2);
            ptx!(k, fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster);
            let multicast = (self.blocks > 1).then_some(Modifier::MulticastClusterAll);
            ptx!(k, clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.{multicast}.b128
                [answer], [slot.full.address()]);
        });
    }

    /// Leaves the loop, or sets `first_block` to that of the cancelled cluster.
    fn read(self, k: &Kernel, question: Reg<u32>, first_block: Reg<u32>) {
        let slot = self.slots.stage(question % SLOTS);
        slot.full.wait_shared(question / SLOTS % 2);
        let answer = (self.answers + slot.index).load();
        let is_granted = k.reg::<bool>();
        ptx!(k, clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 is_granted, answer);
        k.mark(Op::Break, Some((!is_granted).parts()));
        ptx!(k, {
            clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 first_block, answer;
            fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;
            mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [slot.empty.in_block(0)];
        });
    }
}
