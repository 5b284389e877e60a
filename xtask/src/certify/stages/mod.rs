//! The stages, each of which holds one kind of claim against the tools.

mod cubin;
mod forms;
mod hazards;
mod helpers;
mod names;
mod operands;
mod reading;
mod rules;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use ptx_table::{Spelling, Target, TargetSet};
use rayon::prelude::*;

use super::Run;
use super::oracle::{bisect, progress};
use super::statement::Company;

/// One kind of claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Stage {
    /// Each form and signature is accepted exactly on its targets, from exactly its version.
    Forms,
    /// What each rule forbids is refused.
    Rules,
    /// Each register type, constant, sink and symbol that an operand takes is accepted.
    Operands,
    /// Forms reach a cubin with live operands.
    Cubin,
    /// Helpers, guarded in every way, compile with NVRTC.
    Helpers,
    /// Helpers number and constrain their operands rightly, and are volatile where they must be.
    Hazards,
    /// No two helpers have one name.
    Names,
    /// Our reader gives back each form and signature as it was rendered.
    Reading,
}

impl Stage {
    /// Adds to the run's findings, and says what was covered.
    pub(super) fn run(self, run: &Run) -> Result<String> {
        match self {
            Self::Forms => forms::certify(run),
            Self::Rules => rules::certify(run),
            Self::Operands => operands::certify(run),
            Self::Cubin => cubin::certify(run),
            Self::Helpers => helpers::certify(run),
            Self::Hazards => Ok(hazards::certify(run)),
            Self::Names => Ok(names::certify(run)),
            Self::Reading => Ok(reading::certify(run)),
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One of `targets`, at random.
fn any_of(targets: TargetSet, random: &mut fastrand::Rng) -> Option<Target> {
    random.choice(targets.iter().collect::<Vec<_>>())
}

/// Something to generate code for.
trait Trial: Sync {
    fn spelling(&self) -> Spelling;
    fn company(&self) -> Company;
    /// What to show if it fails.
    fn example(&self) -> String;
}

/// Builds each trial for its target, `size` at a time, and notes those that fail.
fn build_all<T: Trial>(
    run: &Run,
    (label, size): (&'static str, usize),
    mut trials: Vec<(Target, &T)>,
    build: impl Fn(Target, &[&T]) -> Result<Result<(), String>> + Sync,
) -> Result<()> {
    // Finding a culprit takes many builds, so an entry that has failed this often is left alone.
    const ENOUGH: usize = 8;
    let bar = progress(label, trials.len());
    trials.sort_by_key(|(target, trial)| (*target as usize, trial.company()));
    let batches = trials.chunk_by(|a, b| a.0 == b.0).flat_map(|same| same.chunks(size));
    batches.collect::<Vec<_>>().into_par_iter().with_max_len(1).try_for_each(|batch| {
        let target = batch[0].0;
        let batch = batch.iter().map(|(_, trial)| *trial).collect::<Vec<_>>();
        let attempt = |part: &[&T]| {
            let open = |trial: &&T| run.findings.count(trial.spelling()) < ENOUGH;
            let part: Vec<_> = part.iter().copied().filter(open).collect();
            if part.is_empty() { Ok(Ok(())) } else { build(target, &part) }
        };
        let blame = |trial: &&T, complaint: &str| {
            let example = format!("{}  // {target}", trial.example());
            run.findings.add(
                trial.spelling(),
                &format!("{label}: {complaint}"),
                Some(target),
                &example,
            );
        };
        bisect(&batch, &attempt, &blame).map(|_| bar.inc(batch.len() as u64))
    })
}
