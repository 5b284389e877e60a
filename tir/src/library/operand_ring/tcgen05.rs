//! The ring of a `tcgen05` kernel.
//!
//! Each block of a group has 128 rows of A and an equal share of B. Each stage has its own columns
//! of tensor memory for its scales, so a copy never writes what an earlier multiply still reads.

use super::{RingLoader, STEP_BYTES};
use crate::library::{
    BlockScales, CtaGroup, Cursor, InstructionDescriptor, Pipeline, SharedPool, Stage,
    Tcgen05Descriptor, TileShape, Tiles, elect,
};
use crate::{Kernel, Modifier, Ptr, Reg, Target, Tensor, TensorMapPtr, Value, ptx};

const BLOCK_ROWS: u32 = 128;
/// The multiplies of a stage.
const STEPS: u32 = 128 / STEP_BYTES;

/// Stages of A and B that one thread of each block [fills](Self::loader) by tensor copies, and one
/// warp of the group's leader [multiplies](Self::reader) with `tcgen05.mma`. A stage has 128 bytes of
/// each row, whatever their type.
#[derive(Clone, Copy, Debug)]
pub struct Tcgen05Ring {
    group: CtaGroup,
    tiles: [Tiles<u8>; 2],
    pipeline: Pipeline,
    /// The scales of A and of B, and how many a stage has in each row.
    scales: Option<([BlockScales; 2], u32)>,
}

/// The multiplying warp's place in a [`Tcgen05Ring`]. The whole warp must execute its methods.
#[derive(Clone, Copy, Debug)]
pub struct Tcgen05Reader {
    ring: Tcgen05Ring,
    cursor: Cursor,
    target: Target,
    instruction: InstructionDescriptor,
    /// Those of the first stage's tiles, and of its scales.
    descriptors: [Tcgen05Descriptor; 2],
    scale_descriptors: Option<[Tcgen05Descriptor; 2]>,
}

impl Tcgen05Ring {
    /// `stages` stages for tiles of `columns` columns, with 128 rows in each block of `group`.
    /// Allocate the tensor memory after it, which also readies its barriers.
    #[track_caller]
    pub fn new(pool: SharedPool, group: CtaGroup, columns: u32, stages: u32) -> Self {
        Self::scaled(pool, group, columns, stages, 0)
    }

    /// As [`new`](Self::new), where a stage also has `scales` [scales](BlockScales) for each row: 4
    /// for 8-bit elements, and 8 or 16 for 4-bit ones. With 0 it has none.
    #[track_caller]
    pub fn scaled(
        pool: SharedPool,
        group: CtaGroup,
        columns: u32,
        stages: u32,
        scales: u32,
    ) -> Self {
        // In a flat block, the barriers' set-up then finds its thread by `%tid.x` alone.
        pool.kernel.relies_on_flat_block();
        let tiles = |rows| pool.tiles_of(TileShape::widest_panel(rows), stages);
        let scales_of = |rows| BlockScales::new(pool, stages, [rows, scales]);
        pool.kernel.attributed(|| Self {
            group,
            tiles: [BLOCK_ROWS, columns / group.blocks()].map(tiles),
            scales: (scales > 0).then(|| ([BLOCK_ROWS, columns].map(scales_of), scales)),
            pipeline: Pipeline::new(pool, stages, 1, 1).shared_by(group),
        })
    }

    /// The columns of tensor memory that the scales of all stages take.
    pub fn scale_columns(self) -> u32 {
        self.of_both_scales(BlockScales::stage_columns).saturating_mul(self.tiles[0].count())
    }

    /// The rows of the group's tile that are above the block's.
    #[track_caller]
    pub fn top(self) -> Reg<u32> {
        self.group.rank(&Kernel::current()) * BLOCK_ROWS
    }

    /// The loader, for maps of A and of B. Their boxes are [widest panels](TileShape::widest_panel),
    /// with 128 rows of A, and the block's share of the rows of B.
    #[track_caller]
    pub fn loader(self, maps: [TensorMapPtr; 2]) -> RingLoader<u8> {
        let [a, b] = self.tiles;
        let bytes = a.tile_bytes().saturating_add(b.tile_bytes());
        RingLoader {
            maps,
            tiles: self.tiles,
            cursor: self.pipeline.producer(),
            acquire: Cursor::acquire,
            rank: self.group.rank(&Kernel::current()),
            receivers: 1,
            bytes: bytes.saturating_add(self.of_both_scales(BlockScales::stage_bytes)),
        }
    }

    /// Starts to load the scales for a stage that the [loader](Self::loader) has begun to fill, and
    /// which waits for them. It is the `turn`th of the group's tile at `top` and `left`.
    #[track_caller]
    pub fn load_scales(
        self,
        [a_map, b_map]: [TensorMapPtr; 2],
        stage: Stage,
        [top, left]: [Reg<u32>; 2],
        turn: Reg<u32>,
    ) {
        let Some(([a, b], _)) = self.scales else {
            Kernel::current().ensure(false, format_args!("this ring has no scales"));
            return;
        };
        a.load(a_map, stage, top + self.top(), turn);
        b.load(b_map, stage, left, turn);
    }

    /// The multiply of its tiles, for a [reader](Self::reader). Its types and signs may be changed.
    pub fn instruction(self, kind: Modifier, element: Modifier) -> InstructionDescriptor {
        let blocks = self.group.blocks();
        let columns = blocks * self.tiles[1].shape().rows();
        InstructionDescriptor {
            cta_group: self.group.modifier(),
            ..InstructionDescriptor::new(kind, element, blocks * BLOCK_ROWS, columns)
        }
    }

    /// The reader. The whole warp must make it, outside the loop that uses it.
    #[track_caller]
    pub fn reader(self, target: Target, instruction: InstructionDescriptor) -> Tcgen05Reader {
        let k = Kernel::current();
        let shape = |it: InstructionDescriptor| {
            (it.cta_group, it.m, it.n, it.k, it.sparsity, it.transpose_a, it.transpose_b)
        };
        let own = self.instruction(instruction.kind, instruction.atype);
        k.ensure(
            shape(instruction) == shape(own),
            format_args!("this ring needs a dense, K-major multiply of {} by {}", own.m, own.n),
        );
        // Made uniform here, the descriptors cost the main loop one uniform add each.
        let of_tiles = |tiles: Tiles<u8>| Tcgen05Descriptor::of(tiles.at(0)).uniform();
        let of_scales = |scales: BlockScales| scales.descriptor().uniform();
        k.attributed(|| Tcgen05Reader {
            ring: self,
            target,
            instruction,
            descriptors: self.tiles.map(of_tiles),
            scale_descriptors: self.scales.map(|(scales, _)| scales.map(of_scales)),
            cursor: self.pipeline.consumer(),
        })
    }

    fn of_both_scales(self, size: fn(BlockScales) -> u32) -> u32 {
        self.scales.map_or(0, |([a, b], _)| size(a) + size(b))
    }
}

impl Tcgen05Reader {
    /// Waits for the next stage, and has the [elected](elect) lane start its four multiplies, whose
    /// completion frees it. Unless `accumulates`, the product replaces `sums`.
    #[track_caller]
    pub fn multiply(self, sums: Ptr<u32, Tensor>, accumulates: impl Value<bool>) {
        let k = Kernel::current();
        let InstructionDescriptor { cta_group, kind, .. } = self.instruction;
        let shape = self.instruction.encode(&k, self.target);
        self.consume(&k, k.var(accumulates), |_, steps| {
            for (a, b, adds) in steps {
                ptx!(k, tcgen05.mma.{cta_group}.{kind} [sums], a, b, shape, adds);
            }
        });
    }

    /// As [`multiply`](Self::multiply), with block scales. They pass through the ring's
    /// [columns](Tcgen05Ring::scale_columns) of tensor memory, which start at `cells`.
    #[track_caller]
    pub fn multiply_scaled(
        self,
        sums: Ptr<u32, Tensor>,
        cells: Ptr<u32, Tensor>,
        accumulates: impl Value<bool>,
    ) {
        let k = Kernel::current();
        let Tcgen05Ring { group, scales, .. } = self.ring;
        let InstructionDescriptor { cta_group, kind, .. } = self.instruction;
        let count = scales.map_or(0, |(_, count)| count);
        let size = match (kind, count) {
            (Modifier::KindMxf8f6f4, 4) => Some(Modifier::Block32),
            (Modifier::KindMxf4 | Modifier::KindMxf4nvf4, 8) => Some(Modifier::Block32),
            (Modifier::KindMxf4nvf4, 16) => Some(Modifier::Block16),
            _ => None,
        };
        let (Some(scale_vectorsize), Some(([a_scales, b_scales], _)), Some([a_first, b_first])) =
            (size, scales, self.scale_descriptors)
        else {
            k.ensure(false, format_args!("`{kind}` cannot take a stage with {count} scales a row"));
            return;
        };
        self.consume(&k, k.var(accumulates), |stage, steps| {
            let a_cells =
                cells + stage.index * self.ring.of_both_scales(BlockScales::stage_columns);
            let b_cells = a_cells + a_scales.stage_columns();
            a_scales.copy(group, a_first, stage, a_cells);
            b_scales.copy(group, b_first, stage, b_cells);
            for (scale, (a, b, adds)) in (0..).step_by((count / STEPS) as usize).zip(steps) {
                let id = scale % 4;
                let shape =
                    InstructionDescriptor { scale_a_id: id, scale_b_id: id, ..self.instruction };
                ptx!(k, tcgen05.mma.{cta_group}.{kind}.block_scale.{scale_vectorsize}
                    [sums], a, b, shape.encode(&k, self.target),
                    [a_scales.operand(a_cells, scale)], [b_scales.operand(b_cells, scale)], adds);
            }
        });
    }

    /// Has one lane `issue` the multiplies of the next stage.
    #[track_caller]
    fn consume(self, k: &Kernel, accumulates: Reg<bool>, issue: impl FnOnce(Stage, Vec<Step>)) {
        k.attributed(|| {
            let stage = self.cursor.acquire();
            ptx!(k, tcgen05.fence::after_thread_sync);
            let [a_tiles, b_tiles] = self.ring.tiles;
            let [a, b] = self.descriptors;
            let a = a.stage(a_tiles, stage.index);
            let b = b.stage(b_tiles, stage.index);
            let step = |index: u32| {
                let a = a.step(a_tiles.shape(), 0, index * STEP_BYTES).bits();
                let b = b.step(b_tiles.shape(), 0, index * STEP_BYTES).bits();
                (a, b, if index == 0 { accumulates } else { k.var(true) })
            };
            k.if_(elect(k), || issue(stage, (0..STEPS).map(step).collect()));
            // With an election of its own, ptxas needs no branch for either.
            k.if_(elect(k), || stage.empty.arrive_after_mma());
        });
    }
}

/// The descriptors of A and of B for one multiply, and whether it adds to the sums.
type Step = (Reg<u64>, Reg<u64>, Reg<bool>);
