//! Copies of tiles by `cp.async`, with zeros beyond the matrix's edges.
//!
//! Neighbouring threads copy neighbouring units of a row, and one pass of the block covers a few
//! whole rows. A thread thus keeps its column, so a copy costs it one comparison and one
//! addition. Its place in shared memory is a constant distance from one of a few pointers,
//! since a swizzle repeats every 8 rows.

use super::shared::{CHUNK, SWIZZLE_ROWS};
use super::{Tile, Tiles};
use crate::ir::size_of_type;
use crate::{Data, Kernel, Modifier, Ptr, Reg, Shared, Value, ptx};

/// The fewest bytes that `cp.async` copies.
const LEAST_ASYNC: u32 = 4;
/// How many plain loads are in flight before the first is stored.
const LOADS_AT_ONCE: usize = 16;

/// A thread's share of the copies from a row-major matrix in global memory to [`Tiles`]. It is a
/// window of the size of a tile, which moves [`right`](Self::right) or [`down`](Self::down).
#[derive(Clone, Debug)]
pub struct TileLoader<T> {
    source: Ptr<T>,
    pitch: Reg<u32>,
    /// The elements from one pass to the next.
    step: Reg<u64>,
    rows_left: Reg<i32>,
    columns_left: Reg<i32>,
    /// The thread's places in the first tile, for the passes until the swizzle repeats.
    targets: Vec<Ptr<T, Shared>>,
    tiles: Tiles<T>,
    /// The first of the tiles.
    tile: Tile<T>,
    height: u32,
    rows_per_pass: u32,
    /// The bytes of one copy.
    unit: u32,
}

impl<T: Data> TileLoader<T> {
    /// A loader whose window starts at `first`, in a matrix whose rows are `pitch` elements apart.
    /// From there the matrix has `extent` rows and columns, each below 2^31; the rest reads as zeros.
    /// The block's first `threads` threads share the work, and no other may start a copy.
    ///
    /// `first`, the pitch and the columns must be multiples of 16 bytes.
    #[track_caller]
    pub fn new(
        k: &Kernel,
        first: Ptr<T>,
        pitch: impl Value<u32>,
        extent: [Reg<u32>; 2],
        tiles: Tiles<T>,
        threads: u32,
    ) -> Self {
        Self::with_alignment(k, first, pitch, extent, tiles, threads, CHUNK)
    }

    /// As [`new`](Self::new), where those are only multiples of `align` bytes. The copies are that
    /// much smaller. Below 4 bytes they are plain loads and stores, which the thread waits for.
    #[track_caller]
    pub fn with_alignment(
        k: &Kernel,
        first: Ptr<T>,
        pitch: impl Value<u32>,
        [rows, columns]: [Reg<u32>; 2],
        tiles: Tiles<T>,
        threads: u32,
        align: u32,
    ) -> Self {
        let size = size_of_type(T::TYPE);
        let is_legal = k.ensure(
            align.is_power_of_two() && (size..=CHUNK).contains(&align),
            format_args!(
                "the alignment is {align}, but must be a power of two from {size} to {CHUNK}"
            ),
        );
        let unit = if is_legal { align } else { CHUNK };
        let tile = tiles.at(0);
        let height = tile.bytes() / tile.row_bytes().max(1);
        let per_row = (tile.row_bytes() / unit).max(1);
        let rows_per_pass = (threads / per_row).max(1);
        k.ensure(
            tile.row_bytes() == per_row * unit
                && threads == per_row * rows_per_pass
                && rows_per_pass.is_power_of_two(),
            format_args!(
                "{threads} threads that copy {unit} bytes each do not cover a power of two of \
                 whole rows of {} bytes",
                tile.row_bytes()
            ),
        );
        let row = k.thread_index() / per_row;
        let column = k.thread_index() % per_row * (unit / size);
        let pitch = k.var(pitch);
        let mut targets = Vec::new();
        for down in (0..SWIZZLE_ROWS.min(height)).step_by(rows_per_pass as usize) {
            targets.push(tile.element(row + down, column));
        }
        Self {
            source: first.byte_add(pitch.mul_wide(row * size)) + column,
            pitch,
            step: pitch.cast::<u64>() * u64::from(rows_per_pass),
            rows_left: (rows - row).bitcast(),
            columns_left: (columns - column).bitcast(),
            targets,
            tiles,
            tile,
            height,
            rows_per_pass,
            unit,
        }
    }

    /// Starts to copy the window to the tile `stage`. It commits no group.
    #[track_caller]
    pub fn copy(&self, stage: impl Value<u32>) {
        self.copy_part(stage, 0, 1);
    }

    /// Starts one of `parts` shares of a [`copy`](Self::copy), so that a main loop can spread them
    /// between its multiplies.
    #[track_caller]
    pub fn copy_part(&self, stage: impl Value<u32>, part: u32, parts: u32) {
        let k = Kernel::current();
        if !k.ensure(part < parts, format_args!("there is no part {part} of {parts}")) {
            return;
        }
        let passes = u64::from(self.height.div_ceil(self.rows_per_pass));
        let bound = |part: u32| (passes * u64::from(part)).div_ceil(parts.into()) as u32;
        let passes = Vec::from_iter(bound(part)..bound(part + 1));
        if !passes.is_empty() {
            k.attributed(|| self.copy_passes(&k, k.var(stage), &passes));
        }
    }

    fn copy_passes(&self, k: &Kernel, stage: Reg<u32>, passes: &[u32]) {
        let rows_left = self.columns_left.gt(0).select(self.rows_left, 0);
        let is_inside = |pass: u32| rows_left.gt((pass * self.rows_per_pass) as i32);
        let first = self.source + self.step * u64::from(passes[0]);
        let mut sources = std::iter::successors(Some(first), |&above| Some(above + self.step));
        if self.unit >= LEAST_ASYNC {
            for (&pass, source) in passes.iter().zip(sources) {
                let is_outside = k.var(!is_inside(pass));
                self.with_target(k, stage, pass, |target| match self.unit {
                    CHUNK => ptx!(k, cp.async.cg.shared.global.L2::128B [target], [source], 16, is_outside),
                    unit => ptx!(k, cp.async.ca.shared.global.L2::128B [target], [source], unit, is_outside),
                });
            }
            return;
        }
        let ty = if self.unit == 1 { Modifier::U8 } else { Modifier::U16 };
        for passes in passes.chunks(LOADS_AT_ONCE) {
            let values = Vec::from_iter(passes.iter().zip(&mut sources).map(|(&pass, source)| {
                let value = k.var(0_u16);
                ptx!(k, #[preserve_dst] @(is_inside(pass)) ld.global.{type = ty} value, [source]);
                value
            }));
            for (&pass, value) in passes.iter().zip(values) {
                self.with_target(k, stage, pass, |target| {
                    ptx!(k, st.shared.{type = ty} [target], value);
                });
            }
        }
    }

    /// Has `write` fill the thread's unit of the tile in a pass, if the tile has that row.
    fn with_target(
        &self,
        k: &Kernel,
        stage: Reg<u32>,
        pass: u32,
        write: impl FnOnce(Ptr<T, Shared>),
    ) {
        let tile = self.tile;
        let row_pitch = tile.shape().pitch();
        let top = pass * self.rows_per_pass;
        let first = self.targets[pass as usize % self.targets.len()];
        let first = first.byte_add(stage * self.tiles.tile_bytes());
        let first = k.confine(first, "tile", stage, self.tiles.count());
        let target = first.byte_add(top / SWIZZLE_ROWS * SWIZZLE_ROWS * row_pitch);
        let rows = self.height - top;
        if rows >= self.rows_per_pass {
            return write(target);
        }
        k.if_(k.thread_index().lt(rows * (tile.row_bytes() / self.unit)), || write(target));
    }

    /// Moves the window right by its width.
    #[track_caller]
    pub fn right(&self) {
        let width = self.tile.row_bytes() / size_of_type(T::TYPE);
        self.source.set(self.source + width);
        self.columns_left.set(self.columns_left - width as i32);
    }

    /// Moves the window down by its height.
    #[track_caller]
    pub fn down(&self) {
        let height = self.height;
        self.source.set(self.source + self.pitch.mul_wide(height));
        self.rows_left.set(self.rows_left - height as i32);
    }
}
