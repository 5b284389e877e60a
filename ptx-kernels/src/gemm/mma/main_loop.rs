//! The loop over K of every kernel that multiplies with `mma`.
//!
//! It counts in bytes, because one `mma` takes 32 bytes of each row, in the same lanes, whether
//! they hold 16, 32 or 64 elements. Three things overlap in a turn: `cp.async` fills a later stage,
//! `ldmatrix` loads the next step, and the tensor cores work on this one. The turn's one barrier
//! comes before its last step, whose operands are in registers by then, so the first loads from the
//! next stage are hidden too.

use tir::library::{CopyRing, Fragment, Layout, Packed, SharedPool, Swizzle, TileLoader, Tiles};
use tir::prelude::*;
use tir::{Data, FindingKind};

use crate::gemm::results::row_of;
use crate::gemm::{Item, Work};

/// The bytes of a row that one `mma` takes.
const STEP_BYTES: u32 = 32;
/// The most sums that leave a thread registers for anything else.
const MOST_SUMS: u32 = 128;
const MOST_WARPS: u32 = 16;

/// How a block's tile is shared among its warps, and staged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub tile: [u32; 2],
    pub warps: [u32; 2],
    /// The bytes of each row in a stage.
    pub row_bytes: u32,
    pub stages: u32,
    /// The bytes of one copy.
    pub alignment: u32,
}

/// What differs between the kernels.
pub(crate) trait Multiplier<T> {
    /// Starts the copies of a stage's scales.
    fn copy(&self, _: &Kernel, _stage: Reg<u32>) {}

    /// Loads a stage's scales. The last step of the stage before it is still to come.
    fn load(&self, _: &Kernel, _stage: Reg<u32>) {}

    /// Starts a turn.
    fn begin(&self, _: &Kernel) {}

    /// Adds a step of the turn to the warp's sums.
    fn multiply(&self, k: &Kernel, step: u32, a: &Packed<T>, b: &Packed<T>);
}

/// With no scales, the sums are all that is needed.
impl<T: Data> Multiplier<T> for Fragment<f32> {
    fn multiply(&self, _: &Kernel, _: u32, a: &Packed<T>, b: &Packed<T>) {
        self.multiply_add(a, b);
    }
}

impl Tiling {
    pub fn threads(self) -> u32 {
        32 * self.warps[0] * self.warps[1]
    }

    /// A block for each item. Without `min_blocks`, ptxas spills a small tile's registers to make
    /// room for more blocks than the shared memory holds.
    pub fn launch(self, work: Work) -> Launch {
        Launch::new(work.count(), self.threads()).min_blocks(1)
    }

    pub fn steps(self) -> u32 {
        self.row_bytes / STEP_BYTES
    }

    /// The rows and columns of a warp's share.
    pub fn warp_tile(self) -> [u32; 2] {
        [0, 1].map(|side| self.tile[side] / self.warps[side])
    }

    /// Where the share of the thread's warp starts in the tile.
    pub fn warp_origin(self, k: &Kernel) -> [Reg<u32>; 2] {
        let warp = k.thread_index() / 32;
        let [height, width] = self.warp_tile();
        [warp / self.warps[1] * height, warp % self.warps[1] * width]
    }

    /// A warp's sums, as zeros.
    pub fn sums(self, k: &Kernel) -> Fragment<f32> {
        let [height, width] = self.warp_tile();
        Fragment::filled(k, Layout::mma_accumulator(height, width), 0.0)
    }

    /// Reports why no kernel has this shape, if none has. The other methods need one that passed.
    #[track_caller]
    pub fn check(self, k: &Kernel) -> bool {
        let [rows, columns] = self.tile;
        let [down, across] = self.warps;
        let warps = down.saturating_mul(across);
        let reason = if !warps.is_power_of_two() || warps > MOST_WARPS {
            format!("{down} by {across} warps are not a power of two up to {MOST_WARPS}")
        } else if rows == 0
            || columns == 0
            || rows % (16 * down) != 0
            || columns % (32 * across) != 0
        {
            format!(
                "a tile of {rows} by {columns} does not give each of {down} by {across} warps a \
                 multiple of 16 rows and of 32 columns"
            )
        } else if rows.saturating_mul(columns) > MOST_SUMS * self.threads() {
            format!("a tile of {rows} by {columns} gives a thread more than {MOST_SUMS} sums")
        } else if ![64, 128].contains(&self.row_bytes) {
            format!("a stage has 64 or 128 bytes of each row, not {}", self.row_bytes)
        } else if !(2..=16).contains(&self.stages) {
            format!("there are from 2 to 16 stages, not {}", self.stages)
        } else {
            return true;
        };
        k.report(FindingKind::Range, reason);
        false
    }

    /// Refuses a call whose rows the copies cannot take, in the host part.
    pub fn require_aligned<T: Data>(self, k: &Kernel, [a, b]: [Ptr<T>; 2], work: Work) {
        let Self { alignment, .. } = self;
        let starts = a.addr() | b.addr() | work.depth.mul_wide(size_of::<T>() as u32);
        let message = format!("the rows of A and B must start at multiples of {alignment} bytes");
        k.require((starts % u64::from(alignment.max(1))).eq(0), &message);
    }

    /// Allocates the stages of A and of B.
    pub fn tiles<T: Data>(self, pool: SharedPool) -> [Tiles<T>; 2] {
        let swizzle = if self.row_bytes == 64 { Swizzle::Bytes64 } else { Swizzle::Bytes128 };
        let columns = self.row_bytes / size_of::<T>() as u32;
        self.tile.map(|rows| pool.tiles(self.stages, rows, columns, swizzle))
    }

    /// Has `multiplier` go over an item's share of K. Copies of zeros are in flight afterwards,
    /// which the thread must wait for before it ends.
    pub fn run<T: Data>(
        self,
        k: &Kernel,
        [a, b]: [Ptr<T>; 2],
        tiles: [Tiles<T>; 2],
        work: Work,
        item: Item,
        multiplier: &impl Multiplier<T>,
    ) {
        // The window stops at the share's end, so the ring's last fills read nothing.
        let per_turn = self.row_bytes / size_of::<T>() as u32;
        let columns = (work.depth - item.first).min(item.turns * per_turn);
        let loader = |matrices, rows, layer, top: Reg<u32>, bottom: Reg<u32>, tiles| {
            let first = row_of(matrices, [rows, work.depth], layer, top) + item.first;
            let extent = [bottom - top, columns];
            TileLoader::with_alignment(
                k,
                first,
                work.depth,
                extent,
                tiles,
                self.threads(),
                self.alignment,
            )
        };
        let loaders = [
            loader(a, work.m, item.a_layer, item.top, item.bottom, tiles[0]),
            loader(b, work.n, item.b_layer, item.left, work.n, tiles[1]),
        ];
        let copy = |stage: Reg<u32>, part: u32, parts: u32| {
            loaders.iter().for_each(|loader| loader.copy_part(stage, part, parts));
            if part + 1 == parts {
                multiplier.copy(k, stage);
                loaders.iter().for_each(TileLoader::right);
            }
        };
        let [height, width] = self.warp_tile();
        let [top, left] = self.warp_origin(k);
        let depth = STEP_BYTES / size_of::<T>() as u32;
        let bits = 8 * size_of::<T>() as u32;
        let layouts = [Layout::mma_a(height, depth, bits), Layout::mma_b(width, depth, bits)];
        // One step's operands are loaded while the other's are multiplied.
        let operands = [layouts; 2].map(|layouts| layouts.map(|layout| Packed::new(k, layout)));
        let load = |stage: Reg<u32>, step: u32| {
            let [a, b] = &operands[step as usize % 2];
            a.reload(tiles[0].at(stage), top, step * depth);
            b.reload(tiles[1].at(stage), left, step * depth);
        };
        let multiply = |step: u32| {
            let [a, b] = &operands[step as usize % 2];
            multiplier.multiply(k, step, a, b);
        };
        let ring = CopyRing::new(k, self.stages);
        let start_stage = || {
            let stage = ring.acquire();
            load(stage, 0);
            multiplier.load(k, stage);
        };

        let last = self.steps() - 1;
        ring.prime(|stage| copy(stage, 0, 1));
        start_stage();
        k.for_(range(0, item.turns).unroll(Unroll::Never), |_| {
            multiplier.begin(k);
            ring.fill(|free| {
                for step in 0..last {
                    load(ring.reading(), step + 1);
                    copy(free, step, last);
                    multiply(step);
                }
            });
            start_stage();
            multiply(last);
        });
    }
}
