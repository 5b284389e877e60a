//! A warp's sums, and their way out.
//!
//! `mma` leaves two neighbouring columns in a lane, and eight in a quad of lanes. In `f32` that is a
//! whole sector of 32 bytes. A 16-bit result would fill only half of one, so the lanes of a quad
//! first trade their words until each has 16 bytes of a row. That needs no shared memory and no
//! barrier, so the warps finish at their own pace.

use tir::prelude::*;

use super::Tiling;
use crate::gemm::{Item, Output, Results};

/// The lanes that share a row.
const QUAD: usize = 4;

/// A thread's sums, for each block of 16 by 8 in its warp's share.
pub(crate) struct Sums {
    tiling: Tiling,
    blocks: Vec<Vec<[Reg<f32>; 4]>>,
}

impl Sums {
    pub fn zeros(k: &Kernel, tiling: Tiling) -> Self {
        let [height, width] = tiling.warp_tile();
        let row = |_| Vec::from_iter((0..width / 8).map(|_| [0.0; 4].map(|zero| k.var(zero))));
        Self { tiling, blocks: (0..height / 16).map(row).collect() }
    }

    /// Two columns of one row, and the same two of the row 8 further down.
    pub fn block(&self, down: usize, across: usize) -> [Reg<f32>; 4] {
        self.blocks[down][across]
    }

    pub fn registers(&self) -> impl Iterator<Item = Reg<f32>> {
        self.blocks.iter().flatten().flatten().copied()
    }

    /// Without `is_aligned`, each element is stored by itself.
    pub fn store<O: Output>(&self, k: &Kernel, results: &Results<O>, item: Item, is_aligned: bool) {
        let [top, left] = self.tiling.warp_origin(k);
        let top = item.top + top + k.thread_index() % 32 / 4;
        let left = item.left + left;
        let in_quad = k.thread_index() % 4;
        let column = |block: usize| left + in_quad * 2 + 8 * block as u32;
        let halves = self.blocks.iter().flat_map(|blocks| [(blocks, 0), (blocks, 2)]);
        // No store comes between the epilogue's loads, so ptxas can share those that are alike.
        let rows = Vec::from_iter((0..).step_by(8).zip(halves).map(|(down, (blocks, half))| {
            let row: Reg<u32> = top + down;
            let pairs = blocks.iter().enumerate().map(|(at, block)| {
                [0, 1].map(|right| {
                    results.apply(item, row, column(at) + right as u32, block[half + right])
                })
            });
            (row, Vec::from_iter(pairs))
        }));

        for (row, pairs) in rows {
            if !is_aligned {
                for (at, pair) in pairs.into_iter().enumerate() {
                    results.store_one(item, row, column(at), pair[0]);
                    results.store_one(item, row, column(at) + 1, pair[1]);
                }
            } else if size_of::<O>() == 4 {
                for (at, pair) in pairs.iter().enumerate() {
                    results.store_packed(item, row, column(at), &O::pack(k, pair));
                }
            } else {
                for (first, pairs) in (0..).step_by(8 * QUAD).zip(pairs.chunks(QUAD)) {
                    let mut words = O::pack(k, pairs.as_flattened());
                    transpose(k, in_quad, &mut words);
                    results.store_packed(item, row, left + in_quad * 8 + first, &words);
                }
            }
        }
    }
}

/// Word `i` of a quad's lane `j` becomes word `j` of its lane `i`.
fn transpose(k: &Kernel, in_quad: Reg<u32>, words: &mut [Reg<B32>]) {
    for bit in [1, 2] {
        let is_upper = (in_quad & bit as u32).ne(0);
        for low in (0..QUAD).filter(|word| word & bit == 0) {
            let high = low + bit;
            let traded = is_upper.select(words[low], words[high]);
            ptx!(k, shfl.sync.bfly.b32 traded, traded, bit as u32, 31, 0xffffffff);
            words[low] = is_upper.select(traded, words[low]);
            words[high] = is_upper.select(words[high], traded);
        }
    }
}
