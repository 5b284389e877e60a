//! The hand-over of sums in tensor memory, from the warp that multiplies to those that read.

use super::{CtaGroup, Cursor, Fragment, Pipeline, SharedPool, TensorMemory, elect};
use crate::{Kernel, Ptr, Reg, Tensor, ptx};

/// The warps that it takes to reach every lane of tensor memory.
const WARPGROUP: u32 = 4;

/// A ring of accumulators of 128 rows, in the first columns of a block's tensor memory. One warp
/// [fills](Self::fill) the next while one or more warpgroups [drain](Self::drain) the last.
///
/// It holds each thread's place in the ring, so make it once, before the roles start.
#[derive(Clone, Copy, Debug)]
pub struct Accumulators {
    free: Cursor,
    finished: Cursor,
    count: u32,
    width: u32,
    warpgroups: u32,
}

impl Accumulators {
    /// `count` accumulators of `width` columns in each block of `group`. Each of `warpgroups`
    /// warpgroups reads an equal share of the columns. Allocate the tensor memory after it, which
    /// also readies its barriers.
    #[track_caller]
    pub fn new(pool: SharedPool, group: CtaGroup, count: u32, width: u32, warpgroups: u32) -> Self {
        let is_legal = pool.kernel.ensure(
            (1..=8).contains(&warpgroups)
                && (1..=512).contains(&width)
                && width.is_multiple_of(warpgroups),
            format_args!("{warpgroups} warpgroups cannot share an accumulator of {width} columns"),
        );
        let width = if is_legal { width } else { 1 };
        let warpgroups = if is_legal { warpgroups } else { 1 };
        let readers = WARPGROUP * warpgroups * group.blocks();
        let ring = Pipeline::new(pool, count, 1, readers).shared_by(group);
        Self { free: ring.producer(), finished: ring.consumer(), count, width, warpgroups }
    }

    /// The columns of tensor memory that they take together.
    pub fn columns(self) -> u32 {
        self.count.saturating_mul(self.width)
    }

    /// Waits for a free accumulator, and gives it to `multiply`. The readers get it when the
    /// multiplies of the [elected](elect) lane have completed. One whole warp of the group's leader
    /// must execute it.
    #[track_caller]
    pub fn fill(self, memory: TensorMemory, multiply: impl FnOnce(Ptr<u32, Tensor>)) {
        let k = Kernel::current();
        let accumulator = self.free.acquire();
        ptx!(k, tcgen05.fence::after_thread_sync);
        multiply(memory.cell(0, accumulator.index * self.width));
        k.attributed(|| k.if_(elect(&k), || accumulator.full.arrive_after_mma()));
    }

    /// The first column of an accumulator that the reader `warp` gets.
    #[track_caller]
    pub fn first_column(self, warp: Reg<u32>) -> Reg<u32> {
        match self.warpgroups {
            1 => Kernel::current().var(0),
            _ => warp / WARPGROUP * self.share(),
        }
    }

    /// Waits for a finished accumulator, and gives `read` the warpgroup's share of it, `step`
    /// columns at a time, each with its distance from the [first](Self::first_column). `warp` counts
    /// the readers, which must start at a warpgroup.
    ///
    /// The accumulator is free as soon as the last step is in registers. So if the share is one
    /// step, the next multiplies wait for no store even where there is only one accumulator.
    #[track_caller]
    pub fn drain(
        self,
        memory: TensorMemory,
        warp: Reg<u32>,
        step: u32,
        mut read: impl FnMut(u32, Fragment<f32>),
    ) {
        let k = Kernel::current();
        let share = self.share();
        let is_legal = k.ensure(
            share.is_multiple_of(step),
            format_args!("a share of {share} columns is not whole steps of {step}"),
        );
        if !is_legal {
            return;
        }
        let accumulator = self.finished.acquire();
        ptx!(k, tcgen05.fence::after_thread_sync);
        let first = accumulator.index * self.width + self.first_column(warp);
        let quarter = if self.warpgroups == 1 { warp } else { warp % WARPGROUP };
        for column in (0..share).step_by(step as usize) {
            let sums = memory.load_fragment(quarter, first + column, step);
            if column + step == share {
                k.attributed(|| {
                    k.if_(elect(&k), || accumulator.empty.arrive_after_tensor_memory())
                });
            }
            read(column, sums);
        }
    }

    fn share(self) -> u32 {
        self.width / self.warpgroups
    }
}
