//! The latest accesses to a page of memory.

use std::ops::Range;

use super::Clock;
use crate::memory::Headroom;

/// The bytes that one [`Shadow`] covers.
pub(crate) const PAGE: usize = 1024;

/// The threads with which a strong access, such as an atomic, does not race.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// None: the access is weak.
    #[default]
    Weak,
    /// Its block or cluster.
    Cluster,
    Device,
}

/// One access. The default, at time 0, is no access.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub(crate) cluster: u32,
    pub(crate) time: u32,
    pub(crate) pc: u32,
    pub(crate) agent: u16,
    /// The warp that issued it; the same as the agent, unless it is asynchronous.
    pub(crate) warp: u16,
    /// Its lane; 32 is added once other lanes have done the same.
    pub(crate) lane: u8,
    pub(crate) scope: Scope,
    pub(crate) is_write: bool,
    /// Whether another warp wrote the same value at the same time, so a reader may follow either.
    pub(crate) is_echo: bool,
}

impl Access {
    const SEVERAL_LANES: u8 = 32;

    #[inline]
    pub(crate) fn new(cluster: u32, agent: u16, lane: usize, time: u32, pc: u32) -> Self {
        Self { cluster, time, pc, agent, warp: agent, lane: lane as u8, ..Self::default() }
    }

    #[inline]
    fn has_agent_of(&self, other: &Self) -> bool {
        self.agent == other.agent && self.cluster == other.cluster
    }
}

/// Who makes an access, and what is ordered before it.
#[derive(Clone, Copy)]
pub(crate) struct Actor<'a> {
    pub(crate) access: Access,
    pub(crate) clock: &'a Clock,
    /// Whether it follows all that its own agent did. A copy that a thread waits for does not.
    pub(crate) in_program_order: bool,
    /// After each 2 to this power bytes, the access is the next lane's.
    pub(crate) lane_shift: u32,
}

impl<'a> Actor<'a> {
    /// One lane makes the whole access.
    #[inline]
    pub(crate) fn new(access: Access, clock: &'a Clock, in_program_order: bool) -> Self {
        Self { access, clock, in_program_order, lane_shift: u32::BITS - 1 }
    }

    /// Whoever accesses the byte that is `distance` into the access.
    #[inline]
    pub(crate) fn at(&self, distance: usize) -> Self {
        let lane = self.access.lane + (distance >> self.lane_shift) as u8;
        Self { access: Access { lane, ..self.access }, ..*self }
    }

    #[inline]
    fn follows(&self, earlier: &Access) -> bool {
        let own = &self.access;
        let is_stream = own.agent != own.warp;
        let same_thread = || earlier.has_agent_of(own) && (earlier.lane == own.lane || is_stream);
        earlier.time == 0
            || (self.in_program_order && same_thread())
            || self.clock.covers(earlier, own.cluster)
    }

    #[inline]
    fn races_with(&self, earlier: &Access) -> bool {
        let own = &self.access;
        let needed = if earlier.cluster == own.cluster { Scope::Cluster } else { Scope::Device };
        !self.follows(earlier) && earlier.scope.min(own.scope) < needed
    }

    /// A strong write is also ordered before whatever follows a strong read that saw it.
    #[inline]
    fn races_with_write(&self, write: &Access, reads: Option<&[Access; 2]>) -> bool {
        let saw = |read: &Access| read.scope.min(write.scope) != Scope::Weak && self.follows(read);
        self.races_with(write) && !reads.is_some_and(|reads| reads.iter().any(saw))
    }

    /// Keeps its read in place of the one that is least likely to show a race.
    #[inline]
    fn remember(&self, reads: &mut [Access; 2]) {
        let own = self.access;
        let is_twin = |read: &&mut Access| {
            read.has_agent_of(&own) && (read.time, read.scope) == (own.time, own.scope)
        };
        if let Some(twin) = reads.iter_mut().find(is_twin) {
            twin.lane |= u8::from(twin.lane != own.lane) * Access::SEVERAL_LANES;
            return;
        }
        if !self.follows(&reads[0]) && !reads[0].has_agent_of(&own) {
            reads[1] = reads[0];
        }
        reads[0] = own;
    }
}

/// For each cell of a page, the last write and two reads since. Cells start at 16 bytes,
/// and are split when a narrower access comes.
#[derive(Clone, Default)]
pub(crate) struct Shadow {
    /// How often cells have been halved.
    splits: u32,
    /// Empty until the first write.
    writes: Vec<Access>,
    /// Empty until the first read.
    reads: Vec<[Access; 2]>,
}

impl Shadow {
    const WIDEST: u32 = 4;

    pub(crate) fn clear(&mut self) {
        self.writes.clear();
        self.reads.clear();
        self.splits = 0;
    }

    #[inline]
    fn shift(&self) -> u32 {
        Self::WIDEST - self.splits
    }

    #[inline]
    fn cells(&mut self, bytes: &Range<usize>, actor: &Actor, room: &mut Headroom) -> Range<usize> {
        let alignment = (bytes.start | bytes.end).trailing_zeros().min(actor.lane_shift);
        if alignment < self.shift() {
            self.split(self.shift() - alignment, room);
        }
        bytes.start >> self.shift()..bytes.end >> self.shift()
    }

    #[cold]
    fn split(&mut self, times: u32, room: &mut Headroom) {
        fn repeat<T: Copy>(cells: &mut Vec<T>, times: u32) {
            let known = cells.len();
            cells.extend_from_within(..);
            (1..times).for_each(|_| cells.extend_from_within(..));
            (0..known << times).rev().for_each(|at| cells[at] = cells[at >> times]);
        }
        repeat(&mut self.writes, times);
        repeat(&mut self.reads, times);
        self.splits += times;
        room.note(size_of_val(&self.writes[..]) + size_of_val(&self.reads[..]));
    }

    /// Records a read, or returns the write that it races with.
    #[inline]
    pub(crate) fn read(
        &mut self,
        bytes: Range<usize>,
        actor: &Actor,
        room: &mut Headroom,
    ) -> Result<(), Access> {
        let (cells, shift) = (self.cells(&bytes, actor, room), self.shift());
        if self.reads.is_empty() {
            self.reads.resize(PAGE >> shift, Default::default());
            room.note(size_of_val(&self.reads[..]));
        }
        for (at, cell) in cells.enumerate() {
            let (actor, reads) = (actor.at(at << shift), &mut self.reads[cell]);
            if let Some(write) = self.writes.get(cell)
                && actor.races_with_write(write, Some(reads))
                && !write.is_echo
                // The reader may be one of the lanes that all wrote this value.
                && !(write.lane >= Access::SEVERAL_LANES && write.has_agent_of(&actor.access))
            {
                return Err(*write);
            }
            actor.remember(reads);
        }
        Ok(())
    }

    /// Records a write, or returns the access that it races with. `is_silent` says whether it
    /// leaves some of the page's bytes as they are.
    #[inline]
    pub(crate) fn write(
        &mut self,
        bytes: Range<usize>,
        actor: &Actor,
        room: &mut Headroom,
        is_silent: impl Fn(Range<usize>) -> bool,
    ) -> Result<(), Access> {
        let (cells, shift) = (self.cells(&bytes, actor, room), self.shift());
        if self.writes.is_empty() {
            self.writes.resize(PAGE >> shift, Access::default());
            room.note(size_of_val(&self.writes[..]));
        }
        for (at, cell) in cells.enumerate() {
            let (actor, last) = (actor.at(at << shift), &mut self.writes[cell]);
            let own = Access { is_write: true, ..actor.access };
            if actor.races_with_write(last, self.reads.get(cell)) {
                // Threads that store one value agree on the outcome, whichever comes first.
                if own.scope != Scope::Weak || !is_silent(cell << shift..(cell + 1) << shift) {
                    return Err(*last);
                }
                *last = match last.has_agent_of(&own) {
                    true => Access { lane: own.lane | Access::SEVERAL_LANES, ..*last },
                    false => Access { is_echo: true, ..own },
                };
                continue;
            }
            if let Some(reads) = self.reads.get_mut(cell) {
                if let Some(read) = reads.iter().find(|read| actor.races_with(read)) {
                    return Err(*read);
                }
                *reads = Default::default();
            }
            *last = own;
        }
        Ok(())
    }
}
