//! How the warps of a persistent block learn of its work.
//!
//! One warp finds each piece of work and posts it in shared memory, ahead of the others. So the
//! warps that multiply never wait for a division or for a search of the offsets.

use tir::library::{Pipeline, SharedPool, elect};
use tir::prelude::*;

use super::work::{Plan, Work, from_lane_0};

const STAGES: u32 = 2;

/// How the blocks of a launch share the work. Pieces of equal length are dealt out in turn. Others
/// go to whichever block is free, by tickets from a counter.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    plan: Plan,
    pub blocks: Reg<u32>,
    counter: Ptr<u32>,
    draws_tickets: Reg<bool>,
}

impl Shares {
    /// Declares the parameters `multiprocessors` and `counter`. This runs on the host, and launches a
    /// thread to set the counter if it is needed.
    pub fn declare(k: &Kernel, plan: Plan) -> Self {
        let blocks = k.param::<Reg<u32>>("multiprocessors").max(1).min(plan.count);
        let counter = k.param::<Ptr<u32>>("counter");
        let draws_tickets = plan.is_uneven(k) & blocks.lt(plan.count);
        k.device_entry(Launch::new(draws_tickets.cast::<u32>(), 1), || counter.store(blocks));
        Self { plan, blocks, counter, draws_tickets }
    }

    /// The index of the block's piece after `index`. The whole warp must execute it.
    fn after(self, k: &Kernel, index: Reg<u32>) -> Reg<u32> {
        let next = index + self.blocks;
        let draws = self.draws_tickets & k.lane().eq(0);
        ptx!(k, #[preserve_dst] @draws atom.relaxed.gpu.global.add.u32 next, [self.counter], 1);
        from_lane_0(k, next)
    }
}

/// A ring of posted pieces of work. A piece with no turns ends it.
#[derive(Clone, Copy)]
pub(super) struct WorkQueue {
    pipeline: Pipeline,
    words: Ptr<u32, Shared>,
}

impl WorkQueue {
    /// A queue that `followers` threads read. Synchronise the block before using it.
    pub fn new(pool: SharedPool, followers: u32) -> Self {
        let words = pool.array(STAGES * Work::WORDS as u32, 16);
        Self { pipeline: Pipeline::new(pool, STAGES, 1, followers), words }
    }

    /// The loop of the one warp that finds the work.
    pub fn lead(self, k: &Kernel, shares: Shares, body: impl FnOnce(Work)) {
        let ring = self.pipeline.producer();
        let post = |words: [Reg<u32>; Work::WORDS]| {
            let stage = ring.acquire();
            k.if_(elect(k), || {
                (self.words + stage.index * Work::WORDS as u32).store_vector(&words);
                stage.full.arrive();
            });
        };
        let index = k.var(k.block_index());
        k.while_(
            || index.lt(shares.plan.count),
            || {
                shares.plan.visit(k, index, |work| {
                    post(work.to_words());
                    body(work);
                });
                index.set(shares.after(k, index));
            },
        );
        post([k.var(0); Work::WORDS]);
    }

    /// The loop of every other warp.
    pub fn follow(self, k: &Kernel, body: impl FnOnce(Work)) {
        let ring = self.pipeline.consumer();
        k.loop_(|| {
            let stage = ring.acquire();
            let words = self.words + stage.index * Work::WORDS as u32;
            let work = Work::from_words(words.load_vector().map(|word| from_lane_0(k, word)));
            stage.empty.arrive();
            k.break_if(work.turns.eq(0));
            body(work);
        });
    }
}
