//! Every entry is well formed, and nothing in it is dead.

use std::collections::HashSet;
use std::hash::Hash;

use fastrand::Rng;
use ptx_table::{Condition, Entry, Form, Operand, Spelling, Structure, table};

use crate::search::{Search, entries};

/// Fails with all the faults that `check` reports, so that one run shows them all.
fn for_each_entry(mut check: impl FnMut(u16, &'static Entry, &mut dyn FnMut(String))) {
    let mut faults = Vec::new();
    for (index, entry) in entries() {
        check(index, entry, &mut |fault| faults.push(format!("{}: {fault}", entry.name)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn repeats<T: Copy + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|&item| !seen.insert(item)).collect()
}

fn operand_conditions(operand: &Operand) -> Vec<Condition> {
    let parts = match &operand.structure {
        Structure::Scalar(_) | Structure::Vector { .. } => &[],
        Structure::Bracket(parts) => &parts[..],
        Structure::Pair(parts) => &parts[..],
    };
    parts.iter().flat_map(operand_conditions).chain([operand.when]).collect()
}

#[test]
fn names_are_unique() {
    let none: [&str; 0] = [];
    assert_eq!(repeats(entries().map(|(_, entry)| entry.name)), none);
    assert_eq!(repeats(table().families().iter().map(|(family, _)| family.name)), none);
    for_each_entry(|_, entry, fault| {
        for name in repeats(entry.slots.iter().map(|slot| slot.name)) {
            fault(format!("two slots are named {name}"));
        }
        for value in entry.slots.iter().flat_map(|slot| repeats(slot.values)) {
            fault(format!("a slot lists {value} twice"));
        }
    });
}

#[test]
fn conditions_name_only_what_their_slots_hold() {
    for_each_entry(|_, entry, fault| {
        let operands = entry.shapes.iter().flat_map(|shape| &shape.operands);
        let conditions = (entry.rules.iter().map(|rule| rule.forbidden))
            .chain(entry.requirements.iter().map(|(when, _)| *when))
            .chain(entry.traits.iter().map(|(when, _)| *when))
            .chain(entry.shapes.iter().map(|shape| shape.when))
            .chain(operands.flat_map(operand_conditions));
        for condition in conditions {
            condition.for_each_test(&mut |slot, values| {
                let slot = entry.slots[slot];
                for stray in values.iter().filter(|value| !slot.values.contains(value)) {
                    fault(format!("{stray} is never the {}", slot.name));
                }
            });
        }
    });
}

#[test]
fn messages_and_summaries_follow_one_style() {
    for_each_entry(|_, entry, fault| {
        if !entry.summary.starts_with(char::is_uppercase) || !entry.summary.ends_with('.') {
            fault(format!("the summary is no sentence: {}", entry.summary));
        }
        for message in entry.rules.iter().map(|rule| &rule.message) {
            let unbalanced = message.matches('`').count() % 2 == 1;
            if message.is_empty() || message.ends_with('.') || unbalanced {
                fault(format!("badly written: {message}"));
            }
        }
    });
}

#[test]
fn every_rule_can_be_the_first_broken() {
    let mut random = Rng::with_seed(1);
    for_each_entry(|index, entry, fault| {
        for (at, rule) in entry.rules.iter().enumerate() {
            match Search::keeping(index, at).with(rule.forbidden).find(&mut random) {
                Some(spelling) => {
                    assert_eq!(spelling.check().unwrap_err().to_string(), rule.message);
                }
                None => fault(format!("never reported: {}", rule.message)),
            }
        }
    });
}

/// What is wrong with a spelling that keeps its entry's rules.
fn form_fault(spelling: Spelling) -> Option<String> {
    let form = Form::new(spelling).expect("the search finds forms");
    if form.signatures().is_empty() {
        return Some(format!("{form} has no signature"));
    }
    let read = Spelling::parse(form.opcode());
    (read != Ok(spelling)).then(|| format!("{form} is read back as {read:?}"))
}

#[test]
fn every_modifier_and_shape_is_in_a_sound_form() {
    let mut random = Rng::with_seed(2);
    for_each_entry(|index, entry, fault| {
        let modifiers = entry.slots.iter().flat_map(|slot| {
            let named = |&value| (format!("{value} as the {}", slot.name), slot.is([value]));
            slot.values.iter().map(named)
        });
        let shapes =
            (0..).zip(&entry.shapes).map(|(at, shape)| (format!("shape {at}"), shape.when));
        for (what, condition) in modifiers.chain(shapes) {
            match Search::legal(index).with(condition).find(&mut random) {
                Some(spelling) => form_fault(spelling).into_iter().for_each(&mut *fault),
                None => fault(format!("no form has {what}")),
            }
        }
    });
}

#[test]
fn sampled_forms_have_a_signature_and_are_read_back() {
    let mut random = Rng::with_seed(3);
    for_each_entry(|index, entry, fault| {
        let search = Search::legal(index);
        let samples = (0..=4 * entry.slots.len().pow(2)).map(|_| search.find(&mut random));
        samples.flatten().find_map(form_fault).into_iter().for_each(fault);
    });
}
