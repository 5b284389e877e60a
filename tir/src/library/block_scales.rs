//! The scales of a block-scaled `tcgen05.mma`, on their way from global to tensor memory.
//!
//! - An *atom* holds 4 scales for each of 128 rows. To a tensor copy it is 128 words, to
//!   `tcgen05.cp` 32 rows of 16 bytes, and in tensor memory 4 columns.
//! - A *band* is 128 rows. In global and shared memory the atoms of a band lie together. In tensor
//!   memory those of the same K lie together, since one multiply reads all of its rows.

use ptx_table::tensor_map::{TensorDataType, TensorMap};

use super::shared::CHUNK;
use super::{CtaGroup, SharedPool, Stage, Swizzle, Tcgen05Descriptor, Tiles};
use crate::{Kernel, Ptr, Reg, Tensor, TensorMapPtr, ptx};

const BAND_ROWS: u32 = 128;
const ATOM_SCALES: u32 = 4;
const ATOM_BYTES: u32 = BAND_ROWS * ATOM_SCALES;
const ATOM_COLUMNS: u32 = 4;

/// The one-byte scales of one operand, for each stage of a [`Pipeline`](super::Pipeline).
///
/// Global memory has them in cuBLAS's layout: atoms of 128 rows by 4 scales, with the scale `s` of
/// row `r` at byte `r % 32 * 16 + r / 32 * 4 + s`. The atoms of 128 rows lie together, in the order
/// of K. In a pair, each block needs the scales of its own rows of A, and of all the rows of B.
#[derive(Clone, Copy, Debug)]
pub struct BlockScales {
    tiles: Tiles<u8>,
    bands: u32,
    /// Those of one band in one stage.
    atoms: u32,
}

impl BlockScales {
    /// How many bytes a matrix of `rows` rows with `scales` scales in each takes, in whole atoms.
    pub fn count([rows, scales]: [u32; 2]) -> usize {
        let atoms = rows.div_ceil(BAND_ROWS) as usize * scales.div_ceil(ATOM_SCALES) as usize;
        atoms.saturating_mul(ATOM_BYTES as usize)
    }

    /// Where such a matrix has the `scale`th scale of `row`.
    pub fn index([_, scales]: [u32; 2], row: u32, scale: u32) -> usize {
        let above = (row / BAND_ROWS) as usize * scales.div_ceil(ATOM_SCALES) as usize;
        let atom = above + (scale / ATOM_SCALES) as usize;
        let within = row % 32 * CHUNK + row % BAND_ROWS / 32 * ATOM_SCALES + scale % ATOM_SCALES;
        atom.saturating_mul(ATOM_BYTES as usize).saturating_add(within as usize)
    }

    /// The map of such a matrix, for stages of the shape `stage`.
    pub fn tensor_map([rows, scales]: [u32; 2], stage: [u32; 2]) -> TensorMap {
        // A box is at most 256 wide, so an atom is seen as words.
        let extents = |[rows, scales]: [u32; 2]| {
            [ATOM_BYTES / 4, scales.div_ceil(ATOM_SCALES), rows.div_ceil(BAND_ROWS)]
        };
        let whole = extents([rows, scales]).map(u64::from);
        TensorMap::tiled(TensorDataType::Uint32, &whole, &extents(stage))
    }

    /// Shared memory for `stages` stages of 128 or 256 `rows`, with a multiple of 4 `scales` in each.
    #[track_caller]
    pub fn new(pool: SharedPool, stages: u32, [rows, scales]: [u32; 2]) -> Self {
        let is_legal = pool.kernel.ensure(
            matches!(rows, 128 | 256)
                && (1..=512).contains(&scales)
                && scales.is_multiple_of(ATOM_SCALES),
            format_args!(
                "a stage has 128 or 256 rows, and a multiple of 4 scales up to 512 in each, not \
                 {rows} by {scales}"
            ),
        );
        let bands = if is_legal { rows / BAND_ROWS } else { 1 };
        let atoms = if is_legal { scales / ATOM_SCALES } else { 1 };
        let tiles = pool.tiles(stages, bands * atoms * ATOM_BYTES / CHUNK, CHUNK, Swizzle::None);
        Self { tiles, bands, atoms }
    }

    /// What one [`load`](Self::load) counts on its barrier.
    pub fn stage_bytes(self) -> u32 {
        self.tiles.tile_bytes()
    }

    /// The columns of tensor memory that one stage takes.
    pub fn stage_columns(self) -> u32 {
        self.bands * self.atoms * ATOM_COLUMNS
    }

    /// Starts to fill `stage` with the scales of the rows from `row` on, a multiple of 128, for the
    /// `turn`th stage of K.
    #[track_caller]
    pub fn load(self, map: TensorMapPtr, stage: Stage, row: Reg<u32>, turn: Reg<u32>) {
        let coordinates = [Kernel::current().var(0), turn * self.atoms, row / BAND_ROWS];
        map.load(self.tiles.at(stage.index), &coordinates, stage.full);
    }

    /// The descriptor of the first stage, for [`copy`](Self::copy). Make it outside the loop.
    #[track_caller]
    pub fn descriptor(self) -> Tcgen05Descriptor {
        Tcgen05Descriptor::of(self.tiles.at(0))
    }

    /// Starts to copy a full `stage` to the columns at `to`, in each block of `group`. The thread's
    /// later multiplies follow the copies with no wait. Give each stage its own columns, so that
    /// no earlier multiply still reads them.
    #[track_caller]
    pub fn copy(
        self,
        group: CtaGroup,
        first: Tcgen05Descriptor,
        stage: Stage,
        to: Ptr<u32, Tensor>,
    ) {
        let k = Kernel::current();
        let cta_group = group.modifier();
        let start = first.stage(self.tiles, stage.index);
        for atom in 0..self.atoms {
            for band in 0..self.bands {
                let source = start.offset((band * self.atoms + atom) * ATOM_BYTES / CHUNK).bits();
                let columns = to + (atom * self.bands + band) * ATOM_COLUMNS;
                ptx!(k, tcgen05.cp.{cta_group}.32x128b.warpx4 [columns], source);
            }
        }
    }

    /// The operand of a multiply whose first scale is the `scale`th of a stage that was copied to
    /// `copied`. Its [`InstructionDescriptor`](super::InstructionDescriptor) takes `scale % 4` as
    /// the scale's id.
    #[track_caller]
    pub fn operand(self, copied: Ptr<u32, Tensor>, scale: u32) -> Ptr<u32, Tensor> {
        let scales = self.atoms * ATOM_SCALES;
        Kernel::current().ensure(
            scale < scales,
            format_args!("a stage has {scales} scales in a row, so there is no scale {scale}"),
        );
        copied + scale % scales / ATOM_SCALES * self.bands * ATOM_COLUMNS
    }
}
