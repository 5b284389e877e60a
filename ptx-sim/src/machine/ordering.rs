//! How strong accesses and fences order other accesses.
//!
//! Memory itself is sequentially consistent. Orderings matter only to race detection.

use rustc_hash::FxHashMap;

use super::Warp;
use crate::fault::Outcome;
use crate::memory::{Location, Region};
use crate::race::{Clock, Scope};

/// What an access or fence says of ordering.
#[derive(Clone, Copy)]
pub(crate) struct Semantics {
    pub(crate) scope: Scope,
    pub(crate) acquires: bool,
    pub(crate) releases: bool,
}

impl Semantics {
    pub(crate) const WEAK: Self = Self { scope: Scope::Weak, acquires: false, releases: false };
}

impl Warp<'_> {
    fn reaches_device(&self, at: Location, semantics: Semantics) -> Outcome<bool> {
        let reaches = at.region == Region::Global && semantics.scope == Scope::Device;
        if reaches {
            self.world.require_serial()?;
        }
        Ok(reaches)
    }

    /// Takes in what was released through `at`: now, or at the next fence.
    pub(crate) fn after_strong_read(
        &mut self,
        lane: usize,
        at: Location,
        semantics: Semantics,
    ) -> Outcome {
        self.poll(at);
        let reaches_device = self.reaches_device(at, semantics)?;
        self.world.polls_device |= reaches_device;
        let far = self.world.released.get(&at).filter(|_| reaches_device);
        let far = far.map(|clock| clock.seen_from(self.cluster.index));
        let near = self.cluster.released.get(&at);
        for (scope, clock) in [(Scope::Cluster, near), (Scope::Device, far.as_ref())] {
            match clock {
                Some(clock) if semantics.acquires => self.state.order.acquire(1 << lane, clock),
                Some(clock) => self.state.order.observe(scope, clock),
                None => {}
            }
        }
        Ok(())
    }

    /// Releases through `at`. An atomic update `continues` what was released there before.
    pub(crate) fn after_strong_write(
        &mut self,
        lane: usize,
        at: Location,
        semantics: Semantics,
        continues: bool,
    ) -> Outcome {
        let reaches_device = self.reaches_device(at, semantics)?;
        if !self.launch.checks {
            return Ok(());
        }
        if !continues {
            self.cluster.released.remove(&at);
            self.world.released.remove(&at);
        }
        let order = &mut self.state.order;
        let own: Option<Clock> = semantics.releases.then(|| order.release(1 << lane));
        let released = |scope| Some(own.as_ref().unwrap_or(order.fenced(scope)));
        let released = |scope| released(scope).filter(|clock| !clock.is_empty());
        let room = &mut self.world.headroom;
        let mut make_room = |clocks: &FxHashMap<Location, Clock>| {
            room.note(Clock::rough_bytes(self.cluster.warps));
            // A table has more places than entries.
            room.take_growth(
                clocks.capacity(),
                clocks.len() + 1,
                2 * size_of::<(Location, Clock)>(),
            )
        };
        if let Some(clock) = released(Scope::Cluster) {
            make_room(&self.cluster.released)?;
            self.cluster.released.entry(at).or_default().join(clock);
        }
        if let Some(clock) = released(Scope::Device).filter(|_| reaches_device) {
            make_room(&self.world.released)?;
            self.world.released.entry(at).or_default().publish(clock, self.cluster.index);
        }
        Ok(())
    }

    pub(crate) fn fence(&mut self, semantics: Semantics) {
        if semantics.acquires {
            self.state.order.acquire_observed(self.active, semantics.scope);
        }
        if semantics.releases {
            self.state.order.fence(self.active, semantics.scope);
        }
    }
}
