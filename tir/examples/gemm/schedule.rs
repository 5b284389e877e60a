//! Which block computes which tile of the result.

use tir::prelude::*;

/// Tiles are walked down bands this many tiles high, so that blocks which run at the same time
/// share their operands in the L2 cache.
const BAND: u32 = 8;

/// The tiles of an `m` by `n` result, in the order in which blocks take them.
#[derive(Clone, Copy)]
pub struct Schedule {
    tile: [u32; 2],
    down: Reg<u32>,
    across: Reg<u32>,
    /// How many tiles there are.
    pub count: Reg<u32>,
}

impl Schedule {
    /// Make it in the host part, which then does the rounding for every thread.
    pub fn new(k: &Kernel, [m, n]: [Reg<u32>; 2], tile: [u32; 2]) -> Self {
        let down = m.div_ceil(tile[0]);
        let across = n.div_ceil(tile[1]);
        k.require(m.gt(0) & n.gt(0), "M and N must not be 0");
        k.require(across.le(i32::MAX as u32 / down.max(BAND)), "the result has too many tiles");
        Self { tile, down, across, count: down * across }
    }

    /// The first row and column of a tile.
    pub fn origin(self, index: Reg<u32>) -> [Reg<u32>; 2] {
        let top = index / (self.across * BAND) * BAND;
        let within = index - top * self.across;
        let height = (self.down - top).min(BAND);
        let column = within / height;
        [(top + (within - column * height)) * self.tile[0], column * self.tile[1]]
    }

    /// The loop of a persistent block, or of a cluster of `cluster` blocks, over its tiles.
    pub fn for_each(self, k: &Kernel, cluster: u32, body: impl FnOnce([Reg<u32>; 2])) {
        let first = k.block_index() / cluster;
        let step = k.read_special(special::NCTAID_X) / cluster;
        let tiles = range(first, self.count).step(step).unroll(Unroll::Never);
        k.for_(tiles, |index| body(self.origin(index)));
    }
}
