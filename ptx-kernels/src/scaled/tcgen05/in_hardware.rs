//! The formats whose scales the tensor cores apply: MXFP8, MXFP4 and NVFP4.
//!
//! Each stage brings its scales, and has columns of tensor memory for them. That leaves room for
//! only one accumulator of 256 columns. So the readers take all of it into registers at once, and
//! the next tile waits for that load, but not for the stores.

use tir::library::{CtaGroup, InstructionDescriptor, SharedPool, TensorMemory};
use tir::prelude::*;

use super::{Format, SHARE, readers, store, tile, tile_k};
use crate::gemm::tcgen05::frame::{BLOCK_ROWS, Frame, STAGE_ROW_BYTES, most_stages};
use crate::gemm::{Output, Tcgen05};
use crate::scaled::Parameters;

/// The scales of a row in one stage.
pub(super) fn stage_scales(format: Format) -> u32 {
    tile_k(format) / format.block()
}

/// A shape with as many stages as fit both shared memory and the scales' half of tensor memory.
pub(super) fn shape(format: Format, group: CtaGroup, tile_n: u32) -> Tcgen05 {
    let bytes = (BLOCK_ROWS + tile_n) * stage_scales(format);
    // A column holds a word for each of 32 rows, which its four quarters repeat.
    let columns = bytes / (32 * 4);
    Tcgen05 { group, tile_n, stages: most_stages(group, tile_n, bytes).min(256 / columns) }
}

pub(super) fn write<O: Output>(
    k: &Kernel,
    target: Target,
    format: Format,
    shape: Tcgen05,
    [a, b, d]: [TensorMapPtr; 3],
) {
    let Parameters { scales, work, alpha, .. } =
        Parameters::<TensorMapPtr, O>::declare(k, tile(format, shape));
    let readers = readers(format, shape);
    let kind = match format {
        Format::Fp8 | Format::Mxfp8 => Modifier::KindMxf8f6f4,
        Format::Mxfp4 => Modifier::KindMxf4,
        Format::Nvfp4 => Modifier::KindMxf4nvf4,
    };

    k.device_entry(readers.launch(shape, work), || {
        let frame = Frame::<O>::new(k, shape, work, readers, stage_scales(format));
        let Frame { ring, accumulators, .. } = frame;
        [a, b, d].into_iter().chain(scales).for_each(TensorMapPtr::prefetch);
        let columns = accumulators.columns().saturating_add(ring.scale_columns());
        let memory = TensorMemory::allocate_for(SharedPool::new(k), shape.group, columns);

        let load = || {
            frame.load([a, b], STAGE_ROW_BYTES, |item, stage, turn| {
                ring.load_scales(scales, stage, [item.top, item.left], turn);
            });
        };
        let multiply = || {
            let plain = ring.instruction(kind, format.element_type());
            let scale_type = format.scale_type();
            let reader = ring.reader(target, InstructionDescriptor { scale_type, ..plain });
            let cells = memory.cell(0, accumulators.columns());
            frame.multiply(|item| {
                accumulators.fill(memory, |sums| {
                    k.for_(item.each_turn(), |turn| {
                        reader.multiply_scaled(sums, cells, turn.ne(0))
                    });
                });
            });
        };
        let read = |warp| {
            frame.read(warp, |item, stores| {
                accumulators.drain(memory, warp, SHARE, |_, sums| {
                    store(frame, (d, stores), warp, item, &sums, alpha);
                });
            });
        };
        frame.dispatch(memory, load, multiply, read);
    });
}
