//! The scaled GEMMs for sm_100a and the other targets that have `tcgen05`. They have the roles of
//! [the plain one](Tcgen05), and its shapes with 128 or 256 columns.

mod in_hardware;
mod in_registers;

use tir::library::{BlockScales, CtaGroup, Fragment, StoreQueue};
use tir::prelude::*;
use tir::runtime::{Result, SpanMap};

use super::{Format, Operands, ScaleLayout};
use crate::gemm::tcgen05::frame::{BLOCK_ROWS, Frame, Readers, STAGE_ROW_BYTES};
use crate::gemm::{Item, Output, Tcgen05};

/// The columns of a tile that each warpgroup reads. A thread holds a sum for each.
const SHARE: u32 = 128;

pub(super) fn candidates(format: Format) -> Vec<Tcgen05> {
    let shape = |group, tile_n| match format {
        Format::Fp8 => Tcgen05::new(group, tile_n),
        Format::Mxfp8 | Format::Mxfp4 | Format::Nvfp4 => in_hardware::shape(format, group, tile_n),
    };
    [CtaGroup::Two, CtaGroup::One].map(|group| [256, 128].map(|width| shape(group, width))).concat()
}

pub(super) fn write<O: Output>(k: &Kernel, target: Target, format: Format, shape: Tcgen05) {
    let maps = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
    match format {
        Format::Fp8 => in_registers::write::<O>(k, target, shape, maps),
        Format::Mxfp8 | Format::Mxfp4 | Format::Nvfp4 => {
            in_hardware::write::<O>(k, target, format, shape, maps);
        }
    }
}

/// The maps of A, B and D, and those of any scales that the tensor cores apply.
pub(super) fn maps<'a, O: Output>(
    shape: Tcgen05,
    operands: &Operands<'a, O>,
) -> Result<Vec<SpanMap<'a>>> {
    let Operands { problem, call, scales: [a_scales, b_scales] } = operands;
    let format = problem.format;
    let mut maps = call.maps(readers(format, shape).boxes(shape))?;
    if format != Format::Fp8 {
        let of_scales = |layout: ScaleLayout, box_rows| {
            let stage = [box_rows, in_hardware::stage_scales(format)];
            BlockScales::tensor_map([layout.rows, layout.row_scales()], stage)
        };
        maps.push(a_scales.tensor_map(&of_scales(problem.a_scales(), BLOCK_ROWS))?);
        maps.push(b_scales.tensor_map(&of_scales(problem.b_scales(), shape.tile_n))?);
    }
    Ok(maps)
}

/// Stores `alpha` times the share of an item that the reader `warp` holds, through the map `d`.
fn store<O: Output>(
    frame: Frame<O>,
    (d, stores): (TensorMapPtr, StoreQueue<O>),
    warp: Reg<u32>,
    item: Item,
    sums: &Fragment<f32>,
    alpha: Reg<f32>,
) {
    let left = item.left + frame.accumulators.first_column(warp);
    let corner = [left, frame.top(item), item.d_layer];
    stores.store_fragment(d, &corner, sums, |sum, _, _| sum * alpha);
}

/// The M, N and K of one turn.
fn tile(format: Format, shape: Tcgen05) -> [u32; 3] {
    let [height, width, _] = shape.tile();
    [height, width, tile_k(format)]
}

/// The K of a stage.
fn tile_k(format: Format) -> u32 {
    8 * STAGE_ROW_BYTES / format.element_bits()
}

fn readers(format: Format, shape: Tcgen05) -> Readers {
    // Where scales go through tensor memory, half of it is theirs.
    let columns = if format == Format::Fp8 { 512 } else { 256 };
    Readers { accumulators: columns / shape.tile_n, warpgroups: shape.tile_n / SHARE }
}
