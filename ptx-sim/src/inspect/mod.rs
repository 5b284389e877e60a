//! Looks on while a kernel runs: counts its costs, keeps a timeline, and prints watched writes.
//!
//! The scheduler and the models of instructions tell an [`Inspector`] what they do, through
//! [`Warp::inspect`]. Each host thread has its own, or none if the options ask for nothing.
//!
//! # Invariants
//!
//! - An inspector changes nothing in the machine, and never faults.
//! - It lives as long as one attempt at a launch, so a launch that starts again counts only once.
//! - Counts add up over host threads. A timeline or a watch needs one order of events, so a launch
//!   that has one runs on one host thread.

mod profile;
mod trace;
mod watch;

pub(crate) use profile::Touch;
pub use profile::{BankConflict, Counts, Line, Occupancy, Profile, Resource, Usage};
use profile::{Tallies, Tally};
use ptx_program::{Function, Statement};
use ptx_table::Form;
pub(crate) use trace::Meeting;
pub use trace::Trace;
use trace::{Activity, Record, Timeline};
pub use watch::{InvalidWatch, Watch};
use watch::{Watched, Watcher};

use crate::fault::Site;
use crate::machine::{Cluster, Geometry, Launch, Ticket};
use crate::memory::{Heap, SharedLayout};
use crate::prelude::*;
use crate::program::{Program, Routine};
use crate::race::Actor;
use crate::{Error, Options};

/// The statement that an operation carries out.
#[derive(Clone, Copy)]
struct Origin<'a> {
    function: &'a Function,
    routine: &'a Routine,
    statement: &'a Statement,
}

/// What to look at in one launch.
pub(crate) struct Plan<'a> {
    profiles: bool,
    traces: bool,
    watched: Vec<Watched>,
    /// What to say of the watches that name nothing in this launch.
    idle_watches: String,
    /// For each operation. Those that only prepare an operand have none.
    origins: Vec<Option<Origin<'a>>>,
}

impl<'a> Plan<'a> {
    /// `None` if the options ask for nothing.
    pub(crate) fn new(
        options: &Options,
        program: &'a Program,
        geometry: &Geometry,
        memory: (&Heap, &SharedLayout),
    ) -> Result<Option<Self>, Error> {
        if !options.profile && !options.trace && options.watches.is_empty() {
            return Ok(None);
        }
        let mut origins = vec![None; program.ops.len()];
        for (function, routine) in program.module.functions.iter().zip(&program.routines) {
            for (statement, &pc) in function.statements.iter().zip(&routine.statement_pcs) {
                origins[pc as usize] = Some(Origin { function, routine, statement });
            }
        }
        let (watched, idle_watches) = watch::resolve(&options.watches, geometry, memory)?;
        let profiles = options.profile;
        Ok(Some(Self { profiles, traces: options.trace, watched, idle_watches, origins }))
    }

    pub(crate) fn needs_one_thread(&self) -> bool {
        self.traces || !self.watched.is_empty()
    }

    pub(crate) fn inspector(&self) -> Box<Inspector> {
        Box::new(Inspector {
            tallies: self.profiles.then(|| Tallies::new(self.origins.len())),
            timeline: self.traces.then(Timeline::default),
            watcher: (!self.watched.is_empty()).then(|| Watcher::new(self.watched.clone())),
        })
    }
}

impl<'a> Launch<'a> {
    fn origin(&self, pc: u32) -> Option<Origin<'a>> {
        self.inspection.as_ref()?.origins[pc as usize]
    }

    fn form(&self, pc: u32) -> Option<&'static Form> {
        Some(self.origin(pc)?.statement.operation.instruction()?.0)
    }
}

/// What one host thread has seen so far.
pub(crate) struct Inspector {
    tallies: Option<Tallies>,
    timeline: Option<Timeline>,
    watcher: Option<Watcher>,
}

impl Warp<'_> {
    /// Calls `tell` if anything looks on.
    #[inline(always)]
    pub(crate) fn inspect(&mut self, tell: impl FnOnce(&mut Inspector, &Warp)) {
        if self.world.inspector.is_some() {
            self.tell_inspector(tell);
        }
    }

    /// Tells the inspector, if there is one, that each active lane accesses `bytes` at its address.
    #[inline(always)]
    pub(crate) fn inspect_access(
        &mut self,
        touch: Touch,
        space: Space,
        addresses: &[u64; WARP],
        bytes: usize,
    ) {
        self.inspect(|it, warp| it.access(warp, touch, space, addresses, bytes));
    }

    #[cold]
    #[inline(never)]
    fn tell_inspector(&mut self, tell: impl FnOnce(&mut Inspector, &Warp)) {
        if let Some(mut inspector) = self.world.inspector.take() {
            tell(&mut inspector, self);
            self.world.inspector = Some(inspector);
        }
    }
}

impl Inspector {
    fn count(&mut self, warp: &Warp, add: impl FnOnce(&mut Tally)) {
        if let Some(tallies) = &mut self.tallies {
            add(tallies.at(warp.pc));
        }
    }

    fn trace(&mut self, note: impl FnOnce(&mut Timeline)) {
        if let Some(timeline) = &mut self.timeline {
            note(timeline);
        }
    }

    /// The active lanes have reached an operation, whose guard is yet to be applied.
    pub(crate) fn step(&mut self, warp: &Warp) {
        let op = &warp.launch.program.ops[warp.pc as usize];
        let lanes = warp.active & op.guard.map_or(FULL, |guard| warp.read_predicate(guard).0);
        // They come here again once the rest of the warp has.
        let converges = op.is_aligned && lanes != 0 && lanes != warp.state.live;
        let executing = if converges { 0 } else { lanes };
        if let Some(watcher) = &mut self.watcher {
            watcher.step(warp, executing);
        }
        self.trace(|timeline| timeline.step(warp, executing));
        let is_attempt = lanes != 0 && matches!(op.instruction, Instruction::Retry { .. });
        if !converges && !is_attempt {
            self.count(warp, |tally| tally.execute(lanes));
        }
    }

    /// The warp has tried an instruction that runs again until it succeeds.
    pub(crate) fn attempt(&mut self, warp: &Warp, has_succeeded: bool) {
        self.trace(|timeline| timeline.wait(warp.site(), None));
        if has_succeeded {
            self.trace(|timeline| timeline.pass(warp.site()));
            self.count(warp, |tally| tally.execute(warp.active));
        }
    }

    fn access(
        &mut self,
        warp: &Warp,
        touch: Touch,
        space: Space,
        addresses: &[u64; WARP],
        bytes: usize,
    ) {
        // Constants come through a cache of their own.
        if space != Space::Const {
            let locate = |lane| Some((lane, warp.locate(space, addresses[lane]).ok()?));
            let places = lanes_of(warp.active).filter_map(locate);
            self.count(warp, |tally| tally.access(warp, touch, &Vec::from_iter(places), bytes));
        }
    }

    /// The warp moves a matrix that has `bytes` in each of its `rows`.
    pub(crate) fn matrix(&mut self, warp: &Warp, rows: &[Location], bytes: usize) {
        self.count(warp, |tally| tally.matrix(warp, rows, bytes));
    }

    /// The warp starts a copy of `bytes`. Its source and destination include the `pieces`, of which
    /// only those in global memory count.
    pub(crate) fn copy(
        &mut self,
        warp: &Warp,
        bytes: u64,
        pieces: &mut dyn Iterator<Item = (Location, usize)>,
    ) {
        self.count(warp, |tally| tally.copy(bytes, pieces));
        self.trace(|timeline| timeline.act(warp, Activity::Copy));
    }

    /// The warp has tensor cores multiply M by K elements with K by N.
    pub(crate) fn multiply(&mut self, warp: &Warp, [m, n, k]: [usize; 3]) {
        self.count(warp, |tally| tally.counts.tensor_flops += 2 * (m * n * k) as u64);
        self.trace(|timeline| timeline.act(warp, Activity::Multiply));
    }

    /// The warp arrives at a barrier of its block, and perhaps `waits` there.
    pub(crate) fn enter_barrier(&mut self, warp: &Warp, ticket: &Ticket, waits: bool) {
        self.trace(|timeline| timeline.enter_barrier(warp.site(), ticket, waits));
    }

    /// The barrier that the warp waits at has opened.
    pub(crate) fn leave_barrier(&mut self, warp: &Warp, ticket: &Ticket) {
        self.trace(|timeline| timeline.leave_barrier(warp.site(), ticket));
    }

    /// The warp arrives for a `phase` of a meeting.
    pub(crate) fn arrive(&mut self, warp: &Warp, meeting: Meeting, phase: u32) {
        self.trace(|timeline| timeline.arrive(warp.site(), Activity::Arrival, meeting, phase));
    }

    /// The warp is about to arrive at an mbarrier.
    pub(crate) fn arrive_at(&mut self, warp: &Warp, at: Location) {
        if let Some(mbarrier) = warp.cluster.mbarriers.get(&at) {
            self.arrive(warp, Meeting::Mbarrier(at), mbarrier.phase);
        }
    }

    /// The operation that was issued at `site` is about to tell an mbarrier that it is complete.
    #[cold]
    pub(crate) fn complete(&mut self, site: Site, at: Location, cluster: &Cluster) {
        if let Some(mbarrier) = cluster.mbarriers.get(&at) {
            let meeting = Meeting::Mbarrier(at);
            let phase = mbarrier.phase;
            self.trace(|timeline| timeline.arrive(site, Activity::Completion, meeting, phase));
        }
    }

    /// The warp has asked whether a meeting, now in `phase`, has completed the one before.
    pub(crate) fn test(&mut self, warp: &Warp, meeting: Meeting, phase: u32, is_over: bool) {
        self.trace(|timeline| timeline.test(warp.site(), meeting, phase, is_over));
    }

    /// The warp makes a new mbarrier.
    pub(crate) fn initialize(&mut self, warp: &Warp, at: Location) {
        self.trace(|timeline| timeline.forget(warp.cluster.index, Meeting::Mbarrier(at)));
    }

    /// `actor` has written `data`.
    #[cold]
    pub(crate) fn write(&mut self, actor: &Actor, data: &[u8], holes: &Holes, launch: &Launch) {
        if let Some(watcher) = &mut self.watcher {
            watcher.write(actor, data, holes, launch);
        }
    }

    /// All of a cluster's work has ended.
    #[cold]
    pub(crate) fn end_cluster(&mut self, cluster: u32) {
        self.trace(|timeline| timeline.end_cluster(cluster));
    }

    pub(crate) fn finish(self) -> Seen {
        Seen {
            tallies: self.tallies,
            record: self.timeline.map(Timeline::finish),
            writes: self.watcher.map(Watcher::finish).unwrap_or_default(),
        }
    }
}

/// What inspectors saw of a launch.
#[derive(Default)]
pub(crate) struct Seen {
    tallies: Option<Tallies>,
    record: Option<Record>,
    writes: String,
}

impl Seen {
    /// Adds what another host thread saw, which can only be counts.
    pub(crate) fn merge(&mut self, other: Self) {
        match (&mut self.tallies, other.tallies) {
            (Some(own), Some(others)) => own.add(others),
            (own @ None, others) => *own = others,
            (Some(_), None) => {}
        }
    }

    pub(crate) fn profile(&self, kernel: &str, launch: &Launch) -> Option<Profile> {
        Some(Profile::new(kernel, self.tallies.as_ref()?, launch))
    }

    pub(crate) fn trace(&mut self, kernel: &str, launch: &Launch) -> Option<Trace> {
        Some(Trace::new(kernel, self.record.take()?, launch))
    }

    /// What the watches print.
    pub(crate) fn writes(&self, launch: &Launch) -> String {
        launch.inspection.as_ref().map_or("", |plan| &plan.idle_watches).to_owned() + &self.writes
    }
}

/// Text from a module, with nothing left in it that a terminal would obey.
fn printable(text: impl ToString) -> String {
    text.to_string().replace(char::is_control, "\u{fffd}")
}

/// Prints as `(x, y, z)`.
fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}
