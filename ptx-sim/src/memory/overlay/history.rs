//! What a view has done to global memory: for other host threads, the next launch and the heap.

use std::ops::Range;

use super::{Found, Overlay, Page};
use crate::memory::marks::{Bits, Marks};
use crate::memory::{Heap, pages};
use crate::race::{Clock, PAGE};

impl Page {
    /// The bytes that were written or only read, by a strong access or by none.
    fn accessed(&self, is_write: bool, is_strong: bool) -> Bits {
        let Marks { read, written } = &self.marks;
        let bytes = if is_write { *written } else { read.combine(written, |a, b| a & !b) };
        let strong = self.strong.as_deref().copied().unwrap_or_default();
        bytes.combine(&strong, |bytes, strong| bytes & if is_strong { strong } else { !strong })
    }
}

impl Overlay {
    /// Whether one view wrote a byte that the other read or wrote.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        let pages = self.slots.iter().zip(&other.slots).flat_map(|(a, b)| a.iter().zip(b));
        pages
            .filter_map(|(a, b)| a.as_ref().zip(b.as_ref()))
            .any(|(a, b)| a.marks.conflict_with(&b.marks))
    }

    fn any_page(
        &self,
        (slot, _, offset): Found,
        length: usize,
        test: impl Fn(&Page, &Range<usize>) -> bool,
    ) -> bool {
        let page = |number: usize| self.slots.get(slot)?.get(number)?.as_deref();
        pages(offset, length)
            .any(|(number, bytes, _)| page(number).is_some_and(|it| test(it, &bytes)))
    }

    pub(crate) fn has_accessed(&self, found: Found, length: usize) -> bool {
        self.any_page(found, length, |page, bytes| {
            page.marks.read.meets_range(bytes) || page.marks.written.meets_range(bytes)
        })
    }

    pub(in crate::memory) fn has_read(&self, found: Found, length: usize) -> bool {
        self.any_page(found, length, |page, bytes| page.marks.read.meets_range(bytes))
    }

    pub(in crate::memory) fn has_unreleased_write(&self, found: Found, length: usize) -> bool {
        self.any_page(found, length, |page, bytes| {
            page.unreleased.as_deref().unwrap_or(&page.marks.written).meets_range(bytes)
        })
    }

    /// The addresses that were written or only read, by a strong access or by none, in order.
    pub(in crate::memory) fn accessed(
        &self,
        is_write: bool,
        is_strong: bool,
    ) -> impl Iterator<Item = Range<u64>> {
        let pages = self.slots.iter().enumerate().flat_map(|(slot, pages)| {
            let starts = (Heap::start_of(slot)..).step_by(PAGE);
            starts.zip(pages).filter_map(|(start, page)| Some((start, page.as_ref()?)))
        });
        pages.flat_map(move |(start, page)| {
            let runs = page.accessed(is_write, is_strong).runs();
            runs.map(move |bytes| start + bytes.start as u64..start + bytes.end as u64)
        })
    }

    /// Notes that the next launch follows the writes in `clock`, which belongs to no cluster.
    pub(in crate::memory) fn note_released(&mut self, clock: &Clock) {
        for page in self.slots.iter_mut().flatten().flatten() {
            let unreleased = page.unreleased.insert(Box::default());
            let writes = page.shadow.iter().flat_map(|shadow| shadow.writes_outside(clock));
            writes.for_each(|bytes| unreleased.insert(&bytes));
        }
    }

    /// Applies its writes. It then holds only which bytes were read and written.
    pub(crate) fn commit(&mut self, heap: &mut Heap) {
        for ((slot, number), own) in std::mem::take(&mut self.undefined) {
            let page = self.slots[slot][number].as_ref();
            let Some((allocation, page)) = heap.slot_mut(slot).zip(page) else { continue };
            let written = (0..PAGE).filter(|&byte| page.marks.written.contains(byte));
            allocation.undefined.change_page(number, |target| {
                written.for_each(|byte| target.set(byte, own.get(byte)));
            });
        }
        for (slot, pages) in self.slots.iter_mut().enumerate() {
            let Some(allocation) = heap.slot_mut(slot) else { continue };
            for (target, page) in allocation.bytes.chunks_mut(PAGE).zip(pages) {
                let Some(page) = page else { continue };
                page.shadow = None;
                let copy = std::mem::take(&mut page.copy);
                let runs = target.chunks_mut(64).zip(copy.chunks(64)).zip(page.marks.written.0);
                for ((target, source), written) in runs {
                    match written {
                        u64::MAX => target.copy_from_slice(source),
                        0 => {}
                        _ => (0..target.len())
                            .filter(|at| written >> at & 1 != 0)
                            .for_each(|at| target[at] = source[at]),
                    }
                }
            }
        }
    }
}
