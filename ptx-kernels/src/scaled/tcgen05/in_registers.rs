//! FP8 with `f32` scales, which the tensor cores cannot apply.
//!
//! A stage is one block of K, and gets an accumulator of its own. The readers multiply that by its
//! scales and add it to sums in their registers, while the next stage is being multiplied. A thread
//! has one row, and its warpgroup one block of B, so all of its sums take the same factor.

use tir::library::{Fragment, Layout, SharedPool, TensorMemory};
use tir::prelude::*;

use super::{Format, SHARE, readers, store, tile};
use crate::gemm::tcgen05::frame::{Frame, STAGE_ROW_BYTES};
use crate::gemm::{Output, Tcgen05};
use crate::scaled::Parameters;

/// The columns that a thread holds at once, beside its sums.
const STEP: u32 = 64;

pub(super) fn write<O: Output>(
    k: &Kernel,
    target: Target,
    shape: Tcgen05,
    [a, b, d]: [TensorMapPtr; 3],
) {
    let Parameters { scales: [a_scales, b_scales], work, alpha, .. } =
        Parameters::<Ptr<f32>, O>::declare(k, tile(Format::Fp8, shape));
    let readers = readers(Format::Fp8, shape);

    k.device_entry(readers.launch(shape, work), || {
        let frame = Frame::<O>::new(k, shape, work, readers, 0);
        let Frame { ring, accumulators, .. } = frame;
        [a, b, d].into_iter().for_each(TensorMapPtr::prefetch);
        let pool = SharedPool::new(k);
        let memory = TensorMemory::allocate_for(pool, shape.group, accumulators.columns());

        let load = || frame.load([a, b], STAGE_ROW_BYTES, |_, _, _| ());
        let multiply = || {
            let reader =
                ring.reader(target, ring.instruction(Modifier::KindF8f6f4, Modifier::E4m3));
            let add_stage = |_| accumulators.fill(memory, |part| reader.multiply(part, false));
            frame.multiply(|item| k.for_(item.each_turn(), add_stage));
        };
        let read = |warp: Reg<u32>| {
            frame.read(warp, |item, stores| {
                // Beyond the edge any scale will do, since the sums are dropped.
                let row = (frame.top(item) + warp % 4 * 32 + k.lane()).min(work.m - 1);
                let band = (item.left + accumulators.first_column(warp)).min(work.n - 1) / SHARE;
                let own =
                    [a_scales.matrix(item.turns).row(row), b_scales.matrix(item.turns).row(band)];
                let [a_scale, b_scale] = own.map(|scale| scale.load());
                let sums = Fragment::filled(k, Layout::tensor_memory(SHARE), 0.0_f32);
                k.for_(item.each_turn(), |turn| {
                    let factor = a_scale * b_scale;
                    // The next scales are on their way while this stage is added.
                    let next = (turn + 1).min(item.turns - 1);
                    a_scale.set((own[0] + next).load());
                    b_scale.set((own[1] + next).load());
                    accumulators.drain(memory, warp, STEP, |first, part| {
                        let sums = &sums.registers()[first as usize..];
                        for (&sum, &value) in sums.iter().zip(part.registers()) {
                            sum.set(value.mul_add(factor, sum));
                        }
                    });
                });
                store(frame, (d, stores), warp, item, &sums, alpha);
            });
        };
        frame.dispatch(memory, load, multiply, read);
    });
}
