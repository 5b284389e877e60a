//! Memory that starts undefined: shared, local and tensor memory, and what `malloc` gives.

use std::ops::Range;

use super::marks::Marks;
use super::{Headroom, Hole, Holes, pages, replace};
use crate::fault::Outcome;
use crate::machine::Cause;
use crate::race::{Actor, Conflict, PAGE, Shadow};

#[derive(Clone, Default)]
pub(crate) struct Arena {
    pub(super) bytes: Vec<u8>,
    /// The undefined bits of each byte. Empty when checks are off.
    undefined: Vec<u8>,
    /// Why each byte has undefined bits, if it does.
    causes: Vec<Cause>,
    /// Empty unless races are looked for in full.
    shadows: Vec<Shadow>,
    /// Empty unless races are looked for on the assumption that it is used simply.
    marks: Vec<Marks>,
}

impl Arena {
    /// What each of its bytes takes of the host's memory, without race detection.
    pub(super) const COST: usize = 2 + size_of::<Cause>();

    /// Precedes its growth to `size` bytes.
    pub(crate) fn make_room(&self, size: usize, room: &mut Headroom) -> Outcome {
        room.take_growth(self.bytes.capacity(), size, Self::COST)
    }

    /// Makes `bytes` exist, hold `fill`, and be undefined if there is a `cause`.
    pub(crate) fn forget(&mut self, bytes: Range<usize>, fill: u32, cause: Option<Cause>) {
        let length = self.bytes.len().max(bytes.end);
        self.bytes.resize(length, 0);
        let mut pattern = fill.to_le_bytes();
        pattern.rotate_left(bytes.start % 4);
        let (words, rest) = self.bytes[bytes.clone()].as_chunks_mut();
        words.fill(pattern);
        rest.copy_from_slice(&pattern[..rest.len()]);
        if cause.is_some() || !self.undefined.is_empty() {
            self.undefined.resize(length, 0);
            self.causes.resize(length, Cause::Unspecified);
            self.undefined[bytes.clone()].fill(if cause.is_some() { u8::MAX } else { 0 });
        }
        if let Some(cause) = cause {
            self.causes[bytes].fill(cause);
        }
    }

    /// Whether any of `bytes` is known to be defined, which none is when checks are off.
    pub(crate) fn defines_any(&self, bytes: Range<usize>) -> bool {
        self.undefined.get(bytes).is_some_and(|bits| bits.iter().any(|&bits| bits != u8::MAX))
    }

    /// Looks for races from now on, with no access remembered.
    pub(crate) fn watch(&mut self) {
        self.shadows.iter_mut().for_each(Shadow::clear);
        self.shadows.resize(self.bytes.len().div_ceil(PAGE), Shadow::default());
    }

    /// Looks for any use that is not simple from now on, with no access remembered.
    pub(crate) fn clear_marks(&mut self) {
        self.marks.clear();
        self.marks.resize(self.bytes.len().div_ceil(PAGE), Marks::default());
    }

    pub(super) fn is_marked(&self) -> bool {
        !self.marks.is_empty()
    }

    /// Follows a barrier that orders all accesses so far before all that are to come.
    pub(crate) fn end_phase(&mut self) {
        self.marks.fill(Marks::default());
    }

    /// Notes a read, and says whether it is simple.
    #[inline(always)]
    pub(super) fn mark_read(&mut self, offset: usize, length: usize) -> bool {
        let mut is_simple = true;
        for (page, bytes, _) in pages(offset, length) {
            is_simple &= self.marks.get_mut(page).is_none_or(|marks| marks.read(&bytes));
        }
        is_simple
    }

    /// Notes a write, and says whether it is simple.
    #[inline(always)]
    pub(super) fn mark_written(&mut self, offset: usize, length: usize) -> bool {
        let mut is_simple = true;
        for (page, bytes, _) in pages(offset, length) {
            is_simple &= self.marks.get_mut(page).is_none_or(|marks| marks.write(&bytes));
        }
        is_simple
    }

    /// Stops looking for races.
    pub(super) fn unwatch(&mut self) {
        self.shadows = Vec::new();
    }

    /// Fills `data`, and says whether all of it is defined.
    #[inline(always)]
    pub(super) fn peek_defined(&self, offset: usize, data: &mut [u8]) -> bool {
        let bytes = offset..offset + data.len();
        data.copy_from_slice(&self.bytes[bytes.clone()]);
        self.undefined.get(bytes).is_none_or(is_zero)
    }

    #[inline]
    pub(super) fn peek(&self, offset: usize, data: &mut [u8]) -> Holes {
        if self.peek_defined(offset, data) {
            return Holes::NONE;
        }
        let bytes = offset..offset + data.len();
        bytes.map(|at| Hole::new(self.undefined[at], self.causes[at])).collect()
    }

    #[inline]
    pub(super) fn note_read(
        &mut self,
        offset: usize,
        length: usize,
        actor: &Actor,
        room: &mut Headroom,
    ) -> Result<(), Conflict> {
        if !self.shadows.is_empty() {
            for (page, bytes, at) in pages(offset, length) {
                self.shadows[page].read(bytes, &actor.at(at), room)?;
            }
        }
        Ok(())
    }

    /// Returns whether the bytes changed.
    #[inline]
    pub(super) fn write(
        &mut self,
        offset: usize,
        data: &[u8],
        holes: &Holes,
        actor: &Actor,
        room: &mut Headroom,
    ) -> Result<bool, Conflict> {
        if !self.shadows.is_empty() {
            for (page, bytes, at) in pages(offset, data.len()) {
                self.shadows[page].write(bytes, &actor.at(at), room, |cell| {
                    let start = page * PAGE + cell.start;
                    self.bytes[start..][..cell.len()] == data[start - offset..][..cell.len()]
                })?;
            }
        }
        let changed = self.put(offset, data);
        if let Some(bits) = self.undefined.get_mut(offset..offset + data.len()) {
            for (at, hole) in holes.iter() {
                bits[at] = hole.bits;
                self.causes[offset + at] = hole.cause;
            }
        }
        Ok(changed)
    }

    /// Stores defined bytes, and returns whether they changed.
    #[inline(always)]
    pub(super) fn put(&mut self, offset: usize, data: &[u8]) -> bool {
        let bytes = offset..offset + data.len();
        if let Some(bits) = self.undefined.get_mut(bytes.clone()) {
            bits.fill(0);
        }
        replace(&mut self.bytes[bytes], data)
    }
}

#[inline(always)]
fn is_zero(bytes: &[u8]) -> bool {
    // A comparison of slices is the host's own, which is fast at every length.
    bytes.chunks(PAGE).all(|chunk| *chunk == [0; PAGE][..chunk.len()])
}
