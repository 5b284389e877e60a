//! Loads and stores between tensor memory and a warp's registers.
//!
//! The manual lets a thread use what it has loaded with no wait. The wait says that the read of
//! tensor memory is over, so that it may be overwritten.

use super::{CELL, Cell, Kind, QUARTER, Strip};
use crate::matrix::{Fragment, Tile};
use crate::numeric::{Extremum, Format, Rounding, read_bits, write_bits};
use crate::prelude::*;

/// What a load and a store share.
struct Transfer {
    /// The 32-bit words that the registers hold, with a row for each strip.
    fragment: Fragment,
    /// For `.16x32bx2`, how far along the same 16 lanes the rows from 16 on start.
    split: Option<usize>,
    /// Whether a word is the low halves of two columns.
    packed: bool,
    address: Address,
    registers: Vec<Operand>,
}

impl Transfer {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        decoder.accept(&[Modifier::B32]);
        decoder.take_slot("num");
        let registers = decoder.vector("r");
        let count = registers.len();
        let fragment = match decoder.take_slot("shape") {
            Some(Modifier::Shape16x64b) => {
                Fragment::from_fn([16, 2 * count], count, |lane, word| {
                    (lane / 4 + lane % 2 * 8, 2 * word + lane / 2 % 2)
                })
            }
            Some(Modifier::Shape16x128b) => Fragment::tiled(16, 2 * count, 1),
            Some(Modifier::Shape16x256b) => Fragment::tiled(16, 2 * count, 2),
            Some(Modifier::Shape32x32b | Modifier::Shape16x32bx2) => {
                Fragment::from_fn([WARP, count], count, |lane, word| (lane, word))
            }
            _ => return Err(decoder.unmodelled("this shape")),
        };
        Ok(Self {
            fragment,
            split: decoder.constant("imm_half_splitoff").ok().map(|split| split as u32 as usize),
            packed: decoder.take_any(&[Modifier::Pack16b, Modifier::Unpack16b]).is_some(),
            address: decoder.address("taddr")?,
            registers,
        })
    }

    fn strips(&self, warp: &Warp) -> Outcome<Vec<Strip>> {
        warp.require_full()?;
        let Cell { lane, column } = Cell::read(warp, self.address)?;
        let lanes = if self.split.is_some() { 16 } else { self.fragment.rows };
        let first = warp.index_in_block() % 4 * QUARTER;
        if lane < first || lane + lanes > first + QUARTER {
            let index = warp.index_in_block();
            let last = first + QUARTER - 1;
            let message = format!(
                "warp {index} can reach lanes {first} to {last} of tensor memory, \
                 not {lanes} lanes from {lane} on"
            );
            return Err(Violation::new(FaultKind::TensorMemory, message));
        }
        let count = self.fragment.columns << usize::from(self.packed);
        let strip = |row| {
            Strip::new(
                warp.rank(),
                lane + row % lanes,
                column + row / lanes * self.split.unwrap_or(0),
                count,
            )
        };
        Ok((0..self.fragment.rows).map(strip).collect())
    }
}

/// Moves each 16 bits that start a multiple of `from` bits into `tile` to one of `to` bits.
fn respace(tile: &Tile, from: usize, to: usize) -> Tile {
    let halves = tile.bytes.len() * 8 / from;
    let mut moved = Tile::zeros(halves * to / 8);
    (0..halves).for_each(|half| moved.set(half * to, 16, tile.get(half * from, 16)));
    moved
}

/// What `tcgen05.ld.red` makes of two of a thread's words.
fn take_reduction(decoder: &mut Decoder) -> Decoded<impl Fn(u64, u64) -> u64 + use<>> {
    let greatest = decoder.take_any(&[Modifier::Min, Modifier::Max]) == Some(Modifier::Max);
    let pick = Extremum::take(decoder, greatest);
    let ty = decoder.take_type()?;
    Ok(move |a, b| {
        let value = |bits: u64| match ty {
            Modifier::F32 => Format::F32.decode(bits),
            Modifier::S32 => (bits as i32).into(),
            _ => bits as f64,
        };
        match pick.of(value(a), value(b)) {
            picked if ty == Modifier::F32 => Format::F32.encode(picked, Rounding::NearestEven),
            picked => (picked as i64 as u32).into(),
        }
    })
}

pub(in crate::units) fn ld(decoder: &mut Decoder) -> Decoded {
    let load = Transfer::take(decoder)?;
    let reduction = decoder
        .optional("redval")
        .map(|result| Ok((result, take_reduction(decoder)?)))
        .transpose()?;
    Ok(Instruction::new(move |warp| {
        let strips = load.strips(warp)?;
        let size = strips[0].bytes();
        let mut tile = Tile::zeros(strips.len() * size);
        warp.operate(Kind::Load, |operation| {
            strips.iter().enumerate().try_for_each(|(row, strip)| {
                let at = strip.reach(operation, false)?;
                tile.read(row * size..(row + 1) * size, &mut operation.port, at)
            })
        })?;
        let tile = if load.packed { respace(&tile, 32, 16) } else { tile };
        let words = tile.scatter(&load.fragment, 32);
        for (&register, lanes) in load.registers.iter().zip(words.clone()) {
            write_bits(warp, register, lanes.undefined, |lane| lanes[lane]);
        }
        if let Some((result, combine)) = &reduction {
            let all = words.reduce(|a, b| {
                Lanes::from_fn(a.undefined | b.undefined, |lane| combine(a[lane], b[lane]))
            });
            all.into_iter()
                .for_each(|all| write_bits(warp, *result, all.undefined, |lane| all[lane]));
        }
        Ok(())
    }))
}

pub(in crate::units) fn st(decoder: &mut Decoder) -> Decoded {
    let store = Transfer::take(decoder)?;
    Ok(Instruction::new(move |warp| {
        let strips = store.strips(warp)?;
        let tile = Tile::gather(
            &store.fragment,
            32,
            store.registers.iter().map(|&register| read_bits(warp, register, 32)),
        );
        let tile = if store.packed { respace(&tile, 16, 8 * CELL) } else { tile };
        warp.operate(Kind::Store, |operation| {
            let mut strips = strips.iter().enumerate();
            strips.try_for_each(|(row, strip)| strip.write(operation, &tile, row * strip.bytes()))
        })
    }))
}
