//! Results on their way from a warp's registers to a tensor, through shared memory.

use std::collections::BTreeMap;

use ptx_table::{Type, WARP_THREADS as WARP};

use super::fragment::Places;
use super::shared::CHUNK;
use super::{Fragment, Layout, Packed, SharedPool, Swizzle, Tile, Tiles, elect, fence_async_proxy};
use crate::{B32, Data, Kernel, Modifier, Reg, TensorMapPtr, bf16, f16, ptx};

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

    /// Passes each of `sums` through `epilogue`, rounds it to `f16` or `bf16` or leaves it an `f32`,
    /// and stores it to the tensor, a tile at a time. Every thread that shares `sums` must execute it.
    ///
    /// `coordinates` are the column, the row and any outer coordinates of the first sum. `epilogue`
    /// gets a sum with its row and its column in the tensor. Those may be beyond the tensor's edge,
    /// where nothing is stored.
    ///
    /// The tile is the box of `map`, and must divide the sums. For a warpgroup it has the rows of one
    /// warp: 16 of `wgmma`'s, or 32 of tensor memory.
    #[track_caller]
    pub fn store_fragment(
        self,
        map: TensorMapPtr,
        coordinates: &[Reg<u32>],
        sums: &Fragment<f32>,
        mut epilogue: impl FnMut(Reg<f32>, Reg<u32>, Reg<u32>) -> Reg<f32>,
    ) {
        let k = Kernel::current();
        let layout = sums.layout();
        let [left, top, ref outer @ ..] = *coordinates else {
            let rank = coordinates.len();
            k.ensure(
                false,
                format_args!("a matrix needs a column and a row, not {rank} coordinates"),
            );
            return;
        };
        let Some([height, width]) = self.part_shape(&k, layout) else { return };
        let warp_top = top + layout.warp_top(&k);
        for down in (0..layout.rows()).step_by(height as usize) {
            for right in (0..layout.columns()).step_by(width as usize) {
                let part = sums.part(down..down + height, right..right + width);
                let own = Fragment::from_registers(part.layout().of_one_warp(), part.registers());
                let [first_row, first_column] = [warp_top + down, left + right];
                let [row, column] = own.layout().origin(&k);
                let [row, column] = [first_row + row, first_column + column];
                let mut values = Vec::new();
                for (sum, [below, beside]) in own.elements() {
                    values.push(k.var(epilogue(sum, row + below, column + beside)));
                }
                let values = Fragment::from_registers(own.layout(), values);
                let corner = [&[first_column, first_row], outer].concat();
                k.attributed(|| self.store_rounded(map, &corner, &values));
            }
        }
    }

    /// The rows and columns of the sums that fill each warp's tile once. If there are none, the
    /// reason is reported.
    #[track_caller]
    fn part_shape(self, k: &Kernel, layout: Layout) -> Option<[u32; 2]> {
        let shape = self.next.shape();
        let [rows, columns] = [shape.rows(), shape.columns()];
        let warps = layout.threads() / WARP;
        let [block_rows, block_columns] = layout.block();
        // `stmatrix` moves two blocks of narrow sums at once.
        let least_columns = if T::TYPE == Type::F32 || block_columns == 1 {
            block_columns
        } else {
            2 * block_columns
        };
        let height = rows.saturating_mul(warps);
        let divides = |whole: u32, part: u32, grain: u32| {
            part > 0 && whole.is_multiple_of(part) && part.is_multiple_of(grain)
        };
        let fits = divides(layout.rows(), height, block_rows)
            && (warps == 1 || height == block_rows)
            && divides(layout.columns(), columns, least_columns)
            && shape.row_bytes().is_multiple_of(CHUNK);
        let is_legal = k.ensure(
            [Type::F16, Type::Bf16, Type::F32].contains(&T::TYPE),
            format_args!("sums are stored as `f16`, `bf16` or `f32`, not as `{}`", T::TYPE),
        ) && k.ensure(
            layout.neighbouring_sums().is_some(),
            format_args!("only sums are stored this way, not {layout}"),
        ) && k.ensure(
            fits,
            format_args!(
                "a warp's tiles of {rows} by {columns} do not divide its share of {layout}"
            ),
        );
        is_legal.then_some([height, columns])
    }

    /// Stores one warp's `values`, which are as large as its tile.
    fn store_rounded(self, map: TensorMapPtr, corner: &[Reg<u32>], values: &Fragment<f32>) {
        let narrow = |layout, registers: &[Reg<B32>]| {
            let packed = Packed::<T>::from_registers(layout, registers);
            self.store(map, corner, |tile| packed.store(tile, 0, 0));
        };
        if T::TYPE == Type::F16 {
            let packed = values.narrow::<f16>();
            narrow(packed.layout(), packed.registers());
        } else if T::TYPE == Type::Bf16 {
            let packed = values.narrow::<bf16>();
            narrow(packed.layout(), packed.registers());
        } else {
            self.store(map, corner, |tile| store_vectors(values, tile));
        }
    }

    /// Waits for every store, as a block must before it ends.
    #[track_caller]
    pub fn finish(self) {
        ptx!(Kernel::current(), cp.async.bulk.wait_group 0);
    }
}

/// Writes the sums of `mma` or `wgmma` to a tile with the 128-byte swizzle, with no bank conflict.
///
/// Half a warp is served at once, and has two chunks in each of four rows. The swizzle would put
/// those of rows 0 and 1 in the same banks. So while the even rows store a pair from one half of a
/// line, the odd rows store theirs from the other half.
fn store_crossed_pairs<T: Data>(values: &Fragment<f32>, tile: Tile<T>) {
    let k = Kernel::current();
    let half = tile.shape().panel_columns() / 2;
    let [row, column] = values.layout().origin(&k);
    let is_odd = (row % 2).ne(0);
    let shift = row % 2 * half;
    let mut places = [shift, shift ^ half].map(|shift| Places::new(tile, row, column + shift));
    let offsets = values.elements().step_by(2).map(|(_, offset)| offset);
    let pairs = BTreeMap::from_iter(offsets.zip(values.registers().chunks(2)));
    for (&[down, right], &left) in pairs.iter().filter(|([_, right], _)| right & half == 0) {
        let beside = pairs[&[down, right + half]];
        for (places, (even, odd)) in places.iter_mut().zip([(left, beside), (beside, left)]) {
            let pair = [0, 1].map(|at| is_odd.select(odd[at], even[at]));
            ptx!(k, st.shared.v2.f32[places.at([down, right])], pair);
        }
    }
}

/// Writes `values` to a tile of 32-bit elements, with one store for each run of neighbours.
fn store_vectors<T: Data>(values: &Fragment<f32>, tile: Tile<T>) {
    let k = Kernel::current();
    let count = values.layout().neighbouring_sums().unwrap_or(1) as usize;
    if count == 2 && tile.shape().swizzle() == Swizzle::Bytes128 {
        return store_crossed_pairs(values, tile);
    }
    let vector = Modifier::from_text(&format!("v{count}"));
    let mut places = Places::of_origin(values.layout(), tile, k.var(0), k.var(0));
    let runs = values.registers().chunks(count);
    for (run, (_, offset)) in runs.zip(values.elements().step_by(count)) {
        ptx!(k, st.shared.{vec = vector}.f32 [places.at(offset)], run);
    }
}
