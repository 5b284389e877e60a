//! The latest accesses to a page of memory.

use std::ops::Range;

use super::Clock;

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
pub(crate) struct Actor<'a> {
    pub(crate) access: Access,
    pub(crate) clock: &'a Clock,
    /// Whether it follows all that its own agent did. A copy that a thread waits for does not.
    pub(crate) in_program_order: bool,
}

impl Actor<'_> {
    #[inline]
    fn follows(&self, earlier: &Access) -> bool {
        let own = &self.access;
        let is_stream = own.agent != own.warp;
        let same_thread = earlier.has_agent_of(own) && (earlier.lane == own.lane || is_stream);
        earlier.time == 0
            || (same_thread && self.in_program_order)
            || self.clock.covers(earlier, own.cluster)
    }

    #[inline]
    fn races_with(&self, earlier: &Access) -> bool {
        let own = &self.access;
        let needed = if earlier.cluster == own.cluster { Scope::Cluster } else { Scope::Device };
        !self.follows(earlier) && earlier.scope.min(own.scope) < needed
    }

    #[inline]
    fn may_read_after(&self, write: &Access) -> bool {
        !write.is_write
            || !self.races_with(write)
            || write.is_echo
            // The reader may be one of the lanes that all wrote this value.
            || (write.lane >= Access::SEVERAL_LANES && write.has_agent_of(&self.access))
    }

    /// Keeps `access` in place of the one that is least likely to show a race.
    #[inline]
    fn remember(&self, access: Access, others: &mut [Access; 2]) {
        let twin = |other: &&mut Access| {
            other.has_agent_of(&access)
                && (other.time, other.scope, other.is_write)
                    == (access.time, access.scope, access.is_write)
        };
        if let Some(twin) = others.iter_mut().find(twin) {
            twin.lane |= u8::from(twin.lane != access.lane) * Access::SEVERAL_LANES;
            return;
        }
        if !self.follows(&others[0]) && !others[0].has_agent_of(&access) {
            others[1] = others[0];
        }
        others[0] = access;
    }
}

/// For each cell of a page, the last write and two other accesses since. Cells start at 16 bytes,
/// and are split when a narrower access comes.
#[derive(Clone, Default)]
pub(crate) struct Shadow {
    /// How often cells have been halved.
    splits: u32,
    /// Empty until the first write.
    writes: Vec<Access>,
    /// Empty until the first read. Atomics that a later one displaced are here too.
    others: Vec<[Access; 2]>,
}

impl Shadow {
    const WIDEST: u32 = 4;

    pub(crate) fn clear(&mut self) {
        self.writes.clear();
        self.others.clear();
        self.splits = 0;
    }

    #[inline]
    fn shift(&self) -> u32 {
        Self::WIDEST - self.splits
    }

    #[inline]
    fn cells(&mut self, bytes: &Range<usize>) -> Range<usize> {
        let alignment = (bytes.start | bytes.end).trailing_zeros();
        if alignment < self.shift() {
            self.split(self.shift() - alignment);
        }
        bytes.start >> self.shift()..bytes.end >> self.shift()
    }

    #[cold]
    fn split(&mut self, times: u32) {
        fn repeat<T: Copy>(cells: &mut Vec<T>, times: u32) {
            let known = cells.len();
            cells.extend_from_within(..);
            (1..times).for_each(|_| cells.extend_from_within(..));
            (0..known << times).rev().for_each(|at| cells[at] = cells[at >> times]);
        }
        repeat(&mut self.writes, times);
        repeat(&mut self.others, times);
        self.splits += times;
    }

    /// Records a read, or returns the write that it races with.
    #[inline]
    pub(crate) fn read(&mut self, bytes: Range<usize>, actor: &Actor) -> Result<(), Access> {
        let cells = self.cells(&bytes);
        if self.others.is_empty() {
            self.others.resize(PAGE >> self.shift(), Default::default());
        }
        for cell in cells {
            let others = &mut self.others[cell];
            if let Some(write) = self.writes.get(cell) {
                for earlier in [write, &others[0], &others[1]] {
                    if !actor.may_read_after(earlier) {
                        return Err(*earlier);
                    }
                }
            }
            actor.remember(actor.access, others);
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
        is_silent: impl Fn(Range<usize>) -> bool,
    ) -> Result<(), Access> {
        let (cells, shift) = (self.cells(&bytes), self.shift());
        let access = Access { is_write: true, ..actor.access };
        if self.writes.is_empty() {
            self.writes.resize(PAGE >> shift, Access::default());
        }
        for cell in cells {
            let last = self.writes[cell];
            if actor.races_with(&last) {
                // Threads that store one value agree on the outcome, whichever comes first.
                if !is_silent(cell << shift..(cell + 1) << shift) {
                    return Err(last);
                }
                self.writes[cell] = match last.has_agent_of(&access) {
                    true => Access { lane: access.lane | Access::SEVERAL_LANES, ..last },
                    false => Access { is_echo: true, ..access },
                };
                continue;
            }
            if let Some(others) = self.others.get_mut(cell) {
                if let Some(earlier) = others.iter().find(|earlier| actor.races_with(earlier)) {
                    return Err(*earlier);
                }
                if access.scope == Scope::Weak {
                    *others = Default::default();
                }
            }
            if !actor.follows(&last) {
                self.others.resize(PAGE >> shift, Default::default());
                actor.remember(last, &mut self.others[cell]);
            }
            self.writes[cell] = access;
        }
        Ok(())
    }
}
