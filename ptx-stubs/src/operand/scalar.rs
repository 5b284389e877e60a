//! Constants, sinks, special registers, addresses and decorations.

use std::marker::PhantomData;

use ptx_table::{Decoration, Punctuation, Selector, SpecialRegister, Type, Value};

use super::{Element, Scalar};
use crate::typing::Term;
use crate::vocabulary::class;

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Scalar for $ty {
            type Class = class::Integer;

            #[inline]
            fn element(&self) -> Element {
                Element::new(Value::Integer(*self as i64), 0)
            }
        }

        impl ByteOffset for $ty {
            #[inline]
            fn bytes(self) -> i128 {
                self as i128
            }
        }
    )*};
}

integers!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);

impl Scalar for bool {
    type Class = class::Integer;

    #[inline]
    fn element(&self) -> Element {
        u8::from(*self).element()
    }
}

impl Scalar for f32 {
    type Class = class::F32Constant;

    #[inline]
    fn element(&self) -> Element {
        Element::new(Value::Float(Type::F32), self.to_bits().into())
    }
}

impl Scalar for f64 {
    type Class = class::F64Constant;

    #[inline]
    fn element(&self) -> Element {
        Element::new(Value::Float(Type::F64), self.to_bits())
    }
}

/// `_`: a destination that is thrown away.
#[derive(Clone, Copy, Debug)]
pub struct Sink;

impl Scalar for Sink {
    type Class = class::Sink;

    fn element(&self) -> Element {
        Element::new(Value::Sink, 0)
    }
}

/// A special register that is read as a `T`. They are all in [`special`](crate::special).
#[derive(Clone, Copy)]
pub struct Special<T, Class>(SpecialRegister, PhantomData<(T, Class)>);

impl<T, Class> Special<T, Class> {
    pub(crate) const fn new(register: SpecialRegister) -> Self {
        Self(register, PhantomData)
    }
}

impl<T, Class> std::fmt::Debug for Special<T, Class> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl<T, Class: Term> Scalar for Special<T, Class> {
    type Class = Class;

    fn element(&self) -> Element {
        Element::new(Value::Special(self.0), 0)
    }
}

/// A register that holds an address in a known state space.
#[diagnostic::on_unimplemented(
    message = "an address is a pointer, which knows its state space, not `{Self}`",
    note = "`as_ptr` says which space an integer register points into"
)]
pub trait Pointer: Scalar {
    #[doc(hidden)]
    type AddressClass: Term;
}

/// A constant number of bytes.
#[diagnostic::on_unimplemented(
    message = "an address's offset is a Rust integer, in bytes, not `{Self}`",
    note = "add a register to the pointer itself: `pointer + index` counts elements, and `pointer.byte_add(offset)` bytes"
)]
pub trait ByteOffset {
    #[doc(hidden)]
    fn bytes(self) -> i128;
}

impl ByteOffset for i128 {
    #[inline]
    fn bytes(self) -> i128 {
        self
    }
}

/// See [`address`].
#[derive(Clone, Copy, Debug)]
pub struct Address<P>(P, i64);

/// `[pointer + offset]`, with the offset in bytes. Where it is 0, the pointer alone will do.
#[inline]
pub fn address<P: Pointer>(pointer: P, offset: impl ByteOffset) -> Address<P> {
    Address(pointer, offset.bytes().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

impl<P: Pointer> Scalar for Address<P> {
    type Class = P::AddressClass;

    #[inline]
    fn element(&self) -> Element {
        let Element { outline, bits, .. } = self.0.element();
        let decoration = Decoration { offset: self.1 != 0, ..Decoration::NONE };
        let outline = outline.punctuated(Punctuation::BRACKETS).decorated(decoration);
        Element { outline, bits, offset: self.1 }
    }
}

/// A `T` with a sign or suffix, which is checked when the kernel is built.
#[derive(Clone, Copy, Debug)]
pub struct Decorated<T>(Element, PhantomData<T>);

impl<T: Scalar> Scalar for Decorated<T> {
    type Class = T::Class;

    fn element(&self) -> Element {
        self.0
    }
}

fn decorate<T: Scalar>(operand: T, decoration: Decoration) -> Decorated<T> {
    Decorated(operand.element().decorated(decoration), PhantomData)
}

/// `-register`, as `vmad` takes it.
pub fn minus<T: Scalar>(register: T) -> Decorated<T> {
    decorate(register, Decoration { minus: true, ..Decoration::NONE })
}

/// `[address].unified`.
pub fn unified<T: Scalar>(address: T) -> Decorated<T> {
    decorate(address, Decoration { unified: true, ..Decoration::NONE })
}

/// `register.selector`, such as `selected(a, "b2")`, in a video instruction.
pub fn selected<T: Scalar>(register: T, selector: &str) -> Decorated<T> {
    // No operand takes the fallback, so text that is no selector is refused with the statement.
    let selector = Selector::from_text(selector).or(Selector::from_text("h7777"));
    decorate(register, Decoration { selector, ..Decoration::NONE })
}
