//! Every form and signature, on every target, on both sides of its lowest version.

use anyhow::Result;
use ptx_table::{Availability, Form, TargetSet, Version};
use rayon::prelude::*;

use crate::certify::Run;
use crate::certify::cover::Depth;
use crate::certify::oracle::front_end::{Questions, Surprise, confirm};
use crate::certify::statement::{Statement, usual_arguments};
use crate::certify::subject::Subject;

pub fn certify(run: &Run) -> Result<String> {
    let statements: Vec<_> =
        run.subjects.par_iter().map(|subject| statements(run, subject)).collect();
    let forms: usize = statements.iter().map(|(forms, _)| forms).sum();
    let statements: Vec<_> =
        statements.into_iter().flat_map(|(_, statements)| statements).collect();

    let mut questions = Questions::default();
    let versions = versions();
    for statement in &statements {
        let first = run.among(statement.claim.targets()).iter().next();
        for target in run.targets.iter() {
            // Each target and version costs a call, so a sample tries versions on one target.
            let since = statement.claim.version_on(target);
            let since = since.filter(|_| run.depth != Depth::Sample || Some(target) == first);
            questions.ask(statement, target, since.unwrap_or(Version::LATEST));
            // A module older than its target is refused whole, and shows nothing.
            let earlier = versions.iter().rev().find(|&&version| Some(version) < since);
            if let Some(&earlier) = earlier.filter(|&&earlier| earlier >= target.since()) {
                questions.ask(statement, target, earlier);
            }
            // Nothing that we claim has since been removed.
            if Some(target) == first && since < Some(Version::LATEST) {
                questions.ask(statement, target, Version::LATEST);
            }
        }
    }
    let complaint =
        |&Surprise { statement, target, .. }: &Surprise| match statement.claim.version_on(target) {
            Some(since) => format!("ptxas takes it before PTX {since}"),
            None => format!("ptxas takes what we claim for {}", statement.claim.targets()),
        };
    let late = confirm(run, questions.put(run, "forms")?.surprises, complaint)?;
    let claimed = statements.iter().filter(|one| !one.claim.targets().is_empty()).count();
    Ok(format!(
        "{forms} forms with {claimed} signatures, and {} statements that no target has; \
         {} acceptances and {} refusals{late}",
        statements.len() - claimed,
        questions.count(true),
        questions.count(false) - late.passed,
    ))
}

/// How many forms the subject has, and a statement for each of their signatures.
fn statements(run: &Run, subject: &Subject) -> (usize, Vec<Statement>) {
    let mut forms = 0;
    let mut statements = Vec::new();
    for &spelling in &subject.spellings {
        let note = |complaint, example: &str| run.findings.add(spelling, complaint, None, example);
        let Some(form) = subject.form(spelling) else {
            let form = subject.lawless_form(spelling);
            let nowhere = Availability::on(TargetSet::of(&[]));
            let signatures = form.signatures().iter();
            statements.extend(signatures.map(|one| Statement::usual(&form, &one.leaves, nowhere)));
            continue;
        };
        forms += 1;
        if form.signatures().is_empty() {
            note("a form has no operand list", form.opcode());
        }
        if ptx_table::Spelling::parse(form.opcode()) != Ok(spelling) {
            note("a form's opcode does not read back as that form", form.opcode());
        }
        for signature in form.signatures() {
            let arguments = usual_arguments(&signature.leaves);
            let claim = claim(&form, &arguments);
            let statement = Statement::new(
                &form,
                &signature.leaves,
                &arguments,
                claim.unwrap_or(signature.availability),
            );
            if claim.is_none() {
                note("the table refuses a signature's own operands", &statement.text);
            }
            statements.push(statement);
        }
    }
    (forms, statements)
}

/// Where the table says that `form` runs with `arguments`, if it takes them.
pub fn claim(form: &Form, arguments: &[ptx_table::Argument]) -> Option<Availability> {
    Some(form.signatures()[form.match_declared(arguments).ok()?].availability)
}

/// The versions that exist, oldest first.
fn versions() -> Vec<Version> {
    const LAST_MINORS: [(u8, u8); 4] = [(6, 5), (7, 8), (8, 8), (9, 9)];
    let of_major =
        |(major, last): (u8, u8)| (0..=last).map(move |minor| Version::new(major, minor));
    LAST_MINORS.into_iter().flat_map(of_major).filter(|&one| one <= Version::LATEST).collect()
}
