//! The earlier accesses to a page of memory that a later one could conflict with.
//!
//! A page is divided into cells, which start wide and are halved when a narrower access comes. A
//! cell has a list of writes and a list of reads, the newest first. The lists are linked through one
//! table of entries, and cells share entries and tails. So a warp that reads 128 bytes in a row
//! adds one entry, and neighbouring cells with the same lists are checked once.
//!
//! # Invariants
//!
//! - An entry never changes, and links only to older entries. A later entry has a greater link.
//! - A list of writes has strong writes, and then weak ones. The weak ones are unordered only if
//!   they stored the same value.
//! - A weak write that follows everything in a cell replaces it all. Any other access replaces
//!   only those like it that it follows.

mod compact;
mod entry;
mod visit;

use std::ops::Range;

pub(crate) use compact::IsolatedClusters;
use entry::{END, Entry, Link};
use visit::Visit;

use super::{Access, Action, Actor, Clock, Conflict, Flaw, Proxy, Scope};
use crate::machine::lanes_of;
use crate::memory::Headroom;

/// The bytes that one [`Shadow`] covers.
pub(crate) const PAGE: usize = 1024;

/// The heads of a cell's lists.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cell {
    writes: Link,
    reads: Link,
    /// The reads of the value before this one. Another thread that stores the same value needs no
    /// order with the first writer, but must still follow these.
    stale_reads: Link,
}

#[derive(Clone, Default)]
pub(crate) struct Shadow {
    /// How often cells have been halved.
    splits: u32,
    /// Empty until the first access.
    cells: Vec<Cell>,
    entries: Vec<Entry>,
    /// How many entries there may be before the next compaction, beside one for each cell.
    allowance: usize,
}

impl Shadow {
    /// Cells start with 2 to this power bytes, which is a warp's row of words.
    const WIDEST: u32 = 7;

    pub(crate) fn clear(&mut self) {
        self.cells.clear();
        self.entries.clear();
        self.splits = 0;
        self.allowance = 0;
    }

    #[inline]
    fn shift(&self) -> u32 {
        Self::WIDEST - self.splits
    }

    #[inline]
    fn entry(&self, link: Link) -> Option<&Entry> {
        self.entries.get((link as usize).wrapping_sub(1))
    }

    fn list(&self, head: Link) -> impl Iterator<Item = (Link, &Entry)> {
        let at = |link| Some((link, self.entry(link)?));
        std::iter::successors(at(head), move |(_, entry)| at(entry.next))
    }

    /// Records a read, or returns what it conflicts with.
    #[inline]
    pub(crate) fn read(
        &mut self,
        bytes: Range<usize>,
        actor: &Actor,
        room: &mut Headroom,
    ) -> Result<(), Conflict> {
        self.access(bytes, actor, room, &|_| false)
    }

    /// Records a write, or returns what it conflicts with. `is_silent` says whether it leaves some
    /// of the page's bytes as they are.
    #[inline]
    pub(crate) fn write(
        &mut self,
        bytes: Range<usize>,
        actor: &Actor,
        room: &mut Headroom,
        is_silent: impl Fn(Range<usize>) -> bool,
    ) -> Result<(), Conflict> {
        self.access(bytes, actor, room, &is_silent)
    }

    fn access(
        &mut self,
        bytes: Range<usize>,
        actor: &Actor,
        room: &mut Headroom,
        is_silent: &dyn Fn(Range<usize>) -> bool,
    ) -> Result<(), Conflict> {
        self.prepare(&bytes, actor.isolated, room);
        let own = Entry::new(actor, bytes.start);
        let shift = self.shift();
        let mut first = bytes.start >> shift;
        let end = bytes.end >> shift;
        while first < end {
            let cell = self.cells[first];
            let count = self.cells[first..end].iter().take_while(|other| **other == cell).count();
            let run = first << shift..(first + count) << shift;
            let visit = Visit { actor, own: &own, lanes: own.lanes(&run), bytes: run };
            let changed = match own.access.is_write() {
                true => self.after_write(cell, &visit, room, is_silent),
                false => self.after_read(cell, &visit, room),
            };
            match changed {
                Ok(cell) => self.cells[first..][..count].fill(cell),
                Err(conflict) if visit.lanes.is_power_of_two() => return Err(conflict),
                Err(_) => {
                    let rest = visit.bytes.start..bytes.end;
                    return self.access_by_lane(rest, actor, &own, room, is_silent);
                }
            }
            first += count;
        }
        Ok(())
    }

    /// Whatever is in doubt for several lanes together is settled for each alone.
    #[cold]
    fn access_by_lane(
        &mut self,
        bytes: Range<usize>,
        actor: &Actor,
        own: &Entry,
        room: &mut Headroom,
        is_silent: &dyn Fn(Range<usize>) -> bool,
    ) -> Result<(), Conflict> {
        lanes_of(own.lanes(&bytes)).try_for_each(|lane| {
            let share = own.share_of(lane, &bytes);
            let access = Access { lanes: 1 << lane, ..actor.access };
            self.access(share, &Actor { access, lane_shift: None, ..*actor }, room, is_silent)
        })
    }

    #[inline]
    fn after_read(
        &mut self,
        cell: Cell,
        visit: &Visit,
        room: &mut Headroom,
    ) -> Result<Cell, Conflict> {
        self.check_writes(cell, visit, |_| {
            // Unordered weak writes stored one value, so a read needs to follow only one of them.
            let mut weak = self.list(cell.writes).filter(|(_, entry)| !entry.access.is_strong());
            weak.any(|(_, write)| visit.follows_any_lane(write))
        })?;
        // Any write from now on conflicts with a weak read of an isolated cluster.
        let stands_for_all = |read: &Entry| {
            (read.access.proxy, read.access.scope) == (visit.own.access.proxy, Scope::Weak)
                && visit.actor.isolated.contains(read.access.cluster)
        };
        if self.entry(cell.reads).is_some_and(stands_for_all) {
            return Ok(cell);
        }
        Ok(Cell { reads: self.add(cell.reads, visit, room), ..cell })
    }

    #[inline]
    fn after_write(
        &mut self,
        cell: Cell,
        visit: &Visit,
        room: &mut Headroom,
        is_silent: &dyn Fn(Range<usize>) -> bool,
    ) -> Result<Cell, Conflict> {
        let own = &visit.own.access;
        // Threads that store one value agree on the outcome, whichever comes first.
        let mut repeats_value = false;
        self.check_writes(cell, visit, |write| {
            repeats_value = visit.lanes.is_power_of_two()
                && own.is_like(write)
                && is_silent(visit.bytes.clone());
            repeats_value
        })?;
        self.check_reads(if repeats_value { cell.stale_reads } else { cell.reads }, visit)?;
        if repeats_value || own.is_strong() {
            return Ok(Cell { writes: self.add(cell.writes, visit, room), ..cell });
        }
        let keeps_value = cell.reads != cell.stale_reads && is_silent(visit.bytes.clone());
        let stale_reads = if keeps_value { cell.stale_reads } else { cell.reads };
        Ok(Cell { writes: self.add(END, visit, room), reads: END, stale_reads })
    }

    /// `is_harmless` may excuse a weak write that is not ordered before the access.
    #[inline]
    fn check_writes(
        &self,
        cell: Cell,
        visit: &Visit,
        mut is_harmless: impl FnMut(&Access) -> bool,
    ) -> Result<(), Conflict> {
        let mut link = cell.writes;
        while let Some(write) = self.entry(link) {
            let mut skips_like = visit.own.access.is_morally_strong_with(&write.access);
            if let Some(conflict) = visit.conflict(write) {
                let lacks_order = matches!(conflict.flaw, Flaw::Unordered | Flaw::Customary(_));
                if lacks_order && !write.access.is_strong() && is_harmless(&write.access) {
                    return Ok(());
                }
                skips_like = lacks_order && self.follows_reader_of(link, cell, visit);
                if !skips_like {
                    visit.judge(conflict)?;
                }
            }
            link = if skips_like { write.next_unlike } else { write.next };
        }
        Ok(())
    }

    /// Whether the access comes after a read that saw the write at `link`, and so after the write.
    /// This adds to what clocks say only for a strong read of a strong write, and for the source of
    /// an asynchronous copy, whose completion passes on nothing else.
    #[cold]
    fn follows_reader_of(&self, link: Link, cell: Cell, visit: &Visit) -> bool {
        let write = &self.entries[link as usize - 1].access;
        let saw = |read: &Access| match read.action {
            Action::Read if read.proxy == Proxy::Async => !write.is_strong(),
            Action::Read | Action::Update => read.is_morally_strong_with(write),
            Action::Write | Action::Reduce => false,
        };
        [cell.writes, cell.reads].into_iter().any(|head| {
            let mut since = self.list(head).take_while(|(other, _)| *other >= link);
            since.any(|(other, read)| {
                let mut read = *read;
                if other == link {
                    // Lanes update in order, so only the last has seen them all.
                    read.access.lanes = 1 << read.access.lanes.ilog2();
                }
                saw(&read.access) && visit.follows_any_lane(&read)
            })
        })
    }

    #[inline]
    fn check_reads(&self, mut link: Link, visit: &Visit) -> Result<(), Conflict> {
        while let Some(read) = self.entry(link) {
            visit.conflict(read).map_or(Ok(()), |conflict| visit.judge_read(read, conflict))?;
            let skips_like = visit.own.access.is_morally_strong_with(&read.access);
            link = if skips_like { read.next_unlike } else { read.next };
        }
        Ok(())
    }

    /// Puts the access at the head of a list, and returns the new head.
    #[inline(always)]
    fn add(&mut self, mut next: Link, visit: &Visit, room: &mut Headroom) -> Link {
        let mut own = *visit.own;
        while let Some(head) = self.entry(next) {
            let is_same_instruction = (own.spread, head.spread) == (None, None)
                && Access { lanes: own.access.lanes, ..head.access } == own.access;
            if is_same_instruction {
                own.access.lanes |= head.access.lanes;
            } else if !visit.replaces(head) {
                break;
            }
            next = head.next;
        }
        self.push(own, next, room)
    }

    #[inline(always)]
    fn push(&mut self, entry: Entry, next: Link, room: &mut Headroom) -> Link {
        let like = self.entry(next).filter(|head| entry.access.is_like(&head.access));
        let entry =
            Entry { next, next_unlike: like.map_or(next, |head| head.next_unlike), ..entry };
        if self.entries.last() != Some(&entry) {
            if self.entries.len() == self.entries.capacity() {
                room.note(2 * size_of_val(&self.entries[..]));
            }
            self.entries.push(entry);
        }
        self.entries.len() as Link
    }

    /// Makes `bytes` a whole number of cells, and keeps the table of entries in bounds.
    #[inline]
    fn prepare(&mut self, bytes: &Range<usize>, isolated: &IsolatedClusters, room: &mut Headroom) {
        let alignment = (bytes.start | bytes.end).trailing_zeros();
        if alignment < self.shift() || self.cells.is_empty() {
            self.split(self.shift().saturating_sub(alignment), room);
        }
        // Between two compactions come at least as many accesses as one of them has work.
        if self.entries.len() >= self.allowance + self.cells.len().max(16) {
            self.compact(isolated, room);
        }
    }

    fn split(&mut self, times: u32, room: &mut Headroom) {
        let known = self.cells.len();
        self.splits += times;
        self.cells.resize(PAGE >> self.shift(), Cell::default());
        (0..known << times).rev().for_each(|at| self.cells[at] = self.cells[at >> times]);
        room.note(size_of_val(&self.cells[..]));
    }

    /// The bytes with a write that is not in `clock`, which belongs to no cluster.
    pub(crate) fn writes_outside(&self, clock: &Clock) -> impl Iterator<Item = Range<usize>> {
        let outsider = Actor::new(Access { cluster: u32::MAX, ..Access::default() }, clock);
        (0..).zip(&self.cells).filter_map(move |(at, cell)| {
            let bytes = at << self.shift()..(at + 1) << self.shift();
            let is_outside = |write: &Entry| !outsider.follows(&write.over(&bytes), 0);
            self.list(cell.writes).any(|(_, write)| is_outside(write)).then_some(bytes)
        })
    }
}
