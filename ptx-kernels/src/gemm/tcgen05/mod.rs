//! The GEMM for the tensor cores of sm_100a, which one block or a pair of blocks runs.

pub(crate) mod frame;

use frame::{BLOCK_ROWS, Frame, Readers, STAGE_ROW_BYTES, most_stages, turns};
use tir::FindingKind;
use tir::library::{CtaGroup, InstructionDescriptor, SharedPool, Swizzle, TensorMemory};
use tir::prelude::*;
use tir::runtime::{Result, SpanMap};

use super::{Call, Epilogue, Form, Input, Output, Results, Size, Work};

/// The K of a stage.
const TILE_K: u32 = STAGE_ROW_BYTES / 2;
/// Two accumulators, so that one is stored while the next is computed.
const READERS: Readers = Readers { accumulators: 2, warpgroups: 1 };
/// What a tile costs beside its columns, in columns: a narrow one loads more for each product.
const TILE_OVERHEAD: u64 = 64;

/// A persistent kernel of `tcgen05.mma`, for sm_100a and the other targets that have it. Its items
/// come from cluster launch control, so it takes whichever multiprocessors are free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tcgen05 {
    /// The blocks that share a tile. Each has 128 of its rows, and a pair loads B only once.
    pub group: CtaGroup,
    /// The columns of a tile: 64, 128, 192 or 256.
    pub tile_n: u32,
    /// The stages of K in shared memory.
    pub stages: u32,
}

impl Tcgen05 {
    /// The shape for a product: a pair unless one block has all the rows, and the width whose
    /// waves of tiles end soonest.
    pub fn choose(size: Size, multiprocessors: u32) -> Self {
        Self::among(&[256, 192, 128, 64], size, multiprocessors)
    }

    /// The best shape that has one of these `widths`, or the first of several.
    pub(crate) fn among(widths: &[u32], size: Size, multiprocessors: u32) -> Self {
        let group = if size.rows() > BLOCK_ROWS { CtaGroup::Two } else { CtaGroup::One };
        let at_once = u64::from((multiprocessors / group.blocks()).max(1));
        let time = |&width: &u32| {
            let waves = size.tiles([BLOCK_ROWS * group.blocks(), width]).div_ceil(at_once);
            waves.saturating_mul(u64::from(width) + TILE_OVERHEAD)
        };
        let tile_n = widths.iter().copied().min_by_key(time).unwrap_or(256);
        Self { group, tile_n, stages: most_stages(group, tile_n, 0) }
    }

    /// Whether `target` has the instructions.
    pub(crate) fn runs_on(target: Target) -> bool {
        use Target::*;
        matches!(target, Sm100a | Sm100f | Sm103a | Sm103f | Sm107a | Sm107f | Sm110a | Sm110f)
    }

    /// The rows and columns of D that are computed together, and the K of one turn.
    pub fn tile(self) -> [u32; 3] {
        [BLOCK_ROWS * self.blocks(), self.tile_n, TILE_K]
    }

    /// The blocks that share a tile.
    pub fn blocks(self) -> u32 {
        self.group.blocks()
    }

    /// The function `gemm`, as [`Variant::module`](super::Variant::module) describes it. It starts
    /// with maps of A, B and D, whose coordinates are a column, a row and a matrix. Their boxes are
    /// 128 bytes wide and swizzled, and have 128, `tile_n / blocks` and 32 rows.
    pub fn module<T: Input, O: Output>(
        self,
        target: Target,
        form: Form,
        epilogue: &Epilogue,
    ) -> tir::Result<Module> {
        let Self { group, tile_n, .. } = self;
        Module::build("gemm", |k| {
            if !matches!(tile_n, 64 | 128 | 192 | 256) {
                let message = format!("a tile has 64, 128, 192 or 256 columns, not {tile_n}");
                return k.report(FindingKind::Range, message);
            }
            let [a, b, d] = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
            let work = Work::declare(k, form, self.tile());
            let results = Results::<O>::declare(k, work, epilogue);
            results.require_aligned();
            k.require(work.depth.gt(0), "K must not be 0");

            k.device_entry(READERS.launch(self, work), || {
                let frame = Frame::<O>::new(k, self, work, READERS);
                let accumulators = frame.accumulators;
                [a, b, d].into_iter().for_each(TensorMapPtr::prefetch);
                let memory = TensorMemory::allocate_for(SharedPool::new(k), group, accumulators.columns());

                let load = || frame.load([a, b], TILE_K, 0, |_, _, _| ());

                let cta_group = group.modifier();
                let shape = InstructionDescriptor::new(Modifier::KindF16, T::MODIFIER, self.tile()[0], tile_n);
                let shape = InstructionDescriptor { cta_group, ..shape }.encode(k, target);
                let multiply = || frame.multiply(|item, stages| {
                    accumulators.fill(memory, |sums| {
                        k.for_(turns(item), |turn| {
                            stages.consume(turn.ne(0), |_, steps| {
                                for step in steps {
                                    ptx!(k, tcgen05.mma.{cta_group}.kind::f16 [sums], step.a, step.b, shape, step.accumulates);
                                }
                            });
                        });
                    });
                });

                let read = |warp: Reg<u32>| frame.read(warp, |item, stores| {
                    let ([_, columns], _) = READERS.panel::<O>();
                    let top = frame.top(item);
                    accumulators.drain(memory, warp, columns, |right, sums| {
                        let left = item.left + right;
                        let by_copy = || {
                            let apply = |sum, row, column| results.apply(item, row, column, sum);
                            stores.store_fragment(d, &[left, top, item.d_layer], &sums, apply);
                        };
                        if !form.is_grouped() {
                            return by_copy();
                        }
                        // A copy would run on into the next group's rows.
                        let warp_top = top + warp * 32;
                        k.if_else((warp_top + 32).le(item.bottom), by_copy, || {
                            for (right, eight) in (0_u32..).step_by(8).zip(sums.registers().chunks(8)) {
                                results.store(item, warp_top + k.lane(), left + right, eight);
                            }
                        });
                    });
                });
                frame.dispatch(memory, load, multiply, read);
            });
        })
    }

    pub(super) fn maps<'a, T: Input, O: Output>(
        self,
        call: &Call<'a, T, O>,
    ) -> Result<Vec<SpanMap<'a>>> {
        let (panel, swizzle) = READERS.panel::<O>();
        Ok(vec![
            call.a.tensor_map([BLOCK_ROWS, TILE_K], Swizzle::Bytes128)?,
            call.b.tensor_map([self.tile_n / self.blocks(), TILE_K], Swizzle::Bytes128)?,
            call.d.tensor_map(panel, swizzle)?,
        ])
    }
}
