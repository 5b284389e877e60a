//! Judges an access against an earlier one to the same bytes.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::times::Times;
use super::{Access, Claim, Clock, Custom, Grounds, IsolatedClusters, Proxy, Reach, Role, Stage};
use crate::machine::Mask;
use crate::memory::Location;

/// What is wrong between two accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Unordered,
    /// Only a custom orders them.
    Customary(Custom),
    /// They are ordered, but not across their proxies.
    NoProxyFence,
    /// An mbarrier is used after its initialisation was executed, but not released.
    NoInitFence,
    /// One writes what the other takes to be read-only.
    NotReadOnly,
    /// The bytes hold an mbarrier, and are used for something else.
    MbarrierLive,
    /// The bytes are used as an mbarrier, and have been overwritten since they were one.
    MbarrierOverwritten,
}

/// An earlier access that one of an actor's lanes conflicts with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conflict {
    pub(crate) flaw: Flaw,
    pub(crate) earlier: Access,
    pub(crate) lane: usize,
}

impl Conflict {
    /// Whether shipped code relies on it. `docs/simulator-warnings.md` has the evidence.
    pub(crate) fn is_warning(&self) -> bool {
        match self.flaw {
            Flaw::Customary(Custom::Collective) => !self.earlier.is_write(),
            Flaw::Customary(_) | Flaw::NoInitFence | Flaw::MbarrierLive => true,
            Flaw::NoProxyFence => {
                !self.earlier.is_write()
                    || matches!(self.earlier.role, Role::SmallCopy | Role::Allocation)
            }
            Flaw::Unordered | Flaw::NotReadOnly | Flaw::MbarrierOverwritten => false,
        }
    }
}

/// One thread's plain load that a write races with.
pub(crate) struct EarlierLoad {
    pub(crate) conflict: Conflict,
    /// What both access, counted within a page.
    pub(crate) bytes: Range<usize>,
}

/// Who makes an access, and what is ordered before it.
#[derive(Clone, Copy)]
pub(crate) struct Actor<'a> {
    pub(crate) access: Access,
    /// Where the access starts.
    pub(crate) at: Location,
    /// The clock of the lanes that make or issued the access.
    pub(crate) clock: &'a Clock,
    /// The time of their warp up to which each lane's own accesses come before it.
    pub(crate) issued: u32,
    /// Whether its agent is a stream whose operations run one after the other.
    pub(crate) is_pipelined: bool,
    /// If set, the access is spread over lanes from its first on, with 2 to this power bytes each.
    pub(crate) lane_shift: Option<u8>,
    /// If set, it takes the first conflict that is only a warning, and the access goes on.
    pub(crate) warning: Option<&'a Cell<Option<Conflict>>>,
    /// If set, it takes every plain load that the access races with, and the access goes on.
    pub(crate) earlier_loads: Option<&'a RefCell<Vec<EarlierLoad>>>,
    pub(crate) isolated: &'a IsolatedClusters,
}

impl<'a> Actor<'a> {
    /// For an access in program order.
    #[inline]
    pub(crate) fn new(access: Access, clock: &'a Clock) -> Self {
        Self {
            access,
            at: Location::global(0),
            clock,
            issued: u32::MAX,
            is_pipelined: false,
            lane_shift: None,
            warning: None,
            earlier_loads: None,
            isolated: IsolatedClusters::NONE,
        }
    }

    /// Whoever accesses the byte that is `distance` into the access.
    #[inline]
    pub(crate) fn at(&self, distance: usize) -> Self {
        let skipped = self.lane_shift.map_or(0, |shift| distance >> shift);
        Self { access: Access { lanes: self.access.lanes << skipped, ..self.access }, ..*self }
    }

    /// Whether `times` holds `earlier` for the actor. `same_lanes` are the lanes that, wherever
    /// they made the earlier access, are the only ones to make this one.
    #[inline(always)]
    fn finds(&self, times: &Times, own: u32, earlier: &Access, same_lanes: Mask) -> bool {
        let is_own = (earlier.agent, earlier.cluster) == (self.access.warp, self.access.cluster)
            && earlier.time <= own;
        let mut lanes = if is_own { same_lanes } else { 0 };
        if earlier.is_collective && is_own {
            return true;
        }
        if earlier.lanes & !lanes != 0 {
            lanes |= times.lanes_at(earlier, self.access.cluster);
        }
        if earlier.is_collective { lanes != 0 } else { earlier.lanes & !lanes == 0 }
    }

    /// Whether `earlier` happens before the access, by the model.
    #[inline(always)]
    pub(super) fn follows(&self, earlier: &Access, same_lanes: Mask) -> bool {
        self.finds(&self.clock.ordered, self.issued, earlier, same_lanes)
            || (self.is_pipelined
                && (earlier.agent, earlier.cluster) == (self.access.agent, self.access.cluster))
    }

    /// The firmest grounds on which `earlier` is visible to a proxy that `reaches` accepts.
    fn grounds(
        &self,
        earlier: &Access,
        same_lanes: Mask,
        reaches: impl Fn(Reach) -> bool,
    ) -> Option<Grounds> {
        let applies = |(claim, times): &&(Claim, Times)| {
            claim.stage == Stage::Known
                && reaches(claim.reach)
                && claim.objects.hold(self.at.region, earlier.role)
                && self.finds(times, times.own, earlier, same_lanes)
        };
        self.clock.others.iter().filter(applies).map(|(claim, _)| claim.grounds).min()
    }

    /// The firmest grounds on which `earlier` comes before the access, whatever their proxies.
    #[inline]
    pub(crate) fn order(&self, earlier: &Access, same_lanes: Mask) -> Option<Grounds> {
        match self.follows(earlier, same_lanes) {
            true => Some(Grounds::Model),
            false => self.grounds(earlier, same_lanes, |reach| {
                reach == Reach::Generic || self.reaches_map(reach, earlier)
            }),
        }
    }

    /// Whether `reach` is that of the two fences which show `earlier` to this read of a tensor map.
    /// They are also a release and an acquire fence, for that map.
    fn reaches_map(&self, reach: Reach, earlier: &Access) -> bool {
        let Reach::AcquiredMap { address, rank, scope } = reach else { return false };
        self.access.proxy == Proxy::TensorMap
            && (address, rank) == (self.at.offset, self.access.rank)
            && scope >= self.access.distance(earlier)
    }

    /// Whether a relaxed barrier or signal has shown that `earlier` was executed.
    fn follows_execution(&self, earlier: &Access, same_lanes: Mask) -> bool {
        self.clock.others.iter().any(|(claim, times)| {
            *claim == Claim::EXECUTED && self.finds(times, times.own, earlier, same_lanes)
        })
    }

    /// The grounds on which `earlier`, if it is ordered, has also crossed to the access's proxy.
    #[inline]
    fn crossing(&self, earlier: &Access, same_lanes: Mask) -> Option<Grounds> {
        match self.access.proxy {
            // An asynchronous operation ends with a proxy fence of its own.
            Proxy::Generic | Proxy::ReadOnly => Some(Grounds::Model),
            Proxy::Async if earlier.proxy != Proxy::Generic || earlier.role.is_mbarrier() => {
                Some(Grounds::Model)
            }
            Proxy::Async => self.grounds(earlier, same_lanes, |reach| reach == Reach::Async),
            Proxy::TensorMap => {
                self.grounds(earlier, same_lanes, |reach| self.reaches_map(reach, earlier))
            }
        }
    }

    /// What is wrong with the order of `earlier` and the access, were both weak.
    #[inline]
    pub(super) fn flaw_in_order(&self, earlier: &Access, same_lanes: Mask) -> Option<Flaw> {
        let uses_init = (earlier.role, self.access.role) == (Role::MbarrierInit, Role::MbarrierUse);
        let order = match self.order(earlier, same_lanes) {
            None => return Some(Flaw::Unordered),
            // Whoever has seen an arrival knows that it is done with the mbarrier.
            Some(_) if earlier.role == Role::MbarrierUse => return None,
            // A relaxed barrier lacks its fence whether or not the lanes have also met.
            Some(Grounds::Execution | Grounds::Custom(Custom::Aligned | Custom::Collective))
                if uses_init && self.follows_execution(earlier, same_lanes) =>
            {
                return Some(Flaw::NoInitFence);
            }
            Some(Grounds::Execution) => return Some(Flaw::Unordered),
            Some(order) => order,
        };
        match self.crossing(earlier, same_lanes).map(|crossing| crossing.max(order)) {
            Some(Grounds::Model) => None,
            // One lane's fence does not stand for the others, though a later barrier orders them.
            Some(Grounds::Custom(Custom::Aligned | Custom::Collective))
                if order == Grounds::Model =>
            {
                Some(Flaw::NoProxyFence)
            }
            Some(Grounds::Custom(custom)) => Some(Flaw::Customary(custom)),
            Some(Grounds::Execution) | None => Some(Flaw::NoProxyFence),
        }
    }

    /// What is wrong with the access after `earlier`, where at least one of them writes.
    #[inline]
    pub(super) fn flaw(&self, earlier: &Access, same_lanes: Mask) -> Option<Flaw> {
        let own = &self.access;
        if own.proxy == Proxy::ReadOnly || earlier.proxy == Proxy::ReadOnly {
            return Some(Flaw::NotReadOnly);
        }
        if own.is_morally_strong_with(earlier) {
            return None;
        }
        let in_order = self.flaw_in_order(earlier, same_lanes);
        match (earlier.role, own.role) {
            // Lanes or warps may all initialise one mbarrier, in any order.
            (Role::MbarrierInit, Role::MbarrierInit) => Some(Flaw::MbarrierLive),
            (Role::MbarrierInit, role) if !role.is_mbarrier() => {
                in_order.or(Some(Flaw::MbarrierLive))
            }
            (role, Role::MbarrierUse) if !role.is_mbarrier() => Some(Flaw::MbarrierOverwritten),
            _ => in_order,
        }
    }
}
