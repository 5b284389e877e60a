//! The formats whose scales the tensor cores apply: MXFP8, MXFP4 and NVFP4.
//!
//! Each stage brings its scales, and has columns of tensor memory for them. That leaves room for
//! only one accumulator of 256 columns. So the readers take all of it into registers at once, and
//! the next tile waits for that load, but not for the stores.

use tir::library::{BlockScales, InstructionDescriptor, SharedPool, Stage, TensorMemory};
use tir::prelude::*;

use super::{Format, Parameters, SHARE, readers, tile_k};
use crate::gemm::tcgen05::frame::{
    BLOCK_ROWS, Frame, STAGE_ROW_BYTES, STEPS, Step, most_stages, turns,
};
use crate::gemm::{Output, Tcgen05};

/// The scales of a row in one stage.
pub(super) fn stage_scales(format: Format) -> u32 {
    tile_k(format) / format.block()
}

/// As many stages as fit both shared memory and the scales' half of tensor memory.
pub(super) fn stages(format: Format, shape: Tcgen05) -> u32 {
    let bytes = (BLOCK_ROWS + shape.tile_n) * stage_scales(format);
    // A column holds a word for each of 32 rows, which its four quarters repeat.
    let columns = bytes / (32 * 4);
    most_stages(shape.group, shape.tile_n, bytes).min(256 / columns)
}

pub(super) fn write<O: Output>(k: &Kernel, target: Target, format: Format, shape: Tcgen05) {
    let Tcgen05 { group, tile_n, stages } = shape;
    let parameters = Parameters::<TensorMapPtr>::declare(k, format, shape);
    let Parameters { operands, d, scales: maps, work, .. } = parameters;
    let readers = readers(format, shape);

    k.device_entry(readers.launch(shape, work), || {
        let pool = SharedPool::new(k);
        let frame = Frame::<O>::new(k, shape, work, readers);
        let accumulators = frame.accumulators;
        let [a_scales, b_scales] =
            [BLOCK_ROWS, tile_n].map(|rows| BlockScales::new(pool, stages, [rows, stage_scales(format)]));
        operands.into_iter().chain(maps).chain([d]).for_each(TensorMapPtr::prefetch);
        let stage_columns = a_scales.stage_columns() + b_scales.stage_columns();
        let columns = accumulators.columns().saturating_add(stages.saturating_mul(stage_columns));
        let memory = TensorMemory::allocate_for(pool, group, columns);

        let load = || {
            let bytes = a_scales.stage_bytes() + b_scales.stage_bytes();
            frame.load(operands, STAGE_ROW_BYTES, bytes, |item, stage, turn| {
                a_scales.load(maps[0], stage, frame.top(item), turn);
                b_scales.load(maps[1], stage, item.left, turn);
            });
        };

        let multiply = || {
            let [a_first, b_first] = [a_scales, b_scales].map(|scales| scales.descriptor().uniform());
            let issue = |sums: Ptr<u32, Tensor>, stage: Stage, steps: Vec<Step>| {
                let a_copy = memory.cell(0, accumulators.columns() + stage.index * stage_columns);
                let b_copy = a_copy + a_scales.stage_columns();
                a_scales.copy(group, a_first, stage, a_copy);
                b_scales.copy(group, b_first, stage, b_copy);
                for step in steps {
                    let scale = step.index * stage_scales(format) / STEPS;
                    let descriptor = descriptor(format, shape, scale);
                    let InstructionDescriptor { cta_group, kind, .. } = descriptor;
                    let scale_vectorsize = if format.block() == 16 { Modifier::Block16 } else { Modifier::Block32 };
                    ptx!(k, tcgen05.mma.{cta_group}.{kind}.block_scale.{scale_vectorsize}
                        [sums], step.a, step.b, descriptor.encode(k, target),
                        [a_scales.operand(a_copy, scale)], [b_scales.operand(b_copy, scale)], step.accumulates);
                }
            };
            frame.multiply(|item, stages| {
                accumulators.fill(memory, |sums| {
                    k.for_(turns(item), |turn| {
                        stages.consume(turn.ne(0), |stage, steps| issue(sums, stage, steps));
                    });
                });
            });
        };

        let read = |warp| {
            frame.read(warp, |item, stores| {
                accumulators.drain(memory, warp, SHARE, |_, sums| parameters.store(frame, warp, item, stores, &sums));
            });
        };
        frame.dispatch(memory, load, multiply, read);
    });
}

/// A multiply that starts at this scale of its stage.
fn descriptor(format: Format, shape: Tcgen05, scale: u32) -> InstructionDescriptor {
    let kind = match format {
        Format::Fp8 | Format::Mxfp8 => Modifier::KindMxf8f6f4,
        Format::Mxfp4 => Modifier::KindMxf4,
        Format::Nvfp4 => Modifier::KindMxf4nvf4,
    };
    let [m, n, _] = shape.tile();
    InstructionDescriptor {
        cta_group: shape.group.modifier(),
        scale_type: format.scale_type(),
        scale_a_id: scale % 4,
        scale_b_id: scale % 4,
        ..InstructionDescriptor::new(kind, format.element_type(), m, n)
    }
}
