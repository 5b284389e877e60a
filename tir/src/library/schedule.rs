//! Which block computes which tile of a result.

use crate::{Kernel, Reg, Unroll, Value, range, special};

/// Tiles are walked down bands this many tiles high, so that blocks which run at the same time
/// share their operands in the L2 cache.
const BAND: u32 = 8;
/// Indices stay below this, so that a persistent block's step cannot wrap.
const MOST_TILES: u32 = i32::MAX as u32;

/// The tiles of a matrix, numbered in the order in which blocks should take them.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    tile: [u32; 2],
    down: Reg<u32>,
    across: Reg<u32>,
    /// The tiles of one layer, if there are layers.
    per_layer: Option<Reg<u32>>,
    count: Reg<u32>,
}

impl Schedule {
    /// The tiles of an `m` by `n` matrix. Make it in the host part, which then refuses an empty
    /// matrix and does the rounding for every thread.
    #[track_caller]
    pub fn new(k: &Kernel, [m, n]: [Reg<u32>; 2], tile: [u32; 2]) -> Self {
        let [rows, columns] = tile;
        k.ensure(
            rows > 0 && columns > 0,
            format_args!("a tile of {rows} by {columns} holds nothing"),
        );
        let down = m.div_ceil(rows.max(1));
        let across = n.div_ceil(columns.max(1));
        k.require(m.gt(0) & n.gt(0), "M and N must not be 0");
        k.require(across.le(MOST_TILES / down.max(BAND)), "the result has too many tiles");
        Self { tile, down, across, per_layer: None, count: down * across }
    }

    /// The same tiles in each of `layers` matrices, such as those of a batch. Make it in the host part.
    #[must_use]
    #[track_caller]
    pub fn layers(self, k: &Kernel, layers: impl Value<u32>) -> Self {
        let layers = k.var(layers);
        k.require(layers.gt(0), "there must be at least one matrix");
        k.require(layers.le(MOST_TILES / self.count), "the results have too many tiles");
        Self { per_layer: self.per_layer.or(Some(self.count)), count: self.count * layers, ..self }
    }

    /// How many tiles there are, in all layers.
    #[track_caller]
    pub fn count(self) -> Reg<u32> {
        Kernel::current().snapshot(self.count)
    }

    /// The grid for [`for_each`](Self::for_each): as many clusters of `cluster` blocks as fit in
    /// `blocks` blocks, but at least one, and no more than there are tiles.
    #[track_caller]
    pub fn grid(self, blocks: Reg<u32>, cluster: u32) -> Reg<u32> {
        (blocks / cluster.max(1)).max(1).min(self.count) * cluster
    }

    /// The [layer](Self::layers) that a tile is in.
    #[track_caller]
    pub fn layer(self, index: Reg<u32>) -> Reg<u32> {
        match self.per_layer {
            Some(tiles) => index / tiles,
            None => Kernel::current().var(0),
        }
    }

    /// The first row and column of a tile, within its layer.
    #[track_caller]
    pub fn origin(self, index: Reg<u32>) -> [Reg<u32>; 2] {
        let index = match self.per_layer {
            Some(tiles) => index - self.layer(index) * tiles,
            None => index,
        };
        let top = index / (self.across * BAND) * BAND;
        let within = index - top * self.across;
        let height = (self.down - top).min(BAND);
        let column = within / height;
        [(top + (within - column * height)) * self.tile[0], column * self.tile[1]]
    }

    /// The loop of a persistent block, or of a cluster of `cluster` blocks along x, over the indices
    /// of its tiles. The grid may have any number of whole clusters.
    #[track_caller]
    pub fn for_each(self, k: &Kernel, cluster: u32, body: impl FnOnce(Reg<u32>)) {
        k.ensure(cluster > 0, format_args!("a cluster has at least one block"));
        let first = k.block_index() / cluster.max(1);
        let step = k.read_special(special::NCTAID_X) / cluster.max(1);
        k.for_(range(first, self.count).step(step).unroll(Unroll::Never), body);
    }
}
