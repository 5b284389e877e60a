//! The ring of an `mma` kernel, with its loop over K.
//!
//! Three things overlap in a turn: `cp.async` fills a later stage, `ldmatrix` loads the next step,
//! and the tensor cores work on this one. The turn's one barrier comes before its last step, whose
//! operands are in registers by then, so the first loads from the next stage are hidden too.

use super::STEP_BYTES;
use crate::ir::size_of_type;
use crate::library::{CopyRing, Fragment, Layout, Packed, SharedPool, Swizzle, TileLoader, Tiles};
use crate::{Data, Kernel, Reg, Unroll, range};

/// Stages of A and B that a whole block fills by `cp.async` and multiplies with `mma`. Its warps
/// share the tile row by row, and are counted by `%tid.x`.
#[derive(Clone, Copy, Debug)]
pub struct MmaRing<T> {
    tiles: [Tiles<T>; 2],
    warps_across: u32,
    /// The rows and columns of a warp's share.
    warp_tile: [u32; 2],
    steps: u32,
    /// How many of a turn's steps start a part of its copies.
    parts: u32,
}

/// What [`MmaRing::run`] does with the operands. For a plain product that is the [`Fragment`] of
/// sums. One with scales also brings those along, in stages of its own.
pub trait Multiplier<T> {
    /// Starts more copies, which belong to the group that fills `stage`.
    fn copy(&self, _k: &Kernel, _stage: Reg<u32>) {}

    /// Loads from a stage that has become full. The last step of the stage before it is still to come.
    fn load(&self, _k: &Kernel, _stage: Reg<u32>) {}

    /// Starts a turn.
    fn begin(&self, _k: &Kernel) {}

    /// Adds a step of the turn to the warp's sums.
    fn multiply(&self, k: &Kernel, step: u32, a: &Packed<T>, b: &Packed<T>);
}

impl<T: Data, Sum: Data> Multiplier<T> for Fragment<Sum> {
    fn multiply(&self, _: &Kernel, _: u32, a: &Packed<T>, b: &Packed<T>) {
        self.multiply_add(a, b);
    }
}

impl<T: Data> MmaRing<T> {
    /// `stages` stages for a `tile` of M, N and K, whose K fills 64 or 128 bytes. The block has
    /// `warps` warps down and across the tile.
    #[track_caller]
    pub fn new(pool: SharedPool, tile: [u32; 3], warps: [u32; 2], stages: u32) -> Self {
        let k = pool.kernel;
        let [rows, columns, depth] = tile;
        let [down, across] = warps;
        let size = size_of_type(T::TYPE);
        let bytes = depth.saturating_mul(size);
        let divides = |whole: u32, warps: u32, grain: u32| {
            whole > 0 && whole.is_multiple_of(warps.saturating_mul(grain))
        };
        let is_legal = k.ensure(
            divides(rows, down, 16) && divides(columns, across, 8),
            format_args!(
                "a tile of {rows} by {columns} does not give each of {down} by {across} warps a \
                 multiple of 16 rows and of 8 columns"
            ),
        ) && k.ensure(
            [64, 128].contains(&bytes),
            format_args!("a stage has 64 or 128 bytes of each row, not {bytes}"),
        );
        let (tile, warps, bytes) =
            if is_legal { ([rows, columns], warps, bytes) } else { ([16, 8], [1, 1], 128) };
        let swizzle = if bytes == 64 { Swizzle::Bytes64 } else { Swizzle::Bytes128 };
        Self {
            tiles: k
                .attributed(|| tile.map(|rows| pool.tiles(stages, rows, bytes / size, swizzle))),
            warps_across: warps[1],
            warp_tile: [tile[0] / warps[0], tile[1] / warps[1]],
            steps: bytes / STEP_BYTES,
            parts: 1,
        }
    }

    /// Spreads each turn's copies between its steps, where they would all start in the first. That
    /// takes a few more instructions, and asks for memory more evenly.
    #[must_use]
    pub fn with_spread_copies(self) -> Self {
        Self { parts: self.steps - 1, ..self }
    }

    /// The stages of A and of B, for the loaders.
    pub fn tiles(self) -> [Tiles<T>; 2] {
        self.tiles
    }

    /// How many steps a turn has: 2 or 4.
    pub fn steps(self) -> u32 {
        self.steps
    }

    /// The layout of a warp's sums.
    pub fn layout(self) -> Layout {
        Layout::mma_accumulator(self.warp_tile[0], self.warp_tile[1])
    }

    /// Where the share of the thread's warp starts in the tile.
    #[track_caller]
    pub fn warp_origin(self) -> [Reg<u32>; 2] {
        let warp = Kernel::current().thread_index() / 32;
        let [height, width] = self.warp_tile;
        [warp / self.warps_across * height, warp % self.warps_across * width]
    }

    /// Has `multiplier` go over `turns` stages, which the `loaders` of A and of B copy from left to
    /// right. Every thread of the block must execute it.
    ///
    /// The loaders run ahead, so copies are in flight afterwards. The thread must wait for them
    /// before it ends, and the block before it uses the stages again.
    #[track_caller]
    pub fn run(
        self,
        loaders: &[TileLoader<T>; 2],
        turns: Reg<u32>,
        multiplier: &impl Multiplier<T>,
    ) {
        let k = Kernel::current();
        k.attributed(|| self.write_loop(&k, loaders, turns, multiplier));
    }

    fn write_loop(
        self,
        k: &Kernel,
        loaders: &[TileLoader<T>; 2],
        turns: Reg<u32>,
        multiplier: &dyn Multiplier<T>,
    ) {
        let copy = |stage: Reg<u32>, part: u32, parts: u32| {
            loaders.iter().for_each(|loader| loader.copy_part(stage, part, parts));
            if part + 1 == parts {
                multiplier.copy(k, stage);
                loaders.iter().for_each(TileLoader::right);
            }
        };
        let [a_tiles, b_tiles] = self.tiles;
        let [height, width] = self.warp_tile;
        let [top, left] = self.warp_origin();
        let size = size_of_type(T::TYPE);
        let depth = STEP_BYTES / size;
        let layouts =
            [Layout::mma_a(height, depth, 8 * size), Layout::mma_b(width, depth, 8 * size)];
        // One step's operands are loaded while the other's are multiplied.
        let operands = [layouts; 2].map(|layouts| layouts.map(|layout| Packed::new(k, layout)));
        let load = |stage: Reg<u32>, step: u32| {
            let [a, b] = &operands[step as usize % 2];
            a.reload(a_tiles.at(stage), top, step * depth);
            b.reload(b_tiles.at(stage), left, step * depth);
        };
        let multiply = |step: u32| {
            let [a, b] = &operands[step as usize % 2];
            multiplier.multiply(k, step, a, b);
        };
        let ring = CopyRing::new(k, a_tiles.count());
        let start_stage = || {
            let stage = ring.acquire();
            load(stage, 0);
            multiplier.load(k, stage);
        };

        let last = self.steps - 1;
        ring.prime(|stage| copy(stage, 0, 1));
        start_stage();
        k.for_(range(0, turns).unroll(Unroll::Never), |_| {
            multiplier.begin(k);
            ring.fill(|free| {
                for step in 0..last {
                    load(ring.reading(), step + 1);
                    if step < self.parts {
                        copy(free, step, self.parts);
                    }
                    multiply(step);
                }
            });
            start_stage();
            multiply(last);
        });
    }
}
