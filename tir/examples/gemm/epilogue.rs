//! From `f32` accumulators to a `bf16` result.

use tir::library::{Pipeline, SharedPool, Staging, Swizzle, TensorMemory};
use tir::prelude::*;

use super::Schedule;

/// The columns of the result that are stored at once: 128 bytes, the widest swizzle.
pub const PANEL: u32 = 64;

/// Rounds neighbouring sums to `bf16`, two to a register.
pub fn pack(k: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>> {
    let pairs = sums.chunks(2).map(|pair| {
        let both = k.reg::<B32>();
        ptx!(k, cvt.rn.bf16x2.f32 both, pair[1], pair[0]);
        both
    });
    pairs.collect()
}

/// Accumulators of 128 rows in tensor memory, and the four warps that write them to the result.
#[derive(Clone, Copy)]
pub struct Accumulators {
    /// The multiplier is its producer; stage `i` is the columns from `i * tile_n` on.
    pub ring: Pipeline,
    staging: Staging<bf16>,
    tile_n: u32,
}

impl Accumulators {
    pub const ROWS: u32 = 128;
    pub const WARPS: u32 = 4;
    /// The rows in the box of the result's tensor map: those of one warp.
    pub const BOX_ROWS: u32 = 32;

    pub fn new(pool: SharedPool, count: u32, tile_n: u32) -> Self {
        let staging = Staging::new(pool, Self::WARPS, Self::BOX_ROWS, PANEL, Swizzle::Bytes128);
        Self { ring: Pipeline::new(pool, count, 1, 32 * Self::WARPS), staging, tile_n }
    }

    /// The role of the block's first four warps. A thread has one row of each tile.
    pub fn drain(
        self,
        k: &Kernel,
        warp: Reg<u32>,
        memory: TensorMemory,
        schedule: Schedule,
        c: TensorMapPtr,
    ) {
        let finished = self.ring.consumer();
        let stores = self.staging.queue(warp);
        let lane = k.lane();
        schedule.for_each(k, 1, |index| {
            let [row, column] = schedule.origin(index);
            let accumulator = finished.acquire();
            ptx!(k, tcgen05.fence::after_thread_sync);
            for panel in (0..self.tile_n).step_by(PANEL as usize) {
                let sums = memory.load(warp, accumulator.index * self.tile_n + panel, PANEL);
                if panel + PANEL == self.tile_n {
                    // The next multiply can start while this panel is still on its way out.
                    ptx!(k, tcgen05.fence::before_thread_sync);
                    accumulator.empty.arrive();
                }
                let pairs = pack(k, &sums);
                stores.store(c, &[column + panel, row + warp * 32], |tile| {
                    for (first, eight) in (0..PANEL).step_by(8).zip(pairs.chunks(4)) {
                        ptx!(k, st.shared.v4.b32[tile.element(lane, first)], eight);
                    }
                });
            }
        });
        stores.finish();
    }
}
