//! Typed registers, and what can stand for one.

use std::marker::PhantomData;

use ptx_stubs::vocabulary::class;
use ptx_stubs::{Data, Element, Scalar};
use ptx_table::{Decoration, Type};

use super::{Kernel, Variable};
use crate::ir::{Op, Register, ScalarOp, Site, ValueType};

/// A register's function and index. It is tied to the thread that writes the function.
#[derive(Clone, Copy, Debug)]
pub struct Handle(u64, PhantomData<*const ()>);

impl Handle {
    pub(super) fn new(owner: u32, register: Register) -> Self {
        Self::from_bits(u64::from(owner) << 32 | u64::from(register.0))
    }

    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    #[inline]
    pub(super) fn owner(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub(super) fn register(self) -> Register {
        Register(self.0 as u32)
    }

    #[inline]
    pub(super) fn element(self, ty: ValueType) -> Element {
        Element::new(ty.value(), self.0)
    }
}

/// An operand of a statement that is not a PTX instruction.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(Handle, ValueType),
    Negated(Handle),
    Constant(Type, u64),
}

/// A register that holds a `T`.
///
/// It is a handle: a copy names the same register. Operators and methods such as
/// [`lt`](Self::lt) and [`cast`](Self::cast) append to the function being written, and give a new
/// register; [`set`](Self::set) and `+=` change this one. Where two closures both need a
/// register and one uses `+=`, make that one `move`.
// rustc quotes the line of the declaration when someone writes `a < b`, hence the comment on it. An
// impl of `PartialOrd` could give a better message, but would take over `lt` on a `&Reg`.
#[derive(Clone, Copy, Debug)]
pub struct Reg<T>(pub(super) Handle, pub(super) PhantomData<T>); // Compare with `.lt`, `.eq`, ...

impl<T: Data> Reg<T> {
    /// Overwrites the register.
    #[track_caller]
    pub fn set(self, value: impl Value<T>) {
        Kernel::current().draft().push(
            Op::Compute(ScalarOp::Copy),
            [self.as_source(), value.source()],
            Site::caller(),
        );
    }
}

impl<T: Data> Scalar for Reg<T> {
    type Class = T::Class;

    #[inline]
    fn element(&self) -> Element {
        self.0.element(Self::TYPE)
    }
}

/// `!p`, which as a guard or where PTX allows it costs no instruction. It is a value, which a later
/// write to `p` does not change.
#[derive(Clone, Copy, Debug)]
pub struct Negated(pub(super) Reg<bool>);

impl Scalar for Negated {
    type Class = class::Negated;

    fn element(&self) -> Element {
        self.0.element().decorated(Decoration { not: true, ..Decoration::NONE })
    }
}

/// A register or a constant of type `T`.
#[diagnostic::on_unimplemented(
    message = "expected a `{T}` register or constant, found `{Self}`",
    note = "there are no implicit conversions; `cast` makes one"
)]
pub trait Value<T>: Copy {
    #[doc(hidden)]
    fn source(self) -> Source;
}

impl<T: Data> Value<T> for T {
    fn source(self) -> Source {
        Source::Constant(T::TYPE, self.to_raw())
    }
}

impl<T: Data> Value<T> for Reg<T> {
    fn source(self) -> Source {
        self.as_source()
    }
}

impl Value<bool> for Negated {
    fn source(self) -> Source {
        Source::Negated(self.0.0)
    }
}

/// `p` or `!p`.
#[diagnostic::on_unimplemented(
    message = "a condition is a `Reg<bool>` or its negation, not `{Self}`"
)]
pub trait Predicate: Copy {
    /// The register, and whether it is negated.
    #[doc(hidden)]
    fn parts(self) -> (Handle, bool);
}

impl Predicate for Reg<bool> {
    fn parts(self) -> (Handle, bool) {
        (self.0, false)
    }
}

impl Predicate for Negated {
    fn parts(self) -> (Handle, bool) {
        (self.0.0, true)
    }
}
