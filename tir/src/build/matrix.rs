//! Rows and columns in global memory.

use ptx_stubs::Data;

use super::{Kernel, PointerIndex, Ptr, Reg, Source};
use crate::ir::ScalarOp;

/// A row-major matrix in global memory; see [`Ptr::matrix`].
///
/// It is a value: a later write to the registers that it was made from does not move it.
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<T> {
    origin: Ptr<T>,
    row_stride: Reg<u64>,
}

/// `index` in 64 bits, with its sign if it has one.
#[track_caller]
fn widened(index: impl PointerIndex) -> Reg<u64> {
    match index.index() {
        Source::Constant(_, bits) => Kernel::current().var(bits),
        register => Kernel::current().compute(ScalarOp::Cast, [register]),
    }
}

impl<T: Data> Ptr<T> {
    /// The matrix that starts here, with `row_stride` elements from one row to the next.
    ///
    /// `pointer + row * n` multiplies in the type of `row`, and so wraps in a matrix of 2³²
    /// elements. [`MatrixView::at`] widens first.
    #[track_caller]
    pub fn matrix(self, row_stride: impl PointerIndex) -> MatrixView<T> {
        MatrixView { origin: Kernel::current().snapshot(self), row_stride: widened(row_stride) }
    }
}

impl<T: Data> MatrixView<T> {
    /// The first element of a row.
    #[track_caller]
    pub fn row(self, row: impl PointerIndex) -> Ptr<T> {
        self.origin + widened(row) * self.row_stride
    }

    /// One element. Nothing checks that the matrix has it.
    #[track_caller]
    pub fn at(self, row: impl PointerIndex, column: impl PointerIndex) -> Ptr<T> {
        self.row(row) + column
    }

    /// The part of the matrix whose first element is this one, such as a block's tile.
    #[must_use]
    #[track_caller]
    pub fn starting_at(self, row: impl PointerIndex, column: impl PointerIndex) -> Self {
        Self { origin: self.at(row, column), ..self }
    }
}
