//! Faults among arguments that each suit their own place.

use super::{Argument, Leaf, Punctuation, Value};
use crate::Allows;

/// Whether there is such a fault. Only some values can clash, so most lists need one pass.
pub(super) fn clashes(leaves: &[Leaf], arguments: &[Argument]) -> bool {
    let suspect = |(leaf, argument): (&Leaf, &Argument)| {
        leaf.at_most_previous
            || leaf.allows.contains(Allows::WIDER)
            || argument.decoration.minus
            || matches!(argument.value, Value::Sink | Value::Integer(_) | Value::Special(_))
    };
    leaves.iter().zip(arguments).any(suspect) && clash(leaves, arguments).is_some()
}

/// The first such fault, with the index of the argument to blame.
pub(super) fn clash(leaves: &[Leaf], arguments: &[Argument]) -> Option<(usize, &'static str)> {
    let mut start = 0;
    while start < arguments.len() {
        let end = start + group_length(&arguments[start..]);
        if let Some((at, fault)) = within_group(&leaves[start..end], &arguments[start..end]) {
            return Some((start + at, fault));
        }
        start = end;
    }
    let exceeds = |&at: &usize| match (arguments[at - 1].value, arguments[at].value) {
        (Value::Integer(limit), Value::Integer(own)) => leaves[at].at_most_previous && own > limit,
        _ => false,
    };
    if let Some(at) = (1..arguments.len()).find(exceeds) {
        return Some((at, "cannot exceed the operand before it"));
    }
    let (addend, factors) = arguments.split_last()?;
    let negations = factors.iter().filter(|factor| factor.decoration.minus).count();
    (addend.decoration.minus && negations % 2 == 1)
        .then_some((factors.len(), "cannot be negated when the product is"))
}

/// How many arguments the first scalar or vector has, with whatever follows its `|`.
fn group_length(arguments: &[Argument]) -> usize {
    let has = |at: usize, mark| arguments.get(at).is_some_and(|a| a.punctuation.contains(mark));
    let mut length = 1;
    if has(0, Punctuation::OPENS_BRACE) {
        while length < arguments.len() && !has(length - 1, Punctuation::CLOSES_BRACE) {
            length += 1;
        }
    }
    length + usize::from(has(length, Punctuation::AFTER_BAR))
}

fn within_group(leaves: &[Leaf], group: &[Argument]) -> Option<(usize, &'static str)> {
    if group.len() > 1 && group.iter().all(|argument| argument.value == Value::Sink) {
        return Some((0, "cannot be all `_`"));
    }
    let barred = group[group.len() - 1].punctuation.contains(Punctuation::AFTER_BAR);
    let mut width = None;
    for at in 0..group.len() - usize::from(barred) {
        let value = group[at].value;
        // An element with a type of its own, such as an array index, stands apart.
        if at > 0 && leaves[at].ty != leaves[at - 1].ty {
            width = None;
        } else if at > 0 && integer_beside_float(group[at - 1].value, value) {
            return Some((at, "cannot have an integer constant beside a float"));
        }
        if register_width(value).is_some_and(|own| own != *width.get_or_insert(own)) {
            return Some((at, "cannot mix registers of different widths"));
        }
    }
    None
}

fn integer_beside_float(one: Value, other: Value) -> bool {
    match (one, other) {
        (Value::Integer(_), Value::Register(ty)) | (Value::Register(ty), Value::Integer(_)) => {
            ty.is_float()
        }
        (Value::Integer(_), Value::Float(_)) | (Value::Float(_), Value::Integer(_)) => true,
        _ => false,
    }
}

fn register_width(value: Value) -> Option<u16> {
    match value {
        Value::Register(ty) => Some(ty.bits()),
        Value::Special(special) => Some(special.ty().bits()),
        // A pointer's register is as wide as its owner makes it.
        Value::Pointer(_) | Value::Symbol(_) | Value::Label | Value::Sink => None,
        Value::Integer(_) | Value::Float(_) => None,
    }
}
