//! The undefined bits of a buffer, and the stores that put them there.
//!
//! A buffer starts defined. A kernel may store undefined bits in it, as it does when it copies a
//! struct with padding. They stay undefined for later loads, launches and copies, until something
//! overwrites them. If the host reads one, the fault is that of the store.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Hole, Holes, pages};
use crate::fault::{Fault, Place, Site};
use crate::machine::{Cause, Geometry};
use crate::program::Program;
use crate::race::PAGE;

/// What it takes to name a place in a launch after the launch has ended.
pub(crate) struct LaunchRecord {
    pub(crate) program: Arc<Program>,
    pub(crate) geometry: Geometry,
}

/// A warp's store of undefined bits.
#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) launch: Arc<LaunchRecord>,
    pub(crate) site: Site,
    pub(crate) cause: Cause,
    /// The operation that first read the bits, if that is known.
    pub(crate) origin: Option<u32>,
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        let key = |Self { launch, site, cause, origin }: &Self| {
            (Arc::as_ptr(launch), *site, *cause, *origin)
        };
        key(self) == key(other)
    }
}

/// A byte with undefined bits.
#[derive(Clone, Copy)]
pub(crate) struct UndefinedByte<'a> {
    pub(crate) bits: u8,
    /// The lane that stored it.
    pub(crate) lane: u8,
    pub(crate) store: &'a Store,
}

impl UndefinedByte<'_> {
    /// The fault of the host's reading it, at the byte that `location` describes.
    pub(crate) fn fault(self, location: &str) -> Fault {
        let Store { launch, site, cause, origin } = self.store;
        let role = format!("global memory, where the host reads it ({location})");
        let message = cause.explain(&role, *origin, &launch.program);
        let place = Place::new(*site, self.lane.into(), &launch.program, &launch.geometry);
        Fault::new(cause.fault_kind(), message, place)
    }
}

#[derive(Clone, Copy, Default)]
struct Mark {
    /// Zero for a defined byte, whose other fields mean nothing.
    bits: u8,
    lane: u8,
    /// An index into [`UndefinedPage::stores`].
    store: u16,
}

/// One page of a buffer.
#[derive(Clone)]
pub(super) struct UndefinedPage {
    marks: Box<[Mark; PAGE]>,
    stores: Vec<Store>,
}

impl Default for UndefinedPage {
    fn default() -> Self {
        Self { marks: Box::new([Mark::default(); PAGE]), stores: Vec::new() }
    }
}

impl UndefinedPage {
    /// Roughly what one takes of the host's memory.
    pub(super) const COST: usize = 2 * size_of::<[Mark; PAGE]>();

    pub(super) fn get(&self, byte: usize) -> Option<UndefinedByte<'_>> {
        let Mark { bits, lane, store } = self.marks[byte];
        (bits != 0).then(|| UndefinedByte { bits, lane, store: &self.stores[usize::from(store)] })
    }

    /// `None` makes the byte defined.
    pub(super) fn set(&mut self, byte: usize, undefined: Option<UndefinedByte>) {
        self.marks[byte] = Mark::default();
        let Some(UndefinedByte { bits, lane, store }) = undefined else { return };
        if self.stores.last() != Some(store) {
            if self.stores.len() >= 2 * PAGE {
                self.drop_overwritten_stores();
            }
            self.stores.push(store.clone());
        }
        self.marks[byte] = Mark { bits, lane, store: self.stores.len() as u16 - 1 };
    }

    fn drop_overwritten_stores(&mut self) {
        let old = std::mem::take(self);
        (0..PAGE).for_each(|byte| self.set(byte, old.get(byte)));
    }

    /// Adds those of `bytes` to `holes`, from index `start` on.
    pub(super) fn read(&self, bytes: Range<usize>, holes: &mut Holes, start: usize) {
        for (at, byte) in (start..).zip(bytes) {
            if let Some(UndefinedByte { bits, store, .. }) = self.get(byte) {
                holes.set(at, Hole { bits, cause: store.cause });
            }
        }
    }

    fn is_defined(&self) -> bool {
        self.marks.iter().all(|mark| mark.bits == 0)
    }
}

/// A buffer's pages that have an undefined bit, by number. Nearly always there are none.
#[derive(Default)]
pub(crate) struct UndefinedPages(BTreeMap<usize, UndefinedPage>);

impl UndefinedPages {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn page(&self, number: usize) -> Option<&UndefinedPage> {
        self.0.get(&number)
    }

    /// Each undefined byte among `bytes`, and its offset in the buffer.
    pub(crate) fn within(
        &self,
        bytes: Range<usize>,
    ) -> impl Iterator<Item = (usize, UndefinedByte<'_>)> {
        let pages = self.0.range(bytes.start / PAGE..bytes.end.div_ceil(PAGE));
        pages.flat_map(move |(number, page)| {
            let start = number * PAGE;
            let offsets = bytes.start.max(start)..bytes.end.min(start + PAGE);
            offsets.filter_map(move |offset| Some((offset, page.get(offset - start)?)))
        })
    }

    pub(super) fn change_page(&mut self, number: usize, change: impl FnOnce(&mut UndefinedPage)) {
        let page = self.0.entry(number).or_default();
        change(page);
        if page.is_defined() {
            self.0.remove(&number);
        }
    }

    /// Makes `bytes` defined.
    pub(crate) fn define(&mut self, bytes: Range<usize>) {
        if self.is_empty() {
            return;
        }
        for (number, bytes, _) in pages(bytes.start, bytes.len()) {
            if self.0.contains_key(&number) {
                self.change_page(number, |page| page.marks[bytes].fill(Mark::default()));
            }
        }
    }

    /// What is undefined among `bytes`, as if they were a buffer of their own.
    pub(super) fn extract(&self, bytes: Range<usize>) -> Self {
        let mut part = Self::default();
        let start = bytes.start;
        self.within(bytes).for_each(|(offset, byte)| part.insert(offset - start, byte));
        part
    }

    /// Makes `bytes` as undefined as `part`, which [`extract`](Self::extract) gave.
    pub(super) fn replace(&mut self, bytes: Range<usize>, part: &Self) {
        self.define(bytes.clone());
        for (offset, byte) in part.within(0..bytes.len()) {
            self.insert(bytes.start + offset, byte);
        }
    }

    fn insert(&mut self, offset: usize, byte: UndefinedByte) {
        self.0.entry(offset / PAGE).or_default().set(offset % PAGE, Some(byte));
    }
}
