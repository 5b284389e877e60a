//! All of a kernel for sm_90a but its main loop: the launch, the loads and the stores.
//!
//! - One thread of each block, the *producer*, fills a ring of stages with the operands of all the
//!   block's items in order. So an item's loads start while the last one is still being stored.
//! - In a cluster, each block frees the other's stages too, so neither ends before the other.
//! - In ping-pong, the warpgroups take every other item, and skip each other's stages. One starts an
//!   item only when the other has *handed over*, which it does once it has acquired its last stage.

use tir::Data;
use tir::library::{
    Fragment, Pipeline, RegisterBudget, SharedPool, Staging, StoreQueue, WarpRoles, WgmmaReader,
    WgmmaRing, elect,
};
use tir::prelude::*;

use super::Wgmma;
use super::shape::{GROUP_WARPS, WARPGROUPS};
use crate::gemm::{Item, Output, Results, Work};

const CONSUMER_WARPS: u32 = WARPGROUPS * GROUP_WARPS;

/// A kernel's shape and parameters.
pub(crate) struct Frame<'k, O> {
    pub shape: Wgmma,
    /// Those of A, B and D.
    pub maps: [TensorMapPtr; 3],
    pub work: Work,
    pub results: &'k Results<'k, O>,
}

impl<O: Output> Frame<'_, O> {
    /// Writes the device's part, for operands of `T`. The warps that multiply run `consume`.
    pub fn launch<T: Data>(&self, k: &Kernel, consume: impl FnOnce(&Consumer<T, O>)) {
        let Wgmma { tile_m, tile_n, stages, cluster, is_ping_pong } = self.shape;
        let launch = Launch::new(self.work.grid(cluster), 32 * (GROUP_WARPS + CONSUMER_WARPS));
        let launch = if cluster > 1 { launch.cluster(cluster, 1, 1) } else { launch };

        k.device_entry(launch.min_blocks(1), || {
            let pool = SharedPool::new(k);
            let (_, _, d) = self.shape.boxes::<T, O>();
            let staging = Staging::new(pool, CONSUMER_WARPS, d.rows(), d.columns(), d.swizzle());
            let readers = if is_ping_pong { GROUP_WARPS } else { CONSUMER_WARPS };
            let ring = WgmmaRing::new(pool, [tile_m, tile_n], stages, readers);
            // Warpgroup `i` waits for its turn at the `full` barrier of stage `i`.
            let turns = is_ping_pong.then(|| Pipeline::new(pool, WARPGROUPS, GROUP_WARPS, 1));
            self.maps.into_iter().for_each(TensorMapPtr::prefetch);
            if cluster > 1 {
                // The pipelines have fenced their barriers, so the cheaper arrival is enough.
                ptx!(k, {
                    barrier.cluster.arrive.relaxed;
                    barrier.cluster.wait;
                });
            } else {
                ptx!(k, bar.sync 0);
            }

            let produce = |warp: Reg<u32>| k.if_(warp.eq(0) & elect(k), || self.produce(k, ring));
            let multiply = |warp: Reg<u32>| {
                let consumer = Consumer::new(k, self, ring, turns, staging, warp);
                consume(&consumer);
                consumer.stores.finish();
            };
            WarpRoles::new(k)
                .role(GROUP_WARPS, RegisterBudget::Decrease(40), produce)
                .role(CONSUMER_WARPS, RegisterBudget::Increase(232), multiply)
                .dispatch();
            if cluster > 1 {
                ptx!(k, {
                    barrier.cluster.arrive;
                    barrier.cluster.wait;
                });
            }
        });
    }

    fn produce<T: Data>(&self, k: &Kernel, ring: WgmmaRing<T>) {
        let [a, b, _] = self.maps;
        let (stage, _, _) = self.shape.boxes::<T, O>();
        let loader = ring.loader([a, b]);
        self.work.for_each(k, self.shape.cluster, |item| {
            k.for_(item.each_turn(), |turn| _ = item.load(loader, turn * stage.columns()));
        });
    }
}

/// What a warp that multiplies has to work with.
pub(crate) struct Consumer<'k, T, O> {
    kernel: &'k Kernel,
    frame: &'k Frame<'k, O>,
    pub reader: WgmmaReader<T>,
    turns: Option<Pipeline>,
    stores: StoreQueue<O>,
    warpgroup: Reg<u32>,
    /// The rows of an item above the warpgroup's.
    above: Reg<u32>,
    lane: Reg<u32>,
}

impl<'k, T: Data, O: Output> Consumer<'k, T, O> {
    fn new(
        k: &'k Kernel,
        frame: &'k Frame<'k, O>,
        ring: WgmmaRing<T>,
        turns: Option<Pipeline>,
        staging: Staging<O>,
        warp: Reg<u32>,
    ) -> Self {
        let shape = frame.shape;
        let rows = shape.warpgroup_rows();
        let warpgroup = warp / GROUP_WARPS;
        let share = if shape.is_ping_pong { k.var(0) } else { warpgroup };
        Self {
            kernel: k,
            frame,
            reader: ring.reader(rows, share),
            turns,
            stores: staging.queue(warp),
            warpgroup,
            above: ring.top() + share * rows,
            lane: k.lane(),
        }
    }

    /// The loop over the warpgroup's items. `body` must acquire and release a stage for each turn of
    /// the item, and [hand over](Self::hand_over).
    pub fn for_each(&self, body: impl FnOnce(Item)) {
        let k = self.kernel;
        let Frame { shape, work, .. } = *self.frame;
        let Some(turns) = self.turns else { return work.for_each(k, shape.cluster, body) };
        // A new barrier lets a wait for parity 1 pass, so warpgroup 0 goes first.
        let parity = self.warpgroup ^ 1;
        let owner = k.var(0_u32);
        work.for_each(k, shape.cluster, |item| {
            let take = || {
                turns.stage(self.warpgroup).full.wait(parity);
                parity.set(parity ^ 1);
                body(item);
            };
            k.if_else(owner.eq(self.warpgroup), take, || self.reader.skip(item.turns));
            owner.set(owner ^ 1);
        });
    }

    /// Lets the other warpgroup start its next item, if they take turns.
    pub fn hand_over(&self) {
        if let Some(turns) = self.turns {
            let other = turns.stage(self.warpgroup ^ 1);
            self.kernel.if_(self.lane.eq(0), || other.full.arrive());
        }
    }

    /// The first of the warpgroup's rows of an item.
    pub fn top(&self, item: Item) -> Reg<u32> {
        item.top + self.above
    }

    /// Stores the warpgroup's sums of an item, through the author's epilogue.
    pub fn store(&self, item: Item, sums: &Fragment<f32>) {
        let k = self.kernel;
        let Frame { maps: [_, _, d], work, results, .. } = *self.frame;
        let top = self.top(item);
        let by_copies = || {
            let epilogue = |sum, row, column| results.apply(item, row, column, sum);
            self.stores.store_fragment(d, &[item.left, top, item.d_layer], sums, epilogue);
        };
        if !work.is_grouped() {
            return by_copies();
        }
        // A copy stops at the edge of the result, but not at the end of a group.
        let by_threads = || {
            let [row, column] = sums.layout().origin(k);
            let pairs = sums.registers().chunks(2).zip(sums.elements().step_by(2));
            for (pair, (_, [down, right])) in pairs {
                results.store(item, top + row + down, item.left + column + right, pair);
            }
        };
        k.if_else((top + sums.layout().rows()).le(item.bottom), by_copies, by_threads);
    }
}
