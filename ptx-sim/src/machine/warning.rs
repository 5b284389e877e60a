//! Warnings: what the manual does not promise, but NVIDIA's libraries or Triton rely on.
//!
//! A launch keeps one warning of each kind for each operation. It is the first that the lowest
//! cluster raised, so it does not depend on which host thread ran which cluster.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Launch, Warp, World};
use crate::fault::{FaultKind, Outcome, Site, Violation};

/// An operation, and the index of a kind of fault.
pub(crate) type WarningKey = (u32, usize);

/// The warnings of a launch, in the order of their operations.
#[derive(Default)]
pub(crate) struct Warnings(BTreeMap<WarningKey, Violation>);

fn site(warning: &Violation) -> Site {
    warning.0.site.expect("a warning is placed before it is kept")
}

impl Warnings {
    fn add(&mut self, warning: Violation) {
        match self.0.entry((site(&warning).pc, warning.0.kind as usize)) {
            Entry::Vacant(place) => drop(place.insert(warning)),
            Entry::Occupied(mut known) => {
                if site(&warning).cluster < site(known.get()).cluster {
                    known.insert(warning);
                }
            }
        }
    }

    /// Whether one of this kind at `place` would add nothing.
    pub(crate) fn covers(&self, place: Site, kind: FaultKind) -> bool {
        let known = self.0.get(&(place.pc, kind as usize));
        known.is_some_and(|known| site(known).cluster <= place.cluster)
    }

    /// Adds those of another host thread.
    pub(crate) fn merge(&mut self, other: Self) {
        other.0.into_values().for_each(|warning| self.add(warning));
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = (WarningKey, Violation)> {
        self.0.into_iter()
    }
}

impl World {
    /// As [`Warp::warn`], for a violation that has its [place](Violation::at).
    pub(crate) fn warn(&mut self, violation: Violation, launch: &Launch) -> Outcome {
        if launch.strict {
            return Err(violation);
        }
        if violation.0.earlier.is_some_and(|earlier| earlier.cluster != site(&violation).cluster) {
            self.communicate()?;
        }
        self.warnings.add(violation);
        Ok(())
    }
}

impl Warp<'_> {
    /// Faults if the launch is strict. Otherwise it keeps the violation as a warning, and goes on.
    #[cold]
    pub(crate) fn warn(&mut self, violation: Violation) -> Outcome {
        self.world.warn(violation.at(self.site(), self.active), self.launch)
    }
}
