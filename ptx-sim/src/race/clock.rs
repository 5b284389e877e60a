//! All that a thread knows, or that a barrier or a flag passes on.

use super::times::Times;
use super::{Claim, Grounds};
use crate::machine::Mask;

/// A set of accesses for each [`Claim`]. Most clocks have only [`Claim::ORDERED`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    pub(super) ordered: Times,
    /// Each other claim at most once.
    pub(super) others: Vec<(Claim, Times)>,
    /// One bit for each block of the cluster that is known to have started.
    started: u16,
    /// Whether the grid before this one is known to have ended.
    follows_predecessor: bool,
}

impl Clock {
    /// About what one allocates in a cluster of so many warps.
    pub(crate) fn rough_bytes(warps: usize) -> usize {
        Times::rough_bytes(warps)
    }

    /// Holds what `lanes` of an agent did up to `time`.
    pub(crate) fn of(claim: Claim, agent: u16, lanes: Mask, time: u32) -> Self {
        let mut clock = Self::default();
        clock.times_mut(claim).include(agent, lanes, time);
        clock
    }

    /// Whether it holds no access.
    pub(crate) fn is_empty(&self) -> bool {
        self.ordered.is_empty() && self.others.is_empty()
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = (Claim, &Times)> {
        let others = self.others.iter().map(|(claim, times)| (*claim, times));
        std::iter::once((Claim::ORDERED, &self.ordered)).chain(others)
    }

    pub(crate) fn has(&self, test: impl Fn(Claim) -> bool) -> bool {
        self.claims().any(|(claim, _)| test(claim))
    }

    #[inline(always)]
    pub(super) fn times_mut(&mut self, claim: Claim) -> &mut Times {
        if claim == Claim::ORDERED {
            return &mut self.ordered;
        }
        let at = self.others.iter().position(|(other, _)| *other == claim).unwrap_or_else(|| {
            self.others.push((claim, Times::default()));
            self.others.len() - 1
        });
        &mut self.others[at].1
    }

    /// Adds what `lanes` of an agent in the holder's cluster did up to `time`.
    pub(crate) fn include(&mut self, agent: u16, lanes: Mask, time: u32) {
        self.ordered.include(agent, lanes, time);
    }

    /// Adds a clock of the same cluster.
    pub(crate) fn join(&mut self, other: &Self) {
        self.join_as(other, Some);
    }

    /// Adds what `rule` makes of each claim in a clock of the same cluster.
    pub(crate) fn join_as(&mut self, other: &Self, rule: impl Fn(Claim) -> Option<Claim>) {
        for (claim, times) in other.claims().filter(|(_, times)| !times.is_empty()) {
            if let Some(claim) = rule(claim) {
                self.times_mut(claim).join(times);
            }
        }
        self.join_events(other);
    }

    /// Adds what it knows to have happened, which no rule weakens.
    pub(super) fn join_events(&mut self, other: &Self) {
        self.started |= other.started;
        self.follows_predecessor |= other.follows_predecessor;
    }

    /// Whether [`join_as`](Self::join_as) could add anything.
    pub(super) fn may_gain(&self, other: &Self, rule: impl Fn(Claim) -> Option<Claim>) -> bool {
        other.started & !self.started != 0
            || (other.follows_predecessor && !self.follows_predecessor)
            || other.claims().any(|(claim, times)| !times.is_empty() && rule(claim).is_some())
    }

    /// Drops each claim that says nothing beside the same one on the model's grounds.
    pub(super) fn drop_superseded(&mut self) {
        for at in (0..self.others.len()).rev() {
            let (claim, times) = &self.others[at];
            let firm = Claim { grounds: Grounds::Model, ..*claim };
            let holds_all = |(other, more): (Claim, &Times)| other == firm && times.is_within(more);
            if firm != *claim && self.claims().any(holds_all) {
                self.others.swap_remove(at);
            }
        }
    }

    /// Adds a clock of `cluster` to this one, which belongs to no cluster.
    pub(crate) fn publish(&mut self, other: &Self, cluster: u32) {
        for (claim, times) in other.claims().filter(|(claim, _)| claim.leaves_cluster()) {
            self.times_mut(claim).publish(times, cluster);
        }
        self.follows_predecessor |= other.follows_predecessor;
    }

    /// This clock, which belongs to no cluster, as one of `cluster`.
    pub(crate) fn seen_from(&self, cluster: u32) -> Self {
        let others = self.others.iter().map(|(claim, times)| (*claim, times.seen_from(cluster)));
        Self { ordered: self.ordered.seen_from(cluster), others: others.collect(), ..*self }
    }

    /// Makes it know only that the block of `rank` has started.
    pub(super) fn restart(&mut self, rank: u8) {
        self.ordered.clear();
        self.others.clear();
        self.started = 1 << rank;
        self.follows_predecessor = false;
    }

    pub(crate) fn knows_started(&self, rank: u8) -> bool {
        self.started >> rank & 1 != 0
    }

    /// Knows only that the grid before this one has ended.
    pub(crate) fn after_predecessor() -> Self {
        Self { follows_predecessor: true, ..Self::default() }
    }

    pub(crate) fn follows_predecessor(&self) -> bool {
        self.follows_predecessor
    }
}
