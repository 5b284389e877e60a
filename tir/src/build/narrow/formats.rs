//! The floats of 8 and 4 bits, as the host has them.
//!
//! To the IR's registers and to PTX each is the unsigned integer that holds it. Within a function,
//! its Rust type is all that tells one format from another.

use std::fmt;

use ptx_stubs::Data;
use ptx_table::{Modifier, Type};

/// The fraction bits of an `f32`.
pub(super) const FRACTION: u32 = f32::MANTISSA_DIGITS - 1;
const BIAS: u32 = 127;

/// A signed float format. A *code* is a value's bits without the sign.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub bits: u32,
    pub fraction_bits: u32,
    /// The code of the greatest finite value. Those above it are NaNs, except for `infinity`.
    pub greatest: u32,
    pub infinity: Option<u32>,
    /// The first target whose `cvt` has the format.
    pub since: u16,
}

impl Format {
    pub const E4M3: Self =
        Self { bits: 8, fraction_bits: 3, greatest: 0x7e, infinity: None, since: 89 };
    pub const E5M2: Self =
        Self { bits: 8, fraction_bits: 2, greatest: 0x7b, infinity: Some(0x7c), since: 89 };
    pub const E2M1: Self =
        Self { bits: 4, fraction_bits: 1, greatest: 0x7, infinity: None, since: 100 };

    /// The bits of a code. All of them together are also what a NaN becomes.
    pub fn code_mask(self) -> u32 {
        (1 << (self.bits - 1)) - 1
    }

    /// How many more fraction bits an `f32` has.
    pub fn dropped_bits(self) -> u32 {
        FRACTION - self.fraction_bits
    }

    fn bias(self) -> u32 {
        self.code_mask() >> (self.fraction_bits + 1)
    }

    /// The bits of the `f32` that is the least normal value.
    pub fn least_normal(self) -> u32 {
        (BIAS + 1 - self.bias()) << FRACTION
    }

    /// What corrects the exponent of an `f32` that has a code's fields in its own.
    pub fn rescaling(self) -> f32 {
        f32::from_bits((2 * BIAS - self.bias()) << FRACTION)
    }

    pub fn decode(self, bits: u32) -> f32 {
        let magnitude = match bits & self.code_mask() {
            code if Some(code) == self.infinity => f32::INFINITY,
            code if code > self.greatest => f32::NAN,
            code => f32::from_bits(code << self.dropped_bits()) * self.rescaling(),
        };
        if bits >> (self.bits - 1) & 1 == 0 { magnitude } else { -magnitude }
    }

    /// Adds a power of two whose last bit is worth one step of the format. The sum then rounds as
    /// the format would, and its low bits count the steps.
    fn encode(self, value: f32) -> u32 {
        if value.is_nan() {
            return self.code_mask();
        }
        let magnitude = value.abs().min(self.decode(self.greatest));
        let binade = (magnitude.to_bits() >> FRACTION << FRACTION).max(self.least_normal());
        let large = binade + (self.dropped_bits() << FRACTION);
        let steps = (magnitude + f32::from_bits(large)).to_bits() - large;
        let code = steps + ((binade - self.least_normal()) >> self.dropped_bits());
        value.to_bits() >> 31 << (self.bits - 1) | code
    }
}

macro_rules! types {
    ($($(#[$doc:meta])* $name:ident($bits:ty);)*) => {$(
        $(#[$doc])*
        ///
        /// The field is its bits, which `==` compares.
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name(pub $bits);

        impl Data for $name {
            const MODIFIER: Modifier = Modifier::$name;
            const TYPE: Type = <$bits>::TYPE;
            type Class = <$bits as Data>::Class;

            #[inline]
            fn to_raw(self) -> u64 {
                self.0.into()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

types! {
    /// An FP8 float with 4 bits of exponent. Its greatest value is 448, and it has no infinity.
    E4m3(u8);
    /// An FP8 float with 5 bits of exponent. Its greatest finite value is 57344.
    E5m2(u8);
    /// A power of two from 2⁻¹²⁷ to 2¹²⁷, or a NaN. It is the scale of a block in the MX formats.
    Ue8m0(u8);
    /// Two [`E4m3`], the first in the low half.
    E4m3x2(u16);
    /// Two [`E5m2`], the first in the low half.
    E5m2x2(u16);
    /// Two FP4 floats, the first in the low half. Each is 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a
    /// sign. There is no NaN, so one becomes 6.
    E2m1x2(u8);
}

macro_rules! singles {
    ($($name:ident: $format:ident;)*) => {$(
        impl $name {
            /// The greatest finite value.
            pub const MAX: Self = Self(Format::$format.greatest as u8);

            /// The nearest finite value, with ties going to the even one. A NaN stays one.
            pub fn from_f32(value: f32) -> Self {
                Self(Format::$format.encode(value) as u8)
            }

            /// The same value, exactly.
            pub fn to_f32(self) -> f32 {
                Format::$format.decode(self.0.into())
            }
        }
    )*};
}

singles! {
    E4m3: E4M3;
    E5m2: E5M2;
}

macro_rules! pairs {
    ($($name:ident($bits:ty): $format:ident;)*) => {$(
        impl $name {
            /// The nearest finite values, with ties going to the even one.
            pub fn from_f32(values: [f32; 2]) -> Self {
                let [low, high] = values.map(|value| Format::$format.encode(value));
                Self((high << Format::$format.bits | low) as $bits)
            }

            /// The same values, exactly.
            pub fn to_f32(self) -> [f32; 2] {
                [self.0, self.0 >> Format::$format.bits].map(|it| Format::$format.decode(it.into()))
            }
        }
    )*};
}

pairs! {
    E4m3x2(u16): E4M3;
    E5m2x2(u16): E5M2;
    E2m1x2(u8): E2M1;
}

impl Ue8m0 {
    /// The greatest value.
    pub const MAX: Self = Self(0xfe);
    pub(super) const NAN: Self = Self(0xff);
    /// The least value, which as an `f32` is subnormal.
    pub(super) const LEAST: f32 = f32::MIN_POSITIVE / 2.0;

    /// The least value that is not below the magnitude of `value`, or else the greatest. Dividing
    /// by a scale that was rounded up never overflows. A NaN stays one.
    pub fn from_f32(value: f32) -> Self {
        match value.abs() {
            magnitude if magnitude.is_nan() => Self::NAN,
            magnitude if magnitude <= Self::LEAST => Self(0),
            magnitude => Self((magnitude.to_bits().div_ceil(1 << FRACTION) as u8).min(Self::MAX.0)),
        }
    }

    /// The same value, exactly.
    pub fn to_f32(self) -> f32 {
        match self {
            Self(0) => Self::LEAST,
            Self::NAN => f32::NAN,
            Self(exponent) => f32::from_bits(u32::from(exponent) << FRACTION),
        }
    }
}
