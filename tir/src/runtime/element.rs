//! The types that can be copied to and from a device.

use std::borrow::Cow;

use bytemuck::Pod;
use ptx_stubs::{B8, B16, B32, B64, Bf16x2, Data, F16x2, bf16, f16};

/// What a [`Buffer`](super::Buffer) can hold: an integer, a float, or up to 64 untyped bits.
#[diagnostic::on_unimplemented(message = "a buffer cannot hold `{Self}`")]
pub trait BufferElement: Data {
    /// The primitive type that holds its bytes.
    #[doc(hidden)]
    type Stored: Pod;

    #[doc(hidden)]
    fn to_stored(values: &[Self]) -> Cow<'_, [Self::Stored]>;

    #[doc(hidden)]
    fn from_stored(stored: Vec<Self::Stored>) -> Vec<Self>;
}

macro_rules! primitives {
    ($($ty:ty),*) => {$(
        impl BufferElement for $ty {
            type Stored = Self;

            fn to_stored(values: &[Self]) -> Cow<'_, [Self]> {
                Cow::Borrowed(values)
            }

            fn from_stored(stored: Vec<Self>) -> Vec<Self> {
                stored
            }
        }
    )*};
}

macro_rules! wrappers {
    ($($ty:ty: $stored:ty, $wrap:expr;)*) => {$(
        impl BufferElement for $ty {
            type Stored = $stored;

            #[inline]
            fn to_stored(values: &[Self]) -> Cow<'_, [$stored]> {
                Cow::Owned(values.iter().map(|value| value.to_raw() as $stored).collect())
            }

            #[inline]
            fn from_stored(stored: Vec<$stored>) -> Vec<Self> {
                stored.into_iter().map($wrap).collect()
            }
        }
    )*};
}

primitives!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

wrappers! {
    f16: u16, f16::from_bits;
    bf16: u16, bf16::from_bits;
    F16x2: u32, F16x2;
    Bf16x2: u32, Bf16x2;
    B8: u8, B8;
    B16: u16, B16;
    B32: u32, B32;
    B64: u64, B64;
}

#[cfg(feature = "half")]
wrappers! {
    half::f16: u16, half::f16::from_bits;
    half::bf16: u16, half::bf16::from_bits;
}
