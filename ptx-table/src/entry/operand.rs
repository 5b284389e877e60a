//! Operands as an entry describes them.

use std::fmt;

use super::{By, Condition};
use crate::{Availability, Space, Type, TypeSet, prose_list};

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Read.
    Source,
    /// Written, and not read.
    Destination,
    /// Read, then written.
    Accumulator,
}

bitflags::bitflags! {
    /// What may stand in one place of an operand list.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Allows: u16 {
        /// A register.
        const REGISTER = 1 << 0;
        /// A constant of the operand's type.
        const IMMEDIATE = 1 << 1;
        /// `_`.
        const SINK = 1 << 2;
        /// A scalar special register.
        const SPECIAL = 1 << 3;
        /// A whole special vector, such as `%tid`.
        const SPECIAL_VECTOR = 1 << 4;
        /// The address of a variable or function, with or without an offset.
        const SYMBOL = 1 << 5;
        /// A label.
        const LABEL = 1 << 6;
        /// A leading `!`.
        const NOT = 1 << 7;
        /// A leading `-`, on the factors of a product or on the addend that ends the list. The
        /// product and the addend are never both negated.
        const MINUS = 1 << 8;
        /// A trailing `.unified`, after an address.
        const UNIFIED = 1 << 9;
        /// A register wider than the operand's type.
        const WIDER = 1 << 10;
        /// Either `x` or `{x}`, when there is one element.
        const EITHER_BRACING = 1 << 11;
        /// The name of a `.texref`, `.samplerref` or `.surfref`, matched as the 64-bit register
        /// that would hold its handle.
        const HANDLE = 1 << 12;
        /// Of floating-point constants, only those written `0f...`.
        const ONLY_SINGLE_CONSTANT = 1 << 13;
        /// A constant as the whole address, where the space is `.local`.
        const ABSOLUTE = 1 << 14;
    }
}

/// The constants that an operand takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// Any.
    Any,
    /// From `low` to `high`, both included, in multiples of `step`.
    Stepped {
        /// The least.
        low: i64,
        /// The greatest.
        high: i64,
        /// What every member is a multiple of.
        step: i64,
    },
    /// Only these.
    OneOf(&'static [i64]),
}

impl Range {
    /// From `low` to `high`, both included.
    pub const fn between(low: i64, high: i64) -> Self {
        Self::Stepped { low, high, step: 1 }
    }

    /// Whether `value` is a member.
    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        match *self {
            Self::Any => true,
            Self::Stepped { low, high, step } => {
                (low..=high).contains(&value) && (step == 1 || value % step == 0)
            }
            Self::OneOf(values) => values.contains(&value),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Any => f.write_str("any value"),
            Self::Stepped { low, high, step } => {
                let multiple = (step > 1).then(|| format!("a multiple of {step}"));
                let bounds = match (low, high) {
                    (i64::MIN, i64::MAX) => None,
                    (i64::MIN, _) => Some(format!("up to {high}")),
                    (_, i64::MAX) => Some(format!("from {low} up")),
                    _ => Some(format!("from {low} to {high}")),
                };
                match (multiple, bounds) {
                    (Some(multiple), Some(bounds)) => write!(f, "{multiple} {bounds}"),
                    (Some(part), None) | (None, Some(part)) => f.write_str(&part),
                    (None, None) => Self::Any.fmt(f),
                }
            }
            Self::OneOf(values) => f.write_str(&prose_list(values, "or")),
        }
    }
}

/// The suffixes that pick parts of a video instruction's register, as in `a.b2` and `d.h10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selectors {
    /// None.
    None,
    /// `.b0` to `.b3`, `.h0` or `.h1`.
    Part,
    /// `.hXY`, each digit from 0 to 3.
    HalfSources,
    /// `.bXYZW`, each digit from 0 to 7.
    ByteSources,
    /// `.h0`, `.h1` or `.h10`.
    HalfMask,
    /// `.b` and one to four falling digits from 3 to 0.
    ByteMask,
}

/// One place in an operand list: a scalar, an address, or each element of a vector.
#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    /// The manual's name for the operand.
    pub name: &'static str,
    /// What the instruction does with it.
    pub role: Role,
    /// Its type. An address has none of its own.
    pub ty: By<Type>,
    /// What may stand there.
    pub allows: By<Allows>,
    /// Register types taken beyond those that the type implies.
    pub also: TypeSet,
    /// Register types refused although the type implies them.
    pub except: TypeSet,
    /// More of those, in some forms.
    pub except_in_form: By<TypeSet>,
    /// The forms in which ptxas wants a register here to be declared `.bN`. Typed integers still
    /// fit, since a builder declares them so; see [`Leaf::takes_declared`](crate::Leaf).
    pub untyped: Condition,
    /// The state space, if the operand is an address or holds one.
    pub space: Option<By<Space>>,
    /// The spaces in which a generic address may fall.
    pub windows: By<&'static [Space]>,
    /// Whether it is an address, written in brackets.
    pub is_address: bool,
    /// The bytes accessed through an address, which is also its alignment; 0 if unknown.
    pub access: By<u16>,
    /// The constants that ptxas takes.
    pub range: By<Range>,
    /// The constants that make sense, where ptxas takes more.
    pub sensible: Range,
    /// Whether a constant here must not exceed the constant just before it.
    pub at_most_previous: bool,
    /// The selectors that it takes.
    pub selectors: Selectors,
    /// Whether a selector must be there.
    pub needs_selector: bool,
    /// Whether a false value makes the instruction ignore its accumulator's old contents.
    pub enables_accumulator: bool,
}

/// How an operand is put together.
#[derive(Clone, Debug)]
pub enum Structure {
    /// `a` or `[a]`.
    Scalar(Scalar),
    /// `{a, b, ...}`.
    Vector {
        /// The first element, where it differs from the rest.
        first: Option<Box<Scalar>>,
        /// Each element.
        element: Scalar,
        /// How many there are.
        length: By<u16>,
        /// Whether a single element is printed without braces.
        bare_single: bool,
    },
    /// `[a, b, ...]`.
    Bracket(Vec<Operand>),
    /// `a|b`.
    Pair(Box<[Operand; 2]>),
}

/// One operand of a shape.
#[derive(Clone, Debug)]
pub struct Operand {
    /// How it is put together.
    pub structure: Structure,
    /// The forms that have it.
    pub when: Condition,
    /// Whether the author may leave it out. [`Entry::operands`](super::Entry::operands) turns
    /// this into one shape with it and one without.
    pub optional: bool,
    /// Where a statement that has it can run.
    pub needs: Availability,
}

impl Operand {
    /// The manual's name for it, or for its first part.
    pub fn name(&self) -> &'static str {
        match &self.structure {
            Structure::Scalar(scalar) | Structure::Vector { element: scalar, .. } => scalar.name,
            Structure::Bracket(parts) => parts[0].name(),
            Structure::Pair(parts) => parts[0].name(),
        }
    }

    /// Every scalar inside, in order.
    pub fn scalars(&self) -> Vec<&Scalar> {
        match &self.structure {
            Structure::Scalar(scalar) => vec![scalar],
            Structure::Vector { first, element, .. } => {
                first.as_deref().into_iter().chain([element]).collect()
            }
            Structure::Bracket(parts) => parts.iter().flat_map(Self::scalars).collect(),
            Structure::Pair(parts) => parts.iter().flat_map(Self::scalars).collect(),
        }
    }
}

/// Prints the operand as the manual's syntax lines do.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.structure {
            Structure::Scalar(scalar) if scalar.is_address => write!(f, "[{}]", scalar.name),
            Structure::Scalar(scalar) => f.write_str(scalar.name),
            Structure::Vector { element, bare_single: true, .. } => f.write_str(element.name),
            Structure::Vector { element, .. } => write!(f, "{{{}...}}", element.name),
            Structure::Bracket(parts) => {
                let parts = parts.iter().map(|part| part.to_string().replace(['[', ']'], ""));
                write!(f, "[{}]", parts.collect::<Vec<_>>().join(", "))
            }
            Structure::Pair(parts) => write!(f, "{}|{}", parts[0], parts[1]),
        }
    }
}
