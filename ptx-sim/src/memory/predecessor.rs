//! What the launch before a programmatic one did to global memory.
//!
//! The two may overlap on hardware, until the later one executes `griddepcontrol.wait`. Here the
//! earlier one has always ended, so only its footprint is needed.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Location, Overlay, Port, name};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::machine::{FULL, Setback, Warp, World};
use crate::race::{Access, Actor, Claim, Clock, Custom, Grounds, Scope};

/// What the flags of the launch before have released. Which writes those were is no longer known,
/// so this one access, of a cluster that no grid has, stands for all of them.
fn flagged() -> Access {
    Access { cluster: u32::MAX, time: 1, lanes: FULL, ..Access::default() }
}

/// Some bytes of global memory, and what a launch did to them.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accessed {
    pub addresses: Range<u64>,
    /// Whether it wrote them. It may have read them too.
    pub is_write: bool,
    /// Whether an atomic or another strong access reached them. A weak one may have, too.
    pub is_strong: bool,
}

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

    /// What a strong read of `at` finds released by that launch. A kernel may wait for such a flag, in
    /// place of `griddepcontrol.wait`.
    pub(crate) fn released_through(&self, at: Location) -> Option<Clock> {
        self.flags.contains(&at.offset).then(|| {
            let Access { cluster, agent, lanes, time, .. } = flagged();
            let mut released = Clock::default();
            released.publish(&Clock::of(Claim::ORDERED, agent, lanes, time), cluster);
            released
        })
    }

    /// For each kind of access, its runs of bytes in order.
    pub(crate) fn accesses(&self) -> Vec<Accessed> {
        let mut all = Vec::new();
        for (is_write, is_strong) in [(false, false), (false, true), (true, false), (true, true)] {
            let mut runs = Vec::new();
            for view in &self.views {
                view.accessed(is_write, is_strong).for_each(|run| push_run(&mut runs, run));
            }
            runs.sort_by_key(|run| run.start);
            let mut joined = Vec::new();
            runs.into_iter().for_each(|run| push_run(&mut joined, run));
            all.extend(joined.into_iter().map(|addresses| Accessed {
                addresses,
                is_write,
                is_strong,
            }));
        }
        all
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.views.extend(other.views);
        self.launches_dependents |= other.launches_dependents;
        self.flags.extend(other.flags);
    }
}

/// Adds `run`, as a part of the last one if it starts in that or at its end.
fn push_run(runs: &mut Vec<Range<u64>>, run: Range<u64>) {
    match runs.last_mut() {
        Some(last) if (last.start..=last.end).contains(&run.start) => {
            last.end = last.end.max(run.end);
        }
        Some(_) | None => runs.push(run),
    }
}

impl Port<'_> {
    /// Precedes an access to `length` bytes of global memory.
    #[inline]
    pub(super) fn follow_predecessor(&mut self, actor: &Actor, length: usize) -> Outcome {
        match self.launch.predecessor {
            Some(footprint) if !actor.clock.follows_predecessor() => {
                self.avoid(footprint, actor, length)
            }
            Some(_) | None => Ok(()),
        }
    }

    fn avoid(&mut self, footprint: &Footprint, actor: &Actor, length: usize) -> Outcome {
        let Actor { access, at, .. } = actor;
        let Some(found) = self.launch.heap.find(at.offset, length) else { return Ok(()) };
        let is_flag = access.scope == Scope::Device && footprint.flags.contains(&at.offset);
        let grounds = actor.order(&flagged(), 0);
        if is_flag || grounds == Some(Grounds::Model) {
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
             put `griddepcontrol.wait` before it, or acquire a flag that it releases",
            name(access),
            length,
            self.launch.describe(*at),
        );
        let race = Violation::new(FaultKind::Race, message).at(access.site(), access.lanes);
        match grounds {
            Some(Grounds::Custom(Custom::Collective) | Grounds::Execution) | None => Err(race),
            Some(Grounds::Custom(_) | Grounds::Model) => self.world.warn(race, self.launch),
        }
    }
}

impl Warp<'_> {
    /// `griddepcontrol.wait`.
    pub(crate) fn wait_for_predecessor(&mut self) {
        self.state.order.acquire(self.active, &Clock::after_predecessor());
    }

    /// `griddepcontrol.launch_dependents`, which passes on what has been fenced for the device.
    pub(crate) fn launch_dependents(&mut self) -> Outcome {
        let order = &mut self.state.order;
        let fenced = order.release_as(self.active, |claim| claim.released_by_fence(Scope::Device));
        if !fenced.is_empty() && self.world.assumptions.has_simple_buffers() {
            // Only a shadow tells which writes those are.
            return Err(self.world.set_back(Setback::AllBuffers));
        }
        let released = self.world.released_to_dependents.get_or_insert_default();
        released.publish(&fenced, self.cluster.index);
        Ok(())
    }
}
