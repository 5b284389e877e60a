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
    #[error("{}", conflict(.0, .1))]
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

fn conflict(first: &Modifier, second: &Modifier) -> String {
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
    for word in rest.split('.').skip(1) {
        // One that finds no slot is simply left out.
        if let Some(modifier) = nearest_modifier(start.entry(), word) {
            start.place(modifier).ok();
        }
    }
    // The types say most of what the author meant, and adding a modifier loses nothing of it.
    let distance = |spelling: &Spelling| {
        let mut types = 0;
        let mut others = 0;
        for at in 0..Spelling::MAX_SLOTS {
            match start.get(at).filter(|&own| spelling.get(at) != Some(own)) {
                Some(lost) if lost.bits().is_some() => types += 1,
                Some(_) => others += 1,
                None => {}
            }
        }
        (types, others, strsim::levenshtein(opcode, &spelling.to_string()))
    };
    let nearest = |candidates: &[Spelling], most: usize| {
        let legal = candidates.iter().filter(|spelling| spelling.check().is_ok());
        legal.take(most).min_by_key(|spelling| distance(spelling)).copied()
    };
    nearest(&[start], 1).or_else(|| {
        let once = repairs(&[start]);
        nearest(&once, usize::MAX).or_else(|| nearest(&repairs(&once), 64))
    })
}

/// What differs from one of `spellings` in one slot that bears on why it is illegal.
fn repairs(spellings: &[Spelling]) -> Vec<Spelling> {
    let mut repaired = Vec::new();
    for spelling in spellings {
        let entry = spelling.entry();
        let rule = entry.broken_rule(spelling);
        let mut involved = [rule.is_none(); Spelling::MAX_SLOTS];
        if let Some(rule) = rule {
            rule.forbidden.for_each_test(&mut |slot, _| involved[slot] = true);
        }
        for slot in entry.slots.iter().filter(|slot| involved[slot.index]) {
            for at in 0..=slot.values.len() {
                let mut changed = *spelling;
                changed.set(slot.index, slot.values.get(at).copied());
                repaired.push(changed);
            }
        }
    }
    repaired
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
        let mut best = None;
        for (index, entry) in (0..).zip(table().entries()) {
            let rank = slip(name, entry.name).map(|distance| (distance, strangers(entry), index));
            best = rank.into_iter().chain(best).min();
        }
        Some((best?.2, rest))
    })
}

/// The edit distance from `word` to `meant`, if it is that or a plausible slip for it.
fn slip(word: &str, meant: &str) -> Option<usize> {
    Some(strsim::osa_distance(word, meant)).filter(|&distance| distance <= (word.len() / 3).min(3))
}

/// The modifier of `entry` that `word` most likely is.
fn nearest_modifier(entry: &Entry, word: &str) -> Option<Modifier> {
    let mut best: Option<(usize, Modifier)> = None;
    for slot in &entry.slots {
        for &modifier in slot.values {
            let nearer = |&distance: &usize| best.is_none_or(|(least, _)| distance < least);
            if let Some(distance) = slip(word, modifier.text()).filter(nearer) {
                best = Some((distance, modifier));
            }
        }
    }
    Some(best?.1)
}
