//! The Rust types that a register can hold.

use ptx_typing::{Term, class};

/// What a register can hold: a `bool`, a number, bits, or a pointer. `u128` is PTX's `.b128`, and a
/// raw pointer is a generic address. It is for bounds, not for implementing.
pub trait Value: Copy {
    #[doc(hidden)]
    type Class: Term;

    #[doc(hidden)]
    const ZERO: Self;

    /// Its bits, with zeros above them.
    #[doc(hidden)]
    fn to_raw(self) -> u128;

    /// The value that has the low bits of `raw`.
    #[doc(hidden)]
    fn from_raw(raw: u128) -> Self;
}

macro_rules! values {
    ($([$($generics:tt)*] $ty:ty: $class:ty = $zero:expr, |$value:ident| $to:expr, |$raw:ident| $from:expr;)*) => {$(
        impl<$($generics)*> $crate::Value for $ty {
            type Class = $class;
            const ZERO: Self = $zero;

            #[inline(always)]
            fn to_raw(self) -> u128 {
                let $value = self;
                $to
            }

            #[inline(always)]
            fn from_raw($raw: u128) -> Self {
                $from
            }
        }

        $crate::typing::scalar_operand!([$($generics)*] $ty);
    )*};
}

pub(crate) use values;

macro_rules! integers {
    ($($ty:ty: $class:ident as $unsigned:ty),*) => {
        values!($([] $ty: class::$class = 0, |value| value as $unsigned as u128, |raw| raw as $ty;)*);
    };
}

integers!(u8: U8 as u8, u16: U16 as u16, u32: U32 as u32, u64: U64 as u64, usize: U64 as u64);
integers!(i8: S8 as u8, i16: S16 as u16, i32: S32 as u32, i64: S64 as u64, isize: S64 as u64);

values! {
    [] u128: class::B128 = 0, |value| value, |raw| raw;
    [] bool: class::Pred = false, |value| value.into(), |raw| raw != 0;
    [] f32: class::F32 = 0.0, |value| value.to_bits().into(), |raw| f32::from_bits(raw as u32);
    [] f64: class::F64 = 0.0, |value| value.to_bits().into(), |raw| f64::from_bits(raw as u64);
    [T] *const T: class::GenericPointer = core::ptr::null(),
        |value| value.expose_provenance() as u128,
        |raw| core::ptr::with_exposed_provenance(raw as usize);
    [T] *mut T: class::GenericPointer = core::ptr::null_mut(),
        |value| value.expose_provenance() as u128,
        |raw| core::ptr::with_exposed_provenance_mut(raw as usize);
}

macro_rules! bits {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub $inner);

        values!([] $name: class::$name = $name(0), |value| value.0.into(), |raw| $name(raw as $inner););
    )*};
}

bits! {
    /// 8 untyped bits, which go wherever a value of that width does.
    B8(u8);
    /// 16 untyped bits, which go wherever a value of that width does.
    B16(u16);
    /// 32 untyped bits, which go wherever a value of that width does.
    B32(u32);
    /// 64 untyped bits, which go wherever a value of that width does.
    B64(u64);
    /// The bits of an IEEE 754 half-precision float.
    F16(u16);
    /// The bits of a float with the exponent of an `f32`, and 8 bits of precision.
    Bf16(u16);
    /// Two [`F16`], the first in the low half.
    F16x2(u32);
    /// Two [`Bf16`], the first in the low half.
    Bf16x2(u32);
}
