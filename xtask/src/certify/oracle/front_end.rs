//! ptxas' front end, which judges each line of a module in some ten microseconds.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use ptx_table::{Target, Version};
use ptx_toolkit::{Ptxas, Severity};
use rayon::prelude::*;

use super::{code_generator, complaint, progress};
use crate::certify::Run;
use crate::certify::cover::Depth;
use crate::certify::statement::{CLOSE_KERNEL, Statement, module_header, open_kernel};

/// Enough statements that starting ptxas costs little beside them.
const BATCH: usize = 20_000;

/// Questions for ptxas, by the target and version of the module that they go in.
#[derive(Default)]
pub struct Questions<'a> {
    /// Statements that must pass go in modules of their own, so that they pass with no error.
    modules: BTreeMap<(usize, Version, bool), Vec<&'a Statement>>,
}

/// A statement that the table refuses and ptxas' front end takes.
pub struct Surprise<'a> {
    pub statement: &'a Statement,
    pub target: Target,
    pub version: Version,
}

impl<'a> Questions<'a> {
    /// Will ask whether ptxas agrees with the statement's claim at this target and version.
    pub fn ask(&mut self, statement: &'a Statement, target: Target, version: Version) {
        let claimed = statement.claim.version_on(target).is_some_and(|since| since <= version);
        self.modules.entry((target as usize, version, claimed)).or_default().push(statement);
    }

    /// How many statements must be accepted, or else how many refused.
    pub fn count(&self, claimed: bool) -> usize {
        let modules = self.modules.iter().filter(|((.., own), _)| *own == claimed);
        modules.map(|(_, statements)| statements.len()).sum()
    }

    /// Notes each claimed statement that ptxas refuses, and returns the others that it takes.
    pub fn put(&self, run: &Run, label: &'static str) -> Result<Vec<Surprise<'a>>> {
        let bar = progress(label, self.count(true) + self.count(false));
        let batches = self.modules.iter().flat_map(|(&module, statements)| {
            statements.chunks(BATCH).map(move |batch| (module, batch))
        });
        let judge = |((target, version, claimed), batch): ((usize, _, _), &[&'a Statement])| {
            let (target, mut surprises) = (Target::ALL[target], Vec::new());
            let mut errors = vec![None; batch.len()];
            find_errors(&run.ptxas, target, version, batch, &mut errors)?;
            for (&statement, error) in batch.iter().zip(errors) {
                match (claimed, error) {
                    (true, Some(error)) => {
                        let example = format!("{}  // {target}, PTX {version}", statement.text);
                        let complaint = format!("ptxas refuses what we claim: {error}");
                        run.findings.add(statement.spelling, &complaint, Some(target), &example);
                    }
                    (false, None) => surprises.push(Surprise { statement, target, version }),
                    (true, None) | (false, Some(_)) => {}
                }
            }
            bar.inc(batch.len() as u64);
            Ok(surprises)
        };
        let batches = batches.collect::<Vec<_>>().into_par_iter().with_max_len(1);
        Ok(batches.map(judge).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// Fills `errors` with ptxas' first complaint about each statement.
fn find_errors(
    ptxas: &Ptxas,
    target: Target,
    version: Version,
    batch: &[&Statement],
    errors: &mut [Option<String>],
) -> Result<()> {
    let mut module = module_header(target, version);
    open_kernel(&mut module, 0, version);
    let first_line = module.lines().count() + 1;
    module.extend(batch.iter().flat_map(|statement| [&statement.text, "\n"]));
    module.push_str(CLOSE_KERNEL);

    // How many statements ptxas is known to have judged, and why it went no further.
    let (mut judged, mut stop) = (batch.len(), None);
    match complaint(ptxas.check(&module, target))? {
        Err(crash) => (judged, stop) = (0, Some(crash)),
        Ok(log) => {
            for error in log.errors() {
                match error.line.map(|line| line.wrapping_sub(first_line)) {
                    Some(at) if at < batch.len() => {
                        errors[at].get_or_insert_with(|| error.message.to_owned());
                        if error.severity == Severity::Fatal {
                            judged = judged.min(at + 1);
                        }
                    }
                    Some(_) | None => (judged, stop) = (0, Some(error.message.to_owned())),
                }
            }
        }
    }
    if let ([error], Some(stop)) = (&mut *errors, stop) {
        error.get_or_insert(stop);
        return Ok(());
    }
    // Halving keeps a batch with many fatal errors from being read over and over.
    let half = (batch.len() - judged).div_ceil(2).max(1);
    let mut rest = batch[judged..].chunks(half).zip(errors[judged..].chunks_mut(half));
    rest.try_for_each(|(batch, errors)| find_errors(ptxas, target, version, batch, errors))
}

/// Statements that the table refuses, and that only code generation refuses too.
#[derive(Default)]
pub struct Late {
    /// How many the front end takes.
    pub passed: usize,
    /// How many of those were put to the code generator.
    tried: usize,
}

impl fmt::Display for Late {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { passed: 0, .. } => Ok(()),
            Self { passed, tried } => {
                write!(
                    f,
                    "; {passed} more pass the front end, and code generation refuses all {tried} tried"
                )
            }
        }
    }
}

/// Notes each kind of surprise that also reaches a cubin.
///
/// Code generation stops at its first error and so takes one statement at a time. Short of an
/// exhaustive run, a few of each kind speak for the rest.
pub fn confirm(
    run: &Run,
    mut surprises: Vec<Surprise>,
    complaint: impl Fn(&Surprise) -> String,
) -> Result<Late> {
    let most = match run.depth {
        Depth::Sample => 1,
        Depth::Covering => 12,
        Depth::Exhaustive => usize::MAX,
    };
    fastrand::Rng::with_seed(run.seed).shuffle(&mut surprises);
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for surprise in surprises {
        let entry = surprise.statement.spelling.entry_index();
        kinds.entry((entry, complaint(&surprise))).or_default().push(surprise);
    }
    let judge = |((_, complaint), surprises): ((u16, String), Vec<Surprise>)| {
        for (at, &Surprise { statement, target, version }) in
            surprises.iter().enumerate().take(most)
        {
            if code_generator::assemble(&run.ptxas, target, version, &[statement])?.is_ok() {
                for Surprise { statement, target, version } in &surprises[at..] {
                    let example = format!("{}  // {target}, PTX {version}", statement.text);
                    run.findings.add(statement.spelling, &complaint, Some(*target), &example);
                }
                return Ok(Late::default());
            }
        }
        Ok(Late { passed: surprises.len(), tried: surprises.len().min(most) })
    };
    let sum = |a: Late, b: Late| Ok(Late { passed: a.passed + b.passed, tried: a.tried + b.tried });
    kinds.into_par_iter().map(judge).try_reduce(Late::default, sum)
}
