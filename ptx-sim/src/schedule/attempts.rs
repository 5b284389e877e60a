//! Runs a launch, as often as it takes.
//!
//! A launch first tries all host threads, each with a private view of global memory, on
//! [assumptions](Assumptions) that spare most of the checks' work. After each setback it starts again
//! with fewer. A fault is taken only from an attempt on one thread that assumes nothing, so results
//! and faults never depend on the host's timing.

use std::sync::atomic::Ordering::Relaxed;

use super::grid::{Attempt, Ending};
use crate::Options;
use crate::fault::{FaultKind, Outcome};
use crate::inspect::Plan;
use crate::machine::{Assumptions, Launch, Setback, World};
use crate::memory::{Headroom, RacedLoads};
use crate::program::Routine;

/// A race that so many passes have not shown to be harmless is an error.
const RACED_LOAD_PASSES: u32 = 16;

pub(crate) fn run(launch: &Launch, kernel: &Routine, options: &Options) -> Ending {
    let mut assumptions = first_assumptions(launch, options);
    while assumptions != Assumptions::NONE {
        let threads =
            if assumptions.clusters_are_independent { threads(launch, options) } else { 1 };
        match Attempt::new(launch, kernel, options, assumptions.clone()).on_threads(threads) {
            Ok(ending) => return ending,
            Err(setback) => assumptions = assumptions.after(setback),
        }
    }
    run_plainly(launch, kernel, options)
}

fn first_assumptions(launch: &Launch, options: &Options) -> Assumptions {
    if !options.assumes || launch.inspection.as_ref().is_some_and(Plan::needs_one_thread) {
        Assumptions::NONE
    } else if options.seed != 0 && !options.checks {
        // With checks off, nothing would notice that a seed's interleaving matters.
        Assumptions::all().after(Setback::Communication)
    } else {
        Assumptions::all()
    }
}

/// How many host threads to use.
fn threads(launch: &Launch, options: &Options) -> usize {
    let clusters = launch.geometry.clusters() as usize;
    let wanted = match options.threads {
        _ if clusters == 1 => 1,
        0 => std::thread::available_parallelism().map_or(1, usize::from),
        threads => threads,
    };
    Some(wanted.min(clusters)).filter(|threads| Headroom::allows_threads(*threads)).unwrap_or(1)
}

/// Runs it with no assumptions, and again where that makes for a better report.
fn run_plainly(launch: &Launch, kernel: &Routine, options: &Options) -> Ending {
    let attempt = || Attempt::new(launch, kernel, options, Assumptions::NONE);
    let mut ending = attempt().alone();
    if let Err(race) = &ending.result
        && race.kind == FaultKind::Race
        && !launch.strict
    {
        let clusters = [&race.place].into_iter().chain(&race.earlier);
        let last = clusters.map(|place| launch.geometry.cluster_of(place.block)).max();
        let first = last.filter(|_| launch.geometry.clusters() > 1);
        return follow_raced_loads(first, |until| attempt().until(until)).unwrap_or(ending);
    }
    if let Err(fault) = &mut ending.result
        && fault.kind == FaultKind::UninitializedSharedRead
    {
        // The write may only have come too late, or be that of a `tcgen05.alloc` which one block of
        // a pair leaves out. Then that is the better report.
        launch.tolerates_undefined.store(true, Relaxed);
        let options = Options { step_limit: options.step_limit / 8, ..options.clone() };
        let until = Some(launch.geometry.cluster_of(fault.place.block));
        let second = Attempt::new(launch, kernel, &options, Assumptions::NONE).until(until);
        if let Err(cause) = second.alone().result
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
        let mut world = World { raced_loads: Some(loads), ..World::new(1, Assumptions::NONE) };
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
        let outcome = outcome.and_then(|()| loads.into_warnings(&mut world, pass.launch()));
        return Some(pass.end(world, outcome));
    }
    None
}

/// Runs the launch with wrong guesses, and faults if it uses one.
fn doubt(loads: RacedLoads, attempt: &Attempt) -> Outcome {
    let mut world = World { raced_loads: Some(loads), ..World::new(1, Assumptions::NONE) };
    let outcome = attempt.run_clusters(&mut world);
    world.raced_loads.map_or(Ok(()), |loads| loads.judge_doubt(outcome))
}
