//! The scales of each stage, on their way through shared memory.
//!
//! They travel in *sheets* of 256 words, one for each row of the tile of A and then of B. A word is
//! one `f32`, or four byte-sized scales. Each of the block's 256 threads copies one word of a
//! sheet, and puts it where neither that store nor the warps' loads have a bank conflict.

use tir::library::SharedPool;
use tir::prelude::*;

use super::{BAND_ROWS, TILE_K};
use crate::gemm::{Item, Work};
use crate::scaled::Format;

const SHEET_WORDS: u32 = 2 * BAND_ROWS;

/// A thread's share of the copies, and the stages that they go to.
#[derive(Clone, Copy)]
pub(super) struct ScaleRing {
    pub format: Format,
    /// The sheets in a stage.
    pub sheets: u32,
    stages: Ptr<u32, Shared>,
    source: Ptr<u32>,
    /// The words from one of the thread's sources to its next.
    stride: u32,
    sheets_left: Reg<i32>,
    /// The thread's word in a sheet.
    target: Reg<u32>,
}

impl ScaleRing {
    pub fn new(
        k: &Kernel,
        pool: SharedPool,
        format: Format,
        stages: u32,
        [of_a, of_b]: [Ptr<u32>; 2],
        work: Work,
        item: Item,
    ) -> Self {
        let per_word = if format == Format::Fp8 { 1 } else { 4 };
        let sheets = TILE_K / (per_word * format.block());
        let total = work.depth.div_ceil(format.row_bytes(per_word * format.block()));
        let is_b = k.thread_index().ge(BAND_ROWS);
        let word = k.thread_index() % BAND_ROWS;
        let matrix = is_b.select_ptr(of_b, of_a);
        let band = is_b.select(item.left, item.top) / BAND_ROWS;
        let (source, stride, row) = if format == Format::Fp8 {
            let row = is_b.select(band, (item.top + word).min(work.m - 1));
            (matrix + row.mul_wide(total), 1, word)
        } else {
            // An atom has the rows `r`, `r + 32`, `r + 64` and `r + 96` side by side.
            let first = matrix + band.mul_wide(total) * u64::from(BAND_ROWS);
            (first + word, BAND_ROWS, word % 4 * 32 + word / 4)
        };
        Self {
            format,
            sheets,
            stages: pool.array(stages * sheets * SHEET_WORDS, 16),
            source,
            stride,
            sheets_left: total.bitcast(),
            target: (k.thread_index() & BAND_ROWS) + place(format, row),
        }
    }

    /// Starts to copy the next sheets to `stage`, or zeros after the last.
    pub fn copy(self, k: &Kernel, stage: Reg<u32>) {
        let target = self.stage(stage) + self.target;
        for sheet in 0..self.sheets {
            let is_outside = self.sheets_left.le(sheet as i32);
            ptx!(k, cp.async.ca.shared.global target.at(sheet * SHEET_WORDS), self.source.at(sheet * self.stride), 4, is_outside);
        }
        self.source.set(self.source + self.sheets * self.stride);
        self.sheets_left.set(self.sheets_left - self.sheets as i32);
    }

    /// The word for a row of the tile of A.
    pub fn of_a(self, stage: Reg<u32>, sheet: u32, row: Reg<u32>) -> Ptr<u32, Shared> {
        self.stage(stage) + place(self.format, row) + sheet * SHEET_WORDS
    }

    /// The word for a row of the tile of B.
    pub fn of_b(self, stage: Reg<u32>, sheet: u32, row: Reg<u32>) -> Ptr<u32, Shared> {
        self.of_a(stage, sheet, row) + BAND_ROWS
    }

    fn stage(self, stage: Reg<u32>) -> Ptr<u32, Shared> {
        self.stages + stage * (self.sheets * SHEET_WORDS)
    }
}

/// Where a row's word is. Each 32 rows are reordered among themselves.
fn place(format: Format, row: Reg<u32>) -> Reg<u32> {
    let band = row / 32;
    let within = if format == Format::Fp8 {
        // The rows of one thread's sums are 8 apart, and come in one load.
        row % 8 * 4 + row / 8 % 4
    } else {
        // A warp copies the same 8 rows of each band.
        (row + band * 8) % 32
    };
    band * 32 + within
}
