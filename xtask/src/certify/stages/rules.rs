//! What each rule forbids.
//!
//! A refusal shows most when the rule is all that is wrong. So a witness is, where possible, one
//! slot away from a legal form and breaks no other rule; and it is tried with that form's operands
//! as well as its own.

use std::ops::ControlFlow;

use anyhow::Result;
use ptx_table::{Availability, Spelling, Target, TargetSet, Version};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::certify::Run;
use crate::certify::cover::{Cover, Depth};
use crate::certify::oracle::front_end::{Answers, Questions, Surprise, confirm};
use crate::certify::search::{fillings, search, slots_of};
use crate::certify::statement::Statement;
use crate::certify::subject::Subject;

/// An illegal spelling, and the legal one from which it was made.
#[derive(Clone, Copy)]
struct Witness {
    spelling: Spelling,
    neighbour: Option<Spelling>,
    breaks_others: bool,
}

pub fn certify(run: &Run) -> Result<String> {
    let trials: Vec<_> = run.subjects.par_iter().map(|subject| trials(run, subject)).collect();
    let mut richness = vec![0; Target::ALL.len()];
    trials
        .iter()
        .flatten()
        .flat_map(|(_, targets)| targets.iter())
        .for_each(|target| richness[target as usize] += 1);
    // The richest target goes first. What stops ptxas there is not put to it on the others.
    let richest =
        |targets: &TargetSet| targets.iter().max_by_key(|&target| richness[target as usize]);
    let mut first = Questions::default();
    let mut others = Questions::default();
    for (statement, targets) in trials.iter().flatten() {
        richest(targets)
            .into_iter()
            .for_each(|target| first.ask(statement, target, Version::LATEST));
    }
    let Answers { mut surprises, stoppers } = first.put(run, "rules")?;
    let stoppers: FxHashSet<_> = stoppers.iter().map(|statement| &statement.text).collect();
    for (statement, targets) in trials.iter().flatten() {
        if run.depth != Depth::Sample && !stoppers.contains(&statement.text) {
            let rest = targets.iter().filter(|&target| Some(target) != richest(targets));
            rest.for_each(|target| others.ask(statement, target, Version::LATEST));
        }
    }
    surprises.extend(others.put(run, "rules")?.surprises);
    let broken = |surprise: &Surprise| {
        let spelling = surprise.statement.spelling;
        let is_own = |subject: &&Subject| subject.blank.entry_index() == spelling.entry_index();
        let entry = run.subjects.iter().find(is_own).expect("it came from a subject").entry;
        entry.broken_rule(&spelling).expect("a witness breaks a rule")
    };
    let taken = surprises.len();
    surprises.retain(|surprise @ Surprise { statement, target, .. }| {
        let rule = broken(surprise);
        if let Some(reason) = rule.stricter_than_ptxas {
            let heading = format!("\"{}\": {reason}", rule.message);
            run.exceptions.add(statement.spelling, &heading, Some(*target), &statement.text);
        }
        rule.stricter_than_ptxas.is_none()
    });
    let excused = taken - surprises.len();
    let complaint = |one: &Surprise| format!("ptxas takes what breaks \"{}\"", broken(one).message);
    let late = confirm(run, surprises, complaint)?;
    Ok(format!(
        "{} rules, broken by {} statements; {} refusals{late}; \
         {} acceptances under rules that are marked stricter than ptxas",
        run.subjects.iter().map(|subject| subject.entry.rules.len()).sum::<usize>(),
        trials.iter().map(Vec::len).sum::<usize>(),
        first.count(false) + others.count(false) - late.passed - excused,
        excused,
    ))
}

/// Statements that break the subject's rules, each with the targets that must refuse it.
fn trials(run: &Run, subject: &Subject) -> Vec<(Statement, TargetSet)> {
    let most = match run.depth {
        Depth::Sample => 2,
        Depth::Covering => 150,
        Depth::Exhaustive => usize::MAX,
    };
    let mut trials = Vec::new();
    for (at, mut witnesses) in near_misses(subject).into_iter().enumerate() {
        if witnesses.iter().all(|witness| witness.breaks_others) {
            witnesses.extend(distant_witness(subject, at));
        }
        if witnesses.is_empty() {
            let rule = &subject.entry.rules[at].message;
            run.findings.add(subject.blank, "no opcode breaks this rule first", None, rule);
        }
        witnesses.sort_by_key(|witness| witness.breaks_others);
        for Witness { spelling, neighbour, .. } in witnesses.into_iter().take(most) {
            // A target that lacks one of the modifiers would refuse it whatever the rule said.
            let having = subject.entry.availability(&spelling).targets();
            let targets = run.among(if having.is_empty() { TargetSet::ALL } else { having });
            let form = subject.lawless_form(spelling);
            let nowhere = Availability::on(TargetSet::of(&[]));
            let neighbour = neighbour.or(subject.spellings.first().copied());
            let neighbour = neighbour.map(|neighbour| subject.lawless_form(neighbour));
            let borrowed = neighbour.iter().flat_map(|neighbour| neighbour.signatures().first());
            let mut seen = FxHashSet::default();
            for signature in form.signatures().iter().chain(borrowed) {
                let statement = Statement::usual(&form, &signature.leaves, nowhere);
                if seen.insert(statement.text.clone()) {
                    trials.push((statement, targets));
                }
            }
        }
    }
    trials
}

/// For each rule, the ways to break it first by changing one slot of a legal form: one for each
/// combination of the slots that it tests, and enough more to show each modifier beside it.
fn near_misses(subject: &Subject) -> Vec<Vec<Witness>> {
    let rules = &subject.entry.rules;
    let tested: Vec<u32> = rules.iter().map(|rule| slots_of(&rule.forbidden)).collect();
    let mut found: Vec<_> = rules.iter().map(|_| (Cover::default(), Vec::new())).collect();
    let mut starts = Cover::default();
    for &legal in subject.spellings.iter().filter(|&&spelling| starts.add_pairs(spelling)) {
        for &slot in &subject.entry.slots {
            for spelling in fillings(legal, slot) {
                let mut broken = (0..rules.len()).filter(|&at| {
                    tested[at] >> slot.index & 1 != 0 && rules[at].forbidden.holds(&spelling)
                });
                let Some(first) = broken.next() else { continue };
                let breaks_others = broken.next().is_some();
                let mut combination = spelling;
                let untested = (0..Spelling::MAX_SLOTS).filter(|at| tested[first] >> at & 1 == 0);
                untested.for_each(|at| combination.set(at, None));
                let (cover, witnesses) = &mut found[first];
                let is_new = cover.add((combination, breaks_others))
                    | (!breaks_others && cover.add_modifiers(spelling));
                if is_new && !reads_as_legal(spelling) {
                    witnesses.push(Witness { spelling, neighbour: Some(legal), breaks_others });
                }
            }
        }
    }
    found.into_iter().map(|(_, witnesses)| witnesses).collect()
}

/// A spelling that breaks only the rule at `at`, or failing that, no earlier one.
fn distant_witness(subject: &Subject, at: usize) -> Option<Witness> {
    let rules = &subject.entry.rules;
    let mut slots = subject.entry.slots.clone();
    slots.sort_by_key(|slot| slots_of(&rules[at].forbidden) >> slot.index & 1 == 0);
    [(rules.len(), false), (at, true)].into_iter().find_map(|(kept, breaks_others)| {
        let others = (0..kept).filter(|&other| other != at).map(|other| rules[other].forbidden);
        let avoided: Vec<_> = [!rules[at].forbidden].into_iter().chain(others).collect();
        let visit = |spelling| match reads_as_legal(spelling) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(Witness { spelling, neighbour: None, breaks_others }),
        };
        search(subject.blank, &slots, &avoided, visit).break_value()
    })
}

/// Whether the same words make a legal form when they fall into other slots or another entry.
fn reads_as_legal(spelling: Spelling) -> bool {
    Spelling::parse(&spelling.to_string())
        .is_ok_and(|read| read != spelling && read.check().is_ok())
}
