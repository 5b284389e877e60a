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
//! A guess that is right at once is harmless by luck. So one more pass *doubts*: it gives each thread
//! a wrong first guess, and looks only at whether that is used.
//!
//! A value has only one cause, so a guess can hide that something else in it is undefined. A launch
//! whose guesses all seed swaps therefore runs a last time, with the guesses defined.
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

use super::guesses::{Guesses, Thread};
use super::{Holes, Location, Port, Region};
use crate::fault::{FaultKind, Outcome, Site, Violation};
use crate::machine::{Cause, FULL, Launch, Mask, Semantics, Transfer, Undefined, WARP};
use crate::machine::{Warp, World, lanes_of};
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

/// What a pass makes of a guess.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stance {
    /// It is undefined until a swap proves it right.
    #[default]
    Follow,
    /// The same, but a thread's first guess from each load is wrong. The schedule is then another,
    /// so loads are known without their time.
    Doubt,
    /// It is defined.
    Trust,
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
    /// The loads whose value has decided whether an update of the same bytes was needed.
    tests: BTreeSet<u32>,
    /// The loads whose value has decided a branch, which only those two kinds may.
    branched_on: RefCell<BTreeSet<u32>>,
    guesses: RefCell<Guesses>,
    stance: Stance,
    /// Each thread and load that has had its wrong guess.
    doubted: FxHashSet<(Thread, u32)>,
}

/// Why the value of a load that races with `write` is undefined.
fn cause_of_race(write: &Access) -> Cause {
    if write.is_strong() { Cause::Guess } else { Cause::Raced }
}

impl RacedLoads {
    pub(crate) fn start_pass(&mut self) {
        self.latest.clear();
        self.guesses = RefCell::default();
    }

    /// Says whether the pass found a new load.
    pub(crate) fn end_pass(&mut self) -> bool {
        let has_grown = !self.new.is_empty();
        self.known_sites.extend(self.new.keys().map(|byte| byte.site));
        self.is_global |= self.new.keys().any(|byte| byte.at.region == Region::Global);
        self.known.extend(self.new.drain());
        has_grown
    }

    /// Whether no cluster's reads may stand for those of others. A write would otherwise find the
    /// loads of only one cluster in each pass.
    pub(crate) fn needs_every_read(&self) -> bool {
        self.is_global
    }

    /// The load that a value came from. Memory keeps the origin only of a guess. Where it is lost,
    /// this is the warp's last load with that cause, or else any.
    fn load_behind(&self, cause: Cause, origin: Option<u32>, site: Site) -> Option<u32> {
        let known = origin.filter(|pc| self.races.contains_key(pc));
        let own = || self.latest.get(&(cause, site.cluster, site.warp)).copied();
        let any = || self.latest.iter().map(|(key, pc)| (key.0 != cause, *pc)).min();
        known.or_else(own).or_else(|| any().map(|(_, pc)| pc))
    }

    /// Faults if a guess did more than seed a swap. It follows a pass that ran to the end, and found
    /// no new load.
    pub(crate) fn require_only_seeds(&self) -> Outcome {
        let deciding = self
            .branched_on
            .borrow()
            .difference(&self.seeds)
            .copied()
            .find(|load| !self.tests.contains(load));
        match deciding.or_else(|| self.guesses.borrow().load_left_in_global()) {
            Some(load) => Err(self.races[&load].clone()),
            None => Ok(()),
        }
    }

    /// The state for a pass that doubts, if one is due.
    pub(crate) fn doubting(&self) -> Option<Self> {
        let timeless =
            |(byte, cause): (&LoadedByte, &Cause)| (LoadedByte { time: 0, ..*byte }, *cause);
        (self.stance == Stance::Follow && !self.seeds.is_empty()).then(|| Self {
            known: self.known.iter().map(timeless).collect(),
            known_sites: self.known_sites.clone(),
            races: self.races.clone(),
            seeds: self.seeds.clone(),
            stance: Stance::Doubt,
            ..Self::default()
        })
    }

    /// Faults if the pass that doubted ended with the use of a seed. Any other fault may come of a
    /// value that memory never held.
    pub(crate) fn judge_doubt(&self, outcome: Outcome) -> Outcome {
        let left = self.guesses.borrow().load_left_in_global();
        let is_used = |seed: &&u32| match &outcome {
            Ok(()) => left == Some(**seed),
            Err(fault) => {
                let race = &self.races[seed].0;
                (fault.0.site, fault.0.earlier) == (race.site, race.earlier)
            }
        };
        self.seeds.iter().find(is_used).map_or(Ok(()), |seed| Err(self.races[seed].clone()))
    }

    /// Makes guesses defined from now on, and says whether that calls for another pass.
    pub(crate) fn start_trusting_guesses(&mut self) -> bool {
        let before = std::mem::replace(&mut self.stance, Stance::Trust);
        before != Stance::Trust && !(self.seeds.is_empty() && self.tests.is_empty())
    }

    pub(crate) fn into_warnings(self, world: &mut World, launch: &Launch) -> Outcome {
        self.races.into_iter().try_for_each(|(load, mut race)| {
            race.0.message += match self.seeds.contains(&load) {
                true => ": the value read only seeds a compare-and-swap; load it with `ld.relaxed`",
                false if self.tests.contains(&load) => {
                    ": the value read only spares a needless update; load it with `ld.relaxed`"
                }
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

    /// Follows a write in a pass that looks for harmless loads. It returns the undefined bits that
    /// memory is to keep, and faults if a guess has decided that the write is made.
    #[cold]
    pub(super) fn set_guesses_aside(
        &mut self,
        at: Location,
        length: usize,
        holes: &Holes,
    ) -> Outcome<Holes> {
        let World { raced_loads: Some(raced), headroom, .. } = self.world else {
            return Ok(holes.clone());
        };
        let access = &self.actor.access;
        let site = access.site();
        let guessed = holes.iter().filter(|(_, hole)| hole.cause == Cause::Guess).count();
        // A store of many lanes that faults is tried again lane by lane.
        let lanes = if self.actor.lane_shift.is_some() { FULL } else { access.lanes };
        if guessed == 0
            && at.region != Region::Local
            && let Some(load) = raced.guesses.get_mut().load_leading_to(site, lanes)
        {
            return Err(raced.races[&load].clone());
        }
        headroom.note(guessed * Guesses::COST);
        let load = (guessed > 0).then(|| raced.load_behind(Cause::Guess, holes.origin, site));
        let thread = Thread::new(site, access.lane());
        Ok(raced.guesses.get_mut().write(thread, at, length, holes, load.flatten()))
    }

    /// Adds the guesses that were stored in the `length` bytes at `at` to their `holes`.
    #[cold]
    pub(super) fn add_guesses(&self, at: Location, length: usize, holes: &mut Holes) {
        if let Some(raced) = &self.world.raced_loads {
            let thread = Thread::new(self.actor.access.site(), self.actor.access.lane());
            raced.guesses.borrow().read(thread, at, length, holes);
        }
    }

    /// Shows race detection a load of one byte. If that races, it says why the value is undefined.
    fn judge_load(&mut self, at: Location) -> Outcome<Option<Cause>> {
        let load = self.actor.access;
        let known = |raced: &RacedLoads| {
            let time = if raced.stance == Stance::Doubt { 0 } else { load.time };
            raced.known.get(&LoadedByte { time, ..LoadedByte::new(&load, at) }).copied()
        };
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
        let thread = Thread::new(site, lane);
        let mut is_wrong = None;
        for byte in 0..transfer.length {
            let at = at.plus(byte as u64);
            let Some(cause) = memory.judge_load(at)? else { continue };
            let Some(raced) = &mut memory.world.raced_loads else { continue };
            match (raced.stance, cause == Cause::Guess) {
                (Stance::Trust, true) | (Stance::Doubt, false) => continue,
                (Stance::Doubt, true) if !raced.seeds.contains(&site.pc) => continue,
                (Stance::Doubt, true) => {
                    let is_wrong =
                        *is_wrong.get_or_insert_with(|| raced.doubted.insert((thread, site.pc)));
                    transfer.bytes_mut(lane)[byte] ^= u8::from(is_wrong && byte.is_multiple_of(4));
                }
                (Stance::Follow, true) => raced.guesses.get_mut().note_load(thread, site.pc, at),
                (Stance::Follow | Stance::Trust, false) => {}
            }
            holes.insert(byte..byte + 1, cause);
            raced.latest.insert((cause, site.cluster, site.warp), site.pc);
        }
        transfer.set_holes(lane, &holes);
        Ok(())
    }

    /// Notes a compare-and-swap, of whose expected value these bytes are undefined.
    pub(crate) fn note_swap(&mut self, expected: Undefined) {
        let site = self.site();
        let Some(raced) = &mut self.world.raced_loads else { return };
        if expected.lanes() != 0 && expected.cause == Cause::Guess {
            raced.seeds.extend(raced.load_behind(Cause::Guess, Some(expected.origin), site));
        }
    }

    /// Precedes a lane's update at `at`, of a kind that may turn out to change nothing.
    #[inline]
    pub(crate) fn note_idempotent_update(
        &mut self,
        lane: usize,
        at: Location,
        is_result_used: bool,
    ) {
        let thread = Thread::new(self.site(), lane);
        if let Some(raced) = &mut self.world.raced_loads {
            let guesses = raced.guesses.get_mut();
            raced.tests.extend(guesses.note_update(thread, self.pc, at));
            if is_result_used {
                guesses.note_result(thread);
            }
        }
    }

    /// Makes all that `lanes` have from the load of a [guess](Cause::Guess) defined, as it has proved
    /// right. What they have from other loads stays as it is.
    #[cold]
    pub(crate) fn confirm_guess(&mut self, guess: Undefined, lanes: Mask) {
        let site = self.site();
        let Some(raced) = &self.world.raced_loads else { return };
        let load_of = |value: Undefined| raced.load_behind(Cause::Guess, Some(value.origin), site);
        let Some(load) = load_of(guess) else { return };
        let is_confirmed = |value: Undefined| {
            value.cause == Cause::Guess
                && value.lanes() & lanes != 0
                && load_of(value) == Some(load)
        };
        self.state.registers.define(lanes, is_confirmed);
        for lane in lanes_of(lanes) {
            raced.guesses.borrow_mut().confirm(Thread::new(site, lane), load);
        }
    }

    /// Notes that a branch or guard depends on a [guess](Cause::Guess).
    pub(crate) fn note_branch_on(&self, guess: Undefined) {
        let site = self.site();
        if let Some(raced) = &self.world.raced_loads
            && let Some(load) = raced.load_behind(Cause::Guess, Some(guess.origin), site)
        {
            raced.branched_on.borrow_mut().insert(load);
            let lanes = guess.lanes() & self.active;
            raced.guesses.borrow_mut().note_guard(site, lanes, load, self.launch.program);
        }
    }
}
