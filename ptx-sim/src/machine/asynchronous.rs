//! Operations that complete after their instruction, and as late as they may.
//!
//! One runs when a thread waits for it, or else when its cluster has nothing better to do. Its
//! accesses are judged by what was ordered before its issue, and only the wait or mbarrier that
//! reports its completion orders anything after them.

use std::rc::Rc;

use super::{Cluster, Launch, Mask, WARP, Warp, World};
use super::{FULL, Mbarrier, lanes_of, mask_where};
use crate::fault::{Outcome, Site};
use crate::memory::{Location, Port, Region};
use crate::race::{Access, Actor, Claim, Clock, Objects, Order, Proxy, Role, Scope};

/// A stream of asynchronous operations. Each thread has one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumCount)]
pub(crate) enum Queue {
    /// `cp.async`.
    Copy,
    /// Bulk copies that complete by group.
    Bulk,
    /// `wgmma`. A wait ends once all four warps of the warpgroup have reached theirs.
    Warpgroup,
    /// The arrivals of `tcgen05.commit`.
    Tensor,
}

impl Queue {
    /// How its operations reach shared and global memory.
    fn access(self) -> (Proxy, Role) {
        match self {
            Self::Copy => (Proxy::Generic, Role::SmallCopy),
            Self::Bulk | Self::Warpgroup | Self::Tensor => (Proxy::Async, Role::Data),
        }
    }
}

/// More operations than this complete unasked, so that a loop with no wait cannot fill the host.
const MAX_PENDING: usize = 4096;

type Work = Rc<dyn Fn(&mut Agent) -> Outcome>;

/// An operation that was issued and has not completed.
#[derive(Clone)]
pub(crate) struct Deferred {
    work: Work,
    lanes: Mask,
    /// Its instruction, at the time of its issue.
    issue: Access,
    /// What each lane knew then.
    order: Rc<Order>,
    /// For each lane, how many groups had been committed before it.
    group: [u32; WARP],
}

/// A warp's operations that wait for a wait.
#[derive(Default)]
pub(crate) struct Queues {
    pending: [Vec<Deferred>; <Queue as strum::EnumCount>::COUNT],
    committed: [[u32; WARP]; <Queue as strum::EnumCount>::COUNT],
    /// Whether a wait has completed a `cp.async`. That then counts as its thread's, not its stream's.
    pub(crate) has_waited_for_copies: bool,
}

/// What stands for asynchronous operations in race detection. Whoever knows that one of a stream
/// has completed knows it of the earlier ones too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stream {
    /// The queue of this warp, or of the warpgroup that it starts.
    Queue(u16, Queue),
    Mbarrier(Location),
    /// The writes of this warp's bulk copies, if only their reads were waited for. A lane's time is
    /// the number of its group, counted from 1.
    BulkWrites(u16),
    /// The `tcgen05` operations that a commit of this warp and lane reports.
    TensorOperations(u16, u8),
}

/// Whose accesses an operation's are.
#[derive(Clone, Copy)]
enum Completion {
    /// Those of a stream, at its next time.
    Stream(Stream),
    /// Those of the threads that wait for it, at this time.
    Waited(u32),
    /// The same for its reads, while its writes are those of [`Stream::BulkWrites`].
    ReadsWaited(u32),
}

/// Operations that complete by themselves, one after the other.
pub(crate) struct Background {
    stream: Stream,
    operations: Vec<Deferred>,
}

/// An asynchronous operation as it completes.
pub(crate) struct Agent<'a> {
    /// The lanes whose part of it completes now.
    pub(crate) lanes: Mask,
    access: Access,
    order: &'a Order,
    /// Whether it runs after the earlier operations of its stream.
    is_pipelined: bool,
    /// See [`Port::late_writer`].
    late_writer: Option<(u16, u32)>,
    pub(crate) cluster: &'a mut Cluster,
    world: &'a mut World,
    launch: &'a Launch<'a>,
}

impl Agent<'_> {
    /// Memory as the operation accesses it on behalf of `lane`.
    pub(crate) fn memory(&mut self, lane: usize) -> Port<'_> {
        let access = Access { lanes: 1 << lane, ..self.access };
        let actor = Actor::new(access, self.order.clock(lane));
        Port {
            actor: Actor { issued: self.order.time(), is_pipelined: self.is_pipelined, ..actor },
            late_writer: self.late_writer,
            stack: None,
            blocks: &mut self.cluster.blocks,
            world: self.world,
            launch: self.launch,
        }
    }

    fn first_lane(&self) -> usize {
        self.lanes.trailing_zeros() as usize
    }

    /// Reports `bytes` as transferred to an mbarrier, whose phase then orders the operation.
    pub(crate) fn complete_tx(&mut self, mbarrier: Location, bytes: u32) -> Outcome {
        // `st.async` and `red.async` are the only ones here that release their thread's past too.
        let releases_past = self.access.proxy == Proxy::Generic;
        self.signal(self.first_lane(), mbarrier, releases_past)?.transact(-i64::from(bytes))
    }

    /// Arrives once at an mbarrier, whose phase then orders the operation, its stream so far, and
    /// what came before its issue.
    pub(crate) fn arrive(&mut self, mbarrier: Location) -> Outcome {
        self.signal(self.first_lane(), mbarrier, true)?.arrive(1)
    }

    /// Arrives once for `lane`. The phase then orders the stream so far, and nothing of the thread.
    pub(crate) fn arrive_for(&mut self, lane: usize, mbarrier: Location) -> Outcome {
        self.signal(lane, mbarrier, false)?.arrive(1)
    }

    /// Has the mbarrier's phase also order the small copies that `lane` had waited for.
    pub(crate) fn release_waited_copies(&mut self, lane: usize, mbarrier: Location) -> Outcome {
        let claim = Claim { objects: Objects::SmallCopies, ..Claim::ORDERED };
        let copies = Clock::of(claim, self.access.warp, 1 << lane, self.order.time());
        self.cluster.mbarrier(mbarrier)?.release(&copies, false, Scope::Block);
        Ok(())
    }

    fn signal(&mut self, lane: usize, at: Location, releases_past: bool) -> Outcome<&mut Mbarrier> {
        self.world.changes += 1;
        self.memory(lane).use_mbarrier(at)?;
        if let Some(inspector) = &mut self.world.inspector {
            inspector.complete(self.access.site(), at, self.cluster);
        }
        let rule = |claim: Claim| if releases_past { claim.known() } else { claim.executed() };
        let mut clock = self.order.past(1 << lane, rule);
        // Each lane has small copies of its own, though the warp's share an agent.
        let lanes = if self.access.role == Role::SmallCopy { 1 << lane } else { FULL };
        clock.include(self.access.agent, lanes, self.access.time);
        let is_remote = at.region != Region::Shared(self.access.rank);
        let mbarrier = self.cluster.mbarrier(at)?;
        mbarrier.release(&clock, is_remote, Scope::Cluster);
        Ok(mbarrier)
    }
}

impl Deferred {
    fn run(
        &self,
        by: Completion,
        cluster: &mut Cluster,
        world: &mut World,
        launch: &Launch,
    ) -> Outcome {
        let Access { warp, pc, .. } = self.issue;
        let (agent, time) = match by {
            Completion::Stream(stream) => cluster.tick(stream),
            Completion::Waited(time) | Completion::ReadsWaited(time) => (warp, time),
        };
        let late_writer = matches!(by, Completion::ReadsWaited(_)).then(|| {
            let (agent, _) = cluster.tick(Stream::BulkWrites(warp));
            (agent, self.group[self.issue.lane()] + 1)
        });
        let is_pipelined = matches!(by, Completion::Stream(Stream::Queue(_, Queue::Warpgroup)));
        let site = Site { cluster: cluster.index, warp, pc };
        let mut agent = Agent {
            lanes: self.lanes,
            access: Access { agent, time, ..self.issue },
            order: &self.order,
            is_pipelined,
            late_writer,
            cluster,
            world,
            launch,
        };
        (self.work)(&mut agent).map_err(|violation| violation.at(site, self.lanes))
    }
}

impl Cluster {
    /// The agent of `stream`, and the time of its next operation.
    pub(crate) fn tick(&mut self, stream: Stream) -> (u16, u32) {
        let next = (self.warps + self.streams.len()).min(u16::MAX.into()) as u16;
        let (agent, time) = self.streams.entry(stream).or_insert((next, 0));
        *time += 1;
        (*agent, *time)
    }

    /// Completes background work until no more is left than is allowed.
    pub(crate) fn shed(&mut self, world: &mut World, launch: &Launch) -> Outcome {
        let mut pending: usize = self.background.iter().map(|work| work.operations.len()).sum();
        while pending > MAX_PENDING {
            pending -= self.background[0].operations.len();
            self.complete(0, world, launch)?;
        }
        Ok(())
    }

    /// Completes the oldest background work of the stream that the one at `index` is in.
    pub(crate) fn complete(&mut self, index: usize, world: &mut World, launch: &Launch) -> Outcome {
        let stream = self.background[index].stream;
        let oldest = self.background.iter().position(|other| other.stream == stream);
        let work = oldest.and_then(|oldest| self.background.remove(oldest));
        let mut operations = work.into_iter().flat_map(|work| work.operations);
        let by = Completion::Stream(stream);
        operations.try_for_each(|operation| operation.run(by, self, world, launch))
    }
}

impl Warp<'_> {
    fn issue(&mut self, (proxy, role): (Proxy, Role), group: [u32; WARP], work: Work) -> Deferred {
        let issue = Access { proxy, role, ..self.access(self.first_lane()) };
        let mut order = self.state.order.snapshot();
        if issue.is_collective {
            // It is one operation of the warp, and follows whatever any lane knows.
            order.synchronize(FULL);
        }
        let bytes = size_of::<Deferred>() + size_of_val(&*work);
        self.world.headroom.note(bytes + Clock::rough_bytes(self.cluster.warps));
        Deferred { work, lanes: self.active, issue, order: Rc::new(order), group }
    }

    /// Adds an operation of the active lanes to their open group.
    pub(crate) fn defer(&mut self, queue: Queue, work: impl Fn(&mut Agent) -> Outcome + 'static) {
        let group = self.state.queues.committed[queue as usize];
        let operation = self.issue(queue.access(), group, Rc::new(work));
        self.state.queues.pending[queue as usize].push(operation);
        if self.state.queues.pending[queue as usize].len() > MAX_PENDING {
            self.abandon(queue);
        }
    }

    /// Closes the active lanes' open group.
    pub(crate) fn commit(&mut self, queue: Queue) {
        let committed = &mut self.state.queues.committed[queue as usize];
        lanes_of(self.active).for_each(|lane| committed[lane] += 1);
    }

    /// Lets all that the active lanes have in `queue` complete unattended, and then `work`, which
    /// tells an mbarrier.
    pub(crate) fn signal_after(
        &mut self,
        queue: Queue,
        work: impl Fn(&mut Agent) -> Outcome + 'static,
    ) {
        let mut operations = self.take_due(queue, None);
        operations.push(self.issue(queue.access(), [0; WARP], Rc::new(work)));
        self.cluster.background.push_back(Background { stream: self.stream(queue), operations });
    }

    /// Starts an operation that completes unattended, and tells `mbarrier`.
    pub(crate) fn start(
        &mut self,
        mbarrier: Location,
        proxy: Proxy,
        work: impl Fn(&mut Agent) -> Outcome + 'static,
    ) {
        let operations = vec![self.issue((proxy, Role::Data), [0; WARP], Rc::new(work))];
        let stream = Stream::Mbarrier(mbarrier);
        self.cluster.background.push_back(Background { stream, operations });
    }

    fn stream(&self, queue: Queue) -> Stream {
        let within_group = match queue {
            Queue::Warpgroup => self.state.index % 4,
            Queue::Copy | Queue::Bulk | Queue::Tensor => 0,
        };
        Stream::Queue(self.state.id - u16::from(within_group), queue)
    }

    /// Removes what the active lanes have in `queue`: all, or the closed groups but the `newest`.
    fn take_due(&mut self, queue: Queue, newest: Option<u32>) -> Vec<Deferred> {
        let Queues { pending, committed, .. } = &mut self.state.queues;
        let committed = &committed[queue as usize];
        let mut due = Vec::new();
        pending[queue as usize].retain_mut(|operation| {
            let age = |lane: usize| committed[lane] - operation.group[lane];
            let old = newest.map_or(FULL, |newest| mask_where(|lane| age(lane) > newest));
            let lanes = operation.lanes & self.active & old;
            if lanes != 0 {
                due.push(Deferred { lanes, ..operation.clone() });
            }
            operation.lanes &= !lanes;
            operation.lanes != 0
        });
        due
    }

    /// Completes what [`take_due`](Self::take_due) gives.
    fn complete_due(&mut self, queue: Queue, newest: Option<u32>, by: Completion) -> Outcome {
        let stream = self.stream(queue);
        while let Some(at) = self.cluster.background.iter().position(|work| work.stream == stream) {
            self.cluster.complete(at, self.world, self.launch)?;
        }
        let due = self.take_due(queue, newest);
        self.state.queues.has_waited_for_copies |= queue == Queue::Copy && !due.is_empty();
        due.iter()
            .try_for_each(|operation| operation.run(by, self.cluster, self.world, self.launch))
    }

    /// Waits until the active lanes' bulk groups, but for the `newest`, have read their sources.
    pub(crate) fn wait_for_bulk_reads(&mut self, newest: u32) -> Outcome {
        let by = Completion::ReadsWaited(self.state.order.time());
        self.complete_due(Queue::Bulk, Some(newest), by)?;
        self.observe(Queue::Bulk);
        Ok(())
    }

    /// Orders the writes of the groups, but for the `newest`, whose reads were waited for earlier.
    fn observe_bulk_writes(&mut self, newest: u32) {
        if let Some(&(agent, _)) = self.cluster.streams.get(&Stream::BulkWrites(self.state.id)) {
            let committed = &self.state.queues.committed[Queue::Bulk as usize];
            for (lanes, groups) in super::groups(self.active, *committed) {
                let time = groups.saturating_sub(newest);
                self.state.order.acquire(lanes, &Clock::of(Claim::ORDERED, agent, lanes, time));
            }
        }
    }

    /// Completes the active lanes' operations: all, or the closed groups but the `newest`.
    pub(crate) fn drain(&mut self, queue: Queue, newest: Option<u32>) -> Outcome {
        let by = match queue {
            Queue::Warpgroup => Completion::Stream(self.stream(queue)),
            Queue::Copy | Queue::Bulk | Queue::Tensor => {
                Completion::Waited(self.state.order.time())
            }
        };
        self.complete_due(queue, newest, by)?;
        if queue == Queue::Bulk {
            self.observe_bulk_writes(newest.unwrap_or(0));
        }
        self.observe(queue);
        Ok(())
    }

    /// Orders what the stream of `queue` has completed before the active lanes' next steps.
    pub(crate) fn observe(&mut self, queue: Queue) {
        if let Some(&(agent, time)) = self.cluster.streams.get(&self.stream(queue)) {
            self.state.order.acquire(self.active, &Clock::of(Claim::ORDERED, agent, FULL, time));
        }
    }

    /// Hands what an exiting warp never waited for to the background.
    pub(crate) fn abandon_queues(&mut self) {
        use Queue::*;
        for queue in [Copy, Bulk, Warpgroup, Tensor] {
            self.abandon(queue);
        }
    }

    fn abandon(&mut self, queue: Queue) {
        let pending = &mut self.state.queues.pending[queue as usize];
        if !pending.is_empty() {
            let operations = std::mem::take(pending);
            let stream = self.stream(queue);
            self.cluster.background.push_back(Background { stream, operations });
        }
    }
}
