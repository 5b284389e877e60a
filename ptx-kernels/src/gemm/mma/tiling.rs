//! What every kernel that multiplies with `mma` has: the limits of its shape, and an item's loaders.

use tir::library::{MmaRing, Multiplier, SharedPool, TileLoader};
use tir::prelude::*;
use tir::{Data, FindingKind};

use crate::gemm::results::row_of;
use crate::gemm::{Item, Work};

/// The most sums that leave a thread registers for anything else.
const MOST_SUMS: u32 = 128;
const MOST_WARPS: u32 = 16;

/// How a block's tile is shared among its warps, and staged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    /// The M, N and K of one turn.
    pub tile: [u32; 3],
    pub warps: [u32; 2],
    pub stages: u32,
    /// The bytes of one copy.
    pub alignment: u32,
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

    /// Reports why no kernel has this shape, if none has. The other methods need one that passed.
    #[track_caller]
    pub fn check<T>(self, k: &Kernel) -> bool {
        let [rows, columns, depth] = self.tile;
        let row_bytes = depth.saturating_mul(size_of::<T>() as u32);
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
        } else if ![64, 128].contains(&row_bytes) {
            format!("a stage has 64 or 128 bytes of each row, not {row_bytes}")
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

    pub fn ring<T: Data>(self, pool: SharedPool) -> MmaRing<T> {
        MmaRing::new(pool, self.tile, self.warps, self.stages).with_spread_copies()
    }

    /// Has `multiplier` go over an item's share of K. Copies of zeros are in flight afterwards,
    /// which the thread must wait for before it ends.
    pub fn run<T: Data>(
        self,
        k: &Kernel,
        [a, b]: [Ptr<T>; 2],
        ring: MmaRing<T>,
        work: Work,
        item: Item,
        multiplier: &impl Multiplier<T>,
    ) {
        // The window stops at the share's end, so the ring's last fills read nothing.
        let columns = (work.depth - item.first).min(item.turns * self.tile[2]);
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
        let [a_tiles, b_tiles] = ring.tiles();
        let loaders = [
            loader(a, work.m, item.a_layer, item.top, item.bottom, a_tiles),
            loader(b, work.n, item.b_layer, item.left, work.n, b_tiles),
        ];
        ring.run(&loaders, item.turns, multiplier);
    }
}
