//! Holds the ISA table against ptxas and NVRTC.
//!
//! A [`Subject`] is an entry with the spellings to try. Each of the [`stages`] turns subjects into
//! statements or helpers, asks an [`oracle`] about them, and notes every disagreement in the
//! [`Findings`]. Nothing here names an instruction.

mod cover;
mod findings;

mod oracle;
mod search;
mod stages;
mod statement;
mod subject;
#[cfg(test)]
mod tests;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use ptx_table::{Target, TargetSet, table};
use ptx_toolkit::{PINNED_VERSION, Ptxas};
use rayon::prelude::*;

use cover::Depth;
use findings::Findings;
use stages::Stage;
use subject::Subject;

/// What to certify, and how thoroughly.
#[derive(clap::Args, Default)]
pub struct Options {
    /// Families or entries. `wmma` also picks `wmma.load` and its like. [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Run only these stages.
    #[arg(long = "stage", value_name = "STAGE", value_delimiter = ',')]
    stages: Vec<Stage>,
    /// Ask only about these targets.
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<Target>,
    /// Try only a sample that has every modifier, operand shape, requirement and rule.
    #[arg(long)]
    sample: bool,
    /// Take only a covering selection through code generation and NVRTC.
    #[arg(long, conflicts_with = "sample")]
    quick: bool,
    /// Decides the sample and every covering selection.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// List every kind of disagreement, not only the commonest of each entry.
    #[arg(long)]
    verbose: bool,
    /// List what ptxas takes and we refuse on purpose, with the reasons.
    #[arg(long)]
    exceptions: bool,
}

/// One certification.
struct Run {
    subjects: Vec<Subject>,
    targets: TargetSet,
    depth: Depth,
    seed: u64,
    ptxas: Ptxas,
    findings: Findings,
    /// What ptxas takes and rules marked stricter than it refuse.
    exceptions: Findings,
}

impl Run {
    fn new(options: &Options, subjects: Vec<Subject>) -> Result<Self> {
        ptx_toolkit::install()?;
        let ptxas = Ptxas::find()?;
        let version = ptxas.version();
        ensure!(version == PINNED_VERSION, "found ptxas {version}, not {PINNED_VERSION}");
        let depth = match (options.sample, options.quick) {
            (true, _) => Depth::Sample,
            (false, true) => Depth::Covering,
            (false, false) => Depth::Exhaustive,
        };
        let targets = match options.targets.is_empty() {
            true => TargetSet::ALL,
            false => options.targets.iter().copied().collect(),
        };
        let subjects = match depth {
            Depth::Sample => subjects.into_par_iter().map(Subject::sampled).collect(),
            Depth::Covering | Depth::Exhaustive => subjects,
        };
        Ok(Self {
            subjects,
            targets,
            depth,
            seed: options.seed,
            ptxas,
            findings: Findings::default(),
            exceptions: Findings::default(),
        })
    }

    /// The targets of this run that are among `targets`.
    fn among(&self, targets: TargetSet) -> TargetSet {
        targets.iter().filter(|&target| self.targets.contains(target)).collect()
    }
}

/// Runs the stages, prints what each covered, and fails on any disagreement.
pub fn run(options: &Options) -> Result<()> {
    let run = Run::new(options, subjects(options)?)?;
    let chosen = |stage: &&Stage| options.stages.is_empty() || options.stages.contains(stage);
    for stage in Stage::value_variants().iter().filter(chosen) {
        let start = Instant::now();
        let covered = stage.run(&run)?;
        println!("{stage}: {covered} ({:.0} s)", start.elapsed().as_secs_f64());
    }
    if options.exceptions {
        println!("\nRefused on purpose:\n{}", run.exceptions.report(true));
    }
    print!("{}", run.findings.report(options.verbose));
    ensure!(run.findings.is_empty(), "the table and the tools disagree");
    println!("No disagreement with ptxas {PINNED_VERSION} in {} entries.", run.subjects.len());
    Ok(())
}

/// The table's entries that `options` name.
fn subjects(options: &Options) -> Result<Vec<Subject>> {
    let mut indices = Vec::new();
    for name in &options.names {
        let before = indices.len();
        for (family, entries) in table().families() {
            indices.extend(entries.clone().filter(|&index| {
                let rest = table().entry(index).name.strip_prefix(name.as_str());
                family.name == name
                    || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            }));
        }
        if indices.len() == before {
            let families: Vec<_> =
                table().families().iter().map(|(family, _)| family.name).collect();
            bail!("`{name}` is no family or entry; the families are {}", families.join(", "));
        }
    }
    if options.names.is_empty() {
        indices.extend(table().families().iter().flat_map(|(_, entries)| entries.clone()));
    }
    indices.sort_unstable();
    indices.dedup();
    let subject = |index: u16| Subject::new(index, table().entry(index), options.seed);
    Ok(indices.into_par_iter().map(subject).collect())
}
