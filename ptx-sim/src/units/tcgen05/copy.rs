//! Copies into tensor memory, from shared memory or from the next lane.

use super::{CELL, Cell, Group, Kind, QUARTER, Strip};
use crate::matrix::{Element, Tile};
use crate::prelude::*;
use crate::units::by_each_lane;
use crate::units::descriptor::{CHUNK, Major, MatrixDescriptor};
use crate::units::shared_matrix::read_descriptor;

/// The columns that `tcgen05.shift` moves.
const SHIFTED: usize = 8;

/// The lanes that receive a `row`, counted from the instruction's address.
fn receivers(
    shape: Modifier,
    multicast: Option<Modifier>,
    row: usize,
) -> impl Iterator<Item = usize> {
    let (first, step, count) = match (shape, multicast) {
        (_, Some(Modifier::Warpx4)) => (row, QUARTER, 4),
        (_, Some(Modifier::Warpx2Pairs0213)) => (row, 2 * QUARTER, 2),
        (_, Some(_)) => (row / QUARTER * QUARTER + row, QUARTER, 2),
        (Modifier::Shape4x256b, None) => (row * QUARTER, 0, 1),
        (_, None) => (row, 0, 1),
    };
    (0..count).map(move |copy| first + copy * step)
}

pub(in crate::units) fn cp(decoder: &mut Decoder) -> Decoded {
    let group = Group::take(decoder);
    let shape =
        decoder.take_slot("shape").ok_or_else(|| decoder.unmodelled("a copy without a shape"))?;
    let multicast = decoder.take_slot("multicast");
    let rows = shape.number().map_or(0, usize::from);
    let chunks =
        if matches!(shape, Modifier::Shape128x256b | Modifier::Shape4x256b) { 2 } else { 1 };
    decoder.accept(&[Modifier::B8x16]);
    let packed = decoder.take_map(|format| match format {
        Modifier::B4x16P64 => Element::of(Modifier::E2m1),
        Modifier::B6x16P32 => Element::of(Modifier::E2m3),
        _ => None,
    });
    let address = decoder.address("taddr")?;
    let descriptor = decoder.operand("s_desc")?;
    by_each_lane(move |warp| {
        let ranks = group.ranks(warp)?;
        let Cell { lane, column } = Cell::read(warp, address)?;
        let descriptor = read_descriptor(warp, descriptor, |word| {
            MatrixDescriptor::tcgen05(word, warp.launch.program.module.target)
        })?;
        warp.operate(Kind::Copy { is_4x256b: shape == Modifier::Shape4x256b }, |operation| {
            let size = CHUNK as usize;
            for (rank, row) in ranks.clone().flat_map(|rank| (0..rows).map(move |row| (rank, row)))
            {
                let mut tile = Tile::zeros(chunks * size);
                for chunk in 0..chunks {
                    let at = Location::shared(
                        rank,
                        descriptor.address(Major::K, row as u32, chunk as u32),
                    );
                    tile.read(chunk * size..(chunk + 1) * size, &mut operation.port, at)?;
                }
                if let Some(element) = packed {
                    tile = tile.widened(element.bits, size, |bits| element.pad(bits));
                }
                for receiver in receivers(shape, multicast, row) {
                    Strip::new(rank, lane + receiver, column, chunks * size / CELL)
                        .write(operation, &tile, 0)?;
                }
            }
            Ok(())
        })
    })
}

pub(in crate::units) fn shift(decoder: &mut Decoder) -> Decoded {
    decoder.accept(&[Modifier::Down]);
    let group = Group::take(decoder);
    let address = decoder.address("taddr")?;
    by_each_lane(move |warp| {
        let ranks = group.ranks(warp)?;
        let Cell { lane: first, column } = Cell::read(warp, address)?;
        if first % QUARTER != 0 {
            return Err(Violation::new(
                FaultKind::Misaligned,
                format!("a shift must start at a multiple of {QUARTER} lanes, not at {first}"),
            ));
        }
        warp.operate(Kind::Shift, |operation| {
            for (rank, lane) in ranks
                .clone()
                .flat_map(|rank| (first..first + QUARTER - 1).map(move |lane| (rank, lane)))
            {
                let next = Strip::new(rank, lane + 1, column, SHIFTED).read(operation)?;
                Strip::new(rank, lane, column, SHIFTED).write(operation, &next, 0)?;
            }
            Ok(())
        })
    })
}
