//! Bytes on their way between memories and registers, some of which may be undefined.

use std::ops::Range;

use super::fragment::bytes_of;
use super::{Element, Fragment};
use crate::machine::Row;
use crate::prelude::*;

/// Packed elements, in rows that follow each other with no gap.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub(crate) bytes: Vec<u8>,
    pub(crate) holes: Holes,
}

impl Tile {
    pub(crate) fn zeros(bytes: usize) -> Self {
        Self { bytes: vec![0; bytes], holes: Holes::NONE }
    }

    /// Fills `range`, which has no undefined byte yet, through `read`.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        range: Range<usize>,
        read: impl FnOnce(&mut [u8]) -> Outcome<Holes>,
    ) -> Outcome {
        let holes = read(&mut self.bytes[range.clone()])?;
        copy_holes(&holes, 0..range.len(), &mut self.holes, range.start);
        Ok(())
    }

    /// Fills `range` from memory.
    #[inline]
    pub(crate) fn read(&mut self, range: Range<usize>, port: &mut Port, at: Location) -> Outcome {
        self.fill(range, |bytes| port.read(at, bytes))
    }

    /// Stores `range` to memory.
    #[inline]
    pub(crate) fn write(&self, range: Range<usize>, port: &mut Port, at: Location) -> Outcome {
        port.write(at, &self.bytes[range.clone()], &self.holes_in(range))
    }

    /// The undefined bytes of `range`, counted from its start.
    #[inline]
    pub(crate) fn holes_in(&self, range: Range<usize>) -> Holes {
        let mut holes = Holes::NONE;
        copy_holes(&self.holes, range, &mut holes, 0);
        holes
    }

    /// The `width` bits from bit `start` on, and why they are undefined if they are.
    #[inline]
    pub(crate) fn get(&self, start: usize, width: u32) -> (u64, Option<Cause>) {
        let bytes = start / 8..(start + width as usize).div_ceil(8);
        let word = match self.bytes[bytes.start..].first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => self.bytes[bytes.clone()]
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let cause = if self.holes.is_empty() { None } else { self.holes.find(bytes) };
        (word >> (start % 8) & u64::MAX >> (64 - width), cause)
    }

    /// Sets `width` bits that were zero.
    #[inline]
    pub(crate) fn set(&mut self, start: usize, width: u32, (bits, cause): (u64, Option<Cause>)) {
        let bytes = start / 8..(start + width as usize).div_ceil(8);
        let word = (bits & u64::MAX >> (64 - width)) << (start % 8);
        self.bytes[bytes.clone()]
            .iter_mut()
            .zip(word.to_le_bytes())
            .for_each(|(byte, new)| *byte |= new);
        if let Some(cause) = cause {
            self.holes.insert(bytes, cause);
        }
    }

    /// The value of the `element` that starts at bit `start`, as a matrix takes it.
    #[inline]
    pub(crate) fn decode(&self, start: usize, element: Element) -> (f64, Option<Undefined>) {
        let (bits, cause) = self.get(start, element.bits);
        (element.decode(bits), cause.map(|cause| Undefined::new(FULL, cause)))
    }

    /// Gives a byte to each element of `width` bits. Every 16 of them start `pitch` bytes apart.
    pub(crate) fn widened(&self, width: u32, pitch: usize, convert: impl Fn(u64) -> u64) -> Self {
        let mut wide = Self::zeros(self.bytes.len() / pitch * 16);
        for at in 0..wide.bytes.len() {
            let (bits, cause) = self.get(at / 16 * pitch * 8 + at % 16 * width as usize, width);
            wide.set(8 * at, 8, (convert(bits), cause));
        }
        wide
    }

    /// The registers that hold it as `fragment`, in elements of `bits` each.
    pub(crate) fn scatter<'a>(
        &'a self,
        fragment: &'a Fragment,
        bits: u32,
    ) -> impl Iterator<Item = Lanes<u64>> + Clone + 'a {
        fragment.registers(bits).map(move |elements| {
            let mut register = Lanes::splat(0);
            for (index, places) in elements.iter().enumerate() {
                for (lane, &place) in places.iter().enumerate() {
                    let start = usize::from(place) * bits as usize;
                    let (value, cause) = self.get(start, bits);
                    register.values[lane] |= value << (index as u32 * bits);
                    if let Some(cause) = cause {
                        let own = bytes_of(index, bits);
                        let is_hole = |byte: usize| {
                            bits > 32
                                || self.get(start / 8 * 8 + 8 * (byte - own.start), 8).1.is_some()
                        };
                        let holes = Undefined::new(1 << lane, cause)
                            .permute(|byte| (own.contains(&byte) && is_hole(byte)).then_some(0));
                        register.undefined = register.undefined.bytewise(holes);
                    }
                }
            }
            register
        })
    }

    /// One register of a fragment whose elements are words, or pairs of halves. It ignores holes.
    #[inline]
    pub(super) fn word(&self, fragment: &Fragment, elements: &[[u16; WARP]]) -> Row {
        let (words, _) = self.bytes.as_chunks();
        let (halves, _) = self.bytes.as_chunks();
        let half = |place: u16| u32::from(u16::from_le_bytes(halves[usize::from(place)]));
        match elements {
            [places] if fragment.run == Some(1) => {
                let mut row = [0; WARP];
                for (quad, first) in
                    row.as_chunks_mut::<4>().0.iter_mut().zip(places.as_chunks::<4>().0)
                {
                    let part = &words[usize::from(first[0])..][..4];
                    *quad = tabulate(|at| u32::from_le_bytes(part[at]));
                }
                row
            }
            [places] => tabulate(|lane| u32::from_le_bytes(words[usize::from(places[lane])])),
            _ => tabulate(|lane| half(elements[0][lane]) | half(elements[1][lane]) << 16),
        }
    }

    /// What `registers` hold as `fragment`, in elements of whole bytes.
    pub(crate) fn gather(
        fragment: &Fragment,
        bits: u32,
        registers: impl Iterator<Item = Lanes<u64>>,
    ) -> Self {
        let size = bits as usize / 8;
        let mut tile = Self::zeros(fragment.rows * fragment.columns * size);
        for (elements, register) in fragment.registers(bits).zip(registers) {
            for (index, places) in elements.iter().enumerate() {
                for (lane, &place) in places.iter().enumerate() {
                    let start = usize::from(place) * size;
                    tile.bytes[start..][..size]
                        .copy_from_slice(&register[lane].to_le_bytes()[index * size..][..size]);
                }
                for byte in 0..size {
                    for lane in lanes_of(register.undefined.bytes[(index * size + byte) % 4]) {
                        let at = usize::from(places[lane]) * size + byte;
                        tile.holes.insert(at..at + 1, register.undefined.cause);
                    }
                }
            }
        }
        tile
    }
}

#[inline]
fn copy_holes(from: &Holes, range: Range<usize>, to: &mut Holes, start: usize) {
    if !from.is_empty() {
        for (at, byte) in (start..).zip(range) {
            from.get(byte).into_iter().for_each(|hole| to.set(at, hole));
        }
    }
}
