//! Bytes on their way between a warp's registers and memory.

use ptx_table::Space;

use super::{Cause, Lanes, Mask, Semantics, Undefined, WARP, Warp, lanes_of};
use crate::fault::Outcome;
use crate::memory::{Holes, Region};
use crate::program::Operand;
use crate::race::Scope;

/// The widest vector.
const MAX_BYTES: usize = 32;

/// The bytes of one access in each lane.
pub(crate) struct Transfer {
    pub(crate) length: usize,
    data: [[u8; MAX_BYTES]; WARP],
    /// For each byte, the lanes in which it is undefined.
    holes: [Mask; MAX_BYTES],
    /// The lanes with any undefined byte, and why.
    undefined: Undefined,
}

impl Transfer {
    #[inline]
    pub(crate) fn new(length: usize) -> Self {
        let (data, holes) = ([[0; MAX_BYTES]; WARP], [0; MAX_BYTES]);
        Self { length, data, holes, undefined: Undefined::NONE }
    }

    #[inline]
    pub(crate) fn bytes(&self, lane: usize) -> &[u8] {
        &self.data[lane][..self.length]
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self, lane: usize) -> &mut [u8] {
        &mut self.data[lane][..self.length]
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
        let undefined = Undefined { bytes: std::array::from_fn(hole), ..self.undefined };
        let (word, shift, mask) = (offset / 4 % 8, offset % 4 * 8, u32::MAX >> (32 - 8 * width));
        Lanes::from_fn(undefined, |lane| {
            u32::from_le_bytes(self.data[lane].as_chunks().0[word]) >> shift & mask
        })
    }

    /// Puts the low `width` bytes of a word at `offset`, where there are only zeros so far.
    #[inline]
    pub(crate) fn set_word(&mut self, offset: usize, width: usize, value: &Lanes<u32>) {
        let (word, shift, mask) = (offset / 4 % 8, offset % 4 * 8, u32::MAX >> (32 - 8 * width));
        for (data, value) in self.data.iter_mut().zip(value.values) {
            let bytes = &mut data.as_chunks_mut().0[word];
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

    /// A weak load of `length` bytes in each active lane.
    pub(crate) fn load(
        &mut self,
        space: Space,
        addresses: &[u64; WARP],
        length: usize,
    ) -> Outcome<Transfer> {
        let mut transfer = Transfer::new(length);
        self.load_into(&mut transfer, space, addresses, Semantics::WEAK)?;
        Ok(transfer)
    }

    pub(crate) fn load_into(
        &mut self,
        transfer: &mut Transfer,
        space: Space,
        addresses: &[u64; WARP],
        semantics: Semantics,
    ) -> Outcome {
        let is_weak = semantics.scope == Scope::Weak;
        // The last lane that read, and how many in a row had read the same before it.
        let mut last = None;
        for lane in lanes_of(self.active) {
            let repeats = last.filter(|&(other, _)| addresses[other] == addresses[lane]);
            // Two readers tell race detection all that a whole broadcast would.
            if let Some((other, 1..)) = repeats {
                transfer.data[lane] = transfer.data[other];
                continue;
            }
            let at = self.locate_in_lane(lane, space, addresses[lane], transfer.length)?;
            let mut memory = self.memory(lane).strong(semantics.scope);
            let holes = memory.read(at, transfer.bytes_mut(lane))?;
            transfer.set_holes(lane, &holes);
            if !is_weak {
                self.after_strong_read(lane, at, semantics)?;
            }
            let is_common = is_weak && holes.is_empty() && at.region != Region::Local;
            last = is_common.then(|| (lane, u32::from(repeats.is_some())));
        }
        Ok(())
    }

    /// A weak store in each active lane.
    pub(crate) fn store(
        &mut self,
        space: Space,
        addresses: &[u64; WARP],
        transfer: &Transfer,
    ) -> Outcome {
        self.store_from(transfer, space, addresses, Semantics::WEAK)
    }

    pub(crate) fn store_from(
        &mut self,
        transfer: &Transfer,
        space: Space,
        addresses: &[u64; WARP],
        semantics: Semantics,
    ) -> Outcome {
        for lane in lanes_of(self.active) {
            let at = self.locate_in_lane(lane, space, addresses[lane], transfer.length)?;
            let holes = transfer.holes(lane);
            if !holes.is_empty() && at.region == Region::Global {
                self.require_defined(transfer.undefined.within(1 << lane), "global memory")?;
            }
            self.memory(lane).strong(semantics.scope).write(at, transfer.bytes(lane), &holes)?;
            if semantics.scope != Scope::Weak {
                self.after_strong_write(lane, at, semantics, false)?;
            }
        }
        Ok(())
    }

    /// Where one lane's address points, which must be a multiple of `alignment`.
    #[inline]
    pub(crate) fn locate_in_lane(
        &self,
        lane: usize,
        space: Space,
        address: u64,
        alignment: usize,
    ) -> Outcome<crate::memory::Location> {
        let at = self.locate(space, address).and_then(|at| at.aligned(alignment));
        at.map_err(|violation| violation.in_lane(lane))
    }
}
