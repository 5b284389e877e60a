//! The way out for a warp's sums.
//!
//! `mma` leaves two neighbouring columns in a lane, and eight in a quad of lanes. In `f32` that is a
//! whole sector of 32 bytes. A 16-bit result would fill only half of one, so the lanes of a quad
//! first trade their words until each has 16 bytes of a row. That needs no shared memory and no
//! barrier, so the warps finish at their own pace.

use tir::library::Fragment;
use tir::prelude::*;

use crate::gemm::{Item, Output, Results};

/// The lanes that share a row.
const QUAD: usize = 4;

/// Stores a warp's sums, which start at `top` and `left` in the item's tile. Without `is_aligned`,
/// each element is stored by itself.
pub(crate) fn store<O: Output>(
    k: &Kernel,
    [top, left]: [Reg<u32>; 2],
    sums: &Fragment<f32>,
    results: &Results<O>,
    item: Item,
    is_aligned: bool,
) {
    let top = item.top + top;
    let left = item.left + left;
    // No store comes between the epilogue's loads, so ptxas can share those that are alike.
    let values = sums.map(|sum, row, column| results.apply(item, top + row, left + column, sum));
    if !is_aligned {
        return values.for_each(|value, row, column| {
            results.store_one(item, top + row, left + column, value);
        });
    }

    let [first_row, first_column] = sums.layout().origin(k);
    let in_quad = first_column / 2;
    // The blocks of 8 columns that are stored together.
    let blocks = if size_of::<O>() == 4 { 1 } else { QUAD };
    let first_column = left + first_column * blocks as u32;
    for (down, values) in (0_u32..).step_by(8).zip(values.rows()) {
        for (right, values) in (0_u32..).step_by(8 * blocks).zip(values.chunks(2 * blocks)) {
            let mut words = O::pack(k, values);
            if blocks == QUAD {
                transpose(k, in_quad, &mut words);
            }
            results.store_packed(item, top + first_row + down, first_column + right, &words);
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
