//! Moves a box of a tensor between global memory and its swizzled rows in shared memory.

use std::ops::Range;

use ptx_table::tensor_map::{MAX_RANK, OobFill, TensorDataType, TensorMap};

use super::{Reduction, deliver};
use crate::matrix::Tile;
use crate::numeric::{Format, OOB_NAN, Rounding};
use crate::prelude::*;
use crate::units::Swizzle;

/// Where a row is: its coordinate in each dimension but the innermost. Unused entries are zero.
pub(super) type Position = [i64; MAX_RANK - 1];

/// A box at a place in its tensor.
pub(super) struct Traversal {
    pub(super) map: TensorMap,
    /// The global address of the tensor.
    pub(super) address: u64,
    /// The coordinate of each row's first element.
    pub(super) column: i64,
    pub(super) rows: Rows,
}

/// Which rows a box has.
pub(super) enum Rows {
    /// Those of the map's box, from this one on.
    Tile(Position),
    /// Four rows of a matrix, or the pixels of an im2col copy.
    Listed(Vec<Position>),
}

impl Traversal {
    /// The size and the step of the box in each outer dimension.
    fn steps(&self) -> impl Iterator<Item = (u64, u64)> {
        let outer = self.map.box_dim.iter().zip(&self.map.element_strides).skip(1);
        outer.map(|(size, &step)| (size.div_ceil(step).into(), step.into()))
    }

    fn row_count(&self) -> u64 {
        match &self.rows {
            Rows::Tile(_) => self.steps().map(|(size, _)| size).product(),
            Rows::Listed(rows) => rows.len() as u64,
        }
    }

    /// The bytes of a row of the box, as global memory packs them.
    fn row_bytes(&self) -> usize {
        (self.map.box_dim[0] * self.map.data_type.bits() / 8) as usize
    }

    /// The bytes that a load reports to its mbarrier, those outside the tensor included.
    pub(super) fn bytes(&self) -> u32 {
        u32::try_from(self.row_count() * self.row_bytes() as u64).unwrap_or(u32::MAX)
    }

    /// The bytes of a `row` that are inside the tensor, and where the first of them is.
    fn inside(&self, row: u64) -> Option<(Range<usize>, Location)> {
        let map = &self.map;
        let mut rest = row;
        let mut address = self.address;
        for (axis, (size, step)) in self.steps().enumerate() {
            let coordinate = match &self.rows {
                Rows::Tile(start) => start[axis] + (rest % size * step) as i64,
                Rows::Listed(rows) => rows[row as usize][axis],
            };
            rest /= size;
            let coordinate =
                u64::try_from(coordinate).ok().filter(|at| *at < map.global_dim[axis + 1])?;
            address = address.wrapping_add(coordinate.wrapping_mul(map.global_strides[axis]));
        }
        let first = self.column.max(0);
        let end = (self.column + i64::from(map.box_dim[0])).min(map.global_dim[0] as i64);
        let bytes = |elements: i64| elements as usize * map.data_type.bits() as usize / 8;
        (first < end).then(|| {
            (
                bytes(first - self.column)..bytes(end - self.column),
                Location::global(address).plus(bytes(first) as u64),
            )
        })
    }

    /// Where each row of the box is in the tensor, and how many of its bytes are.
    pub(super) fn in_tensor(&self) -> impl Iterator<Item = (Location, usize)> {
        let rows = (0..self.row_count()).filter_map(|row| self.inside(row));
        rows.map(|(bytes, at)| (at, bytes.len()))
    }

    /// The pieces of a `row` that the swizzle keeps whole, and where each is in the box at `start`.
    fn pieces(&self, start: Location, row: u64) -> impl Iterator<Item = (Range<usize>, Location)> {
        let swizzle = self.map.swizzle;
        let length = self.map.box_dim[0] * self.map.data_type.shared_bits() / 8;
        let (piece, pitch) = match swizzle {
            Swizzle::None => (length, length),
            Swizzle::Bytes128Atom32Flip8 => (8, swizzle.span()),
            _ => (16, swizzle.span()),
        };
        let first = (start.offset + row * u64::from(pitch)) as u32;
        (0..length).step_by(piece as usize).map(move |at| {
            (
                at as usize..(at + piece) as usize,
                Location { offset: swizzle.apply(first + at, 0).into(), ..start },
            )
        })
    }

    /// How far the box at `start` reaches in shared memory. No swizzle reorders rows.
    pub(super) fn shared_bytes(&self, start: Location) -> usize {
        let last_row = self.pieces(start, self.row_count() - 1);
        let end = last_row.map(|(bytes, at)| at.offset as usize + bytes.len()).max();
        end.unwrap_or(0).saturating_sub(start.offset as usize)
    }

    pub(super) fn load(&self, port: &mut Port, destination: Location) -> Outcome {
        for row in 0..self.row_count() {
            let mut tile = Tile::zeros(self.row_bytes());
            if self.map.oob_fill == OobFill::NanRequestZeroFma {
                tile.bytes.as_chunks_mut().0.fill(OOB_NAN.to_le_bytes());
            }
            if let Some((bytes, at)) = self.inside(row) {
                tile.read(bytes.clone(), port, at)?;
                self.round(&mut tile.bytes[bytes]);
            }
            let tile = if self.map.data_type.is_padded() { self.padded(&tile)? } else { tile };
            self.pieces(destination, row)
                .try_for_each(|(bytes, at)| tile.write(bytes, port, at))?;
        }
        Ok(())
    }

    pub(super) fn store(
        &self,
        port: &mut Port,
        source: Location,
        reduction: Option<Reduction>,
    ) -> Outcome {
        let data_type = self.map.data_type;
        for row in 0..self.row_count() {
            let mut tile =
                Tile::zeros((self.map.box_dim[0] * data_type.shared_bits() / 8) as usize);
            self.pieces(source, row).try_for_each(|(bytes, at)| tile.read(bytes, port, at))?;
            let tile = if data_type.is_padded() { self.packed(&tile) } else { tile };
            if let Some((bytes, at)) = self.inside(row) {
                deliver(&tile, bytes, port, at, reduction)?;
            }
        }
        Ok(())
    }

    /// A load through a map of `.tf32` rounds the `.f32` values that it reads.
    fn round(&self, bytes: &mut [u8]) {
        let ftz = match self.map.data_type {
            TensorDataType::Tfloat32 => false,
            TensorDataType::Tfloat32Ftz => true,
            _ => return,
        };
        for word in bytes.as_chunks_mut().0 {
            let bits = Format::TF32.encode(f32::from_le_bytes(*word).into(), Rounding::NearestEven);
            let bits = if ftz { Format::TF32.flush(bits) } else { bits };
            *word = ((bits as u32) << (32 - Format::TF32.bits())).to_le_bytes();
        }
    }

    /// Moves every 16 elements to 16 bytes of their own, whose end stays undefined.
    fn padded(&self, row: &Tile) -> Outcome<Tile> {
        let used = 2 * self.map.data_type.bits() as usize;
        let groups = row.bytes.len() / used;
        let mut padded = Tile::zeros(groups * 16);
        for group in 0..groups {
            let elements = group * used..(group + 1) * used;
            let at = group * 16;
            padded.fill(at..at + used, |bytes| {
                bytes.copy_from_slice(&row.bytes[elements.clone()]);
                Ok(row.holes_in(elements))
            })?;
            padded.holes.insert(at + used..at + 16, Cause::SharedMemory);
        }
        Ok(padded)
    }

    /// Packs elements that each have a byte.
    fn packed(&self, row: &Tile) -> Tile {
        let bits = self.map.data_type.bits();
        let mut packed = Tile::zeros(self.row_bytes());
        (0..row.bytes.len())
            .for_each(|at| packed.set(at * bits as usize, bits, row.get(8 * at, bits)));
        packed
    }
}
