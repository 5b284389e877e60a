//! Runs the clusters of a grid.
//!
//! Clusters start in order, and one starts before another has ended only when that one waits for
//! it, or under a seed. A launch first tries all host threads, each with a private view of global
//! memory. If clusters turn out to communicate, or one faults, it starts again on a single thread.
//! Results and faults thus never depend on the host's timing.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashSet, FxHasher};

use super::cluster::Resident;
use super::report;
use super::warp::Pause;
use crate::fault::{Fault, FaultKind, Outcome};
use crate::machine::{Launch, Warnings, World};
use crate::memory::{Footprint, Headroom, Overlay, Pool, RacedLoads};
use crate::program::{Instruction, Routine};
use crate::{Options, Progress, limits};

/// How many clusters a seed interleaves.
const SEEDED_CLUSTERS: usize = 8;
/// After this many rounds of polling with no cluster starting, more start: they may be what is polled.
const POLLING_ROUNDS: u32 = 1024;
/// A race that so many passes have not shown to be harmless is an error.
const RACED_LOAD_PASSES: u32 = 16;
/// How many instructions pass between reports of progress.
const REPORT_STEPS: u64 = 1 << 18;

/// What a launch leaves behind, whether or not it faulted.
pub(crate) struct Ending {
    pub(crate) footprint: Footprint,
    /// What kernels have from `malloc`, if the launch used any of it.
    pub(crate) pool: Option<Pool>,
    pub(crate) output: BTreeMap<u32, Vec<u8>>,
    pub(crate) warnings: Warnings,
    /// The instructions executed.
    pub(crate) result: Result<u64, Fault>,
}

/// What the host threads of one attempt share.
struct Attempt<'a> {
    launch: &'a Launch<'a>,
    kernel: &'a Routine,
    options: &'a Options,
    /// How many host threads it has.
    threads: usize,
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

pub(crate) fn run(launch: &Launch, kernel: &Routine, options: &Options) -> Ending {
    let is_return =
        |pc: &u32| matches!(launch.program.ops[*pc as usize].instruction, Instruction::Return);
    let exit_pc = (kernel.entry.unwrap_or_default()..).find(is_return).unwrap_or_default();
    let attempt = |threads| {
        launch.next_cluster.store(0, Relaxed);
        let (is_abandoned, clusters, steps) = Default::default();
        Attempt {
            launch,
            kernel,
            options,
            threads,
            exit_pc,
            until: None,
            is_abandoned,
            clusters,
            steps,
        }
    };
    // With checks off, nothing would notice that a seed's interleaving matters.
    if launch.geometry.clusters() > 1 && (options.checks || options.seed == 0) {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if options.threads == 0 { cores() } else { options.threads };
        let threads = threads.min(launch.geometry.clusters() as usize);
        if threads > 1
            && Headroom::allows_threads(threads)
            && let Some(ending) = attempt(threads).in_parallel()
        {
            return ending;
        }
    }
    let mut ending = attempt(1).work();
    if let Err(race) = &ending.result
        && race.kind == FaultKind::Race
        && !launch.strict
    {
        let clusters = [&race.place].into_iter().chain(&race.earlier);
        let last = clusters.map(|place| launch.geometry.cluster_of(place.block)).max();
        let first = last.filter(|_| launch.geometry.clusters() > 1);
        return follow_raced_loads(first, |until| Attempt { until, ..attempt(1) })
            .unwrap_or(ending);
    }
    if let Err(fault) = &mut ending.result
        && fault.kind == FaultKind::UninitializedSharedRead
    {
        // The write may only have come too late, or be that of a `tcgen05.alloc` which one block of
        // a pair leaves out. Then that is the better report.
        launch.tolerates_undefined.store(true, Relaxed);
        let options = Options { step_limit: options.step_limit / 8, ..options.clone() };
        let until = Some(launch.geometry.cluster_of(fault.place.block));
        let second = Attempt { options: &options, until, ..attempt(1) };
        if let Err(cause) = second.work().result
            && matches!(cause.kind, FaultKind::Race | FaultKind::TensorMemory)
        {
            *fault = cause;
        }
    }
    ending
}

/// Runs the launch again until it is known whether its races are of loads that do no harm. See
/// [`RacedLoads`]. Most races are mistakes, so it first runs only `until` a cluster has ended.
fn follow_raced_loads<'a>(
    mut until: Option<u32>,
    attempt: impl Fn(Option<u32>) -> Attempt<'a>,
) -> Option<Ending> {
    let mut loads = RacedLoads::default();
    for _ in 0..RACED_LOAD_PASSES {
        let pass = attempt(until);
        loads.start_pass();
        let mut world = World { raced_loads: Some(loads), ..World::new(1) };
        let outcome = pass.run_clusters(&mut world);
        loads = world.raced_loads.take()?;
        if loads.end_pass() || (outcome.is_ok() && until.take().is_some()) {
            continue;
        }
        let outcome = outcome.and_then(|()| loads.require_only_seeds());
        let outcome = outcome
            .and_then(|()| loads.doubting().map_or(Ok(()), |loads| doubt(loads, &attempt(None))));
        if outcome.is_ok() && loads.start_trusting_guesses() {
            continue;
        }
        let outcome = outcome.and_then(|()| loads.into_warnings(&mut world, pass.launch));
        return Some(pass.end(world, outcome));
    }
    None
}

/// Runs the launch with wrong guesses, and faults if it uses one.
fn doubt(loads: RacedLoads, attempt: &Attempt) -> Outcome {
    let mut world = World { raced_loads: Some(loads), ..World::new(1) };
    let outcome = attempt.run_clusters(&mut world);
    world.raced_loads.map_or(Ok(()), |loads| loads.judge_doubt(outcome))
}

impl Attempt<'_> {
    fn in_parallel(&self) -> Option<Ending> {
        let endings: Vec<Ending> = std::thread::scope(|scope| {
            // A thread that the host refuses leaves its share to the others.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || self.work()).ok();
            let helpers: Vec<_> = (1..self.threads).filter_map(spawn).collect();
            let own = self.work();
            let joined = helpers.into_iter().map(|helper| helper.join());
            let joined =
                joined.map(|ending| ending.unwrap_or_else(|e| std::panic::resume_unwind(e)));
            joined.chain([own]).collect()
        });
        let (footprint, output, warnings) = Default::default();
        let mut all = Ending {
            footprint,
            pool: None,
            output,
            warnings,
            result: Ok(self.steps.load(Relaxed)),
        };
        for Ending { footprint, pool: _, output, warnings, result } in endings {
            let conflicts =
                |view: &Overlay| all.footprint.views.iter().any(|seen| seen.conflicts_with(view));
            if result.is_err() || footprint.views.iter().any(conflicts) {
                return None;
            }
            all.footprint.merge(footprint);
            all.output.extend(output);
            all.warnings.merge(warnings);
        }
        Some(all)
    }

    /// One host thread's share.
    fn work(&self) -> Ending {
        let mut world = World::new(self.threads);
        let outcome = self.run_clusters(&mut world);
        self.end(world, outcome)
    }

    fn end(&self, mut world: World, outcome: Outcome) -> Ending {
        let result = match outcome {
            Ok(()) => Ok(self.steps.load(Relaxed)),
            Err(violation) => {
                self.is_abandoned.store(true, Relaxed);
                Err(report::fault(violation, self.launch))
            }
        };
        Ending {
            footprint: Footprint::of(&mut world),
            pool: world.pool,
            output: world.output,
            warnings: world.warnings,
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

    fn run_clusters(&self, world: &mut World) -> Outcome {
        let Self { launch, kernel, options, .. } = *self;
        let capacity = self.capacity();
        let mut random = fastrand::Rng::with_seed(options.seed);
        let usual = if options.seed == 0 || world.is_parallel { 1 } else { SEEDED_CLUSTERS };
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
