//! Everything other than the usual register that an operand takes, and the constants just outside
//! its range.

use anyhow::Result;
use ptx_table::{
    Allows, Argument, Availability, Decoration, Form, Leaf, Punctuation, Range, SpecialRegister,
    TargetSet, Type, Value, Version,
};
use rayon::prelude::*;

use super::forms::claim;
use crate::certify::Run;
use crate::certify::cover::{Cover, Depth};
use crate::certify::oracle::front_end::{Questions, confirm};
use crate::certify::statement::{SYMBOL_SPACES, Statement, edges, selectors, usual_arguments};
use crate::certify::subject::Subject;

/// Vectors of this length and more are all varied as one.
const LONG_VECTOR: usize = 8;

/// The usual operands of a signature, but for one.
pub struct Variation<'a> {
    pub form: &'a Form,
    pub signature: usize,
    /// The index of the first argument that differs.
    pub at: usize,
    /// Whether this is the first form to have that operand; the others add only a modifier.
    pub is_new: bool,
    pub arguments: Vec<Argument>,
    /// Where it runs, unless the table refuses it.
    pub claim: Option<Availability>,
}

impl Variation<'_> {
    pub fn leaves(&self) -> &[Leaf] {
        &self.form.signatures()[self.signature].leaves
    }

    pub fn statement(&self) -> Statement {
        let claim = self.claim.unwrap_or(Availability::on(TargetSet::of(&[])));
        Statement::new(self.form, self.leaves(), &self.arguments, claim)
    }
}

pub fn certify(run: &Run) -> Result<String> {
    let statements = run.subjects.par_iter().flat_map_iter(|subject| {
        let mut statements = Vec::new();
        for_each_variation(subject, |variation| {
            let having =
                run.among(variation.form.signatures()[variation.signature].availability.targets());
            // Only a special register runs on fewer targets than its instruction.
            let targets = match variation.arguments[variation.at].value {
                Value::Special(_) if run.depth != Depth::Sample => having,
                _ => having.iter().take(1).collect(),
            };
            statements.push((variation.statement(), targets));
        });
        statements
    });
    let statements: Vec<(Statement, TargetSet)> = statements.collect();
    let mut questions = Questions::default();
    for (statement, targets) in &statements {
        for target in targets.iter() {
            questions.ask(
                statement,
                target,
                statement.claim.version_on(target).unwrap_or(Version::LATEST),
            );
        }
    }
    let complaint = "ptxas takes an operand that we refuse";
    let late = confirm(run, questions.put(run, "operands")?.surprises, |_| complaint.to_owned())?;
    Ok(format!(
        "{} statements; {} acceptances and {} refusals{late}",
        statements.len(),
        questions.count(true),
        questions.count(false) - late.passed,
    ))
}

/// Varies each distinct operand of the subject, under each modifier.
pub fn for_each_variation(subject: &Subject, mut visit: impl FnMut(&Variation)) {
    let mut forms = Cover::default();
    let mut varied = Vec::new();
    for form in subject.forms() {
        let new_modifier = forms.add_modifiers(form.spelling());
        for (signature, leaves) in form.signatures().iter().map(|one| &one.leaves).enumerate() {
            let same_vector = |a: &Leaf, b: &Leaf| {
                *a == with_punctuation(*b, a.punctuation) && a.punctuation.after().is_empty()
            };
            let mut at = 0;
            for vector in leaves.chunk_by(same_vector) {
                let operand = (vector[0], vector.len().min(LONG_VECTOR));
                let is_new = !varied.contains(&operand);
                varied.extend(is_new.then_some(operand));
                let alternatives = (is_new || new_modifier).then(|| alternatives(&vector[0]));
                for (value, decoration) in alternatives.into_iter().flatten() {
                    let mut arguments = usual_arguments(leaves);
                    // The registers of a vector are all of one size.
                    let count =
                        if matches!(value, Some(Value::Register(_))) { vector.len() } else { 1 };
                    for argument in &mut arguments[at..at + count] {
                        argument.value = value.unwrap_or(argument.value);
                        argument.decoration = decoration.unwrap_or(argument.decoration);
                    }
                    let claim = claim(&form, &arguments);
                    if claim.is_some()
                        || value.is_some_and(|value| is_out_of_range(&vector[0], value))
                    {
                        visit(&Variation { form: &form, signature, at, is_new, arguments, claim });
                    }
                }
                at += vector.len();
            }
        }
    }
}

fn with_punctuation(mut leaf: Leaf, punctuation: Punctuation) -> Leaf {
    leaf.punctuation = punctuation;
    leaf
}

fn is_out_of_range(leaf: &Leaf, value: Value) -> bool {
    matches!(value, Value::Integer(value) if !leaf.range.contains(value))
}

/// What to put in `leaf` in place of its usual value, or of its usual decoration.
fn alternatives(leaf: &Leaf) -> Vec<(Option<Value>, Option<Decoration>)> {
    // PTX declares these as bits.
    let declarable = |ty: &Type| !matches!(ty, Type::Bf16 | Type::Bf16x2);
    let mut integers = match leaf.range {
        Range::Any => [vec![-1, 0, 1, 0x10_0001], edges(leaf.sensible)].concat(),
        range => edges(range)
            .into_iter()
            .flat_map(|edge| [edge.saturating_sub(1), edge, edge.saturating_add(1)])
            .collect(),
    };
    integers.sort_unstable();
    integers.dedup();
    let specials = leaf.allows.intersects(Allows::SPECIAL | Allows::SPECIAL_VECTOR);
    let values = (leaf.registers.iter().filter(declarable).map(Value::Register))
        .chain(integers.into_iter().map(Value::Integer))
        .chain([Value::Float(Type::F32), Value::Float(Type::F64), Value::Sink])
        .chain(SYMBOL_SPACES.map(Value::Symbol))
        .chain(specials.then(SpecialRegister::all).into_iter().flatten().map(Value::Special))
        // These exist only in a kernel that has a directive for them.
        .filter(|value| !matches!(value, Value::Special(one) if one.kernel_directive().is_some()))
        .filter(|&value| leaf.takes_declared(value) || is_out_of_range(leaf, value));
    let none = Decoration::NONE;
    let decorations = [
        (leaf.allows.contains(Allows::NOT), Decoration { not: true, ..none }),
        (leaf.allows.contains(Allows::MINUS), Decoration { minus: true, ..none }),
        (leaf.allows.contains(Allows::UNIFIED), Decoration { unified: true, ..none }),
        (leaf.takes_offset(), Decoration { offset: true, ..none }),
    ];
    let decorations = (decorations.into_iter().filter_map(|(allowed, one)| allowed.then_some(one)))
        .chain(selectors(leaf).map(|selector| Decoration { selector: Some(selector), ..none }));
    let values = values.map(|value| (Some(value), None));
    values.chain(decorations.map(|decoration| (None, Some(decoration)))).collect()
}
