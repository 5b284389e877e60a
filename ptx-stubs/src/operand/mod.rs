//! What can be an operand, and the flat list that operands are lowered to.

mod compound;
mod data;
mod half_precision;
mod scalar;

pub use compound::{Pair, Vector, pair, vector};
pub use data::*;
pub use half_precision::{bf16, f16};
use ptx_table::{Argument, Decoration, Outline, Punctuation, Value};
pub use scalar::*;

use crate::typing::{Cons, End, GivenScalar, Term, Unknown};

/// A register or constant, with its type known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    #[doc(hidden)]
    pub outline: Outline,
    /// A register's handle, or a constant's bits.
    #[doc(hidden)]
    pub bits: u64,
    /// An address's offset in bytes, saturated.
    #[doc(hidden)]
    pub offset: i64,
}

#[doc(hidden)]
impl Element {
    /// An integer brings its own bits.
    #[inline]
    pub const fn new(value: Value, bits: u64) -> Self {
        let bits = if let Value::Integer(value) = value { value.cast_unsigned() } else { bits };
        Self { outline: Outline::of(value), bits, offset: 0 }
    }

    /// What the table judges.
    #[inline(always)]
    pub fn argument(&self) -> Argument {
        self.outline.argument(self.bits.cast_signed())
    }

    #[inline]
    #[must_use]
    pub fn decorated(self, decoration: Decoration) -> Self {
        Self { outline: self.outline.decorated(decoration), ..self }
    }
}

/// An operand list put together at run time.
#[derive(Clone, Debug, Default)]
pub struct OperandList {
    #[doc(hidden)]
    pub elements: Vec<Element>,
}

impl OperandList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends one operand.
    pub fn push(&mut self, operand: impl Operand) {
        operand.lower(self);
    }

    /// Appends `[a, b, ...]`, whose parts are the operands of `parts`.
    pub fn push_bracket(&mut self, parts: &OperandList) {
        self.enclose(Punctuation::OPENS_BRACKET, Punctuation::CLOSES_BRACKET, |list| {
            parts.lower_all(list)
        });
    }

    #[inline]
    fn enclose(
        &mut self,
        opening: Punctuation,
        closing: Punctuation,
        fill: impl FnOnce(&mut Self),
    ) {
        let start = self.elements.len();
        fill(self);
        if let Some(last) = self.elements[start..].last_mut() {
            last.outline = last.outline.punctuated(closing);
            let first = &mut self.elements[start];
            first.outline = first.outline.punctuated(opening);
        }
    }
}

/// A register, pointer, address or constant.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a register, a pointer or a constant")]
pub trait Scalar {
    #[doc(hidden)]
    type Class: Term;

    /// The same operand, with its type checked when the kernel is built.
    fn element(&self) -> Element;
}

/// One operand: a [`Scalar`], an array or slice of them, a [`vector`], a [`pair`], or a tuple,
/// which is PTX's `[a, b, ...]`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an operand")]
pub trait Operand {
    #[doc(hidden)]
    type Given<const N: usize>;

    #[doc(hidden)]
    fn lower(&self, list: &mut OperandList);
}

#[doc(hidden)]
pub trait Lower {
    fn lower_all(&self, list: &mut OperandList);
}

/// All of an instruction's operands: a tuple, a lone [`Scalar`], or an `&`[`OperandList`].
#[diagnostic::on_unimplemented(
    message = "an operand in `{Self}` is not a register, a pointer or a Rust number",
    note = "a constant such as an `f16` or a `B32` must be put in a register: `k.var(constant)`",
    note = "an instruction's operands are written as a tuple"
)]
pub trait Operands: Lower {
    #[doc(hidden)]
    type List;
}

impl Scalar for Element {
    type Class = Unknown;

    fn element(&self) -> Element {
        *self
    }
}

impl<T: Scalar> Operand for T {
    type Given<const N: usize> = GivenScalar<T::Class, T, N>;

    #[inline]
    fn lower(&self, list: &mut OperandList) {
        list.elements.push(self.element());
    }
}

impl<T: Scalar> Lower for T {
    fn lower_all(&self, list: &mut OperandList) {
        self.lower(list);
    }
}

impl<T: Scalar> Operands for T {
    type List = Cons<<T as Operand>::Given<1>, End>;
}

impl Lower for &OperandList {
    fn lower_all(&self, list: &mut OperandList) {
        list.elements.extend_from_slice(&self.elements);
    }
}

impl Operands for &OperandList {
    type List = Unknown;
}
