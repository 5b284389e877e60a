//! One host thread's view of global memory during a launch.
//!
//! Writes go to private copies of pages, so host threads share nothing that changes. If no two
//! views conflict, the blocks were independent, and their results are those of any order.
//!
//! This file has the accesses. `history` has what is asked of a view afterwards.

mod history;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::marks::{Bits, Marks};
use super::undefined::{Store, UndefinedByte, UndefinedPage};
use super::{Allocation, Headroom, Hole, Holes, pages, replace};
use crate::fault::Outcome;
use crate::race::{Actor, Conflict, PAGE, Shadow};

#[derive(Clone, Default)]
struct Page {
    /// Empty until the first write.
    copy: Vec<u8>,
    marks: Marks,
    /// The bytes of its strong accesses, if it has any.
    strong: Option<Box<Bits>>,
    /// Absent while the page is used simply, or with checks off.
    shadow: Option<Box<Shadow>>,
    /// If the launch released some writes to the next, those that it did not.
    unreleased: Option<Box<Bits>>,
}

impl Page {
    #[cold]
    fn new(room: &mut Headroom) -> Box<Self> {
        room.note(size_of::<Self>());
        Box::default()
    }

    /// Precedes an access by `actor` that its shadow must judge.
    #[inline]
    fn prepare(&mut self, bytes: &Range<usize>, actor: &Actor, room: &mut Headroom) {
        if actor.access.is_strong() {
            self.strong.get_or_insert_default().insert(bytes);
        }
        if self.shadow.is_none() {
            room.note(size_of::<Shadow>());
        }
    }

    /// Its bytes, if it is page `number` of `allocation`.
    #[inline(always)]
    fn contents<'a>(&'a self, allocation: &'a Allocation, number: usize) -> &'a [u8] {
        if self.copy.is_empty() { &allocation.bytes[number * PAGE..] } else { &self.copy }
    }

    /// Precedes a write.
    #[inline(always)]
    fn make_copy(&mut self, allocation: &Allocation, number: usize, room: &mut Headroom) {
        if self.copy.is_empty() {
            let original = &allocation.bytes[number * PAGE..];
            self.copy = original[..PAGE.min(original.len())].to_vec();
            room.note(PAGE);
        }
    }
}

#[derive(Default)]
pub(crate) struct Overlay {
    /// By slot, then by page.
    slots: Vec<Vec<Option<Box<Page>>>>,
    /// By slot and page, the written pages that have or had an undefined bit.
    undefined: FxHashMap<(usize, usize), UndefinedPage>,
}

/// A place in an allocation, as [`Heap::find`](super::Heap::find) gives it.
pub(crate) type Found<'a> = (usize, &'a Allocation, usize);

impl Overlay {
    /// Precedes an access of `length` bytes.
    #[inline(always)]
    pub(super) fn make_room(
        &mut self,
        (slot, _, offset): Found,
        length: usize,
        room: &mut Headroom,
    ) -> Outcome {
        let count = (offset + length).div_ceil(PAGE);
        match self.slots.get(slot) {
            Some(pages) if pages.len() >= count => Ok(()),
            Some(_) | None => self.grow(slot, count, room),
        }
    }

    /// Makes room for so many pages of a slot.
    fn grow(&mut self, slot: usize, count: usize, room: &mut Headroom) -> Outcome {
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, Vec::new);
        }
        let pages = &mut self.slots[slot];
        room.take_growth(pages.capacity(), count, size_of::<Option<Box<Page>>>())?;
        pages.resize_with(count, || None);
        Ok(())
    }

    #[inline(always)]
    fn page(&mut self, slot: usize, page: usize, room: &mut Headroom) -> &mut Page {
        match &mut self.slots[slot][page] {
            Some(page) => page,
            absent => absent.insert(Page::new(room)),
        }
    }

    /// Reads into `data`. With an `actor`, it looks for races.
    #[inline]
    pub(super) fn read(
        &mut self,
        (slot, allocation, offset): Found,
        data: &mut [u8],
        actor: Option<&Actor>,
        room: &mut Headroom,
    ) -> Result<(), Conflict> {
        for (number, bytes, at) in pages(offset, data.len()) {
            let page = self.page(slot, number, room);
            let source = page.contents(allocation, number);
            data[at..][..bytes.len()].copy_from_slice(&source[bytes.clone()]);
            page.marks.read.insert(&bytes);
            if let Some(actor) = actor {
                page.prepare(&bytes, actor, room);
                page.shadow.get_or_insert_default().read(bytes, &actor.at(at), room)?;
            }
        }
        Ok(())
    }

    /// Returns whether the bytes changed, or are written for the first time.
    #[inline]
    pub(super) fn write(
        &mut self,
        (slot, allocation, offset): Found,
        data: &[u8],
        actor: Option<&Actor>,
        room: &mut Headroom,
    ) -> Result<bool, Conflict> {
        let mut changed = false;
        for (number, bytes, at) in pages(offset, data.len()) {
            let page = self.page(slot, number, room);
            let new = &data[at..][..bytes.len()];
            page.make_copy(allocation, number, room);
            if let Some(actor) = actor {
                page.prepare(&bytes, actor, room);
                page.shadow.get_or_insert_default().write(
                    bytes.clone(),
                    &actor.at(at),
                    room,
                    |cell| page.copy[cell.clone()] == new[cell.start - bytes.start..][..cell.len()],
                )?;
            }
            // A first write counts, as it does in simple memory, where it is not compared.
            changed |= !page.marks.written.meets_range(&bytes);
            page.marks.written.insert(&bytes);
            changed |= replace(&mut page.copy[bytes], new);
        }
        Ok(changed)
    }

    /// Reads into `data`, and says whether the bytes are still used simply.
    #[inline(always)]
    pub(super) fn read_marking(
        &mut self,
        (slot, allocation, offset): Found,
        data: &mut [u8],
        room: &mut Headroom,
    ) -> bool {
        // No byte that is read simply has been written.
        data.copy_from_slice(&allocation.bytes[offset..][..data.len()]);
        let mut is_simple = true;
        for (number, bytes, _) in pages(offset, data.len()) {
            is_simple &= self.page(slot, number, room).marks.read(&bytes);
        }
        is_simple
    }

    /// Writes `data`, and says whether the bytes are still used simply.
    #[inline(always)]
    pub(super) fn write_marking(
        &mut self,
        (slot, _, offset): Found,
        data: &[u8],
        room: &mut Headroom,
    ) -> bool {
        let mut is_simple = true;
        for (number, bytes, at) in pages(offset, data.len()) {
            let page = self.page(slot, number, room);
            if page.copy.is_empty() {
                // Nothing reads the other bytes from the copy.
                page.copy = vec![0; PAGE];
                room.note(PAGE);
            }
            is_simple &= page.marks.write(&bytes);
            page.copy[bytes.clone()].copy_from_slice(&data[at..][..bytes.len()]);
        }
        is_simple
    }

    /// Changes `length` aligned bytes, as an atomic does. Returns whether they are now different.
    pub(super) fn update(
        &mut self,
        (slot, allocation, offset): Found,
        length: usize,
        room: &mut Headroom,
        change: impl FnOnce(&mut [u8]),
    ) -> bool {
        let bytes = offset % PAGE..offset % PAGE + length;
        let page = self.page(slot, offset / PAGE, room);
        page.make_copy(allocation, offset / PAGE, room);
        page.marks.written.insert(&bytes);
        page.strong.get_or_insert_default().insert(&bytes);
        let mut new = SmallVec::<[u8; 32]>::from_slice(&page.copy[bytes.clone()]);
        change(&mut new);
        replace(&mut page.copy[bytes], &new)
    }

    /// Whether an access to this allocation may meet an undefined bit.
    #[inline]
    pub(super) fn may_be_undefined(&self, allocation: &Allocation) -> bool {
        !(self.undefined.is_empty() && allocation.undefined.is_empty())
    }

    /// The undefined bits of `length` bytes.
    #[inline]
    pub(super) fn holes(&self, (slot, allocation, offset): Found, length: usize) -> Holes {
        let mut holes = Holes::NONE;
        if self.may_be_undefined(allocation) {
            for (number, bytes, at) in pages(offset, length) {
                let own = self.undefined.get(&(slot, number));
                if let Some(page) = own.or_else(|| allocation.undefined.page(number)) {
                    page.read(bytes, &mut holes, at);
                }
            }
        }
        holes
    }

    /// Follows a [write](Self::write) of `length` bytes by `lane`, and gives them their undefined
    /// bits. `store` describes the write, but for its cause, which each byte has for itself.
    #[cold]
    pub(super) fn set_holes(
        &mut self,
        (slot, allocation, offset): Found,
        length: usize,
        holes: &Holes,
        (lane, store): (u8, &mut Store),
        room: &mut Headroom,
    ) {
        for (number, bytes, at) in pages(offset, length) {
            let original = allocation.undefined.page(number);
            let is_known = original.is_some() || self.undefined.contains_key(&(slot, number));
            if !is_known && holes.find(at..at + bytes.len()).is_none() {
                continue;
            }
            let page = self.undefined.entry((slot, number)).or_insert_with(|| {
                room.note(UndefinedPage::COST);
                original.cloned().unwrap_or_default()
            });
            for (at, byte) in (at..).zip(bytes) {
                let Some(Hole { bits, cause }) = holes.get(at) else {
                    page.set(byte, None);
                    continue;
                };
                store.cause = cause;
                page.set(byte, Some(UndefinedByte { bits, lane, store }));
            }
        }
    }
}
