//! The types that can be copied to and from a device.

use std::borrow::Cow;

use bytemuck::Pod;
use ptx_stubs::{B8, B16, B32, B64, Bf16x2, Data, F16x2, bf16, f16};

use super::Result;
use super::buffer::host_zeros;
use crate::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, Ue8m0};

/// What a [`Buffer`](super::Buffer) can hold: an integer, a float, or up to 64 untyped bits.
#[diagnostic::on_unimplemented(message = "a buffer cannot hold `{Self}`")]
pub trait BufferElement: Data {
    /// The primitive type that holds its bytes.
    #[doc(hidden)]
    type Stored: Pod;

    #[doc(hidden)]
    fn to_stored(values: &[Self]) -> Result<Cow<'_, [Self::Stored]>>;

    #[doc(hidden)]
    fn from_stored(stored: Vec<Self::Stored>) -> Vec<Self>;
}

macro_rules! primitives {
    ($($ty:ty),*) => {$(
        impl BufferElement for $ty {
            type Stored = Self;

            fn to_stored(values: &[Self]) -> Result<Cow<'_, [Self]>> {
                Ok(Cow::Borrowed(values))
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
            fn to_stored(values: &[Self]) -> Result<Cow<'_, [$stored]>> {
                let mut stored = host_zeros(values.len())?;
                for (stored, value) in stored.iter_mut().zip(values) {
                    *stored = value.to_raw() as $stored;
                }
                Ok(Cow::Owned(stored))
            }

            #[inline]
            fn from_stored(stored: Vec<$stored>) -> Vec<Self> {
                // The two types have one size, so this reuses the allocation.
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
    E4m3: u8, E4m3;
    E5m2: u8, E5m2;
    Ue8m0: u8, Ue8m0;
    E4m3x2: u16, E4m3x2;
    E5m2x2: u16, E5m2x2;
    E2m1x2: u8, E2m1x2;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prelude::*;
    use crate::runtime::Device;

    /// Negates two values of a 16-bit float type in a kernel that is written for `Declared`.
    fn negated<Declared: Data, T: BufferElement>(values: [T; 2]) -> Vec<T> {
        let module = Module::build("negate", |k| {
            let data = k.param::<Ptr<Declared>>("data");
            k.device_entry(Launch::new(1, 2), || {
                let mine = data + k.thread_index();
                let value = mine.load();
                k.instruction(&format!("neg{}", Declared::MODIFIER), (value, value));
                mine.store(value);
            });
        });
        let device = Device::simulator();
        let compiled = module.unwrap().compile(Target::Sm80).unwrap();
        let data = device.upload(&values).unwrap();
        device.load(&compiled, Backend::Direct).unwrap().call("negate", &data).unwrap();
        data.read().unwrap()
    }

    #[test]
    fn half_precision_values_reach_a_kernel_and_come_back() {
        let given = [1.5, -3.0];
        let wanted = [-1.5, 3.0];
        assert_eq!(negated::<f16, _>(given.map(f16::from_f32)), wanted.map(f16::from_f32));
        assert_eq!(negated::<bf16, _>(given.map(bf16::from_f32)), wanted.map(bf16::from_f32));
    }

    #[test]
    #[cfg(feature = "half")]
    fn the_half_crate_s_types_go_where_ours_do() {
        let [given, wanted] = [[1.5, -3.0], [-1.5, 3.0]].map(|it| it.map(half::f16::from_f32));
        assert_eq!(negated::<f16, _>(given), wanted);
        assert_eq!(negated::<half::f16, _>(given.map(f16::from)), wanted.map(f16::from));
    }
}
