//! The addresses of elements that are constant rows and columns apart in a tile.
//!
//! A swizzle repeats every 8 rows and in each panel. So only the first few elements need their
//! address computed, and every other is a constant number of bytes from one of those.

use std::collections::BTreeMap;

use super::Layout;
use crate::library::shared::SWIZZLE_ROWS;
use crate::library::{Swizzle, Tile};
use crate::{Data, Kernel, Ptr, Reg, Shared};

pub(in crate::library) struct Places<T> {
    tile: Tile<T>,
    row: Reg<u32>,
    column: Reg<u32>,
    computed: BTreeMap<[u32; 2], Ptr<T, Shared>>,
}

impl<T: Data> Places<T> {
    /// Places that are counted from the element at `row` and `column`.
    pub fn new(tile: Tile<T>, row: Reg<u32>, column: Reg<u32>) -> Self {
        Self { tile, row, column, computed: BTreeMap::new() }
    }

    /// Places that are counted from the thread's first element, of a matrix that starts at `row`
    /// and `column`.
    #[track_caller]
    pub fn of_origin(layout: Layout, tile: Tile<T>, row: Reg<u32>, column: Reg<u32>) -> Self {
        let k = Kernel::current();
        require_room(&k, tile, [layout.rows(), layout.columns()]);
        let [down, right] = layout.origin(&k);
        Self::new(tile, row + down, column + right)
    }

    #[track_caller]
    pub fn at(&mut self, [down, right]: [u32; 2]) -> Ptr<T, Shared> {
        let shape = self.tile.shape();
        let near = match shape.swizzle() {
            Swizzle::None => [0, 0],
            _ => [down % SWIZZLE_ROWS, right % shape.panel_columns()],
        };
        let compute = || self.tile.element(self.row + near[0], self.column + near[1]);
        let base = *self.computed.entry(near).or_insert_with(compute);
        base.byte_add(shape.distance_to(down - near[0], right - near[1]) as u32)
    }
}

/// Reports a matrix that is larger than the tile that it is to be in.
#[track_caller]
pub(super) fn require_room<T: Data>(k: &Kernel, tile: Tile<T>, [rows, columns]: [u32; 2]) {
    let shape = tile.shape();
    k.ensure(
        rows <= shape.rows() && columns <= shape.columns(),
        format_args!(
            "{rows} by {columns} elements do not fit in a tile of {} by {}",
            shape.rows(),
            shape.columns()
        ),
    );
}
