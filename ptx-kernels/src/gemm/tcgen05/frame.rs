//! What every `tcgen05` GEMM has: its rings, its three roles, and the way out for its sums.
//!
//! - One thread of each block *loads* the block's rows of A and its share of B, a stage at a time.
//! - One warp of the leader *multiplies* the stages into an accumulator in each block.
//! - One or two warpgroups of each block *read* the accumulators, and store the results.
//!
//! Each role walks the same items, which come from cluster launch control. So one cluster is
//! launched for each item, and the loader, which runs furthest ahead, asks for the next.

use tir::Data;
use tir::library::{
    Accumulators, CtaGroup, LaunchControl, RegisterBudget, SharedPool, Stage, Staging, StoreQueue,
    Swizzle, Tcgen05Ring, TensorMemory, TileShape, WarpRoles, elect,
};
use tir::prelude::*;

use super::Tcgen05;
use crate::gemm::{Boxes, Item, Output, Work};

/// The rows of A and of D in each block.
pub(crate) const BLOCK_ROWS: u32 = 128;
/// The size of a row of a stage: the widest swizzle.
pub(crate) const STAGE_ROW_BYTES: u32 = 128;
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
    /// What one tensor copy moves. Two warpgroups have the staging memory of one, so their boxes of
    /// D are half as wide.
    pub fn boxes<T: Data, O: Data>(self, shape: Tcgen05) -> Boxes<T, O> {
        let [a, b] = [BLOCK_ROWS, shape.tile_n / shape.blocks()].map(TileShape::widest_panel);
        let swizzle = if self.warpgroups == 1 { Swizzle::Bytes128 } else { Swizzle::Bytes64 };
        (a, b, TileShape::new(WARP_ROWS, swizzle.span() / size_of::<O>() as u32, swizzle))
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
    let rows = BLOCK_ROWS.saturating_add(tile_n / group.blocks());
    let stage = rows.saturating_mul(STAGE_ROW_BYTES).saturating_add(extra_bytes);
    (Target::Sm100a.max_shared_bytes() - STAGING_BYTES - CONTROL_BYTES) / stage
}

/// A block's memory, but for its tensor memory.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'k, O> {
    kernel: &'k Kernel,
    shape: Tcgen05,
    work: Work,
    readers: Readers,
    staging: Staging<O>,
    control: LaunchControl,
    pub ring: Tcgen05Ring,
    pub accumulators: Accumulators,
}

impl<'k, O: Output> Frame<'k, O> {
    /// A stage has `scales` scales for each row. Tensor memory must be allocated after it, which
    /// readies its barriers.
    pub fn new(k: &'k Kernel, shape: Tcgen05, work: Work, readers: Readers, scales: u32) -> Self {
        let Tcgen05 { group, tile_n, stages } = shape;
        let pool = SharedPool::new(k);
        let (_, _, d) = readers.boxes::<u8, O>(shape);
        let warps = 4 * readers.warpgroups;
        let staging = Staging::new(pool, warps, d.rows(), d.columns(), d.swizzle());
        let ring = Tcgen05Ring::scaled(pool, group, tile_n, stages, scales);
        let accumulators =
            Accumulators::new(pool, group, readers.accumulators, tile_n, readers.warpgroups);
        let control = LaunchControl::new(pool, 32 * (warps + 1));
        Self { kernel: k, shape, work, readers, staging, control, ring, accumulators }
    }

    /// The block's first row of A and of D.
    pub fn top(self, item: Item) -> Reg<u32> {
        item.top + self.ring.top()
    }

    /// The loader. A stage is `step` columns of the maps. `load_scales` gets each with its turn.
    pub fn load(
        self,
        maps: [TensorMapPtr; 2],
        step: u32,
        load_scales: impl FnOnce(Item, Stage, Reg<u32>),
    ) {
        let k = self.kernel;
        let loader = self.ring.loader(maps);
        let load = |item: Item| {
            k.for_(item.each_turn(), |turn| {
                load_scales(item, item.load(loader, turn * step), turn)
            });
        };
        k.if_(elect(k), || self.control.lead(|index| self.work.visit(k, index, load)));
    }

    /// The multiplier, which runs `body` for each item. In a pair's other block, it only follows.
    pub fn multiply(self, body: impl FnOnce(Item)) {
        let k = self.kernel;
        let leads = self.shape.group.rank(k).eq(0);
        self.control.follow(|index| k.if_(leads, || self.work.visit(k, index, body)));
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
