//! Accesses to memory, checked for bounds, races and undefined bytes.
//!
//! Alignment is the instruction's business: see [`Location::aligned`].

use smallvec::SmallVec;

use super::{Arena, Headroom, Holes, Location, Region};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::machine::{Block, Cause, Launch, WARP, World};
use crate::race::{Access, Actor, Scope};

const TENSOR_BYTES: usize = 128 * 512 * 4;

/// Memory as one thread or asynchronous operation reaches it.
pub(crate) struct Port<'a> {
    pub(crate) actor: Actor<'a>,
    /// The warp's stacks, and the address at which this thread's ends.
    pub(crate) stack: Option<(&'a mut Vec<Arena>, u32)>,
    pub(crate) blocks: &'a mut [Block],
    pub(crate) world: &'a mut World,
    pub(crate) launch: &'a Launch<'a>,
}

impl<'a> Port<'a> {
    /// Makes its accesses strong, so that they do not race with other strong ones in `scope`.
    #[inline]
    pub(crate) fn strong(mut self, scope: Scope) -> Self {
        self.actor.access.scope = scope;
        self
    }

    /// Spreads each access over neighbouring lanes, from this one on, which get `bytes` each.
    #[inline]
    pub(crate) fn across_lanes(mut self, bytes: usize) -> Self {
        self.actor.lane_shift = bytes.ilog2();
        self
    }

    /// Fills `data` from `at`.
    #[inline]
    pub(crate) fn read(&mut self, at: Location, data: &mut [u8]) -> Outcome<Holes> {
        self.fetch(at, data, self.launch.checks)
    }

    /// Reads unseen by race detection. An operation that takes its data at its issue does this,
    /// and calls [`touch`](Self::touch) when it completes.
    pub(crate) fn peek(&mut self, at: Location, data: &mut [u8]) -> Outcome<Holes> {
        self.fetch(at, data, false)
    }

    /// Counts as a read of `length` bytes.
    pub(crate) fn touch(&mut self, at: Location, length: usize) -> Outcome {
        self.read(at, &mut SmallVec::<[u8; 256]>::from_elem(0, length)).map(drop)
    }

    #[inline]
    fn fetch(&mut self, at: Location, data: &mut [u8], is_seen: bool) -> Outcome<Holes> {
        let (length, offset) = (data.len(), at.offset as usize);
        self.world.headroom.check()?;
        let raced = match at.region {
            Region::Global => {
                let found = self.launch.heap.find(at.offset, length);
                let found = found.ok_or_else(|| self.out_of_bounds("read", at, length))?;
                let World { global, headroom, .. } = self.world;
                global.make_room(found, length, headroom)?;
                let read = global.read(found, data, is_seen.then_some(&self.actor), headroom);
                read.map(|()| Holes::NONE)
            }
            Region::Parameters => {
                let bytes = self.launch.parameters.get(offset..).and_then(|b| b.get(..length));
                data.copy_from_slice(bytes.ok_or_else(|| self.out_of_bounds("read", at, length))?);
                Ok(Holes::NONE)
            }
            Region::Shared(_) | Region::Tensor(_) | Region::Local => {
                let Some((arena, actor, room)) = self.arena(at, length, false) else {
                    return Err(self.out_of_bounds("read", at, length));
                };
                let noted =
                    if is_seen { arena.note_read(offset, length, actor, room) } else { Ok(()) };
                noted.map(|()| arena.peek(offset, data))
            }
        };
        raced.map_err(|earlier| self.race("read", at, earlier))
    }

    /// Stores `data` at `at`. Global memory holds results, and so takes no undefined byte.
    #[inline]
    pub(crate) fn write(&mut self, at: Location, data: &[u8], holes: &Holes) -> Outcome {
        let length = data.len();
        self.world.headroom.check()?;
        let changed = match at.region {
            Region::Global => {
                let found = self.launch.heap.find(at.offset, length);
                let found = found.ok_or_else(|| self.out_of_bounds("write", at, length))?;
                if found.1.is_constant {
                    return Err(self.read_only(at));
                }
                self.require_defined(holes, "global memory")?;
                let World { global, headroom, .. } = self.world;
                global.make_room(found, length, headroom)?;
                global.write(found, data, self.launch.checks.then_some(&self.actor), headroom)
            }
            Region::Parameters => return Err(self.read_only(at)),
            Region::Shared(_) | Region::Tensor(_) | Region::Local => {
                let Some((arena, actor, room)) = self.arena(at, length, true) else {
                    return Err(self.out_of_bounds("write", at, length));
                };
                arena.write(at.offset as usize, data, holes, actor, room)
            }
        };
        let changed = changed.map_err(|earlier| self.race("write", at, earlier))?;
        self.world.changes += u64::from(changed && at.region != Region::Local);
        Ok(())
    }

    /// Changes `length` bytes in one atomic step, which is strong throughout the device unless the
    /// port is [`strong`](Self::strong) already. Bytes that were undefined stay so.
    pub(crate) fn update(
        &mut self,
        at: Location,
        length: usize,
        change: impl FnOnce(&mut [u8]),
    ) -> Outcome<Holes> {
        if self.actor.access.scope == Scope::Weak {
            self.actor.access.scope = Scope::Device;
        }
        let mut data = SmallVec::<[u8; 32]>::from_elem(0, length);
        // The write stands for the read too: it races with all that the read would.
        let holes = self.peek(at, &mut data)?;
        change(&mut data);
        self.write(at, &data, &holes)?;
        Ok(holes)
    }

    /// Makes `length` bytes of shared or tensor memory undefined, as a new allocation is.
    pub(crate) fn forget(&mut self, at: Location, length: usize, cause: Cause) -> Outcome {
        let (fill, cause) = (self.launch.fill, self.launch.checks.then_some(cause));
        let Some((arena, ..)) = self.arena(at, length, true) else {
            return Err(self.out_of_bounds("write", at, length));
        };
        arena.forget(at.offset as usize..at.offset as usize + length, fill, cause);
        Ok(())
    }

    /// Faults if a byte is undefined; `role` completes "... reaches".
    #[inline]
    pub(crate) fn require_defined(&self, holes: &Holes, role: &str) -> Outcome {
        match holes.find(0..usize::MAX) {
            Some(cause) if self.launch.refuses_undefined() => {
                let what = cause.describe();
                let message = format!("an undefined value reaches {role}: it is from {what}");
                Err(self.violation(cause.fault_kind(), message))
            }
            _ => Ok(()),
        }
    }

    /// The arena that holds all of `length` bytes at `at`.
    #[inline(always)]
    fn arena(
        &mut self,
        at: Location,
        length: usize,
        is_write: bool,
    ) -> Option<(&mut Arena, &Actor<'a>, &mut Headroom)> {
        let launch = self.launch;
        let end = usize::try_from(at.offset).ok()?.checked_add(length)?;
        let arena = match at.region {
            Region::Shared(rank) => {
                let fits = launch.shared.holds(at.offset as usize..end, is_write);
                let block = self.blocks.get_mut(usize::from(rank)).filter(|_| fits)?;
                // Only a thread can be too late: asynchronous work is late on purpose.
                if block.live_warps == 0 && self.stack.is_some() {
                    return None;
                }
                &mut block.shared
            }
            Region::Tensor(rank) => {
                let arena = &mut self.blocks.get_mut(usize::from(rank))?.tensor;
                if arena.bytes.is_empty() {
                    launch.reset(arena, TENSOR_BYTES, Cause::TensorMemory);
                    self.world.headroom.note(TENSOR_BYTES * Arena::COST);
                }
                arena
            }
            Region::Local => {
                let (stacks, top) = self.stack.as_mut()?;
                let in_use = crate::machine::STACK_START as usize..=*top as usize;
                let fits = in_use.contains(&(at.offset as usize)) && in_use.contains(&end);
                stacks.get_mut(usize::from(self.actor.access.lane)).filter(|_| fits)?
            }
            Region::Global | Region::Parameters => return None,
        };
        (end <= arena.bytes.len()).then_some((arena, &self.actor, &mut self.world.headroom))
    }

    fn violation(&self, kind: FaultKind, message: String) -> Violation {
        Violation::new(kind, message).in_lane(usize::from(self.actor.access.lane) % WARP)
    }

    fn has_exited(&self, rank: u8) -> bool {
        let block = self.blocks.get(usize::from(rank));
        self.stack.is_some() && block.is_some_and(|block| block.live_warps == 0)
    }

    fn describe(&self, at: Location) -> String {
        match at.region {
            Region::Shared(rank) if self.has_exited(rank) => {
                format!("{at}, whose block has exited")
            }
            _ => self.launch.describe(at),
        }
    }

    #[cold]
    fn out_of_bounds(&self, verb: &str, at: Location, length: usize) -> Violation {
        let message = format!("{length}-byte {verb} at {}", self.describe(at));
        self.violation(FaultKind::OutOfBounds, message)
    }

    #[cold]
    fn read_only(&self, at: Location) -> Violation {
        let message = format!("write to read-only memory at {}", self.describe(at));
        self.violation(FaultKind::OutOfBounds, message)
    }

    #[cold]
    fn race(&self, verb: &str, at: Location, earlier: Access) -> Violation {
        let manner = |access: &Access| match access.scope {
            _ if access.agent != access.warp => "asynchronous ",
            Scope::Weak => "",
            Scope::Cluster | Scope::Device => "atomic ",
        };
        let is_late = !self.actor.in_program_order;
        let message = format!(
            "nothing orders this {}{verb} and an earlier {}{}, at {}",
            if is_late { "asynchronous " } else { manner(&self.actor.access) },
            manner(&earlier),
            if earlier.is_write { "write" } else { "read" },
            self.describe(at),
        );
        let mut violation = self.violation(FaultKind::Race, message);
        violation.0.earlier = Some(earlier);
        violation
    }
}

impl Launch<'_> {
    /// Names the buffer or variable that `at` is in or near.
    pub(crate) fn describe(&self, at: Location) -> String {
        match at.region {
            Region::Global => self.heap.describe(at.offset),
            Region::Shared(_) => format!("{at} ({})", self.shared.describe(at.offset)),
            Region::Tensor(_) | Region::Local | Region::Parameters => at.to_string(),
        }
    }
}
