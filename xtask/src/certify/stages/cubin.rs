//! Forms through to machine code, where ptxas makes its last checks and has its crashes.

use anyhow::Result;
use ptx_table::{Space, Spelling, TargetSet, Value, Version};
use rayon::prelude::*;

use super::operands::for_each_variation;
use super::{Trial, any_of, build_all};
use crate::certify::Run;
use crate::certify::cover::{Cover, Depth};
use crate::certify::oracle::code_generator;
use crate::certify::statement::{Company, Statement};
use crate::certify::subject::Subject;

const STATEMENTS_PER_MODULE: usize = 240;

pub fn certify(run: &Run) -> Result<String> {
    let chosen: Vec<_> = run.subjects.par_iter().flat_map_iter(|one| choose(run, one)).collect();
    let trials = chosen.iter().flat_map(|(one, targets)| targets.iter().map(move |on| (on, one)));
    let trials: Vec<_> = trials.collect();
    let covered = format!("{} statements, assembled {} times", chosen.len(), trials.len());
    build_all(run, ("cubin", STATEMENTS_PER_MODULE), trials, |target, statements| {
        code_generator::assemble(&run.ptxas, target, Version::LATEST, statements)
    })?;
    Ok(covered)
}

/// Each modifier on each of its targets; on one of theirs, each pair of modifiers, each operand
/// list, and each thing that can stand in each operand.
fn choose(run: &Run, subject: &Subject) -> Vec<(Statement, TargetSet)> {
    let mut random = fastrand::Rng::with_seed(run.seed);
    let mut chosen = Vec::new();
    let mut anywhere = Cover::default();
    let mut on_target: Vec<_> = TargetSet::ALL.iter().map(|_| Cover::default()).collect();
    for form in subject.forms() {
        let spelling = form.spelling();
        for signature in form.signatures() {
            let claimed = run.among(signature.availability.targets());
            let leaves = &signature.leaves;
            let Some(one) = any_of(claimed, &mut random) else { continue };
            let (wanted, mut targets) = match run.depth {
                Depth::Sample => {
                    let is_new =
                        anywhere.add_modifiers(spelling) | anywhere.add_operand_outline(leaves);
                    (is_new, TargetSet::of(&[]))
                }
                Depth::Covering | Depth::Exhaustive => {
                    let is_new = anywhere.add_pairs(spelling) | anywhere.add_operand_list(leaves);
                    let lacking = claimed.iter().filter(|&target| {
                        let cover = &mut on_target[target as usize];
                        cover.add("entry") | cover.add_modifiers(spelling)
                    });
                    (is_new || run.depth == Depth::Exhaustive, lacking.collect())
                }
            };
            if wanted && targets.is_empty() {
                targets = TargetSet::of(&[one]);
            }
            if !targets.is_empty() {
                chosen.push((Statement::usual(&form, leaves, signature.availability), targets));
            }
        }
    }
    if run.depth != Depth::Sample {
        for_each_variation(subject, |variation| {
            let leaf = &variation.leaves()[variation.at];
            let argument = variation.arguments[variation.at];
            // Modifiers decide which spaces a generic address can reach.
            let converts =
                leaf.space == Some(Space::Generic) && matches!(argument.value, Value::Symbol(_));
            if variation.is_new || converts {
                let statement = variation.statement();
                let target = any_of(run.among(statement.claim.targets()), &mut random);
                chosen.extend(target.map(|target| (statement, TargetSet::of(&[target]))));
            }
        });
    }
    chosen
}

impl Trial for Statement {
    fn spelling(&self) -> Spelling {
        self.spelling
    }

    fn company(&self) -> Company {
        self.company
    }

    fn example(&self) -> String {
        self.text.clone()
    }
}
