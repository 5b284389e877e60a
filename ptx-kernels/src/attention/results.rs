//! From sums in registers to the result in global memory.
//!
//! Each warp passes its own rows through shared memory, 128 bytes of each at a time, and then
//! stores whole lines. A tensor copy could not stop at the end of a ragged sequence.

use tir::Half;
use tir::library::{Fragment, Swizzle, Tile, TileShape};
use tir::prelude::*;

use super::softmax::rescale;
use super::work::Work;

/// The columns that are stored at once.
pub(super) const PANEL: u32 = 64;
/// The columns that one lane stores.
const RUN: u32 = 8;
const LANES_PER_ROW: u32 = PANEL / RUN;

/// A tile of `rows` tokens of one head, as all variants keep it in shared memory.
pub(super) fn tile_shape<T: Half>(rows: u32, columns: u32) -> TileShape<T> {
    TileShape::new(rows, columns, Swizzle::Bytes128)
}

/// The result, and a tile to pass it through, which has a panel's row for each of a block's queries.
#[derive(Clone, Copy)]
pub(super) struct Results<T> {
    pub output: Ptr<T>,
    pub heads: Reg<u32>,
    pub head_size: u32,
    pub staging: Tile<T>,
}

impl<T: Half> Results<T> {
    /// Normalises and stores the queries from `top` on. `panel` gives the sums of a panel's columns,
    /// from the first one that it is given.
    pub fn store(
        self,
        k: &Kernel,
        work: Work,
        top: Reg<u32>,
        normalizers: &[Reg<f32>],
        panel: impl Fn(u32) -> Fragment<f32>,
    ) {
        let [head, _] = work.columns(self.head_size);
        let output = self.output.matrix(self.heads * self.head_size);
        let column = k.thread_index() % LANES_PER_ROW * RUN;
        for left in (0..self.head_size).step_by(PANEL as usize) {
            let sums = panel(left);
            rescale(&sums, normalizers);
            // The warp's earlier reads of the tile must be over.
            ptx!(k, bar.warp.sync 0xffffffff);
            sums.narrow::<T>().store(self.staging, top, 0);
            ptx!(k, bar.warp.sync 0xffffffff);

            let layout = sums.layout();
            let warp_rows = layout.rows() * 32 / layout.threads();
            let warp = k.thread_index() % layout.threads() / 32;
            let first = top + warp * warp_rows + k.thread_index() % 32 / LANES_PER_ROW;
            for down in (0..warp_rows).step_by((32 / LANES_PER_ROW) as usize) {
                let row = first + down;
                let words = self.staging.element(row, column).cast::<u32>().load_vector::<4>();
                let target = output.at(work.first_query + row, head + column) + left;
                let exists = row.bitcast::<i32>().lt(work.queries);
                ptx!(k, @exists st.global.v4.b32 [target], words);
            }
        }
    }
}
