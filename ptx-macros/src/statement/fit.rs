//! Lays a statement's operands over a form's signatures, before any Rust type is known.
//!
//! A Rust expression is taken to be whatever its place wants, be that a value, an array or a whole
//! tuple. So a signature is ruled out only by what the text shows, and the table words the error.

use std::ops::Range;

use ptx_render::Place;
use ptx_table::{Argument, Decoration, Form, Leaf, Punctuation, SpecialRegister, Type, Value};

use super::constant::Constant;
use super::{Extent, Kind, Operand, Statement};

/// How much of the text is judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Rigor {
    /// Brackets, lengths, and what kind of thing each operand is. tir checks the rest when the
    /// kernel is built, along with the constants that only then have values.
    Kinds,
    /// Also the values of literals, and signs and selectors.
    Values,
}

/// A part of an operand that has no parts itself, and the leaves that it fills.
#[cfg_attr(not(feature = "asm"), expect(dead_code, reason = "only `ptx-asm` reads a fit"))]
pub struct Piece<'a> {
    pub operand: &'a Operand,
    /// The number of the operand that it is part of, from 1.
    pub number: usize,
    pub leaves: Range<usize>,
    /// Whether it stands for a vector with its braces.
    pub is_vector: bool,
}

/// A signature that the operands may have. Every fit of a statement has the same pieces.
#[cfg_attr(not(feature = "asm"), expect(dead_code, reason = "only `ptx-asm` reads a fit"))]
pub struct Fit<'a> {
    pub signature: usize,
    pub pieces: Vec<Piece<'a>>,
}

/// The operands, as the table's arguments for one signature.
#[derive(Default)]
struct Attempt<'a> {
    pieces: Vec<Piece<'a>>,
    arguments: Vec<Argument>,
    /// Where each argument was written.
    extents: Vec<Extent>,
}

/// Every signature that the text allows, or why there is none.
pub fn fits<'a>(form: &Form, statement: &'a Statement, rigor: Rigor) -> syn::Result<Vec<Fit<'a>>> {
    let mut fits = Vec::new();
    let mut closest: Option<(bool, Attempt)> = None;
    for (index, signature) in form.signatures().iter().enumerate() {
        let leaves = &signature.leaves;
        let ranges = Punctuation::operands(leaves.iter().map(|leaf| leaf.punctuation));
        if ranges.len() != statement.operands.len() {
            continue;
        }
        let mut attempt = Attempt::default();
        for (at, (operand, range)) in statement.operands.iter().zip(ranges).enumerate() {
            attempt.add_operand(operand, at + 1, &leaves[range], rigor);
        }
        let is_as_long = attempt.arguments.len() == leaves.len();
        if signature.fits(&attempt.arguments) {
            fits.push(Fit { signature: index, pieces: attempt.pieces });
        } else if closest.as_ref().is_none_or(|(was_as_long, _)| is_as_long && !was_as_long) {
            closest = Some((is_as_long, attempt));
        }
    }
    if !fits.is_empty() {
        return Ok(fits);
    }
    let whole = Extent::at(statement.opcode.span);
    let (_, attempt) = closest.unwrap_or_else(|| {
        let any = argument(Value::Sink, Punctuation::empty(), Decoration::NONE);
        (false, Attempt { arguments: vec![any; statement.operands.len()], ..Attempt::default() })
    });
    Err(match form.match_operands(&attempt.arguments) {
        Err(error) => {
            error.argument.and_then(|at| attempt.extents.get(at)).unwrap_or(&whole).error(error)
        }
        Ok(_) => whole.error(format_args!("these are not operands of `{form}`")),
    })
}

fn argument(value: Value, punctuation: Punctuation, decoration: Decoration) -> Argument {
    Argument { value, punctuation, decoration }
}

impl<'a> Attempt<'a> {
    fn add_operand(&mut self, operand: &'a Operand, number: usize, leaves: &[Leaf], rigor: Rigor) {
        let start = self.arguments.len();
        let mut parts = Vec::new();
        flatten(operand, &mut parts);
        for (part, marks) in parts {
            let first = self.arguments.len();
            let rest = &leaves[(first - start).min(leaves.len() - 1)..];
            let is_open = part.value().is_none() && matches!(part.kind, Kind::Rust(_));
            let is_whole = is_open && std::ptr::eq(part, operand);
            let is_vector = is_open
                && rest[0].punctuation.contains(Punctuation::OPENS_BRACE)
                && !marks.intersects(Punctuation::BRACES);
            let closes = |leaf: &Leaf| leaf.punctuation.contains(Punctuation::CLOSES_BRACE);
            let length = match rest.iter().position(closes) {
                _ if is_whole => rest.len(),
                Some(last) if is_vector => last + 1,
                _ => 1,
            };
            for (at, leaf) in rest[..length].iter().enumerate() {
                let mut punctuation = marks;
                punctuation.remove(if at > 0 { OPENING } else { Punctuation::empty() });
                punctuation.remove(if at + 1 < length { CLOSING } else { Punctuation::empty() });
                if is_whole {
                    punctuation = leaf.punctuation;
                } else if is_vector {
                    punctuation |= leaf.punctuation & Punctuation::BRACES;
                }
                let (value, decoration) = judged(part, leaf, rigor);
                self.arguments.push(argument(value, punctuation, decoration));
                // A wrong length is blamed on a vector's first element.
                let opens = punctuation.intersects(OPENING) && !is_open;
                self.extents.push(if opens { operand.extent } else { part.extent });
            }
            self.pieces.push(Piece {
                operand: part,
                number,
                leaves: first..first + length,
                is_vector,
            });
        }
        if self.arguments.len() - start != leaves.len() {
            self.extents[start..].fill(operand.extent);
        }
    }
}

const OPENING: Punctuation =
    Punctuation::AFTER_BAR.union(Punctuation::OPENS_BRACKET).union(Punctuation::OPENS_BRACE);
const CLOSING: Punctuation = Punctuation::CLOSES_BRACE.union(Punctuation::CLOSES_BRACKET);

/// Appends the parts of `operand` that have no parts, each with the marks around it.
fn flatten<'a>(operand: &'a Operand, parts: &mut Vec<(&'a Operand, Punctuation)>) {
    let mut enclose = |inner: &'a [Operand], marks: Punctuation| {
        let start = parts.len();
        inner.iter().for_each(|part| flatten(part, parts));
        if let Some((_, last)) = parts[start..].last_mut() {
            *last |= marks & CLOSING;
            parts[start].1 |= marks & OPENING;
        }
    };
    match &operand.kind {
        Kind::Vector(elements) => enclose(elements, Punctuation::BRACES),
        Kind::Bracket(inner) => enclose(inner, Punctuation::BRACKETS),
        Kind::Pair(both) => {
            enclose(&both[..1], Punctuation::empty());
            enclose(&both[1..], Punctuation::AFTER_BAR);
        }
        Kind::Address { .. } => parts.push((operand, Punctuation::BRACKETS)),
        Kind::Rust(_) | Kind::Sink | Kind::Special(_) => {
            parts.push((operand, Punctuation::empty()))
        }
    }
}

impl Operand {
    /// What it is, if the text shows that.
    pub fn value(&self) -> Option<Value> {
        match &self.kind {
            Kind::Rust(expression) => expression.constant.map(|constant| match constant {
                Constant::Integer(value) => Value::Integer(value as i64),
                Constant::Single(_) => Value::Float(Type::F32),
                Constant::Double(_) => Value::Float(Type::F64),
            }),
            Kind::Sink => Some(Value::Sink),
            Kind::Special(special) => Some(Value::Special(*special)),
            Kind::Address { .. } | Kind::Vector(_) | Kind::Bracket(_) | Kind::Pair(_) => None,
        }
    }
}

/// What the table is told of `part`. Whatever is not to be judged is replaced by something right.
fn judged(part: &Operand, leaf: &Leaf, rigor: Rigor) -> (Value, Decoration) {
    let Some(value) = part.value() else {
        return (usual(leaf), if rigor == Rigor::Values { part.decoration } else { plain(leaf) });
    };
    if rigor == Rigor::Values {
        return (value, part.decoration);
    }
    let in_range = match value {
        Value::Integer(_) => Value::Integer(usual_integer(leaf)),
        other => other,
    };
    (if leaf.takes(in_range) { usual(leaf) } else { value }, plain(leaf))
}

fn plain(leaf: &Leaf) -> Decoration {
    Place::usual(leaf).decoration
}

/// Something that `leaf` takes, and that clashes with no neighbour.
fn usual(leaf: &Leaf) -> Value {
    let pointer = leaf.space.filter(|_| leaf.is_address).map(Value::Pointer);
    let untyped = leaf.registers.iter().find(|ty| ty.is_bits() && ty.bits() == leaf.ty.bits());
    let register = untyped.or_else(|| leaf.registers.iter().next());
    let others = [Value::Integer(usual_integer(leaf)), Value::Float(Type::F32), Value::Sink];
    let values = pointer.into_iter().chain(register.map(Value::Register)).chain(others);
    let mut values = values.chain(SpecialRegister::all().map(Value::Special));
    values.find(|&value| leaf.takes(value)).unwrap_or(Value::Register(leaf.ty))
}

fn usual_integer(leaf: &Leaf) -> i64 {
    let (low, high) = match leaf.range {
        ptx_table::Range::Any => (0, i64::MAX),
        ptx_table::Range::Stepped { low, high, step } => (low / step * step, high / step * step),
        ptx_table::Range::OneOf(values) => {
            values.iter().fold((i64::MAX, i64::MIN), |(low, high), &it| (low.min(it), high.max(it)))
        }
    };
    if leaf.at_most_previous { low } else { high }
}
