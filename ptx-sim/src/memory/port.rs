//! Accesses to memory, checked for bounds, races and undefined bytes.
//!
//! Alignment is the instruction's business: see [`Location::aligned`].

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use super::undefined::Store;
use super::{Allocation, Arena, Headroom, Holes, Location, Pool, Region, conflict};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::machine::{Block, Cause, Launch, Mask, Setback, World};
use crate::race::{Access, Action, Actor, Conflict, Proxy, Role, Scope};

const TENSOR_BYTES: usize = 128 * 512 * 4;

/// Memory as one thread or asynchronous operation reaches it.
pub(crate) struct Port<'a> {
    pub(crate) actor: Actor<'a>,
    /// The agent and time of its writes, if they complete later than its reads.
    pub(crate) late_writer: Option<(u16, u32)>,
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
        self.actor.lane_shift = Some(bytes.ilog2() as u8);
        self
    }

    /// Makes each access that of all of `lanes`, which must have the same clock.
    #[inline]
    pub(crate) fn in_lanes(mut self, lanes: Mask) -> Self {
        self.actor.access.lanes = lanes;
        self
    }

    #[inline]
    pub(crate) fn through(mut self, proxy: Proxy) -> Self {
        self.actor.access.proxy = proxy;
        self
    }

    #[inline]
    pub(crate) fn in_role(mut self, role: Role) -> Self {
        self.actor.access.role = role;
        self
    }

    /// Makes its [updates](Self::update) tell the thread what was there.
    #[inline]
    pub(crate) fn returning(mut self) -> Self {
        self.actor.access.action = Action::Update;
        self
    }

    /// Counts as an arrival at the mbarrier at `at`, or as any other use of it.
    pub(crate) fn use_mbarrier(self, at: Location) -> Outcome {
        self.strong(Scope::Cluster).through(Proxy::Generic).in_role(Role::MbarrierUse).touch(at, 8)
    }

    /// Who does `action` at `at`. The shadow leaves a conflict that is only a warning in `warning`.
    #[inline]
    fn actor_at<'b>(
        &self,
        at: Location,
        action: Action,
        warning: &'b Cell<Option<Conflict>>,
    ) -> Actor<'b>
    where
        'a: 'b,
    {
        let mut access = Access { action, ..self.actor.access };
        if let Some((agent, time)) = self.late_writer.filter(|_| access.is_write()) {
            (access.agent, access.time) = (agent, time);
        }
        // A run of lanes that fails is done again lane by lane. So where a warning makes it fail,
        // its write must not first replace the access that it conflicts with.
        let stops_at_warning = self.launch.strict && self.actor.lane_shift.is_some();
        Actor { access, at, warning: (!stops_at_warning).then_some(warning), ..self.actor }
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
        let length = data.len();
        let offset = at.offset as usize;
        self.world.headroom.check()?;
        let warning = Cell::new(None);
        let actor = self.actor_at(at, Action::Read, &warning);
        let raced = match at.region {
            Region::Global if !Pool::spans(at.offset) => {
                let found = self.launch.heap.find(at.offset, length);
                let found = found.ok_or_else(|| self.out_of_bounds("read", at, length))?;
                self.follow_predecessor(&actor, length)?;
                let World { global, headroom, isolated, assumptions, .. } = self.world;
                global.make_room(found, length, headroom)?;
                let read = if !assumptions.buffer_is_simple(found.0) {
                    let actor = Actor { isolated, ..actor };
                    global.read(found, data, is_seen.then_some(&actor), headroom)
                } else if !actor.access.is_strong() && global.read_marking(found, data, headroom) {
                    Ok(())
                } else {
                    return Err(self.world.set_back(Setback::Buffer(found.0)));
                };
                read.map(|()| global.holes(found, length))
            }
            Region::Parameters => {
                let bytes = self.launch.parameters.get(offset..).and_then(|b| b.get(..length));
                data.copy_from_slice(bytes.ok_or_else(|| self.out_of_bounds("read", at, length))?);
                Ok(Holes::NONE)
            }
            Region::Global | Region::Shared(_) | Region::Tensor(_) | Region::Local => {
                if let (Region::Shared(rank), true) = (at.region, is_seen) {
                    self.visit(rank, &actor, length)?;
                }
                let Some((arena, offset, room)) = self.arena(at, length, false) else {
                    return Err(self.out_of_bounds("read", at, length));
                };
                if is_seen
                    && arena.is_marked()
                    && !(is_plain(&actor) && arena.mark_read(offset, length))
                {
                    return Err(self.world.set_back(Setback::SharedMemory));
                }
                let noted =
                    if is_seen { arena.note_read(offset, length, &actor, room) } else { Ok(()) };
                noted.map(|()| arena.peek(offset, data))
            }
        };
        let mut holes = self.settle(raced, &actor)?;
        if self.world.raced_loads.is_some() {
            self.add_guesses(at, length, &mut holes);
        }
        Ok(holes)
    }

    /// Stores `data` at `at`, with its undefined bits.
    #[inline]
    pub(crate) fn write(&mut self, at: Location, data: &[u8], holes: &Holes) -> Outcome {
        self.store(at, data, holes, Action::Write)
    }

    #[inline]
    fn store(&mut self, at: Location, data: &[u8], holes: &Holes, action: Action) -> Outcome {
        let length = data.len();
        self.world.headroom.check()?;
        let holes = match self.world.raced_loads {
            Some(_) => &self.set_guesses_aside(at, length, holes)?,
            None => holes,
        };
        if at.region == Region::Global && !holes.is_empty() {
            self.require_unwritten(holes)?;
        }
        let warning = Cell::new(None);
        let loads = RefCell::default();
        let earlier_loads = self.world.raced_loads.is_some().then_some(&loads);
        let actor = Actor { earlier_loads, ..self.actor_at(at, action, &warning) };
        let changed = match at.region {
            Region::Global if !Pool::spans(at.offset) => {
                let found = self.launch.heap.find(at.offset, length);
                let found = found.ok_or_else(|| self.out_of_bounds("write", at, length))?;
                if found.1.is_constant {
                    return Err(self.read_only(at));
                }
                self.follow_predecessor(&actor, length)?;
                let World { global, headroom, isolated, assumptions, .. } = self.world;
                global.make_room(found, length, headroom)?;
                let written = if !assumptions.buffer_is_simple(found.0) {
                    let actor = Actor { isolated, ..actor };
                    global.write(found, data, self.launch.checks.then_some(&actor), headroom)
                } else if !actor.access.is_strong() && global.write_marking(found, data, headroom) {
                    Ok(true)
                } else {
                    return Err(self.world.set_back(Setback::Buffer(found.0)));
                };
                if written.is_ok() && (!holes.is_empty() || global.may_be_undefined(found.1)) {
                    self.keep_holes(found, length, holes);
                }
                written
            }
            Region::Parameters => return Err(self.read_only(at)),
            Region::Global | Region::Shared(_) | Region::Tensor(_) | Region::Local => {
                if let (Region::Shared(rank), true) = (at.region, self.launch.checks) {
                    self.visit(rank, &actor, length)?;
                }
                let Some((arena, offset, room)) = self.arena(at, length, true) else {
                    return Err(self.out_of_bounds("write", at, length));
                };
                if arena.is_marked() && !(is_plain(&actor) && arena.mark_written(offset, length)) {
                    return Err(self.world.set_back(Setback::SharedMemory));
                }
                arena.write(offset, data, holes, &actor, room)
            }
        };
        if let Some(loads) = earlier_loads {
            self.remember_loads(loads.take(), &actor, length)?;
        }
        let changed = self.settle(changed, &actor)?;
        if let Some(inspector) = &mut self.world.inspector {
            inspector.write(&actor, data, holes, self.launch);
        }
        self.world.changes += u64::from(changed && at.region != Region::Local);
        Ok(())
    }

    /// Faults unless the undefined bits may go to global memory, as padding may.
    #[cold]
    fn require_unwritten(&self, holes: &Holes) -> Outcome {
        let mut causes = holes.iter().map(|(_, hole)| hole.cause);
        let cause = causes.find(|cause| !cause.is_unwritten());
        self.refuse_undefined(cause, holes.origin, "global memory")
    }

    /// Records the undefined bits of a write to a buffer, and who wrote them.
    #[cold]
    fn keep_holes(&mut self, found: (usize, &Allocation, usize), length: usize, holes: &Holes) {
        let holes = if self.launch.checks { holes } else { &Holes::NONE };
        let lane = self.actor.access.lane() as u8;
        let mut store = Store {
            launch: self.launch.record.clone(),
            site: self.actor.access.site(),
            cause: Cause::Unspecified,
            origin: holes.origin,
        };
        let World { global, headroom, .. } = self.world;
        global.set_holes(found, length, holes, (lane, &mut store), headroom);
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
        let returns = self.actor.access.action == Action::Update;
        self.store(at, &data, &holes, if returns { Action::Update } else { Action::Reduce })?;
        Ok(holes)
    }

    /// Makes `length` bytes of shared or tensor memory undefined, as a new allocation is.
    pub(crate) fn forget(&mut self, at: Location, length: usize, cause: Cause) -> Outcome {
        let fill = self.launch.fill;
        let cause = self.launch.checks.then_some(cause);
        let Some((arena, ..)) = self.arena(at, length, true) else {
            return Err(self.out_of_bounds("write", at, length));
        };
        arena.forget(at.offset as usize..at.offset as usize + length, fill, cause);
        Ok(())
    }

    /// Faults if a byte is undefined; `role` completes "... reaches".
    #[inline]
    pub(crate) fn require_defined(&self, holes: &Holes, role: &str) -> Outcome {
        self.refuse_undefined(holes.find(0..usize::MAX), holes.origin, role)
    }

    #[inline]
    fn refuse_undefined(&self, cause: Option<Cause>, origin: Option<u32>, role: &str) -> Outcome {
        match cause {
            Some(cause) if self.launch.refuses_undefined() => {
                let access = &self.actor.access;
                let fault =
                    self.world.undefined_fault((cause, origin), role, access.site(), self.launch);
                Err(fault.in_lane(access.lane()))
            }
            Some(_) | None => Ok(()),
        }
    }

    /// The arena that holds all of `length` bytes at `at`, and where in it they start.
    #[inline(always)]
    fn arena(
        &mut self,
        at: Location,
        length: usize,
        is_write: bool,
    ) -> Option<(&mut Arena, usize, &mut Headroom)> {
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
                    // It has no shadow: `tcgen05` orders whole operations, not bytes.
                    let cause = launch.checks.then_some(Cause::TensorMemory);
                    arena.forget(0..TENSOR_BYTES, launch.fill, cause);
                    self.world.headroom.note(TENSOR_BYTES * Arena::COST);
                }
                arena
            }
            Region::Local => {
                let (stacks, top) = self.stack.as_mut()?;
                let in_use = crate::machine::STACK_START as usize..=*top as usize;
                let fits = in_use.contains(&(at.offset as usize)) && in_use.contains(&end);
                stacks.get_mut(self.actor.access.lane()).filter(|_| fits)?
            }
            Region::Global => {
                // If clusters are taken to be independent, this fails, and the launch starts again.
                self.world.pool(launch).ok()?;
                let (block, offset) = self.world.pool.as_mut()?.find(at.offset)?;
                let fits = offset + length <= block.bytes.len();
                return fits.then_some((block, offset, &mut self.world.headroom));
            }
            Region::Parameters => return None,
        };
        (end <= arena.bytes.len()).then_some((arena, at.offset as usize, &mut self.world.headroom))
    }

    fn violation(&self, kind: FaultKind, message: String) -> Violation {
        Violation::new(kind, message).in_lane(self.actor.access.lane())
    }

    /// Whether a thread comes too late for the block of `rank`.
    pub(crate) fn has_exited(&self, rank: u8) -> bool {
        let block = self.blocks.get(usize::from(rank));
        self.stack.is_some() && block.is_some_and(|block| block.live_warps == 0)
    }

    pub(crate) fn describe(&self, at: Location) -> String {
        match at.region {
            Region::Global if Pool::spans(at.offset) => {
                self.world.pool.as_ref().unwrap_or(self.launch.pool).describe(at.offset)
            }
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

    /// Reports the conflict that an access met, if any: as an error, or as a warning.
    #[inline]
    fn settle<T>(&mut self, outcome: Result<T, Conflict>, actor: &Actor) -> Outcome<T> {
        let result = outcome.map_err(|conflict| self.conflict(conflict, actor))?;
        if let Some(conflict) = actor.warning.and_then(Cell::get) {
            self.warn(conflict, actor)?;
        }
        Ok(result)
    }

    #[cold]
    pub(super) fn conflict(&self, conflict: Conflict, actor: &Actor) -> Violation {
        conflict::violation(conflict, &actor.access, actor.at.region, &self.describe(actor.at))
    }

    #[cold]
    fn warn(&mut self, conflict: Conflict, actor: &Actor) -> Outcome {
        let site = actor.access.site();
        // A kernel that relies on a custom does so at every turn, and words are slow.
        if self.world.warnings.covers(site, conflict.flaw.kind()) {
            return Ok(());
        }
        let violation = self.conflict(conflict, actor).at(site, 1 << conflict.lane);
        self.world.warn(violation, self.launch)
    }
}

/// Whether it is a thread's weak access to the shared memory of its own block, as data. A barrier of
/// the block is all that such accesses need between them.
fn is_plain(actor: &Actor) -> bool {
    let Access { agent, warp, rank, scope, proxy, role, .. } = actor.access;
    agent == warp
        && actor.at.region == Region::Shared(rank)
        && (scope, proxy, role) == (Scope::Weak, Proxy::Generic, Role::Data)
}

impl Launch<'_> {
    /// Names the buffer or variable that `at` is in or near.
    pub(crate) fn describe(&self, at: Location) -> String {
        match at.region {
            Region::Global if Pool::spans(at.offset) => format!("{at}, in memory from `malloc`"),
            Region::Global => self.heap.describe(at.offset),
            Region::Shared(_) => format!("{at} ({})", self.shared.describe(at.offset)),
            Region::Tensor(_) | Region::Local | Region::Parameters => at.to_string(),
        }
    }
}
