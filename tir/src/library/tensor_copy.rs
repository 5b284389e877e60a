//! Copies of tiles through a tensor map (TMA).

use super::{Barrier, SharedPool, Swizzle, Tile, Tiles, elect, fence_async_proxy};
use crate::{Data, Kernel, Modifier, Reg, TensorMapPtr, Value, ptx};

/// The `.dim` of a tensor with these coordinates.
#[track_caller]
fn dimensions(k: &Kernel, coordinates: &[Reg<u32>]) -> Option<Modifier> {
    let rank = coordinates.len();
    let dim = Modifier::from_text(&format!("{rank}d")).filter(|_| (1..=5).contains(&rank));
    k.ensure(dim.is_some(), format_args!("a tensor has from 1 to 5 coordinates, not {rank}"));
    dim
}

/// Coordinates are in elements, innermost first; `bitcast` a negative one. The tile must have the
/// size and the swizzle of the map's box. One thread issues a copy, for the whole tile.
impl TensorMapPtr {
    /// Fetches the map itself, ahead of the first copy.
    #[track_caller]
    pub fn prefetch(self) {
        ptx!(Kernel::current(), prefetch.tensormap[self]);
    }

    /// Starts to copy the box at `coordinates` into `tile`. All of the tile's bytes count on
    /// `barrier`, those that are filled in beyond the tensor's edge too.
    #[track_caller]
    pub fn load<T: Data>(self, tile: Tile<T>, coordinates: &[Reg<u32>], barrier: Barrier) {
        let k = Kernel::current();
        let Some(dim) = dimensions(&k, coordinates) else { return };
        let copy = |destination: Modifier| {
            ptx!(k, cp.async.bulk.tensor.{dim}.{dst = destination}.global.mbarrier::complete_tx::bytes
                [tile.start()], [self, coordinates], [barrier.address()]);
        };
        // On sm_120 the cluster's form is a system call, after which ptxas ignores `setmaxnreg`.
        // The block's form needs PTX 8.6, which older toolkits for sm_90 lack.
        k.attributed(|| {
            k.if_else(
                k.target_from(100),
                || copy(Modifier::SharedCta),
                || copy(Modifier::SharedCluster),
            );
        });
    }

    /// As [`load`](Self::load), into the same tile and barrier of each block of the cluster that
    /// has its bit in `blocks`.
    #[track_caller]
    pub fn multicast<T: Data>(
        self,
        tile: Tile<T>,
        coordinates: &[Reg<u32>],
        barrier: Barrier,
        blocks: impl Value<u16>,
    ) {
        let k = Kernel::current();
        let Some(dim) = dimensions(&k, coordinates) else { return };
        ptx!(k, cp.async.bulk.tensor.{dim}.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [tile.start()], [self, coordinates], [barrier.address()], k.var(blocks));
    }

    /// Starts to copy `tile` to the box at `coordinates`, as a bulk group of its own. What lies
    /// beyond the tensor's edge is dropped.
    #[track_caller]
    pub fn store<T: Data>(self, tile: Tile<T>, coordinates: &[Reg<u32>]) {
        let k = Kernel::current();
        let Some(dim) = dimensions(&k, coordinates) else { return };
        ptx!(k, {
            cp.async.bulk.tensor.{dim}.global.shared::cta.bulk_group [self, coordinates], [tile.start()];
            cp.async.bulk.commit_group;
        });
    }
}

/// Tiles through which warps write results out. Each warp has two, and fills one while the other
/// is being stored, so that no warp waits for another.
#[derive(Clone, Copy, Debug)]
pub struct Staging<T>(Tiles<T>);

/// One warp's share of a [`Staging`]. The whole warp must execute its methods.
#[derive(Clone, Copy, Debug)]
#[must_use = "the last stores must be waited for, with `finish`"]
pub struct StoreQueue<T> {
    next: Tile<T>,
    last: Tile<T>,
}

impl<T: Data> Staging<T> {
    /// Two tiles of this shape for each of `warps` warps.
    #[track_caller]
    pub fn new(pool: SharedPool, warps: u32, rows: u32, columns: u32, swizzle: Swizzle) -> Self {
        Self(pool.tiles(warps.saturating_mul(2), rows, columns, swizzle))
    }

    /// The queue of the warp with this index. Make it outside the loop that uses it.
    #[track_caller]
    pub fn queue(self, warp: Reg<u32>) -> StoreQueue<T> {
        StoreQueue { next: self.0.at(warp * 2), last: self.0.at(warp * 2 + 1) }
    }
}

impl<T: Data> StoreQueue<T> {
    /// Has `fill` write a free tile, and starts to store it to the box of `map` at `coordinates`.
    #[track_caller]
    pub fn store(self, map: TensorMapPtr, coordinates: &[Reg<u32>], fill: impl FnOnce(Tile<T>)) {
        let k = Kernel::current();
        let tile = self.next.detached();
        // Lanes that have stored nothing have nothing to wait for, so the wait needs no guard.
        ptx!(k, {
            cp.async.bulk.wait_group.read 1;
            bar.warp.sync 0xffffffff;
        });
        fill(tile);
        fence_async_proxy(&k);
        ptx!(k, bar.warp.sync 0xffffffff);
        k.attributed(|| k.if_(elect(&k), || map.store(tile, coordinates)));
        // The tiles trade places, which costs nothing where a loop stores an even number.
        self.next.swap(self.last);
    }

    /// Waits for every store, as a block must before it ends.
    #[track_caller]
    pub fn finish(self) {
        ptx!(Kernel::current(), cp.async.bulk.wait_group 0);
    }
}
