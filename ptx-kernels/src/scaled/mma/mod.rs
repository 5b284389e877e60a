//! The variant for GPUs that multiply narrow floats with `mma`: sm_89 and sm_120. It is the main
//! loop of the [plain GEMM](crate::gemm::Mma) over bytes, with scales in each stage.

mod multipliers;
mod scale_ring;

use multipliers::{InHardware, InRegisters};
use scale_ring::ScaleRing;
use tir::library::{Fragment, SharedPool};
use tir::prelude::*;

use super::{Format, Parameters};
use crate::gemm::{Output, Tiling, store};

/// The rows and the columns of a tile, which are the rows of an atom of scales.
const BAND_ROWS: u32 = 128;
/// The elements of each row in a stage.
const TILE_K: u32 = 128;

/// The shape of a kernel that multiplies with `mma`. Eight warps share a tile of 128 by 128. All
/// formats but [`Format::Fp8`] need the family of sm_120.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Mma {
    /// The stages of K in shared memory. Each has 128 elements of every row.
    pub stages: u32,
}

impl Mma {
    /// As many stages as fit in the shared memory of these GPUs.
    pub fn new(format: Format) -> Self {
        Self { stages: if format.element_bits() == 8 { 3 } else { 5 } }
    }

    /// The same shape, with this many stages.
    #[must_use]
    pub const fn with_stages(self, stages: u32) -> Self {
        Self { stages, ..self }
    }

    /// Whether `target` is one of these GPUs, and multiplies `format`.
    pub(super) fn runs_on(target: Target, format: Format) -> bool {
        match target {
            Target::Sm120a | Target::Sm120f | Target::Sm121a | Target::Sm121f => true,
            Target::Sm89 | Target::Sm120 | Target::Sm121 => format == Format::Fp8,
            _ => false,
        }
    }

    pub(super) fn write<O: Output>(self, k: &Kernel, format: Format) {
        let tile = [BAND_ROWS, BAND_ROWS, format.row_bytes(TILE_K)];
        let tiling = Tiling { tile, warps: [2, 4], stages: self.stages, alignment: 16 };
        if !tiling.check::<u8>(k) {
            return;
        }
        let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<u8>>(name));
        let Parameters { scales, work, results, alpha } = Parameters::<_, O>::declare(k, tile);
        tiling.require_aligned(k, [a, b], work);

        k.device_entry(tiling.launch(work), || {
            let pool = SharedPool::new(k);
            let ring = tiling.ring::<u8>(pool);
            work.visit(k, k.block_index(), |item| {
                let scales = ScaleRing::new(k, pool, format, self.stages, scales, work, item);
                let sums = Fragment::filled(k, ring.layout(), 0.0);
                if format == Format::Fp8 {
                    let multiplier = InRegisters::new(k, ring, scales, &sums);
                    tiling.run(k, [a, b], ring, work, item, &multiplier);
                } else {
                    let multiplier = InHardware::new(k, ring, scales, &sums);
                    tiling.run(k, [a, b], ring, work, item, &multiplier);
                }
                sums.registers().iter().for_each(|&sum| sum.set(sum * alpha));
                store(k, ring.warp_origin(), &sums, &results, item, true);
                ptx!(k, cp.async.wait_all);
            });
        });
    }
}
