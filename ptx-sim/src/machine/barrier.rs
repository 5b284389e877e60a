//! The barriers of a block and of a cluster. A thread that has exited counts as arrived.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::barrier_rules::{BarrierRules, NAMED_BARRIERS};
use super::{Block, Launch, Mask, WARP, Warp, lanes_of, mask_where};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::inspect::Meeting;
use crate::race::{Access, Clock, Scope, Stage};

/// What a barrier gives the warps that waited.
#[derive(Default)]
pub(crate) struct Release {
    pub(crate) clock: Clock,
    /// How many threads brought a true predicate, and how many a false one.
    pub(crate) votes: [u32; 2],
    /// One bit for each warp that arrived.
    pub(crate) warps: u32,
    /// Whether it waited for every warp of the block that had not exited.
    pub(crate) is_for_all: bool,
    /// Whether some warp arrived and went on without waiting.
    pub(crate) has_passers: bool,
}

/// Filled when the barrier opens.
pub(crate) type Ticket = Rc<OnceCell<Release>>;

/// Whom a barrier waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// Each of these warps.
    Warps(u32),
    /// Any so many warps.
    Count(u32),
}

struct Gathering {
    /// Below 16, a barrier that PTX names; above, a warpgroup's.
    number: u32,
    wants: Arrival,
    first: Access,
    warps: u32,
    count: u32,
    release: Release,
    ticket: Ticket,
}

/// The barriers of a block at which some warps have arrived.
#[derive(Default)]
pub(crate) struct Barriers {
    open: Vec<Gathering>,
    /// What exited warps did, which a barrier of the whole block orders too.
    exited: Clock,
    pub(super) rules: BarrierRules,
}

impl Block {
    /// Opens the barriers that wait for no one else.
    fn open_barriers(&mut self, launch: &Launch) -> Outcome {
        let Some(all_waited) = self.barriers.open_complete(self.live_warps)? else { return Ok(()) };
        self.age_exchanges(launch);
        if all_waited {
            self.shared.end_phase();
        }
        Ok(())
    }
}

impl Barriers {
    /// If one of them was for the whole block, it returns whether every warp waited there.
    fn open_complete(&mut self, live_warps: u32) -> Outcome<Option<bool>> {
        let mut all_waited = None;
        let is_complete = |gathering: &mut Gathering| match gathering.wants {
            Arrival::Warps(warps) => warps & live_warps & !gathering.warps == 0,
            Arrival::Count(count) => gathering.count >= count,
        };
        for mut gathering in self.open.extract_if(.., is_complete) {
            if gathering.wants == Arrival::Warps(u32::MAX) {
                gathering.release.clock.join(&self.exited);
                gathering.release.is_for_all = true;
                all_waited = Some(!gathering.release.has_passers);
            }
            gathering.release.warps = gathering.warps;
            self.rules.note_opening(gathering.number)?;
            gathering.ticket.get_or_init(|| gathering.release);
        }
        Ok(all_waited)
    }

    /// Faults if warps gave a barrier different counts. It is for when no more can arrive.
    pub(crate) fn require_agreement(&self) -> Outcome {
        self.rules.require_agreement()
    }

    /// Says how far the barrier that will fill `ticket` has come.
    pub(crate) fn describe(&self, ticket: &Ticket, live_warps: u32) -> Option<String> {
        let gathering = self.open.iter().find(|open| Rc::ptr_eq(&open.ticket, ticket))?;
        let wanted = match gathering.wants {
            Arrival::Warps(warps) => (warps & live_warps | gathering.warps).count_ones(),
            Arrival::Count(count) => count,
        };
        let name = match gathering.number {
            number @ ..NAMED_BARRIERS => format!("barrier {number}"),
            _ => "the rest of the warpgroup".to_owned(),
        };
        Some(format!("{name}, where {} of {wanted} warps have arrived", gathering.count))
    }
}

#[derive(Default)]
pub(crate) struct ClusterBarrier {
    /// The cluster's threads that have not exited.
    live: u32,
    /// Those of them that have yet to arrive in this phase.
    missing: u32,
    phase: u32,
    gathered: ClusterRelease,
    completed: ClusterRelease,
}

/// What the arrivals at a cluster's barrier have released.
#[derive(Clone, Default)]
struct ClusterRelease {
    to_cluster: Clock,
    /// By rank, what fences with the scope `.cta` add for the threads of their own block.
    to_block: BTreeMap<u8, Clock>,
}

impl ClusterBarrier {
    pub(crate) fn new(threads: u32) -> Self {
        Self { live: threads, missing: threads, ..Self::default() }
    }

    fn count(&mut self, threads: u32) {
        self.missing -= threads;
        if self.missing == 0 {
            (self.phase, self.missing) = (self.phase + 1, self.live);
            self.completed.clone_from(&self.gathered);
        }
    }
}

/// A warp's part in the cluster barrier.
#[derive(Default)]
pub(crate) struct ClusterArrivals {
    /// How often each lane has arrived.
    counts: [u32; WARP],
    /// The lanes that have arrived and not yet waited.
    unwaited: Mask,
}

impl Warp<'_> {
    /// Counts the warp as arrived at one of its block's barriers. A named one takes all that it knows.
    pub(crate) fn arrive(&mut self, number: u32, wants: Arrival, own: Release) -> Outcome<Ticket> {
        let first = self.moment();
        let block = &mut self.cluster.blocks[usize::from(self.state.rank)];
        let Barriers { open, rules, .. } = &mut block.barriers;
        if let Some(rival) = open.iter().find(|open| open.number == number && open.wants != wants) {
            rules.note_dispute(number, rival.first, first);
            if !self.launch.checks {
                rules.require_agreement()?;
            }
        }
        let at = open.iter().position(|open| (open.number, open.wants) == (number, wants));
        let at = at.unwrap_or_else(|| {
            let (release, ticket) = Default::default();
            open.push(Gathering { number, wants, first, warps: 0, count: 0, release, ticket });
            open.len() - 1
        });
        let gathering = &mut open[at];
        gathering.warps |= 1 << self.state.index;
        gathering.count += 1;
        if number < NAMED_BARRIERS {
            self.state.order.release_into(&mut gathering.release.clock);
        }
        gathering.release.votes.iter_mut().zip(own.votes).for_each(|(all, own)| *all += own);
        gathering.release.has_passers |= own.has_passers;
        let ticket = gathering.ticket.clone();
        block.open_barriers(self.launch)?;
        Ok(ticket)
    }

    pub(crate) fn arrive_in_cluster(&mut self, releases: bool) -> Outcome {
        self.check_skipped(self.pc, 1 << self.state.index)?;
        self.inspect(|it, warp| it.arrive(warp, Meeting::Cluster, warp.cluster.barrier.phase));
        let arrivals = &mut self.state.cluster_arrivals;
        let barrier = &mut self.cluster.barrier;
        if arrivals.unwaited & self.active != 0 {
            let message = "a thread arrives at the cluster's barrier twice with no wait between";
            return Err(Violation::new(FaultKind::DivergentBarrier, message));
        }
        arrivals.unwaited |= self.active;
        lanes_of(self.active).for_each(|lane| arrivals.counts[lane] += 1);
        let order = &mut self.state.order;
        let ClusterRelease { to_cluster, to_block } = &mut barrier.gathered;
        if releases {
            to_cluster.join(&order.release(self.active));
        } else {
            to_cluster.join(&order.release_relaxed(self.active, Scope::Cluster));
            let fenced = order.release_as(self.active, |claim| {
                claim
                    .released_by_fence(Scope::Block)
                    .filter(|_| claim.stage == Stage::Fenced(Scope::Block))
            });
            to_block.entry(self.state.rank).or_default().join(&fenced);
        }
        barrier.count(self.active.count_ones());
        self.world.changes += 1;
        Ok(())
    }

    /// Ends the wait for the cluster's barrier, if it can.
    pub(crate) fn try_wait_in_cluster(&mut self) -> bool {
        let arrivals = &mut self.state.cluster_arrivals;
        let barrier = &self.cluster.barrier;
        let is_over = self.active & !arrivals.unwaited == 0
            && lanes_of(self.active).all(|lane| arrivals.counts[lane] <= barrier.phase);
        if is_over {
            arrivals.unwaited &= !self.active;
            let ClusterRelease { to_cluster, to_block } = &barrier.completed;
            for clock in std::iter::once(to_cluster).chain(to_block.get(&self.state.rank)) {
                self.state.order.acquire(self.active, clock);
            }
        }
        let phase = barrier.phase;
        self.inspect(|it, warp| it.test(warp, Meeting::Cluster, phase, is_over));
        is_over
    }

    /// Ends the active lanes' threads.
    pub(crate) fn exit(&mut self) -> Outcome {
        let arrivals = &self.state.cluster_arrivals;
        let barrier = &mut self.cluster.barrier;
        let due = self.active & mask_where(|lane| arrivals.counts[lane] <= barrier.phase);
        barrier.live -= self.active.count_ones();
        barrier.count(due.count_ones());
        self.state.live &= !self.active;
        self.world.changes += 1;
        if self.state.live == 0 {
            self.abandon_queues();
            let needs_every_order = self.needs_every_order();
            let block = &mut self.cluster.blocks[usize::from(self.state.rank)];
            block.live_warps &= !(1 << self.state.index);
            if needs_every_order || block.barriers.rules.has_turns() {
                self.state.order.release_into(&mut block.barriers.exited);
            }
            block.open_barriers(self.launch)?;
        }
        Ok(())
    }
}
