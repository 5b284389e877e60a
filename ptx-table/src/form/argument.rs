//! Operands as they were written, reduced to what the table judges.
//!
//! An operand list is flat: one [`Argument`] per register or constant, each carrying the brackets
//! and braces that open before it or close after it.

use std::fmt;

use crate::{Selectors, Space, SpecialRegister, Type};

bitflags::bitflags! {
    /// The marks around one element of a flat operand list.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Punctuation: u8 {
        /// `|` comes before it, in place of a comma.
        const AFTER_BAR = 1 << 0;
        /// `[` comes before it.
        const OPENS_BRACKET = 1 << 1;
        /// `{` comes before it.
        const OPENS_BRACE = 1 << 2;
        /// `}` comes after it.
        const CLOSES_BRACE = 1 << 3;
        /// `]` comes after it.
        const CLOSES_BRACKET = 1 << 4;
        /// `[a]`.
        const BRACKETS = Self::OPENS_BRACKET.bits() | Self::CLOSES_BRACKET.bits();
        /// `{a}`.
        const BRACES = Self::OPENS_BRACE.bits() | Self::CLOSES_BRACE.bits();
    }
}

impl Punctuation {
    /// Appends the text before an element, to a buffer that cannot fail. `first` is true for the
    /// first of the list.
    #[inline]
    pub fn write_before(self, out: &mut impl fmt::Write, first: bool) {
        if self.contains(Self::AFTER_BAR) {
            _ = out.write_char('|');
            return;
        }
        _ = if first { out.write_char(' ') } else { out.write_str(", ") };
        if self.contains(Self::OPENS_BRACKET) {
            _ = out.write_char('[');
        }
        if self.contains(Self::OPENS_BRACE) {
            _ = out.write_char('{');
        }
    }

    /// Appends the text after an element, to a buffer that cannot fail.
    #[inline]
    pub fn write_after(self, out: &mut impl fmt::Write) {
        if self.contains(Self::CLOSES_BRACE) {
            _ = out.write_char('}');
        }
        if self.contains(Self::CLOSES_BRACKET) {
            _ = out.write_char(']');
        }
    }

    /// The text before an element.
    pub fn before(self, first: bool) -> String {
        let mut text = String::new();
        self.write_before(&mut text, first);
        text
    }

    /// The text after an element.
    pub fn after(self) -> String {
        let mut text = String::new();
        self.write_after(&mut text);
        text
    }

    /// Splits a flat list into the index ranges of its comma-separated operands.
    pub fn operands(marks: impl IntoIterator<Item = Self>) -> Vec<std::ops::Range<usize>> {
        let count = |mark: Self, of: Self| (mark & of).bits().count_ones();
        let mut ranges = Vec::<std::ops::Range<usize>>::new();
        let mut depth = 0;
        for (at, mark) in marks.into_iter().enumerate() {
            match ranges.last_mut() {
                Some(last) if depth > 0 || mark.contains(Self::AFTER_BAR) => last.end = at + 1,
                _ => ranges.push(at..at + 1),
            }
            depth += count(mark, Self::OPENS_BRACKET | Self::OPENS_BRACE);
            depth = depth.saturating_sub(count(mark, Self::CLOSES_BRACKET | Self::CLOSES_BRACE));
        }
        ranges
    }
}

/// What stands in one place of an operand list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// A register of this type.
    Register(Type),
    /// A register known to hold an address in this space.
    Pointer(Space),
    /// An integer constant.
    Integer(i64),
    /// A floating-point constant: [`Type::F32`] if written `0f...`, else [`Type::F64`].
    Float(Type),
    /// `_`.
    Sink,
    /// A special register.
    Special(SpecialRegister),
    /// The address of a variable in this space; a function's is [`Space::Generic`].
    Symbol(Space),
    /// A label.
    Label,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(ty) => write!(f, "a `.{ty}` register"),
            Self::Pointer(space) => write!(f, "a {space} address"),
            Self::Integer(value) => write!(f, "the integer {value}"),
            Self::Float(_) => f.write_str("a floating-point constant"),
            Self::Sink => f.write_str("`_`"),
            Self::Special(register) => write!(f, "`{register}`"),
            Self::Symbol(Space::Generic) => f.write_str("a function"),
            Self::Symbol(space) => write!(f, "a {space} variable"),
            Self::Label => f.write_str("a label"),
        }
    }
}

/// A suffix such as `.b2` or `.h10` on a video instruction's register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Selector(
    /// From the top: a marker bit, whether the parts are halves, then three bits a digit.
    pub(super) std::num::NonZeroU16,
);

impl Selector {
    /// Reads a selector written without its dot.
    pub fn from_text(text: &str) -> Option<Self> {
        let (&kind @ (b'b' | b'h'), digits @ ([_] | [_, _] | [_, _, _] | [_, _, _, _])) =
            text.as_bytes().split_first()?
        else {
            return None;
        };
        let packed = digits.iter().try_fold(2 | u16::from(kind == b'h'), |packed, digit| {
            matches!(digit, b'0'..=b'7').then(|| packed << 3 | u16::from(digit - b'0'))
        });
        std::num::NonZeroU16::new(packed?).map(Self)
    }

    fn length(self) -> u32 {
        self.0.ilog2() / 3
    }

    /// Whether it picks half-words, not bytes.
    pub fn is_half(self) -> bool {
        self.0.get() >> (3 * self.length()) & 1 != 0
    }

    /// The digits, as written.
    pub fn digits(self) -> impl Iterator<Item = u8> {
        (0..self.length()).rev().map(move |at| (self.0.get() >> (3 * at) & 7) as u8)
    }

    /// Whether it is one of `selectors`.
    pub fn is_in(self, selectors: Selectors) -> bool {
        let half = self.is_half();
        let length = self.length();
        let below = |limit| self.digits().all(|digit| digit < limit);
        let falling = self.digits().is_sorted_by(|a, b| a > b);
        match selectors {
            Selectors::None => false,
            Selectors::Part => length == 1 && below(if half { 2 } else { 4 }),
            Selectors::HalfSources => half && length == 2 && below(4),
            Selectors::ByteSources => !half && length == 4,
            Selectors::HalfMask => half && falling && below(2),
            Selectors::ByteMask => !half && falling && below(4),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_half() { ".h" } else { ".b" })?;
        self.digits().try_for_each(|digit| write!(f, "{digit}"))
    }
}

/// What is written around a value to change its meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decoration {
    /// `!p`.
    pub not: bool,
    /// `-a`, on a register.
    pub minus: bool,
    /// `[a].unified`.
    pub unified: bool,
    /// `a + 16`.
    pub offset: bool,
    /// `a.b2`.
    pub selector: Option<Selector>,
}

impl Decoration {
    /// No decoration.
    pub const NONE: Self =
        Self { not: false, minus: false, unified: false, offset: false, selector: None };
}

/// One element of a flat operand list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    /// The register or constant.
    pub value: Value,
    /// The brackets and braces around it.
    pub punctuation: Punctuation,
    /// Its sign, offset or selector.
    pub decoration: Decoration,
}
