//! Tells the race of a plain load whose value is used from one that does no harm.
//!
//! Compilers widen loads and hoist them out of branches, and a compare-and-swap loop often starts
//! with a plain load. Such a load races, but nothing depends on what it gives. So a launch that has
//! met a race runs again, and this time the bytes that race are [undefined](Cause::Raced). If one
//! reaches a result, its race is an error. If none does, each race is a warning.
//!
//! A load that comes after its write is seen to race at once. One that comes before is found only at
//! the write, when its value is long gone. It is then remembered, and the launch runs once more. The
//! schedule is the same each time, so the next pass meets the same load.
//!
//! # Invariants
//!
//! - The shadow never holds a remembered load. It may have stood for an older load of the same
//!   bytes, which the next pass therefore finds.
//! - A pass that remembers no new load has made every byte that races undefined.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use ptx_table::Space;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Holes, Location, Port, Region};
use crate::fault::{FaultKind, Outcome, Site, Violation};
use crate::machine::{Cause, Launch, Semantics, Transfer, Undefined, WARP, Warp, World, lanes_of};
use crate::race::{Access, Actor, EarlierLoad, PAGE, Proxy, Scope};

/// One byte of one thread's load.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LoadedByte {
    site: Site,
    lane: usize,
    time: u32,
    at: Location,
}

impl LoadedByte {
    fn new(load: &Access, at: Location) -> Self {
        Self { site: load.site(), lane: load.lane(), time: load.time, at }
    }
}

/// What the passes of a launch have learnt of the loads that race.
#[derive(Default)]
pub(crate) struct RacedLoads {
    /// The bytes that race with a later write, as the passes before this one found.
    known: FxHashMap<LoadedByte, Cause>,
    /// The warps and operations that load them.
    known_sites: FxHashSet<Site>,
    /// Whether any of them is in global memory.
    is_global: bool,
    /// Those that this pass has found.
    new: FxHashMap<LoadedByte, Cause>,
    /// The first race of each load, by its operation.
    races: BTreeMap<u32, Violation>,
    /// By cause, cluster and warp, the operation that gave the last such value.
    latest: FxHashMap<(Cause, u32, u16), u32>,
    /// The loads whose value a compare-and-swap has expected.
    seeds: BTreeSet<u32>,
    /// The loads whose value has decided a branch, which only a seed's may.
    branched_on: RefCell<BTreeSet<u32>>,
}

/// Why the value of a load that races with `write` is undefined.
fn cause_of_race(write: &Access) -> Cause {
    if write.is_strong() { Cause::Guess } else { Cause::Raced }
}

impl RacedLoads {
    /// Readies it for another pass, and says whether the last one found a new load.
    pub(crate) fn end_pass(&mut self) -> bool {
        let has_grown = !self.new.is_empty();
        self.known_sites.extend(self.new.keys().map(|byte| byte.site));
        self.is_global |= self.new.keys().any(|byte| byte.at.region == Region::Global);
        self.known.extend(self.new.drain());
        self.latest.clear();
        has_grown
    }

    /// Whether no cluster's reads may stand for those of others. A write would otherwise find the
    /// loads of only one cluster in each pass.
    pub(crate) fn needs_every_read(&self) -> bool {
        self.is_global
    }

    /// The load that a value came from. Memory keeps no origin, so for a value that has been through
    /// memory, this is the warp's last load with that cause, or else any.
    fn load_behind(&self, cause: Cause, origin: Option<u32>, site: Site) -> Option<u32> {
        let known = origin.filter(|pc| self.races.contains_key(pc));
        let own = || self.latest.get(&(cause, site.cluster, site.warp)).copied();
        let any = || self.latest.iter().filter(|(key, _)| key.0 == cause).map(|(_, pc)| *pc).min();
        known.or_else(own).or_else(any)
    }

    /// Follows a pass that ran to the end, and found no new load.
    pub(crate) fn into_warnings(self, world: &mut World, launch: &Launch) -> Outcome {
        let branched_on = self.branched_on.into_inner();
        if let Some(load) = branched_on.difference(&self.seeds).next() {
            return Err(self.races[load].clone());
        }
        self.races.into_iter().try_for_each(|(load, mut race)| {
            race.0.message += match self.seeds.contains(&load) {
                true => ": the value read only seeds a compare-and-swap; load it with `ld.relaxed`",
                false => ": the value read is never used",
            };
            world.warn(race, launch)
        })
    }
}

impl World {
    /// The fault of an undefined value that reaches `role` at `site`.
    #[cold]
    pub(crate) fn undefined_fault(
        &self,
        (cause, origin): (Cause, Option<u32>),
        role: &str,
        site: Site,
        launch: &Launch,
    ) -> Violation {
        if let Some(loads) = self.raced_loads.as_ref().filter(|_| cause.is_from_race())
            && let Some(load) = loads.load_behind(cause, origin, site)
        {
            return loads.races[&load].clone();
        }
        Violation::new(cause.fault_kind(), cause.explain(role, origin, launch.program))
    }
}

impl Port<'_> {
    /// Remembers the loads that `writer` has raced with, in its write of `length` bytes.
    #[cold]
    pub(super) fn remember_loads(
        &mut self,
        loads: Vec<EarlierLoad>,
        writer: &Actor,
        length: usize,
    ) -> Outcome {
        for EarlierLoad { conflict, bytes } in loads {
            let load = conflict.earlier;
            let race =
                self.conflict(conflict, writer).at(writer.access.site(), writer.access.lanes);
            let World { raced_loads: Some(raced), headroom, .. } = self.world else {
                return Err(race);
            };
            let written = (0..length as u64).map(|byte| writer.at.plus(byte));
            for at in written.filter(|at| bytes.contains(&(at.offset as usize % PAGE))) {
                let byte = LoadedByte::new(&load, at);
                if raced.known.contains_key(&byte) {
                    // The shadow has it again, so it is not an `ld`, and its value is not followed.
                    return Err(race);
                }
                headroom.note(2 * size_of::<(LoadedByte, Cause)>());
                let cause = cause_of_race(&writer.access);
                raced.new.entry(byte).and_modify(|old| *old = old.graver(cause)).or_insert(cause);
            }
            raced.races.entry(load.pc).or_insert(race);
        }
        Ok(())
    }

    /// Shows race detection a load of one byte. If that races, it says why the value is undefined.
    fn judge_load(&mut self, at: Location) -> Outcome<Option<Cause>> {
        let load = self.actor.access;
        let known = |raced: &RacedLoads| raced.known.get(&LoadedByte::new(&load, at)).copied();
        if let Some(cause) = self.world.raced_loads.as_ref().and_then(known) {
            return Ok(Some(cause));
        }
        let Err(race) = self.touch(at, 1) else { return Ok(None) };
        let write = race.0.earlier.filter(|_| race.0.kind == FaultKind::Race);
        let Some((write, raced)) = write.zip(self.world.raced_loads.as_mut()) else {
            return Err(race);
        };
        raced.races.entry(load.pc).or_insert(race.at(load.site(), load.lanes));
        Ok(Some(cause_of_race(&write)))
    }
}

impl Warp<'_> {
    /// As [`load`](Self::load), for `ld`, whose value is followed if it races.
    #[inline]
    pub(crate) fn load_value(
        &mut self,
        transfer: &mut Transfer,
        space: Space,
        addresses: &[u64; WARP],
        semantics: Semantics,
    ) -> Outcome {
        let is_plain = semantics.scope == Scope::Weak && semantics.proxy == Proxy::Generic;
        let Some(raced) = self.world.raced_loads.as_ref().filter(|_| is_plain) else {
            return self.load(transfer, space, addresses, semantics);
        };
        if raced.known_sites.contains(&self.site())
            || self.load(transfer, space, addresses, semantics).is_err()
        {
            for lane in lanes_of(self.active) {
                let at = self.locate_in_lane(lane, space, addresses[lane], transfer.length)?;
                self.load_byte_by_byte(transfer, lane, at)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn load_byte_by_byte(&mut self, transfer: &mut Transfer, lane: usize, at: Location) -> Outcome {
        let site = self.site();
        let mut memory = self.memory(lane);
        let mut holes: Holes = memory.peek(at, transfer.bytes_mut(lane))?;
        for byte in 0..transfer.length {
            if let Some(cause) = memory.judge_load(at.plus(byte as u64))?
                && let Some(raced) = &mut memory.world.raced_loads
            {
                holes.insert(byte..byte + 1, cause);
                raced.latest.insert((cause, site.cluster, site.warp), site.pc);
            }
        }
        transfer.set_holes(lane, &holes);
        Ok(())
    }

    /// Notes that a compare-and-swap expects a [guess](Cause::Guess).
    pub(crate) fn note_seed(&mut self, guess: Undefined) {
        let site = self.site();
        if let Some(raced) = &mut self.world.raced_loads {
            raced.seeds.extend(raced.load_behind(Cause::Guess, Some(guess.origin), site));
        }
    }

    /// Notes that a branch depends on a [guess](Cause::Guess).
    pub(crate) fn note_branch_on(&self, guess: Undefined) {
        if let Some(raced) = &self.world.raced_loads {
            let load = raced.load_behind(Cause::Guess, Some(guess.origin), self.site());
            raced.branched_on.borrow_mut().extend(load);
        }
    }
}
