//! Why an opcode names no form, and the nearest one that does.

use super::Spelling;
use crate::{Entry, Modifier, table};

/// Why an opcode names no form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpellingError {
    /// No entry's name starts the opcode.
    #[error("`{0}` is not a PTX instruction")]
    UnknownInstruction(String),
    /// The entry has no slot for this word.
    #[error("`{0}` has no modifier `.{1}`")]
    UnknownModifier(&'static str, String),
    /// A modifier chosen at run time is not one of its slot's.
    #[error("`{2}` cannot be the {1} of `{0}`")]
    WrongSlot(&'static str, &'static str, Modifier),
    /// Two modifiers want one slot.
    #[error("{}", conflict(*.0, *.1))]
    Conflict(Modifier, Modifier),
    /// Two types, spaces or layouts are in an order that the entry does not take.
    #[error("`{0}` cannot come after `{1}`")]
    Order(Modifier, Modifier),
    /// A part of the name comes after other modifiers.
    #[error("`{1}` must come right after `{0}`")]
    Misplaced(&'static str, Modifier),
    /// A rule of the entry forbids the combination.
    #[error("{0}")]
    Rule(&'static str),
    /// Each modifier exists somewhere, but no target has them all.
    #[error("no target has all the modifiers of `{0}` together")]
    NoTarget(Spelling),
}

fn conflict(first: Modifier, second: Modifier) -> String {
    match first == second {
        true => format!("`{first}` is given too often"),
        false => format!("`{first}` and `{second}` cannot go together"),
    }
}

/// The legal spelling closest to `opcode`, if one is within two changed modifiers.
pub fn nearest_spelling(opcode: &str) -> Option<Spelling> {
    // Longer than any real opcode; it bounds the edit distances below.
    if opcode.len() > 512 {
        return None;
    }
    let (index, rest) = table().split_name(opcode).or_else(|| nearest_name(opcode))?;
    let mut start = Spelling::new(index);
    let known = || start.entry().slots.iter().flat_map(|slot| slot.values).copied();
    let modifiers: Vec<Modifier> = (rest.split('.').skip(1))
        .filter_map(|word| closest(word, known().map(|modifier| (modifier.text(), modifier))))
        .collect();
    for modifier in modifiers {
        // One that finds no slot is simply left out.
        start.place(modifier).ok();
    }
    let legal = |spelling: &Spelling| spelling.check().is_ok();
    // The types say most of what the author meant, and adding a modifier loses nothing of it.
    let distance = |spelling: &Spelling| {
        let slots = 0..Spelling::MAX_SLOTS;
        let lost =
            slots.filter_map(|at| start.get(at).filter(|&own| spelling.get(at) != Some(own)));
        let (types, others): (Vec<_>, Vec<_>) = lost.partition(|lost| lost.bits().is_some());
        (types.len(), others.len(), strsim::levenshtein(opcode, &spelling.to_string()))
    };
    Some(start)
        .filter(legal)
        .or_else(|| repairs(start).filter(legal).min_by_key(distance))
        .or_else(|| repairs(start).flat_map(repairs).filter(legal).take(64).min_by_key(distance))
}

/// The spellings that differ from `spelling` in one slot that bears on why it is illegal.
fn repairs(spelling: Spelling) -> impl Iterator<Item = Spelling> {
    let entry = spelling.entry();
    let rule = entry.broken_rule(&spelling);
    let mut involved = [rule.is_none(); Spelling::MAX_SLOTS];
    if let Some(rule) = rule {
        rule.forbidden.for_each_test(&mut |slot, _| involved[slot] = true);
    }
    entry.slots.iter().filter(move |slot| involved[slot.index]).flat_map(move |slot| {
        slot.values.iter().copied().map(Some).chain([None]).map(move |value| {
            let mut changed = spelling;
            changed.set(slot.index, value);
            changed
        })
    })
}

fn nearest_name(opcode: &str) -> Option<(u16, &str)> {
    let ends = opcode.match_indices('.').map(|(at, _)| at).chain([opcode.len()]);
    ends.take(5).find_map(|end| {
        let (name, rest) = opcode.split_at(end);
        // Of two names that are equally near, the one meant has the modifiers that follow.
        let strangers = |entry: &Entry| {
            let modifiers = rest.split('.').filter_map(Modifier::from_text);
            modifiers.filter(|&modifier| entry.places(modifier).next().is_none()).count()
        };
        let mut entries: Vec<(u16, &Entry)> = (0..).zip(table().entries()).collect();
        entries.sort_by_cached_key(|(_, entry)| strangers(entry));
        Some((closest(name, entries.into_iter().map(|(index, entry)| (entry.name, index)))?, rest))
    })
}

/// The candidate whose text `word` is, or is a plausible slip for.
fn closest<T>(word: &str, candidates: impl Iterator<Item = (&'static str, T)>) -> Option<T> {
    let scored = candidates.map(|(text, value)| (strsim::osa_distance(word, text), value));
    let near = scored.filter(|(distance, _)| *distance <= (word.len() / 3).min(3));
    near.min_by_key(|(distance, _)| *distance).map(|(_, value)| value)
}
