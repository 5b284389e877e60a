//! ptxas' front end, which judges each line of a module in some ten microseconds.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use ptx_table::{Target, Version};
use ptx_toolkit::{Error, Ptxas, Severity};
use rayon::prelude::*;

use super::{code_generator, progress};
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

/// What stands out among the statements that the table refuses.
#[derive(Default)]
pub struct Answers<'a> {
    pub surprises: Vec<Surprise<'a>>,
    /// Those at which ptxas stopped, for an error of syntax or a crash. Each costs a call.
    pub stoppers: Vec<&'a Statement>,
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

    /// Notes each claimed statement that ptxas refuses, and returns what became of the others.
    pub fn put(&self, run: &Run, label: &'static str) -> Result<Answers<'a>> {
        let bar = progress(label, self.count(true) + self.count(false));
        let batches = self.modules.iter().flat_map(|(&module, statements)| {
            statements.chunks(BATCH).map(move |batch| (module, batch))
        });
        let batches = batches.collect::<Vec<_>>().into_par_iter().with_max_len(1);
        let judged = batches.map(|((target, version, claimed), batch)| {
            let target = Target::ALL[target];
            let mut answers = Answers::default();
            for (&statement, refusal) in
                batch.iter().zip(refusals(&run.ptxas, target, version, batch)?)
            {
                match (claimed, refusal) {
                    (true, Some(Refusal { message, .. })) => {
                        let example = format!("{}  // {target}, PTX {version}", statement.text);
                        let complaint = format!("ptxas refuses what we claim: {message}");
                        run.findings.add(statement.spelling, &complaint, Some(target), &example);
                    }
                    (true, None) => {}
                    (false, None) => {
                        answers.surprises.push(Surprise { statement, target, version })
                    }
                    (false, Some(Refusal { stops, .. })) => {
                        answers.stoppers.extend(stops.then_some(statement))
                    }
                }
            }
            bar.inc(batch.len() as u64);
            Ok(answers)
        });
        judged.try_reduce(Answers::default, |mut all, mut more| {
            all.surprises.append(&mut more.surprises);
            all.stoppers.append(&mut more.stoppers);
            Ok(all)
        })
    }
}

/// ptxas' first complaint about a statement.
#[derive(Clone)]
struct Refusal {
    message: String,
    /// Whether ptxas read no further, for an error of syntax or a crash.
    stops: bool,
}

/// What ptxas has against each statement of `batch`.
fn refusals(
    ptxas: &Ptxas,
    target: Target,
    version: Version,
    batch: &[&Statement],
) -> Result<Vec<Option<Refusal>>> {
    let mut frame = module_header(target, version);
    open_kernel(&mut frame, 0, version);
    let first_line = frame.lines().count() + 1;
    let mut refusals = vec![None; batch.len()];
    let mut pending = vec![(0..batch.len()).collect::<Vec<_>>()];
    while let Some(part) = pending.pop() {
        let lines = part.iter().flat_map(|&at| [&*batch[at].text, "\n"]);
        let module: String = [&*frame].into_iter().chain(lines).chain([CLOSE_KERNEL]).collect();
        let (log, mut stop) = match ptxas.check(&module, target) {
            Ok(log) => (log, None),
            Err(Error::Crashed { status, log, .. }) => (log, Some(format!("a crash ({status})"))),
            Err(error) => return Err(error.into()),
        };
        let mut last = None;
        for error in log.errors() {
            let at = error.line.and_then(|line| part.get(line.checked_sub(first_line)?));
            if let Some(&at) = at {
                refusals[at].get_or_insert_with(|| Refusal {
                    message: error.message.to_owned(),
                    stops: false,
                });
                last = Some(at);
            }
            if at.is_none() || error.severity == Severity::Fatal {
                stop.get_or_insert_with(|| error.message.to_owned());
            }
        }
        let Some(message) = stop else { continue };
        if let Some(culprit) = last.or((part.len() == 1).then_some(part[0])) {
            refusals[culprit].get_or_insert(Refusal { message, stops: true }).stops = true;
        }
        // Halving finds a silent culprit, and keeps many loud ones from costing a pass each.
        let rest: Vec<_> = part.into_iter().filter(|&at| refusals[at].is_none()).collect();
        let size =
            if last.is_some() && rest.len() < 2000 { 2000 } else { rest.len().div_ceil(2).max(1) };
        pending.extend(rest.chunks(size).map(<[_]>::to_vec));
    }
    Ok(refusals)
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
                write!(f, "; {passed} more pass the front end, and all {tried} tried fail later")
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
