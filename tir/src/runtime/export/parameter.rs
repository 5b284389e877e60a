//! The types that an exported Rust function takes and returns.

use std::marker::PhantomData;

use ptx_stubs::Data;
use ptx_table::Type;

use super::TensorView;
use super::number::Number;
use super::signature::{Absence, Bound, Declared, Kind};
use crate::runtime::Stream;

#[diagnostic::on_unimplemented(
    message = "an exported function cannot take `{Self}`",
    note = "it takes `TensorView`, `bool`, integers of a fixed width, `f32`, `f64`, and an `Option` of these"
)]
pub trait Parameter<'a> {
    const KIND: Kind;
    const ABSENCE: Absence = Absence::Refused;

    /// `argument` was bound to a parameter of this type.
    fn of(argument: &'a Bound, stream: &'a Stream) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "an exported function cannot return `{Self}`",
    note = "it returns a `Result` of `()`, `bool`, an integer of a fixed width, `f32` or `f64`"
)]
pub trait Returned {
    const TYPE: Option<Type>;

    fn number(self) -> Option<Number>;
}

macro_rules! numbers {
    ($($ty:ty: |$bits:ident| $value:expr;)*) => {$(
        impl Parameter<'_> for $ty {
            const KIND: Kind = Kind::Number(<$ty as Data>::TYPE);

            fn of(argument: &Bound, _: &Stream) -> Self {
                let &Bound::Number($bits) = argument else { unreachable!("a number was bound") };
                $value
            }
        }

        impl Returned for $ty {
            const TYPE: Option<Type> = Some(<$ty as Data>::TYPE);

            fn number(self) -> Option<Number> {
                Some(Number::from_bits(<$ty as Data>::TYPE, self.to_raw()))
            }
        }
    )*};
}

numbers! {
    bool: |bits| bits != 0;
    u8: |bits| bits as u8;
    u16: |bits| bits as u16;
    u32: |bits| bits as u32;
    u64: |bits| bits;
    i8: |bits| bits as i8;
    i16: |bits| bits as i16;
    i32: |bits| bits as i32;
    i64: |bits| bits as i64;
    f32: |bits| f32::from_bits(bits as u32);
    f64: |bits| f64::from_bits(bits);
}

impl<'a> Parameter<'a> for TensorView<'a> {
    const KIND: Kind = Kind::Tensor;

    fn of(argument: &'a Bound, stream: &'a Stream) -> Self {
        let Bound::Tensor(tensor) = argument else { unreachable!("a tensor was bound") };
        Self::new(tensor, stream)
    }
}

impl<'a, P: Parameter<'a>> Parameter<'a> for Option<P> {
    const KIND: Kind = P::KIND;
    const ABSENCE: Absence = Absence::Allowed;

    fn of(argument: &'a Bound, stream: &'a Stream) -> Self {
        (!matches!(argument, Bound::None)).then(|| P::of(argument, stream))
    }
}

impl Returned for () {
    const TYPE: Option<Type> = None;

    fn number(self) -> Option<Number> {
        None
    }
}

/// The arguments of one call, which a function takes in order.
pub struct Arguments<'a> {
    pub(super) rest: std::slice::Iter<'a, Bound>,
    pub(super) stream: &'a Stream,
}

impl<'a> Arguments<'a> {
    pub fn take<P: Parameter<'a>>(&mut self) -> P {
        P::of(self.rest.next().expect("each parameter has an argument"), self.stream)
    }
}

/// A parameter that the macro knows only by name. rustc infers its type from a call that never runs.
pub struct Slot<P> {
    name: &'static str,
    default: Option<u64>,
    ty: PhantomData<P>,
}

impl<'a, P: Parameter<'a>> Slot<P> {
    /// A parameter with no default.
    pub fn new(name: &'static str) -> Self {
        Self { name, default: None, ty: PhantomData }
    }

    /// The same parameter, with a default.
    pub fn or(self, default: P) -> Self
    where
        P: Data,
    {
        Self { default: Some(default.to_raw()), ..self }
    }

    /// Its argument in the call that never runs.
    pub fn argument(&self) -> P {
        unreachable!("the call is only there for its types")
    }

    /// What the function's signature has for it.
    pub fn declared(&self) -> Declared {
        let absence = self.default.map_or(P::ABSENCE, Absence::Default);
        Declared { name: self.name.trim_start_matches("r#").to_owned(), kind: P::KIND, absence }
    }
}

/// The type of what `call` would return.
pub fn results_of<'a, T: 'a, R: Returned, E>(
    _call: impl FnOnce(&'a T) -> Result<R, E>,
) -> Option<Type> {
    R::TYPE
}
