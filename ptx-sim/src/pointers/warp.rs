//! Follows the provenance that varies as a warp runs, and holds its accesses to their bounds.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bounds::{Bounds, Part};
use super::flows::{Cell, Equality, Source};
use super::provenance::OriginId;
use super::{Moment, Provenance};
use crate::machine::{Transfer, groups, mask_where};
use crate::prelude::*;

/// What a warp learns of its pointers as it runs.
#[derive(Default)]
pub(crate) struct Followed {
    /// What each cell that varies holds in each lane, by the first row of its frame.
    cells: FxHashMap<(u32, Cell), [Provenance; WARP]>,
    /// The origins of pointers that it found equal to others. `None` is a value without bounds.
    equated: FxHashSet<Option<OriginId>>,
}

impl Followed {
    fn get(&self, frame: u32, source: Source) -> [Provenance; WARP] {
        match source {
            Source::Fixed(provenance) => [provenance; WARP],
            Source::Cell(cell) => *self.cells.get(&(frame, cell)).unwrap_or(&UNKNOWN),
        }
    }
}

const UNKNOWN: [Provenance; WARP] = [Provenance::Unknown; WARP];

/// What a fault calls an access.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verb {
    Read,
    Write,
    Access,
}

/// An access that leaves the slice or array that its address came from.
struct Stray<'a> {
    lane: usize,
    at: Location,
    length: u64,
    bounds: &'a Bounds,
    part: &'a Part,
}

impl Stray<'_> {
    #[cold]
    fn fault(&self, verb: Verb) -> Violation {
        let place = self.bounds.describe(self.part, self.at);
        let message = format!("{}-byte {verb} at {place}", self.length);
        Violation::new(FaultKind::OutOfBounds, message).in_lane(self.lane)
    }
}

impl<'a> Warp<'a> {
    /// Carries out, in the active lanes, the flows that the operation at `pc` has for `moment`.
    #[inline]
    pub(crate) fn follow_pointers(&mut self, pc: u32, moment: Moment) {
        if self.launch.pointers.need_following() {
            self.follow(pc, moment);
        }
    }

    fn follow(&mut self, pc: u32, moment: Moment) {
        if let Some(&equality) = self.launch.pointers.equalities.get(&pc) {
            self.equate(equality);
        }
        let Some(flows) = self.launch.pointers.flows.get(&(pc, moment)) else { return };
        let from = if moment == Moment::Return { self.frame.rows_end } else { self.frame.rows };
        let to = if moment == Moment::Call { self.frame.rows_end } else { self.frame.rows };
        for flow in flows {
            let chosen = flow.condition.map_or(FULL, |condition| self.read_predicate(condition).0);
            let followed = &mut self.state.followed;
            let sources = flow.sources.map(|source| followed.get(from, source));
            let results = followed.cells.entry((to, flow.to)).or_insert(UNKNOWN);
            for lane in lanes_of(self.active & chosen) {
                results[lane] = flow.rule.apply(std::array::from_fn(|at| sources[at][lane]));
            }
        }
    }

    fn equate(&mut self, equality: Equality) {
        let [a, b] = equality.map(|(rows, _)| self.read::<u64>(rows));
        let followed = &mut self.state.followed;
        for lane in lanes_of(self.active).filter(|&lane| a[lane] == b[lane]) {
            let origins = equality.map(|(_, it)| followed.get(self.frame.rows, it)[lane].origin());
            if origins[0] != origins[1] {
                followed.equated.extend(origins);
            }
        }
    }

    /// Whether an access from `origin` may be one that the source makes through an equal pointer.
    fn may_stand_in(&self, origin: OriginId, at: Location, length: u64) -> bool {
        let equated = &self.state.followed.equated;
        let holds = |other| self.launch.pointers.origins.bounds(other).holds(at, length);
        equated.contains(&Some(origin)) && equated.iter().any(|other| other.is_none_or(holds))
    }

    /// Each lane's address, at which it accesses `length` bytes.
    #[inline]
    pub(crate) fn accessed(
        &self,
        address: Address,
        length: usize,
        verb: Verb,
    ) -> Outcome<[u64; WARP]> {
        let addresses = self.addresses(address)?;
        self.confine(address, &addresses, |_| length as u64, verb)?;
        Ok(addresses)
    }

    /// Faults if an active lane's bytes leave the slice or array that `address` came from.
    #[inline]
    pub(crate) fn confine(
        &self,
        address: Address,
        starts: &[u64; WARP],
        length: impl Fn(usize) -> u64,
        verb: Verb,
    ) -> Outcome {
        let Some(base) = self.bounded(address) else { return Ok(()) };
        let strays = self.strays(base, address.space, starts, &tabulate(length));
        strays.iter().min_by_key(|stray| stray.lane).map_or(Ok(()), |stray| Err(stray.fault(verb)))
    }

    /// The same for `ld`, before it fills `transfer`. Compilers widen a load of shared memory and
    /// use only part of it, so one that straddles an array's edge gets undefined bytes instead.
    #[inline]
    pub(crate) fn confine_load(
        &self,
        address: Address,
        starts: &[u64; WARP],
        transfer: &mut Transfer,
    ) -> Outcome {
        let Some(base) = self.bounded(address) else { return Ok(()) };
        for stray in self.strays(base, address.space, starts, &[transfer.length as u64; WARP]) {
            let is_outside = |byte: &usize| !stray.part.holds(stray.at.offset + *byte as u64, 1);
            if !stray.bounds.is_shared || (0..transfer.length).all(|byte| is_outside(&byte)) {
                return Err(stray.fault(Verb::Read));
            }
            let mut holes = Holes::NONE;
            for byte in (0..transfer.length).filter(is_outside) {
                holes.insert(byte..byte + 1, Cause::OutsideArray);
            }
            transfer.set_holes(stray.lane, &holes);
        }
        Ok(())
    }

    /// Whether `length` bytes at `start` are plainly within the bounds of `address`, if it has any.
    #[inline(always)]
    pub(crate) fn is_surely_confined(&self, address: Address, start: u64, length: u64) -> bool {
        match self.bounded(address) {
            None => true,
            Some(Source::Fixed(provenance)) => provenance.origin().is_none_or(|origin| {
                let bounds = self.launch.pointers.origins.bounds(origin);
                bounds.parts[0].holds(start & bounds.mask(), length)
            }),
            Some(Source::Cell(_)) => false,
        }
    }

    /// The provenance of `address`, if it may have bounds.
    #[inline]
    fn bounded(&self, address: Address) -> Option<Source> {
        self.launch.pointers.addresses.get(&(self.pc, address.place)).copied()
    }

    fn strays(
        &self,
        base: Source,
        space: Space,
        starts: &[u64; WARP],
        lengths: &[u64; WARP],
    ) -> Vec<Stray<'a>> {
        let mut strays = Vec::new();
        let mut check = |lanes: Mask, provenance: Provenance| {
            let Some(origin) = provenance.origin() else { return };
            let bounds = self.launch.pointers.origins.bounds(origin);
            let first = &bounds.parts[0];
            let mask = bounds.mask();
            let inside = mask_where(|lane| first.holds(starts[lane] & mask, lengths[lane]));
            for lane in lanes_of(lanes & !inside).filter(|&lane| lengths[lane] != 0) {
                // An address that points nowhere is reported by the access itself.
                if let Ok(at) = self.locate(space, starts[lane])
                    && let Some(part) = bounds.left_by(at, lengths[lane])
                    && !self.may_stand_in(origin, at, lengths[lane])
                {
                    strays.push(Stray { lane, at, length: lengths[lane], bounds, part });
                }
            }
        };
        match base {
            Source::Fixed(provenance) => check(self.active, provenance),
            Source::Cell(_) => groups(self.active, self.state.followed.get(self.frame.rows, base))
                .for_each(|(lanes, provenance)| check(lanes, provenance)),
        }
        strays
    }
}
