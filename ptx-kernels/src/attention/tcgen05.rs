//! Attention by `tcgen05.mma`, with the scores, the weights and the sums in tensor memory.
//!
//! A block is persistent. One warp feeds it, one starts the products, and two warpgroups have 128
//! queries each, one for each thread. The tensor cores serve the two in turn:
//!
//! ```text
//! scores 0 of turn t + 1,  sums 0 of turn t,  scores 1 of turn t + 1,  sums 1 of turn t
//! ```
//!
//! A warpgroup takes its scores into registers as soon as it can, so one matrix of scores serves
//! both. That leaves columns for each one's weights, which therefore never lie over scores. Its next
//! scores can then be computed during its softmax, which has the time of all four products.
//!
//! The sums stay in tensor memory. A warp fetches and rescales them only in the few turns in which
//! the lazy softmax raises one of its references.

use tir::Half;
use tir::library::{
    Barrier, InstructionDescriptor, Layout, Pipeline, RegisterBudget, SharedPool, Stage,
    Tcgen05Descriptor, TensorMemory, WarpRoles, elect,
};
use tir::prelude::*;

use super::checks::{declare_array, declare_scale};
use super::feed::Feed;
use super::queue::{Shares, WorkQueue};
use super::results::{PANEL, Results, tile_shape};
use super::softmax::rescale;
use super::work::Plan;
use super::{Form, Softmax};

const GROUPS: u32 = 2;
/// The threads of a warpgroup, and its queries.
const GROUP: u32 = 128;
const TILE_KEYS: u32 = 128;
/// The queries and the keys of a tile.
pub(super) const TILE: [u32; 2] = [GROUPS * GROUP, TILE_KEYS];
/// The K of one `tcgen05.mma`.
const STEP: u32 = 16;
/// The shared memory for keys and values.
const RING_BYTES: u32 = 128 * 1024;
/// The columns of sums that a thread rescales at once.
const RESCALED: u32 = 32;

/// The first columns of the scores, of the warpgroups' weights, and of their sums.
const SCORES: u32 = 0;
const WEIGHTS: u32 = SCORES + TILE_KEYS;
const WEIGHT_COLUMNS: u32 = TILE_KEYS / 2;
const SUMS: u32 = WEIGHTS + GROUPS * WEIGHT_COLUMNS;

/// What the roles of a block share.
#[derive(Clone, Copy)]
struct Block<T> {
    feed: Feed<T>,
    queue: WorkQueue,
    memory: TensorMemory,
    head_size: u32,
    /// A stage for each warpgroup. It is `full` when the scores are that warpgroup's, and `empty`
    /// when the warpgroup has taken them.
    scores: Pipeline,
    /// A stage for each warpgroup. It is `full` when the weights are written and the sums are
    /// rescaled, and `empty` when the product has been added to the sums.
    weights: Pipeline,
}

pub(super) fn attention<T: Half>(k: &Kernel, target: Target, form: Form) {
    let head_size = form.head_size;
    let maps = ["q", "k", "v"].map(|name| k.param::<TensorMapPtr>(name));
    let output = declare_array::<T>(k, "output");
    let scale = declare_scale(k);
    let plan = Plan::declare(k, form.is_ragged, TILE);
    let shares = Shares::declare(k, plan);

    k.device_entry(Launch::new(shares.blocks, (GROUPS + 1) * GROUP), || {
        let pool = SharedPool::new(k);
        let staging = pool.tiles_of(tile_shape::<T>(TILE[0], PANEL), 1).at(0);
        let results = Results { output, heads: plan.heads, head_size, staging };
        let stages = RING_BYTES / tile_shape::<T>(TILE_KEYS, head_size).bytes();
        let block = Block {
            feed: Feed::<T>::new(pool, TILE, head_size, stages, 1),
            queue: WorkQueue::new(pool, GROUPS * GROUP + 32),
            scores: Pipeline::new(pool, GROUPS, 1, GROUP),
            weights: Pipeline::new(pool, GROUPS, GROUP, 1),
            // This synchronises the block, so the barriers are ready too.
            memory: TensorMemory::allocate(pool, SUMS + GROUPS * head_size),
            head_size,
        };
        let serve = |warp: Reg<u32>| {
            let copy = || block.feed.run(k, maps, block.queue, shares);
            k.if_else(warp.eq(0), copy, || k.if_(warp.eq(1), || block.multiply(k, target)));
        };
        WarpRoles::new(k)
            .role(4 * GROUPS, RegisterBudget::Increase(224), |warp| {
                block.weigh(k, warp, results, scale)
            })
            .role(4, RegisterBudget::Decrease(56), serve)
            .dispatch();
        block.memory.free();
    });
}

/// Waits for a phase of `barrier`, before using the tensor memory that it guards.
fn wait(k: &Kernel, barrier: Barrier, parity: Reg<u32>) {
    barrier.wait(parity);
    ptx!(k, tcgen05.fence::after_thread_sync);
}

impl<T: Half> Block<T> {
    /// The whole job of the warp that starts the products.
    fn multiply(self, k: &Kernel, target: Target) {
        let Self { feed, memory, head_size, .. } = self;
        let tiles = feed.tiles;
        let product =
            |columns| InstructionDescriptor::new(Modifier::KindF16, T::MODIFIER, GROUP, columns);
        let scoring = product(TILE_KEYS).encode(k, target);
        let adding =
            InstructionDescriptor { transpose_b: true, ..product(head_size) }.encode(k, target);
        let first_queries = Tcgen05Descriptor::of(feed.queries).uniform();
        let first_keys = Tcgen05Descriptor::of(tiles.at(0)).uniform();
        let first_values = Tcgen05Descriptor::transposed(tiles.at(0)).uniform();
        // The parities of the phases in which each warpgroup last took scores, and next gives weights.
        let taken = k.vars::<u32, { GROUPS as usize }>(1);
        let weighed = k.vars::<u32, { GROUPS as usize }>(0);

        let score = |group: u32, keys: Stage| {
            let other = GROUPS - 1 - group;
            wait(k, self.scores.stage(other).empty, taken[other as usize]);
            taken[group as usize].set(taken[group as usize] ^ 1);
            let b = first_keys.stage(tiles, keys.index);
            let d = memory.cell(0, SCORES);
            k.if_(elect(k), || {
                for inner in (0..head_size).step_by(STEP as usize) {
                    let a = first_queries.step(feed.queries.shape(), group * GROUP, inner).bits();
                    let b = b.step(tiles.shape(), 0, inner).bits();
                    ptx!(k, tcgen05.mma.cta_group::1.kind::f16 [d], a, b, scoring, (inner > 0));
                }
                if group == GROUPS - 1 {
                    keys.empty.arrive_after_mma();
                }
                self.scores.stage(group).full.arrive_after_mma();
            });
        };
        let add = |group: u32, values: Stage, turn: Reg<u32>| {
            let weights = self.weights.stage(group);
            wait(k, weights.full, weighed[group as usize]);
            weighed[group as usize].set(weighed[group as usize] ^ 1);
            let b = first_values.stage(tiles, values.index);
            let d = memory.cell(0, SUMS + group * head_size);
            k.if_(elect(k), || {
                for key in (0..TILE_KEYS).step_by(STEP as usize) {
                    let a = memory.cell(0, WEIGHTS + group * WEIGHT_COLUMNS + key / 2);
                    let b = b.step(tiles.shape(), key, 0).bits();
                    let accumulates = if key == 0 { turn.ne(0) } else { k.var(true) };
                    ptx!(k, tcgen05.mma.cta_group::1.kind::f16 [d], [a], b, adding, accumulates);
                }
                if group == GROUPS - 1 {
                    values.empty.arrive_after_mma();
                }
                weights.empty.arrive_after_mma();
            });
        };

        let query_ring = feed.query_ring.consumer();
        let ring = feed.ring.consumer();
        self.queue.follow(k, |work| {
            let queries = query_ring.acquire();
            let keys = ring.acquire();
            (0..GROUPS).for_each(|group| score(group, keys));
            let last = work.turns - 1;
            k.for_(range(0, last).unroll(Unroll::Never), |turn| {
                let keys = ring.acquire();
                score(0, keys);
                let values = ring.acquire();
                add(0, values, turn);
                score(1, keys);
                add(1, values, turn);
            });
            k.if_(elect(k), || queries.empty.arrive_after_mma());
            let values = ring.acquire();
            (0..GROUPS).for_each(|group| add(group, values, last));
        });
    }

    /// The whole job of a warp that has queries.
    fn weigh(self, k: &Kernel, warp: Reg<u32>, results: Results<T>, scale: Reg<f32>) {
        let memory = self.memory;
        let group = warp / 4;
        let warp = warp % 4;
        let top = group * GROUP;
        let own_scores = self.scores.stage(group);
        let own_weights = self.weights.stage(group);
        let sums = SUMS + group * self.head_size;
        // Each of the warpgroup's barriers has one phase in each turn.
        let parity = k.var(0);
        let wait_for_sums = || wait(k, own_weights.empty, parity ^ 1);

        self.queue.follow(k, |work| {
            let softmax = Softmax::new(k, Layout::tensor_memory(TILE_KEYS), scale).lazy().paired();
            k.for_(range(0, work.turns).unroll(Unroll::Never), |turn| {
                wait(k, own_scores.full, parity);
                let scores = memory.load_fragment(warp, SCORES, TILE_KEYS);
                own_scores.empty.arrive_after_tensor_memory();
                work.mask(k, &scores, top, turn);
                let factors = softmax.update(&scores);
                let weights = scores.narrow::<T>();

                wait_for_sums();
                memory.store_packed(warp, WEIGHTS + group * WEIGHT_COLUMNS, &weights);
                k.if_(softmax.has_risen(&factors) & turn.ne(0), || {
                    for left in (0..self.head_size).step_by(RESCALED as usize) {
                        let part = memory.load_fragment(warp, sums + left, RESCALED);
                        rescale(&part, &factors);
                        memory.store_fragment(warp, sums + left, &part);
                    }
                });
                memory.wait_for_stores();
                own_weights.full.arrive_after_tensor_memory();
                parity.set(parity ^ 1);
            });
            wait_for_sums();
            let panel = |left| memory.load_fragment(warp, sums + left, PANEL);
            results.store(k, work, top, &softmax.normalizers(), panel);
        });
    }
}
