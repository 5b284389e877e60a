//! An entry under certification.

use std::ops::ControlFlow;

use ptx_table::{Condition, Entry, Form, Operand, Spelling, Structure};

use super::cover::Cover;
use super::search::search;

/// An entry, which a test may have altered, with the spellings to try.
pub struct Subject {
    pub entry: &'static Entry,
    /// The entry with no slot filled.
    pub blank: Spelling,
    /// Spellings that break no rule, shuffled. Some may be claimed for no target.
    pub spellings: Vec<Spelling>,
    /// The entry with no rule and no requirement, to render what the real one refuses.
    lawless: &'static Entry,
}

impl Subject {
    /// Enumerates the spellings of `entry`, which stands for the table's entry at `index`.
    pub fn new(index: u16, entry: &'static Entry, seed: u64) -> Self {
        let forbidden: Vec<_> = entry.rules.iter().map(|rule| rule.forbidden).collect();
        let blank = Spelling::new(index);
        let mut spellings = Vec::new();
        let _: ControlFlow<()> = search(blank, &entry.slots, &forbidden, |spelling| {
            spellings.push(spelling);
            ControlFlow::Continue(())
        });
        fastrand::Rng::with_seed(seed).shuffle(&mut spellings);
        let mut lawless = entry.clone();
        lawless.rules.clear();
        lawless.requirements.clear();
        Self { entry, blank, spellings, lawless: Box::leak(Box::new(lawless)) }
    }

    /// Keeps enough forms to have every modifier, and to make every condition on a shape, an
    /// operand or a requirement both true and false.
    pub fn sampled(mut self) -> Self {
        let mut conditions: Vec<_> =
            self.entry.requirements.iter().map(|(when, _)| *when).collect();
        for shape in &self.entry.shapes {
            conditions.push(shape.when);
            operand_conditions(shape.when, &shape.operands, &mut conditions);
        }
        let mut unmet: Vec<_> =
            conditions.iter().flat_map(|&one| [(one, true), (one, false)]).collect();
        let mut cover = Cover::default();
        self.spellings.retain(|spelling| {
            if self.entry.availability(spelling).targets().is_empty() {
                return cover.add("no target");
            }
            let before = unmet.len();
            unmet.retain(|(condition, value)| condition.holds(spelling) != *value);
            cover.add_modifiers(*spelling) || unmet.len() < before
        });
        self
    }

    /// The form of `spelling`, if it is legal.
    pub fn form(&self, spelling: Spelling) -> Option<Form> {
        Form::under(self.entry, spelling).ok()
    }

    /// The forms to try.
    pub fn forms(&self) -> impl Iterator<Item = Form> {
        self.spellings.iter().filter_map(|&spelling| self.form(spelling))
    }

    /// What `spelling` would be if nothing forbade it.
    pub fn lawless_form(&self, spelling: Spelling) -> Form {
        Form::under(self.lawless, spelling).expect("nothing is left to refuse it")
    }
}

/// Adds, for each operand that only some forms have, the condition under which it is there.
fn operand_conditions(within: Condition, operands: &[Operand], conditions: &mut Vec<Condition>) {
    for operand in operands {
        let mut present = within;
        if operand.when != Condition::ALWAYS {
            present = within & operand.when;
            conditions.extend([present, within & !operand.when]);
        }
        match &operand.structure {
            Structure::Bracket(parts) => operand_conditions(present, parts, conditions),
            Structure::Pair(parts) => operand_conditions(present, &parts[..], conditions),
            Structure::Scalar(_) | Structure::Vector { .. } => {}
        }
    }
}
