//! A new access, beside the entries of the bytes that it reaches.

use std::ops::Range;

use super::entry::Entry;
use crate::machine::{Mask, lanes_of};
use crate::race::{Access, Action, Actor, Conflict, EarlierLoad, Flaw};

/// An access, over some bytes whose cells have the same lists.
pub(super) struct Visit<'a> {
    pub(super) actor: &'a Actor<'a>,
    pub(super) own: &'a Entry,
    pub(super) bytes: Range<usize>,
    /// The lanes that access `bytes`.
    pub(super) lanes: Mask,
}

impl Visit<'_> {
    /// The lanes that, wherever they made `earlier`, are the only ones to make this access.
    #[inline]
    fn same_lanes(&self, earlier: &Entry) -> Mask {
        let is_lane_for_lane = self.own.spread.is_some() && self.own.spread == earlier.spread;
        if is_lane_for_lane || self.lanes.is_power_of_two() { self.lanes } else { 0 }
    }

    #[inline(always)]
    pub(super) fn conflict(&self, earlier: &Entry) -> Option<Conflict> {
        let access = earlier.over(&self.bytes);
        let flaw = self.actor.flaw(&access, self.same_lanes(earlier))?;
        Some(self.blame(earlier, flaw))
    }

    /// Names a lane of `earlier` that has the flaw.
    #[cold]
    fn blame(&self, earlier: &Entry, flaw: Flaw) -> Conflict {
        let mut access = earlier.over(&self.bytes);
        let alone = lanes_of(access.lanes).map(|lane| Access { lanes: 1 << lane, ..access });
        let has_flaw = |one: &Access| self.actor.flaw(one, self.same_lanes(earlier)) == Some(flaw);
        access = alone.clone().find(has_flaw).unwrap_or(access);
        Conflict { flaw, earlier: access, lane: self.lanes.trailing_zeros() as usize }
    }

    /// Whether the access comes after one of the lanes that all made `earlier`.
    pub(super) fn follows_any_lane(&self, earlier: &Entry) -> bool {
        earlier.over_by_any_lane(&self.bytes, |access| {
            self.actor.flaw_in_order(access, self.same_lanes(earlier)).is_none()
        })
    }

    /// Lets the access go on after a warning.
    #[inline]
    pub(super) fn judge(&self, conflict: Conflict) -> Result<(), Conflict> {
        let is_settled = conflict.is_warning() && self.lanes.is_power_of_two();
        let warning = self.actor.warning.filter(|_| is_settled).ok_or(conflict)?;
        warning.set(warning.get().or(Some(conflict)));
        Ok(())
    }

    /// As [`judge`](Self::judge), for an earlier `read`, which the actor may be there to collect.
    #[cold]
    pub(super) fn judge_read(&self, read: &Entry, conflict: Conflict) -> Result<(), Conflict> {
        let is_collected = read.access.is_plain_load() && self.lanes.is_power_of_two();
        let Some(loads) = self.actor.earlier_loads.filter(|_| is_collected) else {
            return self.judge(conflict);
        };
        lanes_of(read.lanes(&self.bytes)).try_for_each(|lane| {
            let earlier = Access { lanes: 1 << lane, ..read.access };
            match self.actor.flaw(&earlier, self.same_lanes(read)) {
                None => {}
                Some(flaw @ Flaw::Unordered) => {
                    let conflict = Conflict { flaw, earlier, ..conflict };
                    let bytes = read.share_of(lane, &self.bytes);
                    loads.borrow_mut().push(EarlierLoad { conflict, bytes });
                }
                Some(flaw) => self.judge(Conflict { flaw, earlier, ..conflict })?,
            }
            Ok(())
        })
    }

    /// Whether whatever conflicts with `earlier` from now on also conflicts with this access.
    #[inline]
    pub(super) fn replaces(&self, earlier: &Entry) -> bool {
        let own = &self.own.access;
        let old = &earlier.access;
        // A strong read also shows that its thread saw a write, which no later time can stand for.
        let keeps_proof = match old.action {
            Action::Read => !old.is_strong() || (old.agent, old.time) == (own.agent, own.time),
            Action::Update => own.action == Action::Update,
            Action::Write | Action::Reduce => true,
        };
        keeps_proof
            && own.is_like(old)
            && self.actor.follows(&earlier.over(&self.bytes), self.same_lanes(earlier))
    }
}
