//! From sums to the result in global memory.

use tir::prelude::*;

use super::epilogue::Apply;
use super::{Epilogue, Item, Output, Place, Work};

/// The words of the widest store.
const STORE_WORDS: usize = 4;

/// The result among a kernel's parameters, and the author's epilogue. Rows and columns are those of
/// an item's layer, and may lie beyond it.
pub(crate) struct Results<'k, O> {
    kernel: &'k Kernel,
    start: Ptr<O>,
    work: Work,
    epilogue: Option<Apply>,
}

impl<'k, O: Output> Results<'k, O> {
    /// Adds the parameter `result`, and then the epilogue's own.
    pub fn declare(k: &'k Kernel, work: Work, epilogue: &Epilogue) -> Self {
        Self { kernel: k, start: k.param("result"), work, epilogue: epilogue.declare(k) }
    }

    /// Refuses a call whose rows do not start at multiples of 16 bytes, in the host part.
    pub fn require_aligned(&self) {
        let is_aligned = (self.work.n % 8).eq(0) & (self.start.addr() % 16).eq(0);
        self.kernel.require(is_aligned, "N must be a multiple of 8, and D aligned to 16 bytes");
    }

    /// What the epilogue makes of a sum.
    pub fn apply(&self, item: Item, row: Reg<u32>, column: Reg<u32>, sum: Reg<f32>) -> Reg<f32> {
        let Some(epilogue) = &self.epilogue else { return sum };
        let place = Place {
            row: row.min(item.bottom - 1),
            column: column.min(self.work.n - 1),
            matrix: item.b_layer,
        };
        epilogue(self.kernel, sum, place)
    }

    /// Applies the epilogue to up to 8 neighbouring sums, and stores them if they are inside. N and
    /// `column` must be multiples of their number.
    pub fn store(&self, item: Item, row: Reg<u32>, column: Reg<u32>, sums: &[Reg<f32>]) {
        let apply = |(right, &sum): (u32, _)| self.apply(item, row, column + right, sum);
        let values = Vec::from_iter((0..).zip(sums).map(apply));
        match values[..] {
            [value] => self.store_one(item, row, column, value),
            _ => self.store_packed(item, row, column, &O::pack(self.kernel, &values)),
        }
    }

    /// Rounds a value that the epilogue gave, and stores it if it is inside.
    pub fn store_one(&self, item: Item, row: Reg<u32>, column: Reg<u32>, value: Reg<f32>) {
        let value = O::round(value);
        let target = self.at(item, row, column);
        self.kernel.if_(self.is_inside(item, row, column), || target.store(value));
    }

    /// As [`store`](Self::store), for values that are already [packed](Output::pack).
    pub fn store_packed(&self, item: Item, row: Reg<u32>, column: Reg<u32>, words: &[Reg<B32>]) {
        let k = self.kernel;
        let target = self.at(item, row, column).cast::<B32>();
        let is_inside = self.is_inside(item, row, column);
        for (first, words) in (0_usize..).step_by(STORE_WORDS).zip(words.chunks(STORE_WORDS)) {
            match *words {
                [word] => ptx!(k, @is_inside st.global.b32 target.at(first), word),
                [_, _] => ptx!(k, @is_inside st.global.v2.b32 target.at(first), words),
                _ => ptx!(k, @is_inside st.global.v4.b32 target.at(first), words),
            }
        }
    }

    fn is_inside(&self, item: Item, row: Reg<u32>, column: Reg<u32>) -> Reg<bool> {
        row.lt(item.bottom) & column.lt(self.work.n)
    }

    fn at(&self, item: Item, row: Reg<u32>, column: Reg<u32>) -> Ptr<O> {
        row_of(self.start, [self.work.m, self.work.n], item.d_layer, row) + column
    }
}

/// A row of one of the dense matrices at `start`, which each have this many rows and columns.
pub(crate) fn row_of<T: tir::Data>(
    start: Ptr<T>,
    [rows, columns]: [Reg<u32>; 2],
    layer: Reg<u32>,
    row: Reg<u32>,
) -> Ptr<T> {
    let pitch = columns * size_of::<T>() as u32;
    start.byte_add(layer.mul_wide(rows) * pitch.cast::<u64>()).byte_add(row.mul_wide(pitch))
}
