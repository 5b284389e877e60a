//! ptxas' front end, which judges each line of a module in some ten microseconds.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use ptx_table::{Target, Version};
use ptx_toolkit::{Ptxas, Severity};
use rayon::prelude::*;

use super::{code_generator, complaint, progress};
use crate::certify::Run;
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
                    Some(_) => {
                        bail!("{target}, PTX {version}: ptxas refuses the frame: {}", error.message)
                    }
                    None => (judged, stop) = (0, Some(error.message.to_owned())),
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

/// Notes the surprises that also reach a cubin, and counts those that code generation refuses.
///
/// Code generation is slow, so the first of a kind that reaches a cubin speaks for the rest.
pub fn confirm(
    run: &Run,
    surprises: Vec<Surprise>,
    complaint: impl Fn(&Surprise) -> String,
) -> Result<usize> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for surprise in surprises {
        let entry = surprise.statement.spelling.entry_index();
        kinds.entry((entry, complaint(&surprise))).or_default().push(surprise);
    }
    let refused_late = kinds.into_par_iter().map(|((_, complaint), surprises)| {
        let mut late = 0;
        while let Some(&Surprise { statement, target, version }) = surprises.get(late)
            && code_generator::assemble(&run.ptxas, target, version, &[statement])?.is_err()
        {
            late += 1;
        }
        for Surprise { statement, target, version } in &surprises[late..] {
            let example = format!("{}  // {target}, PTX {version}", statement.text);
            run.findings.add(statement.spelling, &complaint, Some(*target), &example);
        }
        Ok(late)
    });
    refused_late.sum()
}
