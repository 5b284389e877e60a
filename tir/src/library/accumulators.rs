//! The hand-over of sums in tensor memory, from the warp that multiplies to those that read.

use super::roles::WARPGROUP_WARPS;
use super::{CtaGroup, Fragment, Pipeline, SharedPool, Stage, TensorMemory, elect};
use crate::{Kernel, Ptr, Reg, Tensor, ptx};

/// A ring of accumulators of 128 rows, in the first columns of a block's tensor memory. One warp
/// [fills](Self::fill) the next while one or more warpgroups [drain](Self::drain) the last.
///
/// It holds each thread's place in the ring, so make it once, before the roles start.
#[derive(Clone, Copy, Debug)]
pub struct Accumulators {
    ring: Pipeline,
    /// How many accumulators the thread has filled, and drained.
    filled: Reg<u32>,
    drained: Reg<u32>,
    count: u32,
    width: u32,
    warpgroups: u32,
}

impl Accumulators {
    /// `count` accumulators of `width` columns in each block of `group`. Each of `warpgroups`
    /// warpgroups reads an equal share of the columns. Allocate the tensor memory after it, which
    /// also readies its barriers. The block must have one dimension.
    #[track_caller]
    pub fn new(pool: SharedPool, group: CtaGroup, count: u32, width: u32, warpgroups: u32) -> Self {
        // Outside a `device_entry`, the pool reports the mistake.
        pool.kernel.ensure(
            pool.kernel.relies_on_flat_block() || pool.kernel.with_attributes(|_| ()).is_none(),
            format_args!(
                "its readers are counted by `%tid.x`, so the block must have one dimension"
            ),
        );
        let is_legal = pool.kernel.ensure(
            (1..=8).contains(&warpgroups)
                && (1..=512).contains(&width)
                && width.is_multiple_of(warpgroups),
            format_args!("{warpgroups} warpgroups cannot share an accumulator of {width} columns"),
        );
        let width = if is_legal { width } else { 1 };
        let warpgroups = if is_legal { warpgroups } else { 1 };
        let readers = WARPGROUP_WARPS * warpgroups * group.blocks();
        let ring = Pipeline::new(pool, count, 1, readers).shared_by(group);
        // These come last, so that ptxas can merge the set-up with that of the operands' barriers.
        let [filled, drained] = pool.kernel.vars(0);
        Self { ring, filled, drained, count: count.max(1), width, warpgroups }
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
        let (accumulator, lap) = self.next(self.filled);
        // Every accumulator starts free, so the first lap does not wait.
        accumulator.empty.wait((lap + 1) % 2);
        ptx!(k, tcgen05.fence::after_thread_sync);
        multiply(memory.cell(0, accumulator.index * self.width));
        k.attributed(|| k.if_(elect(&k), || accumulator.full.arrive_after_mma()));
    }

    /// The first column of an accumulator that the reader `warp` gets.
    #[track_caller]
    pub fn first_column(self, warp: Reg<u32>) -> Reg<u32> {
        match self.warpgroups {
            1 => Kernel::current().var(0),
            _ => warp / WARPGROUP_WARPS * self.share(),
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
        let (accumulator, lap) = self.next(self.drained);
        accumulator.full.wait(lap % 2);
        ptx!(k, tcgen05.fence::after_thread_sync);
        let first = accumulator.index * self.width + self.first_column(warp);
        let quarter = if self.warpgroups == 1 { warp } else { warp % WARPGROUP_WARPS };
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

    /// The accumulator that follows `done` others, and its lap of the ring. It counts it as done.
    #[track_caller]
    fn next(self, done: Reg<u32>) -> (Stage, Reg<u32>) {
        let accumulator = self.ring.stage(done % self.count);
        let lap = done / self.count;
        done.set(done + 1);
        (accumulator, lap)
    }

    fn share(self) -> u32 {
        self.width / self.warpgroups
    }
}
