//! The two 16-bit floats.
//!
//! They are not the `half` crate's because building that takes 8 s of CPU, most of it for zerocopy.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Neg;

use rustc_apfloat::ieee::{BFloat, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::{Bf16x2, F16x2};

const SIGN: u16 = 0x8000;

fn convert<From: FloatConvert<To>, To: Float>(bits: u32) -> u32 {
    From::from_bits(bits.into()).convert(&mut false).value.to_bits() as u32
}

macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident, $pair:ident: $format:ty, one = $one:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// It is for constants and buffers, and on the host has only negation. With the feature
        /// `half`, that crate's type converts to and from it, and can fill a buffer in its place.
        #[derive(Clone, Copy, Default)]
        #[expect(non_camel_case_types, reason = "it goes beside `f32`")]
        pub struct $name(u16);

        impl $name {
            /// Positive zero.
            pub const ZERO: Self = Self(0);
            /// One.
            pub const ONE: Self = Self($one);
            /// The NaN that a GPU gives.
            pub const NAN: Self = Self(0x7fff);

            /// The value that has these bits.
            pub const fn from_bits(bits: u16) -> Self {
                Self(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u16 {
                self.0
            }

            /// The nearest value, with ties going to the even one.
            pub fn from_f32(value: f32) -> Self {
                Self(convert::<Single, $format>(value.to_bits()) as u16)
            }

            /// The same value, exactly.
            pub fn to_f32(self) -> f32 {
                f32::from_bits(convert::<$format, Single>(self.0.into()))
            }
        }

        impl $pair {
            /// The nearest values, with ties going to the even one.
            pub fn from_f32(values: [f32; 2]) -> Self {
                let [low, high] = values.map(|value| u32::from($name::from_f32(value).0));
                Self(high << 16 | low)
            }

            /// The same values, exactly.
            pub fn to_f32(self) -> [f32; 2] {
                [self.0, self.0 >> 16].map(|bits| $name(bits as u16).to_f32())
            }
        }

        impl Neg for $name {
            type Output = Self;

            fn neg(self) -> Self {
                Self(self.0 ^ SIGN)
            }
        }

        impl Neg for $pair {
            type Output = Self;

            fn neg(self) -> Self {
                Self(self.0 ^ (u32::from(SIGN) << 16 | u32::from(SIGN)))
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }

        #[cfg(feature = "half")]
        impl From<half::$name> for $name {
            fn from(value: half::$name) -> Self {
                Self(value.to_bits())
            }
        }

        #[cfg(feature = "half")]
        impl From<$name> for half::$name {
            fn from(value: $name) -> Self {
                Self::from_bits(value.0)
            }
        }
    )*};
}

floats! {
    /// An IEEE 754 half-precision float.
    f16, F16x2: Half, one = 0x3c00;
    /// A float with the exponent of an `f32`, and 8 bits of precision.
    bf16, Bf16x2: BFloat, one = 0x3f80;
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! agrees {
        ($name:ident) => {
            assert_eq!([$name::ZERO, $name::ONE].map(f32::from), [0.0, 1.0]);
            assert!($name::NAN.to_f32().is_nan());
            for bits in (0..=u16::MAX).step_by(7).filter(|&bits| bits & 0x7c00 != 0x7c00) {
                let [own, next] =
                    [bits, bits + 1].map(|bits| half::$name::from_bits(bits).to_f32());
                assert_eq!($name::from_bits(bits).to_f32().to_bits(), own.to_bits());
                let tie = own.midpoint(next);
                for value in [own, tie.next_down(), tie, tie.next_up()] {
                    let theirs = half::$name::from_f32(value);
                    assert_eq!($name::from_f32(value).to_bits(), theirs.to_bits(), "{value:e}");
                }
            }
        };
    }

    #[test]
    fn conversions_agree_with_the_half_crate() {
        agrees!(f16);
        agrees!(bf16);
    }
}
