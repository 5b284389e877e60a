//! One host thread's view of global memory during a launch.
//!
//! Writes go to private copies of pages, so host threads share nothing that changes. If no two
//! views conflict, the blocks were independent, and their results are those of any order.

use std::ops::Range;

use super::{Allocation, Headroom, Heap, pages};
use crate::fault::Outcome;
use crate::race::{Access, Actor, PAGE, Shadow};

/// One bit for each byte of a page.
#[derive(Clone, Copy, Default)]
struct Bits([u64; PAGE / 64]);

impl Bits {
    #[inline]
    fn insert(&mut self, bytes: &Range<usize>) {
        let mut start = bytes.start;
        while start < bytes.end {
            let count = (bytes.end - start).min(64 - start % 64);
            self.0[start / 64] |= u64::MAX >> (64 - count) << (start % 64);
            start += count;
        }
    }

    fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }
}

#[derive(Clone, Default)]
struct Page {
    /// Empty until the first write.
    copy: Vec<u8>,
    read: Bits,
    written: Bits,
    shadow: Shadow,
}

#[derive(Default)]
pub(crate) struct Overlay {
    /// By slot, then by page.
    slots: Vec<Vec<Option<Box<Page>>>>,
}

/// A place in an allocation, as [`Heap::find`] gives it.
type Found<'a> = (usize, &'a Allocation, usize);

impl Overlay {
    /// Precedes an access of `length` bytes.
    #[inline]
    pub(super) fn make_room(
        &mut self,
        (slot, _, offset): Found,
        length: usize,
        room: &mut Headroom,
    ) -> Outcome {
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, Vec::new);
        }
        let pages = &mut self.slots[slot];
        let count = (offset + length).div_ceil(PAGE);
        if pages.len() < count {
            room.take_growth(pages.capacity(), count, size_of::<Option<Box<Page>>>())?;
            pages.resize_with(count, || None);
        }
        Ok(())
    }

    #[inline]
    fn page(&mut self, slot: usize, page: usize, room: &mut Headroom) -> &mut Page {
        self.slots[slot][page].get_or_insert_with(|| {
            room.note(size_of::<Page>());
            Box::default()
        })
    }

    /// Reads into `data`. With an `actor`, it looks for races.
    #[inline]
    pub(super) fn read(
        &mut self,
        (slot, allocation, offset): Found,
        data: &mut [u8],
        actor: Option<&Actor>,
        room: &mut Headroom,
    ) -> Result<(), Access> {
        for (number, bytes, at) in pages(offset, data.len()) {
            let page = self.page(slot, number, room);
            let original = &allocation.bytes[number * PAGE..];
            let source = if page.copy.is_empty() { original } else { &page.copy };
            data[at..][..bytes.len()].copy_from_slice(&source[bytes.clone()]);
            page.read.insert(&bytes);
            if let Some(actor) = actor {
                page.shadow.read(bytes, &actor.at(at), room)?;
            }
        }
        Ok(())
    }

    /// Returns whether the bytes changed.
    #[inline]
    pub(super) fn write(
        &mut self,
        (slot, allocation, offset): Found,
        data: &[u8],
        actor: Option<&Actor>,
        room: &mut Headroom,
    ) -> Result<bool, Access> {
        let mut changed = false;
        for (number, bytes, at) in pages(offset, data.len()) {
            let (page, new) = (self.page(slot, number, room), &data[at..][..bytes.len()]);
            if page.copy.is_empty() {
                let original = &allocation.bytes[number * PAGE..];
                page.copy = original[..PAGE.min(original.len())].to_vec();
                room.note(PAGE);
            }
            if let Some(actor) = actor {
                page.shadow.write(bytes.clone(), &actor.at(at), room, |cell| {
                    page.copy[cell.clone()] == new[cell.start - bytes.start..][..cell.len()]
                })?;
            }
            page.written.insert(&bytes);
            changed |= page.copy[bytes.clone()] != *new;
            page.copy[bytes].copy_from_slice(new);
        }
        Ok(changed)
    }

    /// Whether one view wrote a byte that the other read or wrote.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        let pages = self.slots.iter().zip(&other.slots).flat_map(|(a, b)| a.iter().zip(b));
        pages.filter_map(|(a, b)| a.as_ref().zip(b.as_ref())).any(|(a, b)| {
            a.written.meets(&b.written) || a.written.meets(&b.read) || a.read.meets(&b.written)
        })
    }

    /// Applies its writes.
    pub(crate) fn commit(self, heap: &mut Heap) {
        for (slot, pages) in self.slots.into_iter().enumerate() {
            let Some(allocation) = heap.slot_mut(slot) else { continue };
            for (target, page) in allocation.bytes.chunks_mut(PAGE).zip(pages) {
                let Some(page) = page else { continue };
                let runs = target.chunks_mut(64).zip(page.copy.chunks(64)).zip(page.written.0);
                for ((target, source), written) in runs {
                    match written {
                        u64::MAX => target.copy_from_slice(source),
                        _ => (0..target.len())
                            .filter(|at| written >> at & 1 != 0)
                            .for_each(|at| target[at] = source[at]),
                    }
                }
            }
        }
    }
}
