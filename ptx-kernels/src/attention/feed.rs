//! The warp that copies Q, K and V by TMA, for the variants with warp roles.
//!
//! Keys and values share one ring. They come in the order in which they are multiplied, with the
//! keys one turn ahead: K0, K1, V0, K2, V1, and so on.

use tir::Half;
use tir::library::{
    Barrier, CachePolicy, Pipeline, SharedPool, Stage, Tile, Tiles, elect, fence_async_proxy,
};
use tir::prelude::*;
use tir::runtime::{BufferElement, Result, Span, SpanMap};

use super::queue::{Shares, WorkQueue};
use super::results::{PANEL, tile_shape};

/// The map of an array of `tokens` tokens of `width` elements, for tiles of `rows` tokens.
pub(super) fn tensor_map<'a, T: Half + BufferElement>(
    array: &Span<'a, T>,
    [tokens, width]: [u32; 2],
    rows: u32,
) -> Result<SpanMap<'a>> {
    array.tensor_map(&tile_shape::<T>(rows, PANEL).tensor_map(&[width.into(), tokens.into()], &[]))
}

/// The operands' tiles in shared memory, and the barriers that guard them.
#[derive(Clone, Copy)]
pub(super) struct Feed<T> {
    pub queries: Tile<T>,
    pub query_ring: Pipeline,
    /// The stages of keys and values.
    pub tiles: Tiles<T>,
    pub ring: Pipeline,
    /// Where the copy of a tile that must be trimmed completes.
    landed: Barrier,
}

impl<T: Half> Feed<T> {
    /// Tiles of `queries` and of `keys` tokens. It takes `readers` arrivals to free one.
    pub fn new(
        pool: SharedPool,
        [queries, keys]: [u32; 2],
        head_size: u32,
        stages: u32,
        readers: u32,
    ) -> Self {
        Self {
            queries: pool.tiles_of(tile_shape(queries, head_size), 1).at(0),
            tiles: pool.tiles_of(tile_shape(keys, head_size), stages),
            query_ring: Pipeline::new(pool, 1, 1, readers),
            ring: Pipeline::new(pool, stages, 1, readers),
            landed: Barrier::new(pool, 1),
        }
    }

    /// The warp's whole job: it finds the block's work, posts it, and copies its operands.
    pub fn run(self, k: &Kernel, maps: [TensorMapPtr; 3], queue: WorkQueue, shares: Shares) {
        let [q_map, k_map, v_map] = maps;
        maps.into_iter().for_each(TensorMapPtr::prefetch);
        let shape = self.tiles.shape();
        let query_ring = self.query_ring.producer();
        let ring = self.ring.producer();
        let parity = k.var(0);
        queue.lead(k, shares, |work| {
            let [head, key_head] = work.columns(shape.columns());
            let copy = |map: TensorMapPtr, turn: Reg<u32>, stage: Stage, barrier: Barrier| {
                k.if_(elect(k), || {
                    let token = work.first_key + turn * shape.rows();
                    barrier.arrive_expecting(shape.bytes());
                    map.load(self.tiles.at(stage.index), &[key_head, token], barrier);
                });
            };
            let copy_next = |map, turn| {
                let stage = ring.acquire();
                copy(map, turn, stage, stage.full);
            };

            // The last piece of work frees a stage sooner than it does the queries.
            copy_next(k_map, k.var(0));
            let queries = query_ring.acquire();
            k.if_(elect(k), || {
                queries.full.arrive_expecting(self.queries.bytes());
                let read_once = q_map.hinted(CachePolicy::evict_first(k));
                read_once.load(self.queries, &[head, work.first_query], queries.full);
            });
            let last = work.turns - 1;
            k.for_(range(0, last).unroll(Unroll::Never), |turn| {
                copy_next(k_map, turn + 1);
                copy_next(v_map, turn);
            });

            let stage = ring.acquire();
            let rows = work.keys.bitcast::<u32>() - last * shape.rows();
            let whole = || copy(v_map, last, stage, stage.full);
            let trimmed = || {
                copy(v_map, last, stage, self.landed);
                self.landed.wait(parity);
                parity.set(parity ^ 1);
                clear_from(k, self.tiles.at(stage.index), rows);
                k.if_(elect(k), || stage.full.arrive());
            };
            k.if_else(rows.ge(shape.rows()), whole, trimmed);
        });
    }
}

/// Has the warp write zeros to the rows of `tile` from `first` on. They hold the next sequence's
/// values, or padding. Their weights are 0, but 0 times a NaN or an infinity there would be NaN.
fn clear_from<T: Half>(k: &Kernel, tile: Tile<T>, first: Reg<u32>) {
    const RUN: u32 = 8;
    let shape = tile.shape();
    let lanes_per_row = shape.columns() / RUN;
    let lane = k.lane();
    let rows = range(first + lane / lanes_per_row, shape.rows()).step(32 / lanes_per_row);
    k.for_(rows.unroll(Unroll::Never), |row| {
        let run = tile.element(row, lane % lanes_per_row * RUN);
        run.cast::<u32>().store_vector(&[k.var(0); 4]);
    });
    fence_async_proxy(k);
    ptx!(k, bar.warp.sync 0xffffffff);
}
