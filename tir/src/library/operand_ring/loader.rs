//! The thread that fills a ring by tensor copies.

use crate::library::{Cursor, Stage, Tiles};
use crate::{Data, Kernel, Reg, TensorMapPtr};

/// The place in a [`WgmmaRing`](super::WgmmaRing) or a [`Tcgen05Ring`](super::Tcgen05Ring) of the
/// one thread that fills it. Make it outside the loop that uses it.
#[derive(Clone, Copy, Debug)]
pub struct RingLoader<T> {
    pub(super) maps: [TensorMapPtr; 2],
    pub(super) tiles: [Tiles<T>; 2],
    pub(super) cursor: Cursor,
    pub(super) acquire: fn(Cursor) -> Stage,
    /// The block's place among those that share a tile.
    pub(super) rank: Reg<u32>,
    /// The blocks that each get a copy of this block's share of B.
    pub(super) receivers: u32,
    /// What fills a stage in each block.
    pub(super) bytes: u32,
}

impl<T: Data> RingLoader<T> {
    /// Waits for a free stage, and starts to fill it. `a` and `b` are the column, the row and any
    /// outer coordinates of the operands. Blocks that share a tile all give those of the whole tile,
    /// and each loads its own rows.
    #[track_caller]
    pub fn load(self, a: &[Reg<u32>], b: &[Reg<u32>]) -> Stage {
        let k = Kernel::current();
        let [a_map, b_map] = self.maps;
        let [a_tiles, b_tiles] = self.tiles;
        let share = b_tiles.shape().rows() / self.receivers;
        let a = self.own_rows(&k, a, a_tiles.shape().rows());
        let b = self.own_rows(&k, b, share);
        k.attributed(|| {
            let stage = (self.acquire)(self.cursor);
            stage.full.arrive_expecting(self.bytes);
            a_map.load(a_tiles.at(stage.index), &a, stage.full);
            let b_tile = b_tiles.at(stage.index);
            if self.receivers == 1 {
                b_map.load(b_tile, &b, stage.full);
            } else {
                let everyone = u16::MAX >> u16::BITS.saturating_sub(self.receivers);
                b_map.multicast(b_tile.split(share).at(self.rank), &b, stage.full, everyone);
            }
            stage
        })
    }

    /// The coordinates of the block's own share of a tile, where each block has `rows` rows.
    #[track_caller]
    fn own_rows(self, k: &Kernel, coordinates: &[Reg<u32>], rows: u32) -> Vec<Reg<u32>> {
        let [column, row, ref outer @ ..] = *coordinates else {
            let rank = coordinates.len();
            k.ensure(
                false,
                format_args!("a matrix needs a column and a row, not {rank} coordinates"),
            );
            return vec![k.var(0); 2];
        };
        [&[column, row + self.rank * rows], outer].concat()
    }
}
