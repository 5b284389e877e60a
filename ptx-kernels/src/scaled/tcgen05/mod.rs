//! The scaled GEMMs for sm_100a and the other targets that have `tcgen05`. They have the roles of
//! [the plain one](Tcgen05), and its shapes with 128 or 256 columns.

mod in_hardware;
mod in_registers;

use tir::FindingKind;
use tir::library::{BlockScales, Fragment, StoreQueue};
use tir::prelude::*;
use tir::runtime::{L2Promotion, Result, Span, Swizzle, TensorDataType, TensorMap};

use super::{Format, Operands, ScaleLayout, ScaledGemm};
use crate::Kernels;
use crate::gemm::tcgen05::frame::{BLOCK_ROWS, Frame, Readers, STAGE_ROW_BYTES, most_stages};
use crate::gemm::{Form, Item, Matrices, Output, Size, Sizes, Tcgen05, Work, boxed};

/// The columns of a tile that each warpgroup reads. A thread holds a sum for each.
const SHARE: u32 = 128;

/// The shape for a product.
pub fn choose(problem: ScaledGemm, multiprocessors: u32) -> Tcgen05 {
    let shape = Tcgen05::among(&[256, 128], size(problem), multiprocessors);
    let stages = match problem.format {
        Format::Fp8 => most_stages(shape.group, shape.tile_n, 0),
        format @ (Format::Mxfp8 | Format::Mxfp4 | Format::Nvfp4) => {
            in_hardware::stages(format, shape)
        }
    };
    Tcgen05 { stages, ..shape }
}

/// The function `scaled_gemm`.
///
/// It starts with maps of A, B and D, whose coordinates are a column, a row and 0. Those of A and B
/// count bytes. The scales of A and of B follow, as pointers for [`Format::Fp8`] and otherwise as
/// [maps](BlockScales::tensor_map). Then come `alpha`, and the `u32`s `m`, `n`, `k`, `matrices` (1),
/// `splits` (1) and `multiprocessors`.
pub fn module<O: Output>(target: Target, format: Format, shape: Tcgen05) -> tir::Result<Module> {
    Module::build("scaled_gemm", |k| {
        if !matches!(shape.tile_n, 128 | 256) {
            let message = format!("a scaled tile has 128 or 256 columns, not {}", shape.tile_n);
            return k.report(FindingKind::Range, message);
        }
        match format {
            Format::Fp8 => in_registers::write::<O>(k, target, shape),
            Format::Mxfp8 | Format::Mxfp4 | Format::Nvfp4 => {
                in_hardware::write::<O>(k, target, format, shape)
            }
        }
    })
}

/// The parameters of both kernels. `S` is how scales are given.
#[derive(Clone, Copy)]
struct Parameters<S> {
    operands: [TensorMapPtr; 2],
    d: TensorMapPtr,
    scales: [S; 2],
    alpha: Reg<f32>,
    work: Work,
}

impl<S: tir::Variable> Parameters<S> {
    fn declare(k: &Kernel, format: Format, shape: Tcgen05) -> Self {
        let [a, b, d] = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
        let scales = ["a_scales", "b_scales"].map(|name| k.param(name));
        let alpha = k.param("alpha");
        let [height, width, _] = shape.tile();
        let work = Work::declare(k, Form::default(), [height, width, tile_k(format)]);
        k.require(work.depth.gt(0), "K must not be 0");
        Self { operands: [a, b], d, scales, alpha, work }
    }

    /// Stores the share of an item that the reader `warp` holds.
    fn store<O: Output>(
        self,
        frame: Frame<O>,
        warp: Reg<u32>,
        item: Item,
        stores: StoreQueue<O>,
        sums: &Fragment<f32>,
    ) {
        let left = item.left + frame.accumulators.first_column(warp);
        let corner = [left, frame.top(item), item.d_layer];
        stores.store_fragment(self.d, &corner, sums, |sum, _, _| sum * self.alpha);
    }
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

fn size(ScaledGemm { m, n, k, .. }: ScaledGemm) -> Size {
    Size { m, n, k, batches: 1, groups: None }
}

pub(super) fn run<O: Output>(kernels: &Kernels, operands: &Operands<O>) -> Result<()> {
    let Operands { problem, a, a_scales, b, b_scales, d } = operands;
    let ScaledGemm { format, m, n, k, alpha } = *problem;
    let multiprocessors = kernels.multiprocessors();
    let shape = choose(*problem, multiprocessors);

    let of_bytes = |rows: u32, box_rows: u32| {
        let extents = [format.row_bytes(k), rows, 1].map(u64::from);
        TensorMap {
            swizzle: Swizzle::Bytes128,
            l2_promotion: L2Promotion::Bytes256,
            ..TensorMap::tiled(TensorDataType::Uint8, &extents, &[STAGE_ROW_BYTES, box_rows, 1])
        }
    };
    let (panel, swizzle) = readers(format, shape).panel::<O>();
    let mut maps = vec![
        a.tensor_map(&of_bytes(m, BLOCK_ROWS))?,
        b.tensor_map(&of_bytes(n, shape.tile_n / shape.blocks()))?,
        Matrices::new("d", d.clone(), [1, m, n])?.tensor_map(panel, swizzle)?,
    ];
    let mut pointers: Vec<Span<f32>> = Vec::new();
    if format == Format::Fp8 {
        pointers = vec![a_scales.cast()?, b_scales.cast()?];
    } else {
        let of_scales = |layout: ScaleLayout, box_rows| {
            let stage = [box_rows, in_hardware::stage_scales(format)];
            BlockScales::tensor_map([layout.rows, layout.row_scales()], stage)
        };
        maps.push(a_scales.tensor_map(&of_scales(problem.a_scales(), BLOCK_ROWS))?);
        maps.push(b_scales.tensor_map(&of_scales(problem.b_scales(), shape.tile_n))?);
    }

    let sizes = Sizes { size: size(*problem), splits: 1, multiprocessors, offsets: None };
    let mut arguments = Vec::from_iter(maps.iter().map(boxed));
    arguments.extend(pointers.iter().map(boxed));
    arguments.push(boxed(alpha));
    arguments.extend(sizes.arguments());
    let build = || module::<O>(kernels.target(), format, shape);
    kernels.launch((format, shape, O::MODIFIER), build, "scaled_gemm", arguments)
}
