//! All of a kernel for sm_90a but its main loop: the launch, the loads and the stores.
//!
//! - One thread of each block, the *producer*, fills a ring of stages with the operands of all the
//!   block's items in order. So an item's loads start while the last one is still being stored.
//! - In a cluster, each producer writes its half of B to the same stage of both blocks. So each
//!   warp that reads a stage frees it in both, and neither block ends before the other.
//! - In ping-pong, the warpgroups take every other item, and skip each other's stages. One starts an
//!   item only when the other has *handed over*, which it does once it has acquired its last stage.

use tir::Data;
use tir::library::{
    Cursor, Fragment, Pipeline, RegisterBudget, SharedPool, Stage, Staging, StoreQueue, Tiles,
    WarpRoles, WgmmaDescriptor, elect,
};
use tir::prelude::*;

use super::Wgmma;
use super::shape::{GROUP_WARPS, WARPGROUPS, wide};
use crate::gemm::{Form, Item, Output, Results, Work};

const CONSUMER_WARPS: u32 = WARPGROUPS * GROUP_WARPS;

/// A kernel's shape and parameters.
pub(crate) struct Frame<'k, O> {
    pub shape: Wgmma,
    /// Those of A, B and D.
    pub maps: [TensorMapPtr; 3],
    pub work: Work,
    pub form: Form,
    pub results: &'k Results<'k, O>,
}

/// The stages in a block's shared memory.
#[derive(Clone, Copy)]
struct Ring<T> {
    a: Tiles<T>,
    b: Tiles<T>,
    pipeline: Pipeline,
}

impl<O: Output> Frame<'_, O> {
    /// Writes the device's part, for operands of `T`. The warps that multiply run `consume`.
    pub fn launch<T: Data>(&self, k: &Kernel, consume: impl FnOnce(&Consumer<T, O>)) {
        let Wgmma { tile_m, tile_n, stages, cluster, is_ping_pong } = self.shape;
        k.require(self.work.depth.gt(0), "K must not be 0");
        self.results.require_aligned();
        let launch = Launch::new(self.work.grid(cluster), 32 * (GROUP_WARPS + CONSUMER_WARPS));
        let launch = if cluster > 1 { launch.cluster(cluster, 1, 1) } else { launch };

        k.device_entry(launch.min_blocks(1), || {
            let pool = SharedPool::new(k);
            let a = pool.tiles_of(wide::<T>(tile_m), stages);
            let b = pool.tiles_of(wide::<T>(tile_n), stages);
            let (_, _, d) = self.shape.boxes::<T, O>();
            let staging = Staging::new(pool, CONSUMER_WARPS, d.rows(), d.columns(), d.swizzle());
            let readers = if is_ping_pong { GROUP_WARPS } else { CONSUMER_WARPS };
            let ring = Ring { a, b, pipeline: Pipeline::new(pool, stages, 1, readers * cluster) };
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

    fn produce<T: Data>(&self, k: &Kernel, ring: Ring<T>) {
        let Wgmma { tile_m, tile_n, cluster, .. } = self.shape;
        let [a, b, _] = self.maps;
        let rank = self.rank(k);
        let cursor = ring.pipeline.producer();
        self.work.for_each(k, cluster, |item| {
            let top = item.top + rank * tile_m;
            let left = item.left + rank * (tile_n / cluster);
            k.for_(range(0, item.turns).unroll(Unroll::Never), |turn| {
                let stage = self.acquire(cursor);
                let first = item.first + turn * ring.a.shape().columns();
                stage.full.arrive_expecting(ring.a.tile_bytes() + ring.b.tile_bytes());
                a.load(ring.a.at(stage.index), &[first, top, item.a_layer], stage.full);
                let share = ring.b.at(stage.index).split(tile_n / cluster).at(rank);
                let corner = [first, left, item.b_layer];
                match cluster {
                    1 => b.load(share, &corner, stage.full),
                    _ => b.multicast(share, &corner, stage.full, (1 << cluster) - 1),
                }
            });
        });
    }

    fn rank(&self, k: &Kernel) -> Reg<u32> {
        if self.shape.cluster > 1 { k.read_special(special::CLUSTER_CTARANK) } else { k.var(0) }
    }

    /// In a cluster, a plain wait would empty the L1 cache on every turn.
    fn acquire(&self, cursor: Cursor) -> Stage {
        if self.shape.cluster > 1 { cursor.acquire_shared() } else { cursor.acquire() }
    }
}

/// What a warp that multiplies has to work with.
pub(crate) struct Consumer<'k, T, O> {
    kernel: &'k Kernel,
    frame: &'k Frame<'k, O>,
    ring: Ring<T>,
    cursor: Cursor,
    turns: Option<Pipeline>,
    stores: StoreQueue<O>,
    warpgroup: Reg<u32>,
    /// The rows of an item above the warpgroup's.
    above: Reg<u32>,
    /// The warpgroup's rows of A, and B, in the first stage.
    descriptors: [WgmmaDescriptor; 2],
    lane: Reg<u32>,
}

impl<'k, T: Data, O: Output> Consumer<'k, T, O> {
    fn new(
        k: &'k Kernel,
        frame: &'k Frame<'k, O>,
        ring: Ring<T>,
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
            ring,
            cursor: ring.pipeline.consumer(),
            turns,
            stores: staging.queue(warp),
            warpgroup,
            above: frame.rank(k) * shape.tile_m + share * rows,
            descriptors: [ring.a.at(0).split(rows).at(share), ring.b.at(0)]
                .map(WgmmaDescriptor::of),
            lane: k.lane(),
        }
    }

    /// The loop over the warpgroup's items. `body` must [acquire](Self::acquire) and
    /// [release](Self::release) a stage for each turn of the item, and [hand over](Self::hand_over).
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
            k.if_else(owner.eq(self.warpgroup), take, || self.cursor.skip(item.turns));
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

    /// Waits for the next stage.
    pub fn acquire(&self) -> Stage {
        self.frame.acquire(self.cursor)
    }

    /// Frees the stage with this index, once the multiplies that read it have been waited for.
    pub fn release(&self, index: Reg<u32>) {
        let cluster = self.frame.shape.cluster;
        let empty = self.ring.pipeline.stage(index).empty;
        self.kernel.if_(self.lane.lt(cluster), || match cluster {
            1 => empty.arrive(),
            _ => empty.release_shared_at(self.lane),
        });
    }

    /// Starts one group of multiplies, which take `sums` through all of a stage's K. They are the
    /// warpgroup's sums from `row` and `column` on.
    pub fn start_multiply(
        &self,
        stage: Stage,
        [row, column]: [u32; 2],
        sums: &Fragment<f32>,
        accumulates: bool,
    ) {
        let k = self.kernel;
        let Ring { a: a_tiles, b: b_tiles, .. } = self.ring;
        let [a, b] = self.descriptors;
        let a = a.stage(a_tiles, stage.index).step(a_tiles.shape(), row, 0);
        let b = b.stage(b_tiles, stage.index).step(b_tiles.shape(), column, 0);
        ptx!(k, wgmma.fence.sync.aligned);
        sums.start_multiply_add((a, a_tiles.shape()), (b, b_tiles.shape()), accumulates);
        ptx!(k, wgmma.commit_group.sync.aligned);
    }

    /// Stores the warpgroup's sums of an item, through the author's epilogue.
    pub fn store(&self, item: Item, sums: &Fragment<f32>) {
        let k = self.kernel;
        let Frame { maps: [_, _, d], form, results, .. } = *self.frame;
        let top = self.top(item);
        let by_copies = || {
            let epilogue = |sum, row, column| results.apply(item, row, column, sum);
            self.stores.store_fragment(d, &[item.left, top, item.d_layer], sums, epilogue);
        };
        if !form.is_grouped() {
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
