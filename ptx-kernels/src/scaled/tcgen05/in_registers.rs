//! FP8 with `f32` scales, which the tensor cores cannot apply.
//!
//! A stage is one block of K, and gets an accumulator of its own. The readers multiply that by its
//! scales and add it to sums in their registers, while the next stage is being multiplied. A thread
//! has one row, and its warpgroup one block of B, so all of its sums take the same factor.

use tir::library::{Fragment, InstructionDescriptor, Layout, SharedPool, TensorMemory};
use tir::prelude::*;

use super::{Format, Parameters, SHARE, readers};
use crate::gemm::tcgen05::frame::{Frame, STAGE_ROW_BYTES, turns};
use crate::gemm::{Output, Tcgen05};

/// The columns that a thread holds at once, beside its sums.
const STEP: u32 = 64;

pub(super) fn write<O: Output>(k: &Kernel, target: Target, shape: Tcgen05) {
    let parameters = Parameters::<Ptr<f32>>::declare(k, Format::Fp8, shape);
    let Parameters { operands, d, scales: [a_scales, b_scales], work, .. } = parameters;
    let readers = readers(Format::Fp8, shape);

    k.device_entry(readers.launch(shape, work), || {
        let frame = Frame::<O>::new(k, shape, work, readers);
        let accumulators = frame.accumulators;
        operands.into_iter().chain([d]).for_each(TensorMapPtr::prefetch);
        let memory = TensorMemory::allocate_for(SharedPool::new(k), shape.group, accumulators.columns());

        let load = || frame.load(operands, STAGE_ROW_BYTES, 0, |_, _, _| ());

        let cta_group = shape.group.modifier();
        let [m, n, _] = shape.tile();
        let descriptor = InstructionDescriptor::new(Modifier::KindF8f6f4, Modifier::E4m3, m, n);
        let descriptor = InstructionDescriptor { cta_group, ..descriptor }.encode(k, target);
        let multiply = || {
            frame.multiply(|item, stages| {
                k.for_(turns(item), |_| {
                    accumulators.fill(memory, |part| {
                        stages.consume(k.var(false), |_, steps| {
                            for step in steps {
                                ptx!(k, tcgen05.mma.{cta_group}.kind::f8f6f4 [part], step.a, step.b, descriptor, step.accumulates);
                            }
                        });
                    });
                });
            });
        };

        let read = |warp: Reg<u32>| {
            frame.read(warp, |item, stores| {
                // Beyond the edge any scale will do, since the sums are dropped.
                let row = (frame.top(item) + warp % 4 * 32 + k.lane()).min(work.m - 1);
                let band = (item.left + accumulators.first_column(warp)).min(work.n - 1) / SHARE;
                let own = [a_scales.matrix(item.turns).row(row), b_scales.matrix(item.turns).row(band)];
                let [a_scale, b_scale] = own.map(|scale| scale.load());
                let sums = Fragment::filled(k, Layout::tensor_memory(SHARE), 0.0_f32);
                k.for_(turns(item), |turn| {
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
                parameters.store(frame, warp, item, stores, &sums);
            });
        };
        frame.dispatch(memory, load, multiply, read);
    });
}
