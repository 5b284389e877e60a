//! Bytes on their way between a warp's registers and memory.

use std::ops::Range;

use super::{Cause, Lanes, Mask, Undefined, WARP, Warp, tabulate};
use crate::memory::Holes;
use crate::program::Operand;

/// The widest vector.
const MAX_BYTES: usize = 32;

/// The bytes of one access in each lane.
pub(crate) struct Transfer {
    pub(crate) length: usize,
    /// One lane's after the other's.
    pub(super) data: [u8; MAX_BYTES * WARP],
    /// For each byte, the lanes in which it is undefined.
    holes: [Mask; MAX_BYTES],
    /// The lanes with any undefined byte, and why.
    undefined: Undefined,
}

impl Transfer {
    #[inline]
    pub(crate) fn new(length: usize) -> Self {
        let (data, holes) = ([0; MAX_BYTES * WARP], [0; MAX_BYTES]);
        Self { length, data, holes, undefined: Undefined::NONE }
    }

    #[inline]
    pub(crate) fn bytes(&self, lane: usize) -> &[u8] {
        &self.data[self.span(lane, 1)]
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self, lane: usize) -> &mut [u8] {
        let span = self.span(lane, 1);
        &mut self.data[span]
    }

    #[inline]
    pub(super) fn span(&self, first: usize, lanes: usize) -> Range<usize> {
        first * self.length..(first + lanes) * self.length
    }

    /// The aligned word in which byte `offset` of a lane is, and the bits below that byte.
    #[inline]
    fn place(&self, lane: usize, offset: usize) -> (usize, usize) {
        let at = (lane * self.length + offset) % self.data.len();
        (at / 4, at % 4 * 8)
    }

    /// Gives `lanes` lanes, from `first` on, the bytes of the first.
    #[inline]
    pub(super) fn broadcast(&mut self, first: usize, lanes: usize) {
        let (span, mut done) = (self.span(first, lanes), self.length);
        let run = &mut self.data[span];
        while done < run.len() {
            run.copy_within(..done.min(run.len() - done), done);
            done *= 2;
        }
    }

    pub(crate) fn undefined(&self) -> Undefined {
        self.undefined
    }

    #[inline]
    pub(crate) fn holes(&self, lane: usize) -> Holes {
        let mut holes = Holes::NONE;
        if self.undefined.lanes() & 1 << lane != 0 {
            // Memory cannot wait for a value in flight, as a register can.
            let cause = self.undefined.cause;
            let cause = if cause == Cause::InFlight { Cause::ReadEarly } else { cause };
            let bytes = (0..self.length).filter(|&byte| self.holes[byte] & 1 << lane != 0);
            bytes.for_each(|byte| holes.insert(byte..byte + 1, cause));
        }
        holes
    }

    #[inline]
    pub(crate) fn set_holes(&mut self, lane: usize, holes: &Holes) {
        if holes.is_empty() {
            return;
        }
        for byte in 0..self.length {
            if let Some(cause) = holes.find(byte..byte + 1) {
                self.holes[byte] |= 1 << lane;
                self.undefined |= Undefined::new(1 << lane, cause);
            }
        }
    }

    /// The `width` bytes at `offset`, as the low bytes of a word.
    #[inline]
    pub(crate) fn word(&self, offset: usize, width: usize) -> Lanes<u32> {
        let hole = |byte: usize| if byte < width { self.holes[offset + byte] } else { 0 };
        let undefined = Undefined { bytes: tabulate(hole), ..self.undefined };
        let mask = u32::MAX >> (32 - 8 * width);
        Lanes::from_fn(undefined, |lane| {
            let (word, shift) = self.place(lane, offset);
            u32::from_le_bytes(self.data.as_chunks().0[word]) >> shift & mask
        })
    }

    /// Puts the low `width` bytes of a word at `offset`, where there are only zeros so far.
    #[inline]
    pub(crate) fn set_word(&mut self, offset: usize, width: usize, value: &Lanes<u32>) {
        let mask = u32::MAX >> (32 - 8 * width);
        for (lane, value) in value.values.into_iter().enumerate() {
            let (word, shift) = self.place(lane, offset);
            let bytes = &mut self.data.as_chunks_mut().0[word];
            *bytes = (u32::from_le_bytes(*bytes) | (value & mask) << shift).to_le_bytes();
        }
        self.holes[offset..][..width].copy_from_slice(&value.undefined.bytes[..width]);
        self.undefined |= value.undefined.permute(|byte| (byte < width).then_some(byte));
    }
}

impl Warp<'_> {
    /// The low `width` bytes of each of `sources`, one after the other.
    pub(crate) fn pack(&self, sources: &[Operand], width: usize) -> Transfer {
        let mut transfer = Transfer::new(sources.len() * width);
        for (element, &source) in sources.iter().enumerate() {
            for word in 0..width.div_ceil(4) {
                let offset = element * width + 4 * word;
                transfer.set_word(offset, width.min(4), &self.read_word(source, word));
            }
        }
        transfer
    }

    /// Gives each of `destinations` the next `width` bytes, extended to fill it.
    pub(crate) fn unpack(
        &mut self,
        transfer: &Transfer,
        destinations: &[Operand],
        width: usize,
        is_signed: bool,
    ) {
        for (element, &destination) in destinations.iter().enumerate() {
            let mut top = transfer.word(element * width, width.min(4));
            if is_signed && width < 4 {
                let unused = 32 - 8 * width;
                top.values = top.values.map(|value| ((value << unused) as i32 >> unused) as u32);
                top.undefined = top.undefined.permute(|byte| Some(byte.min(width - 1)));
            }
            self.write_word(destination, 0, &top);
            for word in 1..destination.words() {
                top = match (4 * word < width, is_signed) {
                    (true, _) => transfer.word(element * width + 4 * word, 4),
                    (false, true) => Lanes {
                        values: top.values.map(|value| (value as i32 >> 31) as u32),
                        undefined: top.undefined.permute(|_| Some(3)),
                    },
                    (false, false) => Lanes::splat(0),
                };
                self.write_word(destination, word, &top);
            }
        }
    }
}
