//! Attention by `wgmma`, as in FlashAttention-3.
//!
//! A block is persistent. One warp feeds it, and each other warpgroup has 64 queries. The softmax is
//! hidden in two ways. A warpgroup scores a turn's keys together with adding the last turn's values,
//! and computes the softmax while the second product runs. The warpgroups also start their products
//! in rotation, so that the tensor cores serve one while the others are at their softmax.

use tir::Half;
use tir::library::{
    Fragment, Layout, Packed, RegisterBudget, SharedPool, Stage, WarpRoles, WgmmaDescriptor,
};
use tir::prelude::*;

use super::checks::{declare_array, declare_scale};
use super::feed::Feed;
use super::queue::{Shares, WorkQueue};
use super::results::{PANEL, Results, tile_shape};
use super::softmax::rescale;
use super::work::Plan;
use super::{Form, Softmax};

const GROUP_THREADS: u32 = 128;
const GROUP_QUERIES: u32 = 64;
const TILE_KEYS: u32 = 128;
/// The K of one `wgmma`.
const STEP: u32 = 16;
const STAGES: u32 = 5;

/// The queries and the keys of a tile. A small head has more softmax for each multiply, and leaves
/// the registers for a third warpgroup to hide it.
pub(super) fn tile(head_size: u32) -> [u32; 2] {
    let groups = if head_size <= 64 { 3 } else { 2 };
    [groups * GROUP_QUERIES, TILE_KEYS]
}

pub(super) fn attention<T: Half>(k: &Kernel, form: Form) {
    let head_size = form.head_size;
    let tile = tile(head_size);
    let groups = tile[0] / GROUP_QUERIES;
    let maps = ["q", "k", "v"].map(|name| k.param::<TensorMapPtr>(name));
    let output = declare_array::<T>(k, "output");
    let scale = declare_scale(k);
    let plan = Plan::declare(k, form.is_ragged, tile);
    let shares = Shares::declare(k, plan);

    k.device_entry(Launch::new(shares.blocks, (1 + groups) * GROUP_THREADS), || {
        let pool = SharedPool::new(k);
        let staging = pool.tiles_of(tile_shape::<T>(tile[0], PANEL), 1).at(0);
        let results = Results { output, heads: plan.heads, head_size, staging };
        let feed = Feed::<T>::new(pool, tile, head_size, STAGES, 4 * groups);
        let queue = WorkQueue::new(pool, groups * GROUP_THREADS);
        ptx!(k, bar.sync 0);

        let copy = |warp: Reg<u32>| k.if_(warp.eq(0), || feed.run(k, maps, queue, shares));
        let attend = |warp: Reg<u32>| {
            attend(k, Rotation::new(k, warp / 4, groups), feed, queue, results, scale)
        };
        let [few, many] = if groups == 2 { [40, 232] } else { [32, 160] };
        WarpRoles::new(k)
            .role(4, RegisterBudget::Decrease(few), copy)
            .role(4 * groups, RegisterBudget::Increase(many), attend)
            .dispatch();
    });
}

/// The whole job of a warpgroup that has queries.
fn attend<T: Half>(
    k: &Kernel,
    rotation: Rotation,
    feed: Feed<T>,
    queue: WorkQueue,
    results: Results<T>,
    scale: Reg<f32>,
) {
    let products = Products::new(feed, rotation.group);
    let top = rotation.group * GROUP_QUERIES;
    let query_ring = feed.query_ring.consumer();
    let ring = feed.ring.consumer();
    let frees = k.lane().eq(0);
    let free = |stage: Stage| k.if_(frees, || stage.empty.arrive());
    let scores = Fragment::filled(k, Layout::wgmma_accumulator(GROUP_QUERIES, TILE_KEYS), 0.0);

    queue.follow(k, |work| {
        let softmax = Softmax::new(k, scores.layout(), scale);
        let queries = query_ring.acquire();
        let keys = ring.acquire();
        products.score(k, &scores, keys);
        ptx!(k, wgmma.wait_group.sync.aligned 0);
        free(keys);
        work.mask(k, &scores, top, k.var(0));
        softmax.update(&scores);

        let layout = Layout::wgmma_accumulator(GROUP_QUERIES, results.head_size);
        let sums = Fragment::filled(k, layout, 0.0);
        // The stage that comes next: a turn's keys, or else the last values.
        let next = k.var(ring.acquire().index);
        k.for_(range(1, work.turns).unroll(Unroll::Never), |turn| {
            let weights = scores.narrow::<T>();
            let keys = feed.ring.stage(next);
            let values = ring.acquire();
            rotation.wait(k);
            products.score(k, &scores, keys);
            products.add(k, &sums, &weights, values);
            rotation.pass(k);
            ptx!(k, wgmma.wait_group.sync.aligned 1);
            free(keys);
            work.mask(k, &scores, top, turn);
            let factors = softmax.update(&scores);
            // This wait is a loop, which keeps ptxas from moving the next one above the softmax.
            next.set(ring.acquire().index);
            ptx!(k, wgmma.wait_group.sync.aligned 0);
            free(values);
            rescale(&sums, &factors);
        });
        free(queries);

        let weights = scores.narrow::<T>();
        let values = feed.ring.stage(next);
        products.add(k, &sums, &weights, values);
        let normalizers = softmax.normalizers();
        ptx!(k, wgmma.wait_group.sync.aligned 0);
        free(values);
        results.store(k, work, top, &normalizers, |left| {
            sums.part(0..GROUP_QUERIES, left..left + PANEL)
        });
    });
    rotation.finish(k);
}

/// A warpgroup's two products. Each is one group of `wgmma`s, which the caller waits for.
struct Products<T> {
    feed: Feed<T>,
    queries: WgmmaDescriptor,
    keys: WgmmaDescriptor,
    values: WgmmaDescriptor,
}

impl<T: Half> Products<T> {
    fn new(feed: Feed<T>, group: Reg<u32>) -> Self {
        Self {
            feed,
            queries: WgmmaDescriptor::of(feed.queries.split(GROUP_QUERIES).at(group)),
            keys: WgmmaDescriptor::of(feed.tiles.at(0)),
            values: WgmmaDescriptor::transposed(feed.tiles.at(0)),
        }
    }

    /// Starts `scores = Q * Kᵀ`.
    fn score(&self, k: &Kernel, scores: &Fragment<f32>, keys: Stage) {
        let tiles = self.feed.tiles;
        let keys = self.keys.stage(tiles, keys.index);
        ptx!(k, wgmma.fence.sync.aligned);
        let queries = (self.queries, self.feed.queries.shape());
        scores.start_multiply_add(queries, (keys, tiles.shape()), false);
        ptx!(k, wgmma.commit_group.sync.aligned);
    }

    /// Starts `sums += weights * V`.
    fn add(&self, k: &Kernel, sums: &Fragment<f32>, weights: &Packed<T>, values: Stage) {
        let tiles = self.feed.tiles;
        let values = self.values.stage(tiles, values.index);
        let columns = sums.layout().columns();
        let shape = Modifier::from_text(&format!("m{GROUP_QUERIES}n{columns}k{STEP}"));
        ptx!(k, wgmma.fence.sync.aligned);
        for step in 0..TILE_KEYS / STEP {
            let b = values.step(tiles.shape(), step * STEP, 0).bits();
            ptx!(k, wgmma.mma_async.sync.aligned.{shape}.f32.{atype = T::MODIFIER}.{btype = T::MODIFIER}
                sums.registers(), weights.block(0, step), b, true, 1, 1, 1);
        }
        ptx!(k, wgmma.commit_group.sync.aligned);
    }
}

/// The order in which the warpgroups start their products. Each has a named barrier, at which it
/// waits and the one before it arrives. Barrier 0 is the block's.
#[derive(Clone, Copy)]
struct Rotation {
    group: Reg<u32>,
    next: Reg<u32>,
}

impl Rotation {
    fn new(k: &Kernel, group: Reg<u32>, groups: u32) -> Self {
        let is_last = group.eq(groups - 1);
        let rotation = Self { group, next: is_last.select(0, group + 1) };
        k.if_(is_last, || rotation.pass(k));
        rotation
    }

    fn wait(self, k: &Kernel) {
        ptx!(k, bar.sync self.group + 1, 2 * GROUP_THREADS);
    }

    fn pass(self, k: &Kernel) {
        ptx!(k, bar.arrive self.next + 1, 2 * GROUP_THREADS);
    }

    /// Takes the last arrival, which no turn follows.
    fn finish(self, k: &Kernel) {
        k.if_(self.group.eq(0), || self.wait(k));
    }
}
