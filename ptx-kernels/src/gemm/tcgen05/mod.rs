//! The GEMM for the tensor cores of sm_100a, which one block or a pair of blocks runs.

pub(crate) mod frame;

use frame::{BLOCK_ROWS, Frame, Readers, STAGE_ROW_BYTES, most_stages};
use tir::library::{CtaGroup, SharedPool, StoreQueue, TensorMemory, TileShape};
use tir::prelude::*;
use tir::{Data, FindingKind};

use super::{Epilogue, Form, Input, Item, Output, Results, Size, Work};

/// The columns that a tile can have.
const WIDTHS: [u32; 4] = [256, 192, 128, 64];
/// The K of a stage.
const TILE_K: u32 = STAGE_ROW_BYTES / 2;
/// Two accumulators, so that one is stored while the next is computed.
const READERS: Readers = Readers { accumulators: 2, warpgroups: 1 };
/// What a tile costs beside its columns, in columns: a narrow one loads more for each product.
const TILE_OVERHEAD: u64 = 64;

/// A persistent kernel of `tcgen05.mma`, for sm_100a and the other targets that have it. Its items
/// come from cluster launch control, so it takes whichever multiprocessors are free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tcgen05 {
    /// The blocks that share a tile. Each has 128 of its rows, and a pair loads B only once.
    pub group: CtaGroup,
    /// The columns of a tile: 64, 128, 192 or 256.
    pub tile_n: u32,
    /// The stages of K in shared memory.
    pub stages: u32,
}

impl Tcgen05 {
    /// A shape with as many stages as fit.
    pub fn new(group: CtaGroup, tile_n: u32) -> Self {
        Self { group, tile_n, stages: most_stages(group, tile_n, 0) }
    }

    /// The same shape, with this many stages.
    #[must_use]
    pub const fn with_stages(self, stages: u32) -> Self {
        Self { stages, ..self }
    }

    /// The shapes that [`choose`](Self::choose) picks from, pairs and wide tiles first.
    pub fn candidates() -> Vec<Self> {
        let of_group = |group| WIDTHS.map(|tile_n| Self::new(group, tile_n));
        [CtaGroup::Two, CtaGroup::One].map(of_group).concat()
    }

    /// The shape for a product: a pair unless one block has all the rows, and the width whose
    /// waves of tiles end soonest.
    pub fn choose(size: Size, multiprocessors: u32) -> Self {
        Self::among(&Self::candidates(), size, multiprocessors)
    }

    /// The best of `shapes`, or the first of several.
    pub(crate) fn among(shapes: &[Self], size: Size, multiprocessors: u32) -> Self {
        let group = if size.rows() > BLOCK_ROWS { CtaGroup::Two } else { CtaGroup::One };
        let at_once = u64::from((multiprocessors / group.blocks()).max(1));
        let time = |shape: &&Self| {
            let [height, width, _] = shape.tile();
            let waves = size.tiles([height, width]).div_ceil(at_once);
            waves.saturating_mul(u64::from(width) + TILE_OVERHEAD)
        };
        *shapes.iter().filter(|shape| shape.group == group).min_by_key(time).unwrap_or(&shapes[0])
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

    /// What one tensor copy moves of A, of B and of D. Each makes its
    /// [`tensor_map`](TileShape::tensor_map).
    pub fn boxes<T: Data, O: Data>(self) -> (TileShape<T>, TileShape<T>, TileShape<O>) {
        READERS.boxes(self)
    }

    /// Why no kernel can have it, if none can.
    pub(super) fn fault(self) -> Option<String> {
        let tile_n = self.tile_n;
        let reason = || format!("a tile has 64, 128, 192 or 256 columns, not {tile_n}");
        (!WIDTHS.contains(&tile_n)).then(reason)
    }

    /// The kernel, as [`Variant::module`](super::Variant::module) describes it.
    pub(super) fn module<T: Input, O: Output>(
        self,
        target: Target,
        form: Form,
        epilogue: &Epilogue,
    ) -> tir::Result<Module> {
        Module::build("gemm", |k| {
            if let Some(reason) = self.fault() {
                return k.report(FindingKind::Range, reason);
            }
            let [a, b, d] = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
            let work = Work::declare(k, form, self.tile());
            let results = Results::<O>::declare(k, work, epilogue);
            results.require_aligned();
            k.require(work.depth.gt(0), "K must not be 0");

            k.device_entry(READERS.launch(self, work), || {
                let frame = Frame::<O>::new(k, self, work, READERS, 0);
                let Frame { ring, accumulators, .. } = frame;
                [a, b, d].into_iter().for_each(TensorMapPtr::prefetch);
                let pool = SharedPool::new(k);
                let memory = TensorMemory::allocate_for(pool, self.group, accumulators.columns());

                let load = || frame.load([a, b], TILE_K, |_, _, _| ());
                let multiply = || {
                    let reader =
                        ring.reader(target, ring.instruction(Modifier::KindF16, T::MODIFIER));
                    frame.multiply(|item| {
                        accumulators.fill(memory, |sums| {
                            k.for_(item.each_turn(), |turn| reader.multiply(sums, turn.ne(0)));
                        });
                    });
                };
                let (_, _, panel) = self.boxes::<T, O>();
                let store = |warp: Reg<u32>, item: Item, stores: StoreQueue<O>| {
                    let top = frame.top(item);
                    accumulators.drain(memory, warp, panel.columns(), |right, sums| {
                        let left = item.left + right;
                        let by_copy = || {
                            let apply = |sum, row, column| results.apply(item, row, column, sum);
                            stores.store_fragment(d, &[left, top, item.d_layer], &sums, apply);
                        };
                        if !work.is_grouped() {
                            return by_copy();
                        }
                        // A copy would run on into the next group's rows.
                        let warp_top = top + warp * 32;
                        k.if_else((warp_top + 32).le(item.bottom), by_copy, || {
                            let runs = (0_u32..).step_by(8).zip(sums.registers().chunks(8));
                            for (right, eight) in runs {
                                results.store(item, warp_top + k.lane(), left + right, eight);
                            }
                        });
                    });
                };
                let read = |warp| frame.read(warp, |item, stores| store(warp, item, stores));
                frame.dispatch(memory, load, multiply, read);
            });
        })
    }
}
