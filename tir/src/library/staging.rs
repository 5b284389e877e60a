//! Results on their way from a warp's registers to a tensor, through shared memory.

use super::{SharedPool, Swizzle, Tile, Tiles, elect, fence_async_proxy};
use crate::{Data, Kernel, Reg, TensorMapPtr, ptx};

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
