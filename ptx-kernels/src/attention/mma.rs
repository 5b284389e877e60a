//! Attention by `mma`, as in FlashAttention-2.
//!
//! Each of a block's four warps has 32 queries, so a warp needs nothing from the others, and each
//! operand that it loads from K or V serves two multiplies. The values of a turn are copied while
//! its keys are scored, and the next keys while its values are added. A multiprocessor holds two
//! blocks, so that one can multiply during the other's softmax. The softmax is lazy, so most
//! turns leave the sums as they are.

use tir::Half;
use tir::library::{CopyRing, Fragment, Layout, Packed, SharedPool, TileLoader, warp_index};
use tir::prelude::*;

use super::checks::{declare_array, declare_scale};
use super::results::{PANEL, Results, tile_shape};
use super::softmax::rescale;
use super::work::{Plan, Work};
use super::{Form, Softmax};

const THREADS: u32 = 128;
const WARP_QUERIES: u32 = 32;
const TILE_QUERIES: u32 = THREADS / 32 * WARP_QUERIES;
/// The K of one `mma`.
const STEP: u32 = 16;
const BLOCKS: u32 = 2;
/// The stages of the ring, which takes keys and values in turn.
const KEYS: u32 = 0;
const VALUES: u32 = 1;

/// The most keys to a turn with which two blocks fit a multiprocessor.
fn tile_keys(target: Target, head_size: u32) -> u32 {
    let bytes = |keys: u32| (TILE_QUERIES + 2 * keys) * head_size * 2;
    if BLOCKS * bytes(64) <= target.max_shared_bytes() { 64 } else { 32 }
}

pub(super) fn attention<T: Half>(k: &Kernel, target: Target, form: Form) {
    let head_size = form.head_size;
    let tile_keys = tile_keys(target, head_size);
    let [q, keys, values, output] =
        ["q", "k", "v", "output"].map(|name| declare_array::<T>(k, name));
    let scale = declare_scale(k);
    let plan = Plan::declare(k, form.is_ragged, [TILE_QUERIES, tile_keys]);
    let query_layout = Layout::mma_a(WARP_QUERIES, STEP, 16);
    let key_layout = Layout::mma_b(tile_keys, STEP, 16);
    let value_layout = Layout::mma_b(head_size, STEP, 16);

    k.device_entry(Launch::new(plan.count, THREADS).min_blocks(BLOCKS), || {
        let pool = SharedPool::new(k);
        let query_tiles = pool.tiles_of(tile_shape::<T>(TILE_QUERIES, head_size), 1);
        let tiles = pool.tiles_of(tile_shape::<T>(tile_keys, head_size), 2);
        let query_tile = query_tiles.at(0);
        let parked = pool.array::<u32>(Work::WORDS as u32, 16);
        let top = warp_index(k) * WARP_QUERIES;

        plan.visit(k, k.block_index(), |work| {
            // The loop needs every register, so what only the stores need waits in shared memory.
            k.if_(k.thread_index().eq(0), || parked.store_vector(&work.to_words()));
            let loader =
                |array: Ptr<T>, heads: Reg<u32>, [token, column]: [Reg<u32>; 2], rows, tiles| {
                    let pitch = heads * head_size;
                    let first = array.matrix(pitch).at(token, column);
                    TileLoader::new(k, first, pitch, [rows, k.var(head_size)], tiles, THREADS)
                };
            let [head, key_head] = work.columns(head_size);
            let queries = loader(
                q,
                plan.heads,
                [work.first_query, head],
                work.queries.bitcast(),
                query_tiles,
            );
            // The copy that the last turn starts then reads nothing.
            let visited = work.keys.bitcast::<u32>().min(work.turns * tile_keys);
            let [keys, values] = [keys, values].map(|array| {
                loader(array, plan.key_heads, [work.first_key, key_head], visited, tiles)
            });
            let ring = CopyRing::new(k, 2);
            ring.prime(|_| {
                queries.copy(0);
                keys.copy(KEYS);
            });

            let layout = Layout::mma_accumulator(WARP_QUERIES, tile_keys);
            let softmax = Softmax::new(k, layout, scale).lazy();
            let sums = Fragment::filled(k, Layout::mma_accumulator(WARP_QUERIES, head_size), 0.0);
            k.for_(range(0, work.turns).unroll(Unroll::Never), |turn| {
                ring.acquire();
                ring.fill(|_| values.copy(VALUES));
                let scores = Fragment::filled(k, layout, 0.0);
                // Taking panels and bands first lets ptxas see which addresses are a constant apart.
                for inner in (0..head_size).step_by(STEP as usize) {
                    let [a, b] = [query_tile, tiles.at(KEYS)].map(|tile| tile.panel(inner / PANEL));
                    let a = Packed::load(query_layout, a, top, inner % PANEL);
                    let b = Packed::load(key_layout, b, 0, inner % PANEL);
                    scores.multiply_add(&a, &b);
                }
                work.mask(k, &scores, top, turn);

                ring.acquire();
                keys.down();
                values.down();
                ring.fill(|_| keys.copy(KEYS));
                let factors = softmax.update(&scores);
                let weights = scores.narrow::<T>();
                k.if_(softmax.has_risen(&factors), || rescale(&sums, &factors));
                for key in (0..tile_keys).step_by(STEP as usize) {
                    let band = tiles.at(VALUES).split(STEP).at(key / STEP);
                    let b = Packed::load_transposed(value_layout, band, 0, 0);
                    sums.multiply_add(&weights.part(0..WARP_QUERIES, key..key + STEP), &b);
                }
            });
            ptx!(k, cp.async.wait_all);

            // A warp is the only reader of its queries, so its results can take their place.
            let results =
                Results { output, heads: plan.heads, head_size, staging: query_tile.panel(0) };
            let panel = |left| sums.part(0..WARP_QUERIES, left..left + PANEL);
            let work = Work::from_words(parked.load_vector());
            results.store(k, work, top, &softmax.normalizers(), panel);
        });
    });
}
