//! A block's shared memory exists only from its start to its exit.
//!
//! Its own threads cannot be early or late. Another block's threads can, and so can asynchronous
//! operations. Both are judged by what is ordered before what, and not by this run's timing: the
//! visitor must know that the block has started, and some thread of the block must know of the
//! visit before it exits.

use std::collections::BTreeMap;

use super::{FULL, Launch, Mask, Warp};
use crate::fault::{FaultKind, Outcome, Site, Violation};
use crate::memory::{Location, Port, Region, name};
use crate::race::{Access, Actor, Clock, Grounds, Proxy, Role};

/// The accesses to a block's shared memory that its exit must follow.
#[derive(Default)]
pub(crate) struct Visits {
    /// The latest of some lanes of an agent, among their weak ones or their strong ones.
    latest: BTreeMap<(u16, Mask, bool), (Access, Location)>,
    /// What the warps that have exited knew.
    known: Clock,
    /// The instruction at which the last of them exited.
    exit_pc: u32,
}

impl Port<'_> {
    /// Precedes an access to `length` bytes in the shared memory of the block of `rank`.
    #[inline]
    pub(crate) fn visit(&mut self, rank: u8, actor: &Actor, length: usize) -> Outcome {
        match rank == actor.access.rank && actor.access.proxy != Proxy::Async {
            true => Ok(()),
            false => self.visit_from_outside(rank, actor, length),
        }
    }

    fn visit_from_outside(&mut self, rank: u8, actor: &Actor, length: usize) -> Outcome {
        let Actor { mut access, at, .. } = *actor;
        if self.has_exited(rank) {
            // The access itself reports that, whether or not checks are on.
            return Ok(());
        }
        if !actor.clock.knows_started(rank) {
            let message = format!(
                "this {} is at {}, whose block may not have started: put a cluster barrier before it",
                name(&access),
                self.launch.describe(at)
            );
            return Err(Violation::new(FaultKind::OutOfBounds, message).in_lane(access.lane()));
        }
        // An operation's data tells whether it was waited for. Its signal may go to a block that has
        // no need to wait.
        if access.role == Role::MbarrierUse && access.agent != access.warp {
            return Ok(());
        }
        if let Some(shift) = actor.lane_shift {
            access.lanes = FULL >> (32 - (length >> shift)) << access.lane();
        }
        if let Some(block) = self.blocks.get_mut(usize::from(rank)) {
            let visitor = (access.agent, access.lanes, access.is_strong());
            block.visits.latest.insert(visitor, (access, at));
        }
        Ok(())
    }
}

impl Warp<'_> {
    /// Follows the exit of some of the warp's lanes.
    pub(crate) fn note_exit(&mut self) {
        if self.state.live == 0 && self.needs_every_order() {
            let visits = &mut self.cluster.blocks[usize::from(self.state.rank)].visits;
            self.state.order.release_into(&mut visits.known);
            visits.exit_pc = self.pc;
        }
    }
}

impl Visits {
    /// Faults if the block could have exited before a visit. Its cluster has ended.
    pub(crate) fn check(&self, launch: &Launch) -> Outcome {
        match self.latest.values().find(|(visit, at)| !self.is_known(visit, *at)) {
            Some((visit, at)) => Err(self.outlived(visit, *at, launch)),
            None => Ok(()),
        }
    }

    fn is_known(&self, visit: &Access, at: Location) -> bool {
        // The exit is no thread's in particular, so it has no accesses of its own before it.
        let exit = Actor { at, issued: 0, ..Actor::new(*visit, &self.known) };
        match exit.order(visit, 0) {
            Some(Grounds::Model | Grounds::Custom(_)) => true,
            // It is enough to have seen a signal, or the end of an asynchronous operation.
            Some(Grounds::Execution) => visit.is_strong() || visit.agent != visit.warp,
            None => false,
        }
    }

    #[cold]
    fn outlived(&self, visit: &Access, at: Location, launch: &Launch) -> Violation {
        let advice = match (at.region == Region::Shared(visit.rank), visit.is_write()) {
            (true, false) => {
                "wait for it first, as `cp.async.bulk.wait_group.read` does for a store"
            }
            (true, true) => "wait for it first",
            (false, _) => "make that block wait for it, as a cluster barrier after it does",
        };
        let message = format!(
            "this {} is at {}, whose block may have exited ({}): {advice}",
            name(visit),
            launch.describe(at),
            launch.program.describe_line(self.exit_pc),
        );
        let site = Site { cluster: visit.cluster, warp: visit.warp, pc: visit.pc };
        Violation::new(FaultKind::OutOfBounds, message).at(site, visit.lanes)
    }
}
