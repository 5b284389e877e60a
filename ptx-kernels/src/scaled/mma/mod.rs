//! The variant for GPUs that multiply narrow floats with `mma`: sm_89 and sm_120. It is the main
//! loop of the [plain GEMM](crate::gemm::Mma) over bytes, with scales in each stage.

mod multipliers;
mod scale_ring;

use multipliers::{InHardware, InSoftware};
use scale_ring::ScaleRing;
use tir::library::SharedPool;
use tir::prelude::*;
use tir::runtime::Result;

use super::{Format, Operands, ScaledGemm};
use crate::Kernels;
use crate::gemm::{Epilogue, Form, Output, Results, Tiling, Work};

/// The rows and the columns of a tile, which are the rows of an atom of scales.
const BAND_ROWS: u32 = 128;
/// The elements of each row in a stage.
const TILE_K: u32 = 128;

/// The shape of a kernel that multiplies with `mma`. Eight warps share a tile of 128 by 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    /// The format of A and of B. All but [`Format::Fp8`] need the family of sm_120.
    pub format: Format,
    /// The stages of K in shared memory. Each has 128 elements of every row.
    pub stages: u32,
}

impl Mma {
    /// As many stages as fit in the shared memory of these GPUs.
    pub fn new(format: Format) -> Self {
        Self { format, stages: if format.element_bits() == 8 { 3 } else { 5 } }
    }

    /// Whether `target` is one of these GPUs, and multiplies `format`.
    pub(super) fn runs_on(target: Target, format: Format) -> bool {
        match target {
            Target::Sm120a | Target::Sm120f | Target::Sm121a | Target::Sm121f => true,
            Target::Sm89 | Target::Sm120 | Target::Sm121 => format == Format::Fp8,
            _ => false,
        }
    }

    /// The function `scaled_gemm`. It takes pointers to the bytes of A and of B, pointers to their
    /// scales as `u32`s, and `alpha`. The rest is as for the [plain GEMM](crate::gemm::Variant::module),
    /// with K in bytes, one matrix and one split.
    pub fn module<O: Output>(self) -> tir::Result<Module> {
        let Self { format, stages } = self;
        let row_bytes = format.row_bytes(TILE_K);
        let tiling =
            Tiling { tile: [BAND_ROWS; 2], warps: [2, 4], row_bytes, stages, alignment: 16 };
        Module::build("scaled_gemm", |k| {
            if !tiling.check(k) {
                return;
            }
            let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<u8>>(name));
            let scales = ["a_scales", "b_scales"].map(|name| k.param::<Ptr<u32>>(name));
            let alpha = k.param::<Reg<f32>>("alpha");
            let work = Work::declare(k, Form::default(), [BAND_ROWS, BAND_ROWS, row_bytes]);
            let results = Results::<O>::declare(k, work, &Epilogue::default());
            k.require(work.batches.eq(1), "a scaled product has one matrix");
            tiling.require_aligned(k, [a, b], work);
            results.require_aligned();

            k.device_entry(tiling.launch(work), || {
                let pool = SharedPool::new(k);
                let tiles = tiling.tiles::<u8>(pool);
                work.visit(k, k.block_index(), |item| {
                    let ring = ScaleRing::new(k, pool, self, scales, work, item);
                    let sums = tiling.sums(k);
                    if format == Format::Fp8 {
                        let multiplier = InSoftware::new(k, tiling, ring, &sums);
                        tiling.run(k, [a, b], tiles, work, item, &multiplier);
                    } else {
                        let multiplier = InHardware::new(k, tiling, ring, &sums);
                        tiling.run(k, [a, b], tiles, work, item, &multiplier);
                    }
                    sums.registers().iter().for_each(|&sum| sum.set(sum * alpha));
                    tiling.store(k, &sums, &results, item, true);
                    ptx!(k, cp.async.wait_all);
                });
            });
        })
    }
}

pub(super) fn run<O: Output>(kernels: &Kernels, operands: &Operands<O>) -> Result<()> {
    let Operands { problem, a, a_scales, b, b_scales, d } = operands;
    let ScaledGemm { format, m, n, k, alpha } = *problem;
    let shape = Mma::new(format);
    let a_scales = a_scales.cast::<u32>()?;
    let b_scales = b_scales.cast::<u32>()?;
    let bytes = format.row_bytes(k);
    let room = kernels.multiprocessors();
    let arguments = (a, b, &a_scales, &b_scales, alpha, m, n, bytes, 1_u32, 1_u32, room, d);
    kernels.launch((shape, O::MODIFIER), || shape.module::<O>(), "scaled_gemm", arguments)
}
