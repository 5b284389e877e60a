//! What every `tcgen05` GEMM has: its rings, its three roles, and the way out for its sums.
//!
//! - One thread of each block *loads* the block's rows of A and its share of B, a stage at a time.
//! - One warp of the leader *multiplies* the stages into an accumulator in each block.
//! - One or two warpgroups of each block *read* the accumulators, and store the results.
//!
//! Each role walks the same items, which come from cluster launch control. So one cluster is
//! launched for each item, and the loader, which runs furthest ahead, asks for the next.

use tir::library::{
    Accumulators, CtaGroup, Cursor, LaunchControl, Pipeline, RegisterBudget, SharedPool, Stage,
    Staging, StoreQueue, Swizzle, Tcgen05Descriptor, TensorMemory, Tiles, WarpRoles, elect,
};
use tir::prelude::*;

use super::Tcgen05;
use crate::gemm::{Item, Output, Work};

/// The rows of A and of D in each block.
pub(crate) const BLOCK_ROWS: u32 = 128;
/// The size of a row of a stage: the widest swizzle.
pub(crate) const STAGE_ROW_BYTES: u32 = 128;
/// The bytes of each row that one `tcgen05.mma` reads.
const STEP_BYTES: u32 = 32;
/// The multiplies of a stage.
pub(crate) const STEPS: u32 = STAGE_ROW_BYTES / STEP_BYTES;
/// The rows that a warp stores at once.
const WARP_ROWS: u32 = 32;
/// The shared memory that results go out through, in a block.
const STAGING_BYTES: u32 = 32 * 1024;
/// More than all barriers take.
const CONTROL_BYTES: u32 = 1024;

/// How a kernel's sums are kept and read.
#[derive(Clone, Copy)]
pub(crate) struct Readers {
    pub accumulators: u32,
    pub warpgroups: u32,
}

impl Readers {
    /// The box of the result's map, in rows and columns, and its swizzle.
    pub fn panel<O>(self) -> ([u32; 2], Swizzle) {
        let swizzle = if self.warpgroups == 1 { Swizzle::Bytes128 } else { Swizzle::Bytes64 };
        ([WARP_ROWS, swizzle.span() / size_of::<O>() as u32], swizzle)
    }

    /// One cluster for each item. The loader and the multiplier have a warpgroup to themselves.
    pub fn launch(self, shape: Tcgen05, work: Work) -> Launch {
        let blocks = shape.blocks();
        let launch = Launch::new(work.count() * blocks, 128 * (self.warpgroups + 1));
        if blocks == 1 { launch } else { launch.cluster(blocks, 1, 1) }
    }
}

/// As many stages as fit, if each has `extra_bytes` beside its tiles.
pub(crate) fn most_stages(group: CtaGroup, tile_n: u32, extra_bytes: u32) -> u32 {
    let stage = (BLOCK_ROWS + tile_n / group.blocks()) * STAGE_ROW_BYTES + extra_bytes;
    (Target::Sm100a.max_shared_bytes() - STAGING_BYTES - CONTROL_BYTES) / stage
}

/// A block's memory, but for its tensor memory.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'k, O> {
    kernel: &'k Kernel,
    shape: Tcgen05,
    work: Work,
    readers: Readers,
    a: Tiles<u8>,
    b: Tiles<u8>,
    staging: Staging<O>,
    pipeline: Pipeline,
    control: LaunchControl,
    pub accumulators: Accumulators,
}

/// The multiplier's place in the ring of stages.
#[derive(Clone, Copy)]
pub(crate) struct Stages<'k> {
    kernel: &'k Kernel,
    ring: Cursor,
    /// The tiles of A and of B, each with the descriptor of its first.
    matrices: [(Tiles<u8>, Tcgen05Descriptor); 2],
}

/// The operands of one `tcgen05.mma`.
pub(crate) struct Step {
    /// Its place among the stage's.
    pub index: u32,
    pub a: Reg<u64>,
    pub b: Reg<u64>,
    pub accumulates: Reg<bool>,
}

impl<'k, O: Output> Frame<'k, O> {
    /// Tensor memory must be allocated after it, which readies its barriers.
    pub fn new(k: &'k Kernel, shape: Tcgen05, work: Work, readers: Readers) -> Self {
        let Tcgen05 { group, tile_n, stages } = shape;
        let pool = SharedPool::new(k);
        let tiles = |rows| pool.tiles(stages, rows, STAGE_ROW_BYTES, Swizzle::Bytes128);
        let ([rows, columns], swizzle) = readers.panel::<O>();
        let a = tiles(BLOCK_ROWS);
        let b = tiles(tile_n / group.blocks());
        let warps = 4 * readers.warpgroups;
        let staging = Staging::new(pool, warps, rows, columns, swizzle);
        let accumulators =
            Accumulators::new(pool, group, readers.accumulators, tile_n, readers.warpgroups);
        Self {
            kernel: k,
            shape,
            work,
            readers,
            a,
            b,
            staging,
            pipeline: Pipeline::new(pool, stages, 1, 1).shared_by(group),
            control: LaunchControl::new(pool, 32 * (warps + 1)),
            accumulators,
        }
    }

    /// The block's first row of A and of D.
    pub fn top(self, item: Item) -> Reg<u32> {
        item.top + self.shape.group.rank(self.kernel) * BLOCK_ROWS
    }

    /// The loader. A stage is `step` columns of the maps. `extra` starts the other copies of a turn,
    /// which have `extra_bytes` bytes.
    pub fn load(
        self,
        [a, b]: [TensorMapPtr; 2],
        step: u32,
        extra_bytes: u32,
        extra: impl FnOnce(Item, Stage, Reg<u32>),
    ) {
        let k = self.kernel;
        let Tcgen05 { group, tile_n, .. } = self.shape;
        let bytes = self.a.tile_bytes() + self.b.tile_bytes() + extra_bytes;
        let ring = self.pipeline.producer();
        let load = |item: Item| {
            let top = self.top(item);
            let left = item.left + group.rank(k) * (tile_n / group.blocks());
            k.for_(turns(item), |turn| {
                let stage = ring.acquire();
                let column = item.first + turn * step;
                stage.full.arrive_expecting(bytes);
                a.load(self.a.at(stage.index), &[column, top, item.a_layer], stage.full);
                b.load(self.b.at(stage.index), &[column, left, item.b_layer], stage.full);
                extra(item, stage, turn);
            });
        };
        k.if_(elect(k), || self.control.lead(|index| self.work.visit(k, index, load)));
    }

    /// The multiplier, which runs `body` for each item. In a pair's other block, it only follows.
    pub fn multiply(self, body: impl FnOnce(Item, Stages)) {
        let k = self.kernel;
        // Made uniform here, the descriptors cost the main loop one uniform add each.
        let matrices =
            [self.a, self.b].map(|tiles| (tiles, Tcgen05Descriptor::of(tiles.at(0)).uniform()));
        let stages = Stages { kernel: k, ring: self.pipeline.consumer(), matrices };
        let leads = self.shape.group.rank(k).eq(0);
        self.control.follow(|index| {
            k.if_(leads, || self.work.visit(k, index, |item| body(item, stages)));
        });
    }

    /// The reader `warp`, which runs `body` for each item.
    pub fn read(self, warp: Reg<u32>, body: impl FnOnce(Item, StoreQueue<O>)) {
        let stores = self.staging.queue(warp);
        self.control.follow(|index| self.work.visit(self.kernel, index, |item| body(item, stores)));
        stores.finish();
    }

    /// Writes the three roles, and then frees `memory`.
    pub fn dispatch(
        self,
        memory: TensorMemory,
        load: impl FnOnce(),
        multiply: impl FnOnce(),
        read: impl FnOnce(Reg<u32>),
    ) {
        let k = self.kernel;
        // Three warpgroups start with 168 registers, too few to hold 128 sums and work on them.
        let [more, fewer] = match self.readers.warpgroups {
            1 => [RegisterBudget::Keep; 2],
            _ => [RegisterBudget::Increase(216), RegisterBudget::Decrease(72)],
        };
        let feed = |warp: Reg<u32>| k.if_else(warp.eq(0), load, || k.if_(warp.eq(1), multiply));
        WarpRoles::new(k)
            .role(4 * self.readers.warpgroups, more, read)
            .role(4, fewer, feed)
            .dispatch();
        memory.free();
    }
}

impl Stages<'_> {
    /// Waits for the next stage, and has one lane `issue` its multiplies, after which the stage is
    /// free. The first of them adds to the accumulator only if `accumulates`.
    pub fn consume(self, accumulates: Reg<bool>, issue: impl FnOnce(Stage, Vec<Step>)) {
        let k = self.kernel;
        let stage = self.ring.acquire();
        ptx!(k, tcgen05.fence::after_thread_sync);
        let matrices =
            self.matrices.map(|(tiles, first)| (tiles.shape(), first.stage(tiles, stage.index)));
        k.if_(elect(k), || {
            let step = |index| {
                let [a, b] = matrices
                    .map(|(shape, matrix)| matrix.step(shape, 0, index * STEP_BYTES).bits());
                Step {
                    index,
                    a,
                    b,
                    accumulates: if index == 0 { accumulates } else { k.var(true) },
                }
            };
            issue(stage, (0..STEPS).map(step).collect());
        });
        // With an election of its own, ptxas needs no branch for either.
        k.if_(elect(k), || stage.empty.arrive_after_mma());
    }
}

/// The stages of K that an item has.
pub(crate) fn turns(item: Item) -> tir::LoopRange<u32> {
    range(0, item.turns).unroll(Unroll::Never)
}
