//! A warpgroup's product of two tiles in shared memory.

use super::packed::factor_type;
use super::{Fragment, Layout};
use crate::ir::size_of_type;
use crate::library::operand_ring::STEP_BYTES;
use crate::library::{TileShape, WgmmaDescriptor};
use crate::{Data, Kernel, Modifier, Value, ptx};

impl Fragment<f32> {
    /// Starts to add `a` times the transpose of `b`, with a `wgmma` for each 64 rows and each 32 bytes
    /// of K. Unless `accumulates`, the product replaces the sums. The fence before it, and the commit
    /// and the wait after it, are the author's.
    ///
    /// Each operand is a [K-major descriptor](WgmmaDescriptor::of), with the shape of its tile. K is
    /// all of the tiles' columns. They may have more rows than the product needs.
    #[track_caller]
    pub fn start_multiply_add<E: Data>(
        &self,
        (a, a_shape): (WgmmaDescriptor, TileShape<E>),
        (b, b_shape): (WgmmaDescriptor, TileShape<E>),
        accumulates: impl Value<bool>,
    ) {
        let k = Kernel::current();
        let own = self.layout;
        let [rows, columns] = [own.rows(), own.columns()];
        let depth = a_shape.columns();
        let step = STEP_BYTES / size_of_type(E::TYPE);
        let fits = own == Layout::wgmma_accumulator(rows, columns)
            && a_shape.rows() >= rows
            && b_shape.rows() >= columns
            && b_shape.columns() == depth
            && depth > 0
            && depth.is_multiple_of(step);
        let [height, _] = own.block();
        let shape = Modifier::from_text(&format!("m{height}n{columns}k{step}"));
        let is_legal = k.ensure(
            fits && shape.is_some(),
            format_args!(
                "tiles of {} by {depth} and {} by {} cannot be multiplied into {own}",
                a_shape.rows(),
                b_shape.rows(),
                b_shape.columns()
            ),
        );
        if !is_legal {
            return;
        }
        let ty = factor_type::<E>();
        for inner in (0..depth).step_by(step as usize) {
            let adds = if inner == 0 { k.var(accumulates) } else { k.var(true) };
            for down in (0..rows).step_by(height as usize) {
                let band = self.part(down..down + height, 0..columns);
                let a = a.step(a_shape, down, inner).bits();
                let b = b.step(b_shape, 0, inner).bits();
                // Only 16-bit operands can be transposed, so only they say that they are not.
                if size_of_type(E::TYPE) == 2 {
                    ptx!(k, wgmma.mma_async.sync.aligned.{shape}.f32.{atype = ty}.{btype = ty}
                        band.registers(), a, b, adds, 1, 1, 0, 0);
                } else {
                    ptx!(k, wgmma.mma_async.sync.aligned.{shape}.f32.{atype = ty}.{btype = ty}
                        band.registers(), a, b, adds, 1, 1);
                }
            }
        }
    }
}
