//! Runs the clusters of a grid, in one attempt at a launch.
//!
//! Clusters start in order, and one starts before another has ended only when that one waits for
//! it, or under a seed.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashSet, FxHasher};

use super::cluster::Resident;
use super::report;
use super::warp::Pause;
use crate::fault::{Fault, FaultKind, Outcome};
use crate::inspect::{Plan, Seen};
use crate::machine::{Assumptions, Launch, Setback, Warnings, World};
use crate::memory::{Atomics, Footprint, Overlay, Pool, RacedLoads};
use crate::program::{Instruction, Routine};
use crate::{Options, Progress, limits};

/// How many clusters a seed interleaves.
const SEEDED_CLUSTERS: usize = 8;
/// After this many rounds of polling with no cluster starting, more start: they may be what is polled.
const POLLING_ROUNDS: u32 = 1024;
/// How many instructions pass between reports of progress.
const REPORT_STEPS: u64 = 1 << 18;

/// What a launch leaves behind, whether or not it faulted.
pub(crate) struct Ending {
    pub(crate) footprint: Footprint,
    /// What kernels have from `malloc`, if the launch used any of it.
    pub(crate) pool: Option<Pool>,
    pub(crate) output: BTreeMap<u32, Vec<u8>>,
    pub(crate) warnings: Warnings,
    pub(crate) seen: Seen,
    /// The instructions executed.
    pub(crate) result: Result<u64, Fault>,
}

/// What the host threads of one attempt share.
pub(super) struct Attempt<'a> {
    launch: &'a Launch<'a>,
    kernel: &'a Routine,
    options: &'a Options,
    assumptions: Assumptions,
    /// How many host threads it has.
    threads: usize,
    atomics: Option<Arc<Atomics>>,
    /// The kernel's first `ret`, which is blamed for what a block leaves behind.
    exit_pc: u32,
    /// A cluster at whose end it stops.
    until: Option<u32>,
    is_abandoned: AtomicBool,
    clusters: AtomicU64,
    steps: AtomicU64,
}

/// What the clusters in flight did in one round.
#[derive(Default)]
struct Round {
    liveliest: Pause,
    /// Whether one of them keeps polling, though not in vain.
    polls: bool,
    steps: u64,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        launch: &'a Launch<'a>,
        kernel: &'a Routine,
        options: &'a Options,
        assumptions: Assumptions,
    ) -> Self {
        let is_return =
            |pc: &u32| matches!(launch.program.ops[*pc as usize].instruction, Instruction::Return);
        let exit_pc = (kernel.entry.unwrap_or_default()..).find(is_return).unwrap_or_default();
        launch.next_cluster.store(0, Relaxed);
        Self {
            launch,
            kernel,
            options,
            assumptions,
            threads: 1,
            atomics: None,
            exit_pc,
            until: None,
            is_abandoned: false.into(),
            clusters: 0.into(),
            steps: 0.into(),
        }
    }

    /// Makes it stop at the end of a cluster.
    pub(super) fn until(self, until: Option<u32>) -> Self {
        Self { until, ..self }
    }

    pub(super) fn launch(&self) -> &'a Launch<'a> {
        self.launch
    }

    /// Runs it on this host thread, where it assumes nothing.
    pub(super) fn alone(&self) -> Ending {
        let mut world = World::new(1, self.assumptions.clone());
        let outcome = self.run_clusters(&mut world);
        self.end(world, outcome)
    }

    /// Runs it on so many host threads, unless it has a setback.
    pub(super) fn on_threads(mut self, threads: usize) -> Result<Ending, Setback> {
        self.threads = threads;
        // A seed interleaves clusters, so their atomics have another order.
        let is_in_order = self.assumptions.clusters_are_independent && self.options.seed == 0;
        self.atomics = is_in_order.then(|| Arc::new(Atomics::new(threads)));
        let shares: Vec<_> = std::thread::scope(|scope| {
            // A thread that the host refuses leaves its share to the others.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || self.share()).ok();
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let own = self.share();
            let joined = helpers.into_iter().map(|helper| helper.join());
            let joined = joined.map(|share| share.unwrap_or_else(|panic| resume_unwind(panic)));
            joined.chain([own]).collect()
        });
        // One thread's setback can make another fault, on a value that came out of turn.
        let setbacks = shares.iter().filter_map(|share| share.as_ref().err().copied());
        if let Some(setback) = setbacks.min_by_key(|setback| *setback == Setback::Fault) {
            return Err(setback);
        }
        let mut all = Ending {
            footprint: Footprint::default(),
            pool: None,
            output: BTreeMap::new(),
            warnings: Warnings::default(),
            seen: Seen::default(),
            result: Ok(self.steps.load(Relaxed)),
        };
        all.footprint.views.extend(self.atomics.map(|atomics| atomics.take_view()));
        for Ending { footprint, pool, output, warnings, seen, result: _ } in
            shares.into_iter().flatten()
        {
            let conflicts =
                |view: &Overlay| all.footprint.views.iter().any(|other| other.conflicts_with(view));
            if footprint.views.iter().any(conflicts) {
                return Err(Setback::Communication);
            }
            all.footprint.merge(footprint);
            all.pool = pool;
            all.output.extend(output);
            all.warnings.merge(warnings);
            all.seen.merge(seen);
        }
        Ok(all)
    }

    /// One host thread's share.
    fn share(&self) -> Result<Ending, Setback> {
        let atomics = self.atomics.clone();
        let mut world = World { atomics, ..World::new(self.threads, self.assumptions.clone()) };
        // No other thread may wait for ever for this one's cluster, even after a panic.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run_clusters(&mut world)));
        if matches!(outcome, Ok(Ok(()))) && world.setback.is_none() {
            return Ok(self.end(world, Ok(())));
        }
        self.is_abandoned.store(true, Relaxed);
        self.atomics.iter().for_each(|atomics| atomics.abandon());
        if let Err(panic) = outcome {
            resume_unwind(panic);
        }
        Err(world.setback.unwrap_or(Setback::Fault))
    }

    pub(super) fn end(&self, mut world: World, outcome: Outcome) -> Ending {
        let result = match outcome {
            Ok(()) => Ok(self.steps.load(Relaxed)),
            Err(violation) => Err(report::fault(violation, self.launch)),
        };
        Ending {
            footprint: Footprint::of(&mut world),
            pool: world.pool,
            output: world.output,
            warnings: world.warnings,
            seen: world.inspector.map(|inspector| inspector.finish()).unwrap_or_default(),
            result,
        }
    }

    /// How many clusters may be in flight.
    fn capacity(&self) -> usize {
        // Rough, with what the checks add.
        const BYTES_PER_ROW: u64 = 160;
        const BYTES_PER_SHARED_BYTE: u64 = 4;
        let geometry = &self.launch.geometry;
        let blocks = u64::from(geometry.blocks_per_cluster());
        let warps = blocks * u64::from(geometry.warps_per_block());
        let bytes = warps * (1 + u64::from(self.kernel.rows)) * BYTES_PER_ROW
            + blocks * self.launch.shared.size() as u64 * BYTES_PER_SHARED_BYTE;
        (limits::RESIDENT_THREADS / (32 * warps)).min(limits::RESIDENT_BYTES / bytes).max(1)
            as usize
    }

    pub(super) fn run_clusters(&self, world: &mut World) -> Outcome {
        let Self { launch, kernel, options, .. } = *self;
        world.inspector = launch.inspection.as_ref().map(Plan::inspector);
        let capacity = self.capacity();
        let mut random = fastrand::Rng::with_seed(options.seed);
        let usual = if options.seed == 0 || self.threads > 1 { 1 } else { SEEDED_CLUSTERS };
        let mut residents = Vec::<Resident>::new();
        let mut spare = Vec::new();
        let mut wanted = usual;
        let mut polling_rounds = 0;
        let mut unreported = 0;
        let mut stall = Stall::default();
        while !self.is_abandoned.load(Relaxed) {
            while residents.len() < wanted.min(capacity)
                && let Some(index) = launch.take_cluster()
            {
                let mut resident: Resident = spare.pop().unwrap_or_default();
                resident.start(index, options.seed, kernel, world, launch)?;
                // Clusters that have ended wait for nothing.
                world.polls_device &= !residents.is_empty();
                residents.push(resident);
                stall = Stall::default();
                polling_rounds = 0;
            }
            if residents.is_empty() {
                break;
            }
            if options.seed != 0 {
                random.shuffle(&mut residents);
            }

            let Round { liveliest, polls, steps } =
                self.round(&mut residents, &mut spare, world)?;
            unreported += steps;
            if unreported >= REPORT_STEPS {
                self.report(std::mem::take(&mut unreported));
            }
            polling_rounds += u32::from(polls);
            let is_stalled = liveliest <= Pause::Spinning;
            let needs_more = world.polls_device && (is_stalled || polling_rounds > POLLING_ROUNDS);
            if needs_more {
                world.communicate()?;
            }
            wanted = if needs_more { 2 * residents.len() } else { usual };
            if !is_stalled {
                stall = Stall::default();
            } else if stall.is_hopeless(steps, &residents, options.step_limit) {
                residents.iter().try_for_each(|resident| resident.check_meetings(launch))?;
                let mut summary = "no thread can go on".to_owned();
                if needs_more && launch.take_cluster().is_some() {
                    summary += &format!(", and only {capacity} of the clusters fit at once");
                }
                return Err(report::waits(FaultKind::Deadlock, &summary, &residents, launch));
            }
        }
        self.report(unreported);
        Ok(())
    }

    /// Gives each cluster a round, and moves those that end to `spare`.
    fn round(
        &self,
        residents: &mut Vec<Resident>,
        spare: &mut Vec<Resident>,
        world: &mut World,
    ) -> Outcome<Round> {
        let launch = self.launch;
        let limit = self.options.step_limit;
        let mut round = Round::default();
        let mut at = 0;
        while let Some(resident) = residents.get_mut(at) {
            let before = resident.steps;
            let pause = resident.round(world, launch)?;
            round.steps += resident.steps - before;
            round.liveliest = round.liveliest.max(pause.unwrap_or(Pause::Busy));
            round.polls |= pause == Some(Pause::Polling);
            if pause.is_none() {
                resident.finish(self.exit_pc, launch)?;
                if let Some(atomics) = &world.atomics {
                    atomics.end_cluster(
                        resident.cluster.index,
                        &mut world.reductions,
                        launch.heap,
                    )?;
                }
                world.inspector.iter_mut().for_each(|it| it.end_cluster(resident.cluster.index));
                let keeps_reads =
                    world.raced_loads.as_ref().is_some_and(RacedLoads::needs_every_read);
                if !resident.cluster.has_published && !keeps_reads {
                    world.isolated.insert(resident.cluster.index);
                }
                if self.until == Some(resident.cluster.index) {
                    self.is_abandoned.store(true, Relaxed);
                }
                spare.push(residents.remove(at));
                self.clusters.fetch_add(1, Relaxed);
            } else if resident.steps > limit {
                let summary = format!("still running after {limit} instructions");
                return Err(report::waits(
                    FaultKind::StepLimit,
                    &summary,
                    &residents[at..=at],
                    launch,
                ));
            } else {
                at += 1;
            }
        }
        Ok(round)
    }

    fn report(&self, new_steps: u64) {
        let instructions = self.steps.fetch_add(new_steps, Relaxed) + new_steps;
        if let Some(callback) = &self.options.progress {
            let geometry = &self.launch.geometry;
            let blocks = |clusters: u64| clusters * u64::from(geometry.blocks_per_cluster());
            let done = blocks(self.clusters.load(Relaxed));
            let blocks = blocks(geometry.clusters());
            callback(Progress { blocks_done: done, blocks, instructions });
        }
    }
}

/// Tells a deadlock from a loop that will give up polling by itself.
#[derive(Default)]
struct Stall {
    rounds: u64,
    steps: u64,
    states: FxHashSet<u64>,
}

impl Stall {
    /// Reading every register is slow, so it is done for only so many rounds after each doubling.
    const COMPARED_ROUNDS: u64 = 16;
    /// The step limit, divided by this, is how many instructions may pass in vain.
    const STEP_LIMIT_DIVISOR: u64 = 8;

    /// Notes a round in which nothing changed. It is hopeless once the whole machine repeats a
    /// state, or, where loops count their tries or read the clock, after very many.
    fn is_hopeless(&mut self, steps: u64, residents: &[Resident], step_limit: u64) -> bool {
        self.rounds += 1;
        self.steps += steps;
        if self.rounds < 4 || self.rounds - (1 << self.rounds.ilog2()) >= Self::COMPARED_ROUNDS {
            return self.steps > step_limit / Self::STEP_LIMIT_DIVISOR;
        }
        let digest = |resident: &Resident| {
            let mut hasher = FxHasher::default();
            resident.hash(&mut hasher);
            hasher.finish()
        };
        !self.states.insert(residents.iter().map(digest).fold(0, u64::wrapping_add))
    }
}
