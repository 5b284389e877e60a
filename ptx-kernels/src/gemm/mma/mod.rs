//! The variant for every target from sm_80 on: `cp.async`, `ldmatrix` and `mma`, with a block for
//! each item.

mod store;
mod tiling;

pub(crate) use store::store;
pub(crate) use tiling::Tiling;
use tir::library::{Fragment, SharedPool};
use tir::prelude::*;

use super::{Epilogue, Form, Input, Output, Results, Size, Work};

/// How many sums a tile computes in the time that it takes to fetch one more row of A or B. It is an
/// estimate, which only has to rank the tiles.
const SUMS_PER_ROW: u64 = 32;

/// The shape of a kernel that multiplies with `mma`. It takes A and B as pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Mma {
    /// The rows of a block's tile.
    pub tile_m: u32,
    /// Its columns.
    pub tile_n: u32,
    /// The K of a stage: 32 or 64.
    pub tile_k: u32,
    /// The warps down and across the tile. Each needs a multiple of 16 rows and of 32 columns.
    pub warps: [u32; 2],
    /// The stages of K in shared memory.
    pub stages: u32,
    /// The bytes that every row of A and B starts at a multiple of: 16, 8, 4 or 2.
    pub alignment: u32,
    /// Whether N is a multiple of 8, and D aligned to 16 bytes.
    pub is_result_aligned: bool,
}

impl Mma {
    /// A shape for aligned arrays.
    pub const fn new([tile_m, tile_n, tile_k]: [u32; 3], warps: [u32; 2], stages: u32) -> Self {
        Self { tile_m, tile_n, tile_k, warps, stages, alignment: 16, is_result_aligned: true }
    }

    /// The same shape, with this many stages.
    #[must_use]
    pub const fn with_stages(self, stages: u32) -> Self {
        Self { stages, ..self }
    }

    /// The shapes that [`choose`](Self::choose) picks from, largest first.
    pub fn candidates(target: Target) -> Vec<Self> {
        let deep = Self::new([128, 256, 64], [2, 4], 3);
        let is_roomy = deep.shared_bytes() <= target.max_shared_bytes();
        vec![
            if is_roomy { deep } else { Self::new([128, 256, 32], [2, 4], 4) },
            // Two blocks of each of these fit on a multiprocessor.
            Self::new([128, 128, 32], [2, 2], if is_roomy { 4 } else { 3 }),
            Self::new([64, 128, 32], [2, 2], 4),
            Self::new([64, 64, 64], [2, 2], 3),
            // With so few rows the time goes into reading B, so more of it is in flight.
            Self::new([32, 128, 64], [1, 4], 4),
            Self::new([16, 128, 64], [1, 4], 4),
        ]
    }

    /// The shape that leaves the busiest multiprocessor the least work, for aligned arrays.
    pub fn choose(target: Target, size: Size, multiprocessors: u32) -> Self {
        let cost = |shape: &Self| {
            let waves =
                size.tiles([shape.tile_m, shape.tile_n]).div_ceil(multiprocessors.max(1).into());
            let sums = u64::from(shape.tile_m * shape.tile_n);
            waves.saturating_mul(sums + SUMS_PER_ROW * u64::from(shape.tile_m + shape.tile_n))
        };
        Self::candidates(target).into_iter().min_by_key(cost).expect("there are candidates")
    }

    /// A shape like this one, for arrays that are less aligned. Narrow copies and stores are more,
    /// and take more registers, so the largest tiles give way.
    #[must_use]
    pub fn for_alignment(self, alignment: u32, is_result_aligned: bool) -> Self {
        let shape = match self.tile_m.saturating_mul(self.tile_n) {
            _ if alignment == 16 && is_result_aligned => self,
            16384.. => Self::new([128, 128, 32], [2, 4], 3),
            _ => Self { tile_k: 32, ..self },
        };
        Self { alignment, is_result_aligned, ..shape }
    }

    /// The M, N and K of one turn.
    pub fn tile(self) -> [u32; 3] {
        [self.tile_m, self.tile_n, self.tile_k]
    }

    fn shared_bytes(self) -> u32 {
        self.stages * (self.tile_m + self.tile_n) * self.tile_k * 2
    }

    /// The kernel, as [`Variant::module`](super::Variant::module) describes it.
    pub(super) fn module<T: Input, O: Output>(
        self,
        form: Form,
        epilogue: &Epilogue,
    ) -> tir::Result<Module> {
        let Self { warps, stages, alignment, is_result_aligned, .. } = self;
        let tiling = Tiling { tile: self.tile(), warps, stages, alignment };
        Module::build("gemm", |k| {
            if !tiling.check::<T>(k) {
                return;
            }
            let [a, b] = ["a", "b"].map(|name| k.param::<Ptr<T>>(name));
            let work = Work::declare(k, form, self.tile());
            let results = Results::<O>::declare(k, work, epilogue);
            tiling.require_aligned(k, [a, b], work);
            if is_result_aligned {
                results.require_aligned();
            }

            k.device_entry(tiling.launch(work), || {
                let ring = tiling.ring::<T>(SharedPool::new(k));
                work.visit(k, k.block_index(), |item| {
                    let sums = Fragment::filled(k, ring.layout(), 0.0);
                    tiling.run(k, [a, b], ring, work, item, &sums);
                    store(k, ring.warp_origin(), &sums, &results, item, is_result_aligned);
                    ptx!(k, cp.async.wait_all);
                });
            });
        })
    }
}
