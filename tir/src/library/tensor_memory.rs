//! The memory in which `tcgen05` keeps accumulators and scales.

use super::{SharedPool, warp_index};
use crate::{Kernel, Modifier, Ptr, Reg, Tensor, Value, ptx};

const LANES: u32 = 128;
const COLUMNS: std::ops::RangeInclusive<u32> = 32..=512;

/// A block's allocation of tensor memory: 128 lanes of 32-bit cells.
#[derive(Clone, Copy, Debug)]
#[must_use = "tensor memory must be freed before the block ends"]
pub struct TensorMemory {
    base: Reg<u32>,
    columns: u32,
}

impl TensorMemory {
    /// Allocates at least `columns` columns, which is all that the block may allocate. Every thread
    /// of a block of whole warps must execute it, and it synchronises them.
    #[track_caller]
    pub fn allocate(pool: SharedPool, columns: u32) -> Self {
        let k = pool.kernel;
        let slot = pool.array::<u32>(1, 4);
        let most = *COLUMNS.end();
        k.ensure(columns <= most, format_args!("tensor memory has {most} columns, not {columns}"));
        let columns = columns.clamp(*COLUMNS.start(), most).next_power_of_two();
        k.attributed(|| {
            k.if_(warp_index(k).eq(0), || {
                ptx!(k, {
                    tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], columns;
                    tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
                });
            });
        });
        ptx!(k, {
            bar.sync 0;
            tcgen05.fence::after_thread_sync;
        });
        Self { base: slot.load(), columns }
    }

    /// The address of a cell. An offset in an instruction, as in `[cell + 4]`, counts columns.
    #[track_caller]
    pub fn cell(self, lane: impl Value<u32>, column: impl Value<u32>) -> Ptr<u32, Tensor> {
        let k = Kernel::current();
        let cell = (self.base + (k.var(lane) << 16) + column).as_ptr();
        k.confine(k.confine(cell, "lane", lane, LANES), "column", column, self.columns)
    }

    /// Reads `count` cells from `column` on into each thread, and waits for them. `warp` is the
    /// warp's index in its warpgroup, and a thread reads the lane `32 * warp + %laneid`.
    #[track_caller]
    pub fn load(self, warp: Reg<u32>, column: impl Value<u32>, count: u32) -> Vec<Reg<f32>> {
        let k = Kernel::current();
        let is_legal = k.ensure(
            count.is_power_of_two() && count <= 128,
            format_args!("a load takes a power of two of columns, up to 128, not {count}"),
        );
        let count = if is_legal { count } else { count.clamp(1, 128).next_power_of_two() };
        let num = Modifier::from_text(&format!("x{count}"));
        let cells = k.reg_vec::<f32>(count as usize);
        ptx!(k, {
            tcgen05.ld.sync.aligned.32x32b.{num}.b32 &cells, [self.cell(warp * 32, column)];
            tcgen05.wait::ld.sync.aligned;
        });
        cells
    }

    /// Frees it. Every thread of the block must execute it, after its own last use has completed.
    #[track_caller]
    pub fn free(self) {
        let k = Kernel::current();
        ptx!(k, {
            tcgen05.fence::before_thread_sync;
            bar.sync 0;
        });
        k.attributed(|| {
            k.if_(warp_index(&k).eq(0), || {
                ptx!(k, tcgen05.dealloc.cta_group::1.sync.aligned.b32 self.base, self.columns);
            });
        });
    }
}
