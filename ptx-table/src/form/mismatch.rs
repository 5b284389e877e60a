//! Says why operands fit none of a form's signatures.

use super::clash::clash;
use super::{Argument, Form, Leaf, Punctuation, Signature, Value};
use crate::{Allows, Range, Space, prose_list};

/// Why operands fit none of a form's signatures.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[error("{message}")]
pub struct OperandError {
    /// The sentence that the author reads.
    pub message: String,
    /// The index of the argument at fault, if one is.
    pub argument: Option<usize>,
}

/// How close a signature came: the closest one explains the failure.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Structure(usize),
    Value(usize),
}

#[cold]
pub(super) fn explain(form: &Form, arguments: &[Argument]) -> OperandError {
    let faults = form.signatures().iter().filter_map(|signature| fault(signature, arguments));
    match faults.rev().max_by(|a, b| a.0.cmp(&b.0)) {
        Some((Closeness::Structure(at) | Closeness::Value(at), name, problem)) => OperandError {
            message: format!("operand `{name}` of `{form}` {problem}"),
            argument: Some(at),
        },
        None => {
            let given = Punctuation::operands(arguments.iter().map(|a| a.punctuation)).len();
            let lists = form.signatures().iter().map(|signature| match &signature.leaves[..] {
                [] => "no operands".to_owned(),
                _ => format!("`{signature}`"),
            });
            let verb = if given == 1 { "operand was" } else { "operands were" };
            let message =
                format!("`{form}` takes {}, but {given} {verb} given", prose_list(lists, "or"));
            OperandError { message, argument: None }
        }
    }
}

/// The error for a typed register where ptxas wants plain bits.
#[cold]
pub(super) fn typed(form: &Form, leaf: &Leaf, given: Value, at: usize) -> OperandError {
    let name = leaf.name;
    let bits = leaf.ty.bits();
    let message =
        format!("operand `{name}` of `{form}` must be a `.b{bits}` register, not {given}");
    OperandError { message, argument: Some(at) }
}

/// The first fault against a signature that has the right number of operands.
fn fault(
    signature: &Signature,
    arguments: &[Argument],
) -> Option<(Closeness, &'static str, String)> {
    let leaves = &signature.leaves;
    let wanted = Punctuation::operands(leaves.iter().map(|leaf| leaf.punctuation));
    let given = Punctuation::operands(arguments.iter().map(|argument| argument.punctuation));
    if wanted.len() != given.len() {
        return None;
    }
    for (wanted, given) in wanted.into_iter().zip(given) {
        let start = given.start;
        let leaves = &leaves[wanted];
        let arguments = &arguments[given];
        let alike = leaves.iter().zip(arguments).all(|(leaf, given)| leaf.takes_punctuation(given));
        if leaves.len() != arguments.len() || !alike {
            let wanted = structure(leaves.iter().map(|leaf| leaf.punctuation).collect());
            let given = structure(arguments.iter().map(|argument| argument.punctuation).collect());
            let problem = format!("must be {wanted}, not {given}");
            return Some((Closeness::Structure(start), leaves[0].name, problem));
        }
    }
    let mut places = leaves.iter().zip(arguments).enumerate();
    places
        .find_map(|(at, (leaf, argument))| {
            let problem = match leaf.takes(argument.value) {
                true => leaf.decoration_fault(argument)?.to_owned(),
                false => format!("must be {}, not {}", leaf.wants(argument.value), argument.value),
            };
            Some((Closeness::Value(at), leaf.name, problem))
        })
        .or_else(|| {
            let (at, problem) = clash(leaves, arguments)?;
            Some((Closeness::Value(at), leaves[at].name, problem.to_owned()))
        })
}

fn structure(marks: Vec<Punctuation>) -> String {
    match marks[..] {
        [only] if only.is_empty() => "a single value".to_owned(),
        [Punctuation::BRACKETS] => "an address in brackets".to_owned(),
        [.., last] if last.contains(Punctuation::AFTER_BAR) => match marks.len() {
            2 => "a pair `a|b`".to_owned(),
            length => format!("a vector of {} and `|p`", length - 1),
        },
        [first, ..] if !first.contains(Punctuation::OPENS_BRACKET) => {
            format!("a vector of {}", marks.len())
        }
        _ => {
            let places = marks.iter().enumerate();
            let text: String = places
                .map(|(at, mark)| format!("{}x{}", mark.before(at == 0), mark.after()))
                .collect();
            format!("`{}`", text.trim_start())
        }
    }
}

impl Leaf {
    /// What may stand here, in words.
    pub fn describe(&self) -> String {
        if let (true, Some(space)) = (self.is_address, self.space) {
            return format!("a {space} address");
        }
        let wider = if self.allows.contains(Allows::WIDER) { " or wider" } else { "" };
        let constant = match self.range {
            _ if self.ty.is_float() && self.ty.bits() < 32 => None,
            _ if self.ty.is_float() => Some("a floating-point constant".to_owned()),
            Range::Any => Some("a constant".to_owned()),
            range => Some(format!("a constant ({range})")),
        };
        let options = [
            (Allows::REGISTER, Some(format!("a `.{}`{wider} register", self.ty))),
            (Allows::IMMEDIATE, constant),
            (Allows::SPECIAL_VECTOR, Some("a special vector such as `%tid`".to_owned())),
            (Allows::LABEL, Some("a label".to_owned())),
            (Allows::SINK, Some("`_`".to_owned())),
        ];
        let allowed = options.into_iter().filter(|(what, _)| self.allows.contains(*what));
        prose_list(allowed.filter_map(|(_, text)| text), "or")
    }

    /// The part of [`describe`](Self::describe) that bears on why `given` was refused.
    fn wants(&self, given: Value) -> String {
        match (given, self.space) {
            (Value::Float(_), _) if self.allows.contains(Allows::ONLY_SINGLE_CONSTANT) => {
                "a register or the bits of a float (`0f...`)".to_owned()
            }
            (Value::Symbol(_), Some(Space::Generic)) if self.windows != Space::ALL => {
                format!("a generic address in {} memory", crate::prose_list(self.windows, "or"))
            }
            (Value::Integer(_), _) if self.range != Range::Any => self.range.to_string(),
            (Value::Pointer(other) | Value::Symbol(other), Some(own)) if !own.includes(other) => {
                format!("a {own} address")
            }
            _ => self.describe(),
        }
    }
}
