//! What the launch before a programmatic one did to global memory.
//!
//! The two may overlap on hardware, until the later one executes `griddepcontrol.wait`. Here the
//! earlier one has always ended, so only its footprint is needed.

use rustc_hash::FxHashSet;

use super::{Location, Overlay, Port, name};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::machine::{Warp, World};
use crate::race::{Actor, Clock, Scope};

/// What a launch leaves for the next to be checked against. Each host thread has a part of it.
#[derive(Default)]
pub(crate) struct Footprint {
    pub(crate) views: Vec<Overlay>,
    /// Whether it let the next one start early. If not, that starts when all its threads have
    /// exited, and only its writes may still be on their way.
    launches_dependents: bool,
    /// The addresses through which it released something to the device.
    flags: FxHashSet<u64>,
}

impl Footprint {
    /// Takes it from a host thread whose clusters have ended.
    pub(crate) fn of(world: &mut World) -> Self {
        let mut view = std::mem::take(&mut world.global);
        if let Some(clock) = world.released_to_dependents.as_ref().filter(|it| !it.is_empty()) {
            view.note_released(clock);
        }
        Self {
            views: vec![view],
            launches_dependents: world.released_to_dependents.is_some(),
            flags: world.released.keys().map(|at| at.offset).collect(),
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.views.extend(other.views);
        self.launches_dependents |= other.launches_dependents;
        self.flags.extend(other.flags);
    }
}

impl Port<'_> {
    /// Precedes an access to `length` bytes of global memory.
    #[inline]
    pub(super) fn follow_predecessor(&self, actor: &Actor, length: usize) -> Outcome {
        match self.launch.predecessor {
            Some(footprint) if !actor.clock.follows_predecessor() => {
                self.avoid(footprint, actor, length)
            }
            Some(_) | None => Ok(()),
        }
    }

    fn avoid(&self, footprint: &Footprint, actor: &Actor, length: usize) -> Outcome {
        let Actor { access, at, .. } = actor;
        let Some(found) = self.launch.heap.find(at.offset, length) else { return Ok(()) };
        if access.scope == Scope::Device && footprint.flags.contains(&at.offset) {
            return Ok(());
        }
        let views = || footprint.views.iter();
        let verb = if views().any(|view| view.has_unreleased_write(found, length)) {
            "writes"
        } else if access.is_write()
            && footprint.launches_dependents
            && views().any(|view| view.has_read(found, length))
        {
            "reads"
        } else {
            return Ok(());
        };
        let message = format!(
            "this {} is of {} bytes at {}, where the kernel before this programmatic one {verb}: \
             put `griddepcontrol.wait` before it",
            name(access),
            length,
            self.launch.describe(*at),
        );
        Err(Violation::new(FaultKind::Race, message).in_lane(access.lane()))
    }
}

impl Warp<'_> {
    /// `griddepcontrol.wait`.
    pub(crate) fn wait_for_predecessor(&mut self) {
        self.state.order.acquire(self.active, &Clock::after_predecessor());
    }

    /// `griddepcontrol.launch_dependents`, which passes on what has been fenced for the device.
    pub(crate) fn launch_dependents(&mut self) {
        let order = &mut self.state.order;
        let fenced = order.release_as(self.active, |claim| claim.released_by_fence(Scope::Device));
        self.world
            .released_to_dependents
            .get_or_insert_default()
            .publish(&fenced, self.cluster.index);
    }

    /// A kernel may wait for a flag of the one before it, in place of `griddepcontrol.wait`. Which
    /// writes the flag covered is no longer known, so it stands for all.
    pub(crate) fn after_read_of_flag(&mut self, lane: usize, at: Location) {
        if self.launch.predecessor.is_some_and(|footprint| footprint.flags.contains(&at.offset)) {
            self.state.order.acquire(1 << lane, &Clock::after_predecessor());
        }
    }
}
