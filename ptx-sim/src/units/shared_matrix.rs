//! A multiplicand in shared memory.

use std::ops::Range;

use super::descriptor::{CHUNK, Major, MatrixDescriptor};
use crate::matrix::{Element, Matrix, Tile};
use crate::prelude::*;

const CHUNK_BYTES: usize = CHUNK as usize;

/// Some rows of A, or of the transpose of B.
#[derive(Clone, Debug)]
pub(super) struct SharedMatrix {
    pub(super) descriptor: MatrixDescriptor,
    pub(super) major: Major,
    /// The elements as they are packed at the start of each chunk.
    pub(super) element: Element,
    /// The elements of a chunk; padding may follow them.
    pub(super) per_chunk: usize,
    pub(super) rows: Range<usize>,
    pub(super) columns: usize,
}

impl SharedMatrix {
    /// The shared address of each chunk, with the row and column of its first element.
    fn chunks(&self) -> impl Iterator<Item = (u32, usize, usize)> {
        let (lines, along) = match self.major {
            Major::K => (self.rows.clone(), 0..self.columns),
            Major::Mn => (0..self.columns, self.rows.clone()),
        };
        lines.flat_map(move |line| {
            along.clone().step_by(self.per_chunk).map(move |first| {
                let address = self.descriptor.address(
                    self.major,
                    line as u32,
                    (first / self.per_chunk) as u32,
                );
                match self.major {
                    Major::K => (address, line - self.rows.start, first),
                    Major::Mn => (address, first - self.rows.start, line),
                }
            })
        })
    }

    /// Decodes it from the block of `rank`, whose memory `read` reaches.
    pub(super) fn load(
        &self,
        rank: u8,
        mut read: impl FnMut(Location, &mut [u8]) -> Outcome<Holes>,
    ) -> Outcome<Matrix> {
        let span = self.descriptor.swizzle.span() as usize;
        if self.major == Major::K
            && (CHUNK_BYTES + 1..self.columns / self.per_chunk * CHUNK_BYTES).contains(&span)
        {
            let message = format!(
                "a K of {} elements does not fit in a swizzle of {span} bytes",
                self.columns
            );
            return Err(Violation::new(FaultKind::InvalidDescriptor, message));
        }
        let mut matrix = Matrix::zeros(self.rows.len(), self.columns);
        // Room to read a whole word at the last element.
        let mut chunk = Tile::zeros(CHUNK_BYTES + 8);
        for (address, row, column) in self.chunks() {
            chunk.holes = read(Location::shared(rank, address), &mut chunk.bytes[..CHUNK_BYTES])?;
            let value = |at: usize| chunk.decode(at * self.element.bits as usize, self.element);
            match self.major {
                Major::K if self.element.bits == 16 && chunk.holes.is_empty() => {
                    let (halves, _) = chunk.bytes.as_chunks();
                    let bits = |at: usize| u16::from_le_bytes(halves[at]).into();
                    matrix.set_run::<8>(row, column, self.element.decode_all(bits));
                }
                Major::K => {
                    (0..self.per_chunk).for_each(|at| matrix.set(row, column + at, value(at)))
                }
                Major::Mn => (0..self.per_chunk.min(matrix.rows - row))
                    .for_each(|at| matrix.set(row + at, column, value(at))),
            }
        }
        Ok(matrix)
    }

    /// Counts as a read of it.
    pub(super) fn touch(&self, rank: u8, port: &mut Port) -> Outcome {
        self.chunks()
            .try_for_each(|(address, ..)| port.touch(Location::shared(rank, address), CHUNK_BYTES))
    }
}

/// The descriptor that `operand` holds, as `parse` reads it.
pub(super) fn read_descriptor(
    warp: &Warp,
    operand: Operand,
    parse: impl Fn(u64) -> Result<MatrixDescriptor, &'static str>,
) -> Outcome<MatrixDescriptor> {
    let word = warp.read_uniform::<u64>(operand, "a matrix descriptor")?;
    parse(word).map_err(|reason| {
        Violation::new(
            FaultKind::InvalidDescriptor,
            format!("the matrix descriptor {word:#018x} {reason}"),
        )
    })
}
