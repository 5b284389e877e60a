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
use crate::machine::{Launch, World};
use crate::memory::Overlay;
use crate::program::{Instruction, Routine};
use crate::{Options, Progress, limits};

/// How many clusters a seed interleaves.
const SEEDED_CLUSTERS: usize = 8;
/// After this many rounds of polling with no cluster ending, more start: they may be what is polled.
const POLLING_ROUNDS: u32 = 1024;
/// How many instructions pass between reports of progress.
const REPORT_STEPS: u64 = 1 << 18;

/// What a launch leaves behind, whether or not it faulted.
pub(crate) struct Ending {
    pub(crate) writes: Vec<Overlay>,
    pub(crate) output: BTreeMap<u32, Vec<u8>>,
    /// The instructions executed.
    pub(crate) result: Result<u64, Fault>,
}

/// What the host threads of one attempt share.
struct Attempt<'a> {
    launch: &'a Launch<'a>,
    kernel: &'a Routine,
    options: &'a Options,
    is_parallel: bool,
    /// A block at whose end it stops.
    until: Option<[u32; 3]>,
    is_abandoned: AtomicBool,
    clusters: AtomicU64,
    steps: AtomicU64,
}

pub(crate) fn run(launch: &Launch, kernel: &Routine, options: &Options) -> Ending {
    let attempt = |is_parallel| {
        launch.next_cluster.store(0, Relaxed);
        let (is_abandoned, clusters, steps) = Default::default();
        Attempt { launch, kernel, options, is_parallel, until: None, is_abandoned, clusters, steps }
    };
    // With checks off, nothing would notice that a seed's interleaving matters.
    if launch.geometry.clusters() > 1 && (options.checks || options.seed == 0) {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if options.threads == 0 { cores() } else { options.threads };
        let threads = threads.min(launch.geometry.clusters() as usize);
        if let Some(ending) = (threads > 1).then(|| attempt(true).in_parallel(threads)).flatten() {
            return ending;
        }
    }
    let mut ending = attempt(false).work();
    if let Err(fault) = &mut ending.result
        && fault.kind == FaultKind::UninitializedSharedRead
    {
        // The write may only have come too late, and then the race is the better report.
        launch.tolerates_undefined.store(true, Relaxed);
        let options = Options { step_limit: options.step_limit / 8, ..options.clone() };
        let until = Some(fault.place.block);
        let second = Attempt { options: &options, until, ..attempt(false) };
        if let Err(race) = second.work().result
            && race.kind == FaultKind::Race
        {
            *fault = race;
        }
    }
    ending
}

impl Attempt<'_> {
    fn in_parallel(&self, threads: usize) -> Option<Ending> {
        let endings: Vec<Ending> = std::thread::scope(|scope| {
            // A thread that the host refuses leaves its share to the others.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || self.work()).ok();
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let own = self.work();
            let joined = helpers.into_iter().map(|helper| helper.join());
            let joined =
                joined.map(|ending| ending.unwrap_or_else(|e| std::panic::resume_unwind(e)));
            joined.chain([own]).collect()
        });
        let (writes, output) = Default::default();
        let mut all = Ending { writes, output, result: Ok(self.steps.load(Relaxed)) };
        for Ending { writes, output, result } in endings {
            let conflicts =
                |view: &Overlay| all.writes.iter().any(|seen| seen.conflicts_with(view));
            if result.is_err() || writes.iter().any(conflicts) {
                return None;
            }
            all.writes.extend(writes);
            all.output.extend(output);
        }
        Some(all)
    }

    /// One host thread's share.
    fn work(&self) -> Ending {
        let mut world = World { is_parallel: self.is_parallel, ..World::default() };
        let result = match self.run_clusters(&mut world) {
            Ok(()) => Ok(self.steps.load(Relaxed)),
            Err(violation) => {
                self.is_abandoned.store(true, Relaxed);
                Err(report::fault(violation, self.launch))
            }
        };
        Ending { writes: vec![world.global], output: world.output, result }
    }

    fn run_clusters(&self, world: &mut World) -> Outcome {
        let Self { launch, kernel, options, .. } = *self;
        let geometry = &launch.geometry;
        let threads = geometry.blocks_per_cluster() * geometry.warps_per_block() * 32;
        let most = (limits::RESIDENT_THREADS / u64::from(threads)) as usize;
        let mut random = fastrand::Rng::with_seed(options.seed);
        let usual = if options.seed == 0 || self.is_parallel { 1 } else { SEEDED_CLUSTERS };
        let (mut residents, mut spare) = (Vec::<Resident>::new(), Vec::<Resident>::new());
        let (mut wanted, mut polling_rounds, mut unreported) = (usual, 0, 0);
        let mut stall = Stall::default();
        let last_pc = self.last_pc();
        while !self.is_abandoned.load(Relaxed) {
            let known = residents.len();
            while residents.len() < wanted.min(most)
                && let Some(index) = launch.take_cluster()
            {
                let mut resident = spare.pop().unwrap_or_default();
                resident.start(index, options.seed, kernel, world, launch)?;
                residents.push(resident);
            }
            if residents.is_empty() {
                break;
            }
            if options.seed != 0 {
                random.shuffle(&mut residents);
            }

            let has_grown = residents.len() > known;
            let (mut liveliest, mut steps, mut at) = (Pause::Blocked, 0, 0);
            while let Some(resident) = residents.get_mut(at) {
                let before = resident.steps;
                let pause = resident.round(world, launch)?;
                steps += resident.steps - before;
                liveliest = liveliest.max(pause.unwrap_or(Pause::Busy));
                polling_rounds += u32::from(pause == Some(Pause::Polling) && at == 0);
                if pause.is_none() {
                    resident.finish(last_pc, launch)?;
                    if self
                        .until
                        .is_some_and(|id| geometry.cluster_of(id) == resident.cluster.index)
                    {
                        return Ok(());
                    }
                    spare.push(residents.remove(at));
                    self.clusters.fetch_add(1, Relaxed);
                    polling_rounds = 0;
                } else if resident.steps > options.step_limit {
                    let limit = options.step_limit;
                    let message = format!("still running after {limit} instructions");
                    return Err(report::waits(
                        FaultKind::StepLimit,
                        &message,
                        &residents[at..=at],
                        launch,
                    ));
                } else {
                    at += 1;
                }
            }
            unreported += steps;
            if unreported >= REPORT_STEPS {
                self.report(std::mem::take(&mut unreported));
            }

            let is_stalled = liveliest <= Pause::Spinning;
            wanted = usual;
            if is_stalled || polling_rounds > POLLING_ROUNDS {
                (wanted, polling_rounds) = (2 * residents.len(), 0);
            }
            if !is_stalled || has_grown {
                stall = Stall::default();
            } else if stall.is_hopeless(steps, &residents, options.step_limit) {
                return Err(report::waits(
                    FaultKind::Deadlock,
                    "no thread can go on",
                    &residents,
                    launch,
                ));
            }
        }
        self.report(unreported);
        Ok(())
    }

    /// The kernel's last `ret`.
    fn last_pc(&self) -> u32 {
        let entry = self.kernel.entry.unwrap_or_default();
        let mut ops = self.launch.program.ops[entry as usize..].iter();
        let returns = |op: &crate::program::Op| matches!(op.instruction, Instruction::Return);
        entry + ops.position(returns).unwrap_or_default() as u32
    }

    fn report(&self, new_steps: u64) {
        let instructions = self.steps.fetch_add(new_steps, Relaxed) + new_steps;
        if let Some(callback) = &self.options.progress {
            let geometry = &self.launch.geometry;
            let blocks = |clusters: u64| clusters * u64::from(geometry.blocks_per_cluster());
            let (done, blocks) = (blocks(self.clusters.load(Relaxed)), blocks(geometry.clusters()));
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
    /// The part of the step limit that may pass in vain.
    const PATIENCE: u64 = 8;

    /// Notes a round in which nothing changed. It is hopeless once the whole machine repeats a
    /// state, or, where loops count their tries or read the clock, after very many.
    fn is_hopeless(&mut self, steps: u64, residents: &[Resident], step_limit: u64) -> bool {
        self.rounds += 1;
        self.steps += steps;
        if self.rounds < 4 || self.rounds - (1 << self.rounds.ilog2()) >= Self::COMPARED_ROUNDS {
            return self.steps > step_limit / Self::PATIENCE;
        }
        let digest = |resident: &Resident| {
            let mut hasher = FxHasher::default();
            resident.hash(&mut hasher);
            hasher.finish()
        };
        !self.states.insert(residents.iter().map(digest).fold(0, u64::wrapping_add))
    }
}
