//! The second kernel of a split product, which adds the shares.

use tir::prelude::*;

use super::results::row_of;
use super::{Epilogue, Form, Output, Results, Work};

/// A block has a warp for each of its rows.
const ROWS: u32 = 4;
/// The columns of a thread: 16 bytes of each share.
const RUN: u32 = 4;

/// The function `reduce`, which adds the shares of a [split](Form::split) product in order, so that
/// its result does not change from run to run. It takes `shares` and their `count`, and then what
/// a [variant](super::Variant::module) takes after its operands, with 1 for `splits`.
///
/// With `is_aligned`, N must be a multiple of 8, and the shares and D aligned to 16 bytes.
pub fn reduce_module<O: Output>(
    form: Form,
    is_aligned: bool,
    epilogue: &Epilogue,
) -> tir::Result<Module> {
    let run = if is_aligned { RUN } else { 1 };
    Module::build("reduce", |k| {
        let shares = k.param::<Ptr<f32>>("shares");
        let count = k.param::<Reg<u32>>("count");
        let work = Work::declare(k, form, [ROWS, 32 * run, 1]);
        let results = Results::<O>::declare(k, work, epilogue);
        if is_aligned {
            results.require_aligned();
            k.require((shares.addr() % 16).eq(0), "the shares must be aligned to 16 bytes");
        }
        let stride = work.batches.cast::<u64>() * work.m.cast::<u64>() * work.n.cast::<u64>();

        k.device_entry(Launch::new(work.count(), 32 * ROWS), || {
            work.visit(k, k.block_index(), |item| {
                let row = item.top + k.thread_index() / 32;
                let column = item.left + k.thread_index() % 32 * run;
                let sums = k.var_vec(run as usize, 0.0_f32);
                let is_inside = row.lt(item.bottom) & column.lt(work.n);
                let mut share = row_of(shares, [work.m, work.n], item.d_layer, row) + column;
                k.for_(range(0, is_inside.select(count, 0)), |_| {
                    let terms = k.reg_vec::<f32>(sums.len());
                    share.load_vector_into(&terms);
                    sums.iter().zip(terms).for_each(|(&sum, term)| sum.set(sum + term));
                    share += stride;
                });
                results.store(item, row, column, &sums);
            });
        });
    })
}
