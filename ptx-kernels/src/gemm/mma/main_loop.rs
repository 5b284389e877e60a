//! The loop over K of every kernel that multiplies with `mma`.
//!
//! It counts in bytes, because one `mma` takes 32 bytes of each row, in the same lanes, whether
//! they hold 16, 32 or 64 elements. Three things overlap in a turn: `cp.async` fills a later stage,
//! `ldmatrix` loads the next step, and the tensor cores work on this one. The turn's one barrier
//! comes before its last step, whose operands are in registers by then, so the first loads from the
//! next stage are hidden too.

use tir::library::{CopyRing, SharedPool, Swizzle, TileLoader, Tiles};
use tir::prelude::*;
use tir::{Data, FindingKind};

use crate::gemm::results::row_of;
use crate::gemm::{Item, Work};

/// The bytes of a row that one `mma` takes.
pub(crate) const STEP_BYTES: u32 = 32;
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

/// The operands of one `mma`, and which 16 by 8 block of the warp's sums it adds to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operands {
    pub step: u32,
    pub down: usize,
    pub across: usize,
    pub a: [Reg<B32>; 4],
    pub b: [Reg<B32>; 2],
}

/// What differs between the kernels.
pub(crate) trait Multiplier {
    /// Starts the copies of a stage's scales.
    fn copy(&self, _: &Kernel, _stage: Reg<u32>) {}

    /// Loads a stage's scales. The last step of the stage before it is still to come.
    fn load(&self, _: &Kernel, _stage: Reg<u32>) {}

    /// Starts a turn.
    fn begin(&self, _: &Kernel) {}

    fn multiply(&self, k: &Kernel, operands: Operands);
}

impl Tiling {
    pub fn threads(self) -> u32 {
        32 * self.warps[0] * self.warps[1]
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
        multiplier: &impl Multiplier,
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
        let fragments = Fragments::new(k, self, tiles);
        let ring = CopyRing::new(k, self.stages);
        let start_stage = || {
            let stage = ring.acquire();
            fragments.load(k, stage, 0);
            multiplier.load(k, stage);
        };

        let last = self.steps() - 1;
        ring.prime(|stage| copy(stage, 0, 1));
        start_stage();
        k.for_(range(0, item.turns).unroll(Unroll::Never), |_| {
            multiplier.begin(k);
            ring.fill(|free| {
                for step in 0..last {
                    fragments.load(k, ring.reading(), step + 1);
                    copy(free, step, last);
                    fragments.multiply(k, step, multiplier);
                }
            });
            start_stage();
            fragments.multiply(k, last, multiplier);
        });
    }
}

/// A warp's operands for two steps: the one being multiplied, and the one being loaded.
struct Fragments<T> {
    tiles: [Tiles<T>; 2],
    /// For each step, the rows of A and of B in the first stage that the lane names to `ldmatrix`.
    sources: Vec<[Ptr<T, Shared>; 2]>,
    /// For even and odd steps, for A and for B, the registers of each 16 rows.
    registers: [[Vec<[Reg<B32>; 4]>; 2]; 2],
    row_bytes: u32,
}

impl<T: Data> Fragments<T> {
    fn new(k: &Kernel, tiling: Tiling, tiles: [Tiles<T>; 2]) -> Self {
        let [top, left] = tiling.warp_origin(k);
        let lane = k.thread_index() % 32;
        let chunk = 16 / size_of::<T>() as u32;
        // The four matrices of a load go down first for A. For B they go across first, so that
        // each two are the operand of one `mma`.
        let sources = (0..tiling.steps()).map(|step| {
            let of_a = tiles[0].at(0).element(top + lane % 16, (2 * step + lane / 16) * chunk);
            let row = left + lane / 16 * 8 + lane % 8;
            [of_a, tiles[1].at(0).element(row, (2 * step + lane / 8 % 2) * chunk)]
        });
        let side = |rows: u32| Vec::from_iter((0..rows / 16).map(|_| k.regs()));
        let registers = [(); 2].map(|()| tiling.warp_tile().map(side));
        Self { tiles, sources: sources.collect(), registers, row_bytes: tiling.row_bytes }
    }

    fn load(&self, k: &Kernel, stage: Reg<u32>, step: u32) {
        let step = step as usize;
        for (side, registers) in self.registers[step % 2].iter().enumerate() {
            let source = self.sources[step][side].byte_add(stage * self.tiles[side].tile_bytes());
            for (row, &four) in (0..).step_by(16).zip(registers) {
                let below: u32 = row * self.row_bytes;
                ptx!(k, ldmatrix.sync.aligned.m8n8.x4.shared.b16 four, [source + below]);
            }
        }
    }

    /// Goes up and down the columns in turn, so that neighbouring multiplies share an operand.
    fn multiply(&self, k: &Kernel, step: u32, multiplier: &impl Multiplier) {
        let [of_a, of_b] = &self.registers[step as usize % 2];
        for (across, b) in of_b.as_flattened().chunks(2).enumerate() {
            for turn in 0..of_a.len() {
                let down = if across % 2 == 0 { turn } else { of_a.len() - 1 - turn };
                multiplier
                    .multiply(k, Operands { step, down, across, a: of_a[down], b: [b[0], b[1]] });
            }
        }
    }
}
