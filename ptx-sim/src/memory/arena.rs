//! Memory that starts undefined: shared, local and tensor memory.

use std::ops::Range;

use super::{Headroom, pages};
use crate::fault::Outcome;
use crate::machine::Cause;
use crate::race::{Actor, Conflict, PAGE, Shadow};

/// The undefined bytes among some that were read or are to be written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holes(
    /// Empty if there are none, which costs no allocation.
    Vec<Option<Cause>>,
);

impl Holes {
    pub(crate) const NONE: Self = Self(Vec::new());

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why the first undefined byte among `bytes` is so.
    #[inline]
    pub(crate) fn find(&self, bytes: Range<usize>) -> Option<Cause> {
        self.0.iter().take(bytes.end).skip(bytes.start).find_map(|cause| *cause)
    }

    pub(crate) fn insert(&mut self, bytes: Range<usize>, cause: Cause) {
        if self.0.len() < bytes.end {
            self.0.resize(bytes.end, None);
        }
        self.0[bytes].fill(Some(cause));
    }
}

#[derive(Default)]
pub(crate) struct Arena {
    pub(super) bytes: Vec<u8>,
    /// For each byte, why it is undefined. Empty when checks are off.
    undefined: Vec<Option<Cause>>,
    /// Empty when races are not looked for.
    shadows: Vec<Shadow>,
}

impl Arena {
    /// What each of its bytes takes of the host's memory, without race detection.
    pub(super) const COST: usize = 1 + size_of::<Option<Cause>>();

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
            self.undefined.resize(length, cause);
            self.undefined[bytes].fill(cause);
        }
    }

    /// Whether any of `bytes` is known to be defined, which none is when checks are off.
    pub(crate) fn defines_any(&self, bytes: Range<usize>) -> bool {
        self.undefined.get(bytes).is_some_and(|causes| causes.contains(&None))
    }

    /// Looks for races from now on, with no access remembered.
    pub(crate) fn watch(&mut self) {
        self.shadows.iter_mut().for_each(Shadow::clear);
        self.shadows.resize(self.bytes.len().div_ceil(PAGE), Shadow::default());
    }

    #[inline]
    pub(super) fn peek(&self, offset: usize, data: &mut [u8]) -> Holes {
        let bytes = offset..offset + data.len();
        data.copy_from_slice(&self.bytes[bytes.clone()]);
        match self.undefined.get(bytes) {
            Some(causes) if causes.iter().fold(false, |any, cause| any | cause.is_some()) => {
                Holes(causes.to_vec())
            }
            _ => Holes::NONE,
        }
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
        let whole = offset..offset + data.len();
        if !self.shadows.is_empty() {
            for (page, bytes, at) in pages(offset, data.len()) {
                self.shadows[page].write(bytes, &actor.at(at), room, |cell| {
                    let start = page * PAGE + cell.start;
                    self.bytes[start..][..cell.len()] == data[start - offset..][..cell.len()]
                })?;
            }
        }
        if let Some(causes) = self.undefined.get_mut(whole.clone()) {
            causes.fill(None);
            causes.iter_mut().zip(&holes.0).for_each(|(cause, hole)| *cause = *hole);
        }
        let changed = self.bytes[whole.clone()] != *data;
        self.bytes[whole].copy_from_slice(data);
        Ok(changed)
    }
}
