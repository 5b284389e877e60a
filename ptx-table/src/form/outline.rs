//! An argument in one word, so that operand lists are quick to build and to compare.

use strum::VariantArray;

use super::{Argument, Decoration, Punctuation, Selector, Value};
use crate::{Space, Special, SpecialRegister, Type};

/// All of an [`Argument`] but an integer's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline(
    /// From the lowest byte: the kind of value, two of detail, the punctuation, the decoration's
    /// flags, and two of selector.
    u64,
);

const PUNCTUATION: u32 = 24;
const FLAGS: u32 = 32;
const SELECTOR: u32 = 40;

impl Outline {
    /// `value`, with nothing around it.
    #[inline]
    pub const fn of(value: Value) -> Self {
        let (kind, detail) = match value {
            Value::Register(ty) => (0, ty as u64),
            Value::Pointer(space) => (1, space as u64),
            Value::Integer(_) => (2, 0),
            Value::Float(ty) => (3, ty as u64),
            Value::Sink => (4, 0),
            Value::Special(SpecialRegister { special, part: None }) => (5, special as u64),
            Value::Special(SpecialRegister { special, part: Some(part) }) => {
                (6, special as u64 | (part as u64) << 8)
            }
            Value::Symbol(space) => (7, space as u64),
            Value::Label => (8, 0),
        };
        Self(kind | detail << 8)
    }

    /// With these marks too.
    #[inline]
    #[must_use]
    pub fn punctuated(self, marks: Punctuation) -> Self {
        Self(self.0 | u64::from(marks.bits()) << PUNCTUATION)
    }

    /// With these decorations too. A selector replaces an earlier one.
    #[inline]
    #[must_use]
    pub fn decorated(self, decoration: Decoration) -> Self {
        let Decoration { not, minus, unified, offset, selector } = decoration;
        let flags = u64::from(not) | u64::from(minus) << 1;
        let flags = flags | u64::from(unified) << 2 | u64::from(offset) << 3;
        let word = self.0 | flags << FLAGS;
        Self(match selector {
            Some(new) => word & !(u64::MAX << SELECTOR) | u64::from(new.0.get()) << SELECTOR,
            None => word,
        })
    }

    /// The argument, whose value is `integer` if it is one.
    #[inline(always)]
    pub fn argument(self, integer: i64) -> Argument {
        let [kind, detail, part, ..] = self.0.to_le_bytes();
        let detail = usize::from(detail);
        let flag = |at: u32| self.0 >> (FLAGS + at) & 1 != 0;
        let special =
            |part| Value::Special(SpecialRegister { special: Special::VARIANTS[detail], part });
        Argument {
            value: match kind {
                0 => Value::Register(Type::ALL[detail]),
                1 => Value::Pointer(Space::ALL[detail]),
                2 => Value::Integer(integer),
                3 => Value::Float(Type::ALL[detail]),
                4 => Value::Sink,
                5 => special(None),
                6 => special(Some(part)),
                7 => Value::Symbol(Space::ALL[detail]),
                _ => Value::Label,
            },
            punctuation: Punctuation::from_bits_retain((self.0 >> PUNCTUATION) as u8),
            decoration: Decoration {
                not: flag(0),
                minus: flag(1),
                unified: flag(2),
                offset: flag(3),
                selector: std::num::NonZeroU16::new((self.0 >> SELECTOR) as u16).map(Selector),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_argument_comes_back_from_its_outline() {
        let mut values = vec![Value::Integer(-7), Value::Sink, Value::Label];
        values.extend(Type::ALL.iter().flat_map(|&ty| [Value::Register(ty), Value::Float(ty)]));
        values.extend(Space::ALL.iter().flat_map(|&it| [Value::Pointer(it), Value::Symbol(it)]));
        values.extend(SpecialRegister::all().map(Value::Special));
        let mut random = fastrand::Rng::with_seed(1);
        let earlier = Selector::from_text("h7777");
        for value in values.repeat(8) {
            let punctuation = Punctuation::from_bits_truncate(random.u8(..));
            let [not, minus, unified, offset] = [(); 4].map(|()| random.bool());
            let selector = Selector::from_text(["", "b0", "h10", "b7654"][random.usize(..4)]);
            let decoration = Decoration { not, minus, unified, offset, selector };
            let replaced = Decoration { selector: selector.and(earlier), ..Decoration::NONE };
            let outline = Outline::of(value).decorated(replaced).decorated(decoration);
            let argument = Argument { value, punctuation, decoration };
            assert_eq!(outline.punctuated(punctuation).argument(-7), argument);
        }
    }
}
