//! Floating-point formats. Every value of every format is exact in an `f64`, so a format is only a
//! way to decode to one and to round from one.

use ptx_table::Modifier;

/// How a value between two neighbours picks one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
    /// Away from zero if adding this binary fraction to the discarded bits carries.
    Stochastic(u32),
}

impl Rounding {
    /// The rounding that a modifier names, to a format or to an integer.
    pub(crate) fn of(modifier: Modifier) -> Option<Self> {
        Some(match modifier {
            Modifier::Rn | Modifier::Rni => Self::NearestEven,
            Modifier::Rna => Self::NearestAway,
            Modifier::Rz | Modifier::Rzi => Self::Zero,
            Modifier::Rm | Modifier::Rmi => Self::Down,
            Modifier::Rp | Modifier::Rpi => Self::Up,
            _ => return None,
        })
    }

    /// Whether a magnitude goes up, given its last kept bit and the `fraction` of 2^64 discarded.
    #[inline]
    fn increments(self, negative: bool, odd: bool, fraction: u64) -> bool {
        const HALF: u64 = 1 << 63;
        match self {
            Self::NearestEven => fraction > HALF - u64::from(odd),
            Self::NearestAway => fraction >= HALF,
            Self::Zero => false,
            Self::Down => negative && fraction != 0,
            Self::Up => !negative && fraction != 0,
            Self::Stochastic(random) => fraction.checked_add(u64::from(random) << 32).is_none(),
        }
    }

    /// The integral value that `value` rounds to.
    pub(crate) fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero | Self::Stochastic(_) => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// What a format's largest exponent holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// Infinity and NaNs.
    Ieee,
    /// Numbers, but for one NaN with every bit set.
    OneNan,
    /// Only numbers.
    None,
}

/// A format of a sign, an exponent and a mantissa, with subnormal numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    exponent: u32,
    mantissa: u32,
    specials: Specials,
}

impl Format {
    pub(crate) const F64: Self = Self::new(11, 52, Specials::Ieee);
    pub(crate) const F32: Self = Self::new(8, 23, Specials::Ieee);
    /// The 19 bits at the top of a `.tf32` register.
    pub(crate) const TF32: Self = Self::new(8, 10, Specials::Ieee);
    pub(crate) const F16: Self = Self::new(5, 10, Specials::Ieee);
    pub(crate) const BF16: Self = Self::new(8, 7, Specials::Ieee);
    pub(crate) const E5M2: Self = Self::new(5, 2, Specials::Ieee);
    pub(crate) const E4M3: Self = Self::new(4, 3, Specials::OneNan);
    pub(crate) const E3M2: Self = Self::new(3, 2, Specials::None);
    pub(crate) const E2M3: Self = Self::new(2, 3, Specials::None);
    pub(crate) const E2M1: Self = Self::new(2, 1, Specials::None);

    const fn new(exponent: u32, mantissa: u32, specials: Specials) -> Self {
        Self { exponent, mantissa, specials }
    }

    /// The format of a type's elements, and how many of them it packs.
    pub(crate) fn of(ty: Modifier) -> Option<(Self, u32)> {
        use Modifier::*;
        let format = match ty {
            F64 => Self::F64,
            F32 | F32x2 => Self::F32,
            Tf32 => Self::TF32,
            F16 | F16x2 => Self::F16,
            Bf16 | Bf16x2 => Self::BF16,
            E5m2 | E5m2x2 | E5m2x4 => Self::E5M2,
            E4m3 | E4m3x2 | E4m3x4 => Self::E4M3,
            E3m2 | E3m2x2 | E3m2x4 => Self::E3M2,
            E2m3 | E2m3x2 | E2m3x4 => Self::E2M3,
            E2m1 | E2m1x2 | E2m1x4 => Self::E2M1,
            _ => return None,
        };
        let count = ty.text().split_once('x').and_then(|(_, count)| count.parse().ok());
        Some((format, count.unwrap_or(1)))
    }

    /// The width of a value.
    #[inline]
    pub(crate) const fn bits(self) -> u32 {
        1 + self.exponent + self.mantissa
    }

    /// The sign bit.
    #[inline]
    pub(crate) const fn sign(self) -> u64 {
        1 << (self.exponent + self.mantissa)
    }

    /// The canonical NaN, or the largest number where the format has no NaN.
    #[inline]
    pub(crate) const fn nan(self) -> u64 {
        self.sign() - 1
    }

    #[inline]
    const fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    /// The least positive number that is not subnormal.
    #[inline]
    pub(crate) const fn least_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    /// The encoding of the largest finite number.
    #[inline(always)]
    const fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.nan() - (1 << self.mantissa),
            Specials::OneNan => self.nan() - 1,
            Specials::None => self.nan(),
        }
    }

    /// The value of the low [`Self::bits`] of `bits`.
    #[inline(always)]
    pub(crate) fn decode(self, bits: u64) -> f64 {
        if self == Self::F64 {
            return f64::from_bits(bits);
        }
        if self == Self::F32 {
            return f32::from_bits(bits as u32).into();
        }
        let magnitude = bits & self.nan();
        let value = if magnitude <= self.largest() {
            f64::from_bits(magnitude << (52 - self.mantissa)) * power_of_two(1023 - self.bias())
        } else if self.specials == Specials::Ieee && magnitude == self.largest() + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        f64::from_bits(value.to_bits() | u64::from(bits & self.sign() != 0) << 63)
    }

    /// Rounds `value` into this format. A format with no infinity saturates.
    #[inline(always)]
    pub(crate) fn encode(self, value: f64, rounding: Rounding) -> u64 {
        if self == Self::F64 {
            return value.to_bits();
        }
        if value.is_nan() {
            return self.nan();
        }
        if self == Self::F32 && rounding == Rounding::NearestEven {
            return (value as f32).to_bits().into();
        }
        let negative = value.is_sign_negative();
        let rounding = if value.is_infinite() { Rounding::NearestEven } else { rounding };
        let biased = value.abs().to_bits() >> 52;
        let mantissa = value.to_bits() & ((1 << 52) - 1);
        let significand = mantissa | u64::from(biased != 0) << 52;
        self.round(negative, significand, biased.max(1) as i32 - 1075, rounding)
    }

    /// Rounds `significand * 2^exponent` into this format.
    #[inline]
    pub(crate) fn round(
        self,
        negative: bool,
        significand: u64,
        exponent: i32,
        rounding: Rounding,
    ) -> u64 {
        let sign = if negative { self.sign() } else { 0 };
        let Some(top) = significand.checked_ilog2() else { return sign };
        let biased = (exponent + top as i32 + self.bias()).max(1);
        let discarded = biased - self.bias() - self.mantissa as i32 - exponent;
        // Fixed point, with 64 bits of fraction; what falls off the end only needs to be seen.
        let fixed = match discarded {
            ..=64 => u128::from(significand) << (64 - discarded),
            65.. => u128::from(significand) >> (discarded - 64).min(64) | 1,
        };
        let kept = (fixed >> 64) as u64;
        let increment = rounding.increments(negative, kept & 1 != 0, fixed as u64);
        // The leading bit of `kept`, and a carry out of it, both count into the exponent.
        let magnitude = ((biased as u64 - 1) << self.mantissa) + kept + u64::from(increment);
        if magnitude <= self.largest() {
            return sign | magnitude;
        }
        let goes_up =
            matches!(rounding, Rounding::Stochastic(_)) || rounding.increments(negative, true, !0);
        sign | (self.largest() + u64::from(goes_up && self.specials == Specials::Ieee))
    }

    /// Rounds `value` as `.ftz` does: as if the exponent had no bound, and then to a zero of its sign
    /// if that is below the least normal number.
    #[inline]
    pub(crate) fn encode_flushed(self, value: f64, rounding: Rounding) -> u64 {
        let bits = self.encode(value, rounding);
        // Only a value that the coarser subnormal numbers let round up is in doubt. Twice it is normal.
        let is_least_normal = bits & self.nan() == 1 << self.mantissa;
        if is_least_normal && self.encode(2.0 * value, rounding) & self.nan() < 2 << self.mantissa {
            return bits & self.sign();
        }
        self.flush(bits)
    }

    /// The quiet NaN with the sign and the top of the payload of `nan`, which is in the format `from`.
    pub(crate) fn quiet_nan(self, from: Self, nan: u64) -> u64 {
        let sign = if nan & from.sign() != 0 { self.sign() } else { 0 };
        let payload = nan << (64 - from.mantissa) >> (64 - self.mantissa);
        sign | (self.largest() + 1) | 1 << (self.mantissa - 1) | payload
    }

    /// Replaces an infinity by the largest number of its sign.
    #[inline]
    pub(crate) fn finite(self, bits: u64) -> u64 {
        let infinite = self.specials == Specials::Ieee && bits & self.nan() == self.largest() + 1;
        bits - u64::from(infinite)
    }

    /// Whether `bits` is a subnormal number or zero.
    #[inline]
    pub(crate) fn is_tiny(self, bits: u64) -> bool {
        (bits & self.nan()) >> self.mantissa == 0
    }

    /// Replaces a subnormal number by a zero of its sign.
    #[inline]
    pub(crate) fn flush(self, bits: u64) -> u64 {
        if self.is_tiny(bits) { bits & self.sign() } else { bits }
    }
}

/// `2^exponent`, for the exponents of normal numbers.
#[inline]
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The value of a `.ue8m0` scale, which has no sign, zero or infinity.
#[inline]
pub(crate) fn decode_ue8m0(bits: u8) -> f64 {
    if bits == u8::MAX { f64::NAN } else { power_of_two(i32::from(bits) - 127) }
}

/// The `.ue8m0` at or below the magnitude of `value`; with `up`, the one at or above it.
pub(crate) fn encode_ue8m0(value: f64, up: bool, satfinite: bool) -> u8 {
    if value.is_nan() {
        return u8::MAX;
    }
    let bits = value.abs().to_bits();
    let exponent = (bits >> 52) as i32 - 1023 + i32::from(up && bits << 12 != 0);
    (exponent + 127).clamp(0, if satfinite { 254 } else { 255 }) as u8
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::{BFloat, Double, Float8E5M2, Half, Single};
    use rustc_apfloat::{Float, FloatConvert, Round};

    use super::*;

    const ROUNDINGS: [(Rounding, Round); 5] = [
        (Rounding::NearestEven, Round::NearestTiesToEven),
        (Rounding::NearestAway, Round::NearestTiesToAway),
        (Rounding::Zero, Round::TowardZero),
        (Rounding::Down, Round::TowardNegative),
        (Rounding::Up, Round::TowardPositive),
    ];

    fn agrees_with_apfloat<F: Float>(format: Format)
    where
        Double: FloatConvert<F>,
    {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            // Values of the format, ties between them, and their nearest neighbours.
            let near = format.decode(random.u64(..)) * [1.0, 1.0, 2.0, 0.25][random.usize(..4)];
            let tie = random.u64(..2) << (51 - format.mantissa);
            let value =
                f64::from_bits((near.to_bits() + tie).wrapping_add_signed(random.i64(-1..2)));
            for (ours, theirs) in ROUNDINGS.into_iter().filter(|_| !value.is_nan()) {
                let wide = Double::from_bits(value.to_bits().into());
                let expected: F = wide.convert_r(theirs, &mut false).value;
                let got = format.encode(value, ours);
                assert_eq!(u128::from(got), expected.to_bits(), "{value:e} {ours:?} {format:?}");
            }
        }
    }

    #[test]
    fn rounding_agrees_with_a_soft_float_library() {
        agrees_with_apfloat::<Single>(Format::F32);
        agrees_with_apfloat::<Half>(Format::F16);
        agrees_with_apfloat::<BFloat>(Format::BF16);
        agrees_with_apfloat::<Float8E5M2>(Format::E5M2);
    }

    #[test]
    fn narrow_formats_have_the_published_ranges() {
        let e2m1: Vec<f64> = (0..8).map(|code| Format::E2M1.decode(code)).collect();
        assert_eq!(e2m1, [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]);
        for (format, smallest, largest) in [
            (Format::E4M3, 1.0 / 512.0, 448.0),
            (Format::E5M2, 1.0 / 65536.0, 57344.0),
            (Format::E3M2, 0.0625, 28.0),
            (Format::E2M3, 0.125, 7.5),
        ] {
            assert_eq!(format.decode(1), smallest);
            let saturated = format.finite(format.encode(-1e9, Rounding::NearestEven));
            assert_eq!(format.decode(saturated), -largest);
        }
        assert!(Format::E4M3.decode(0xff).is_nan());
    }

    #[test]
    fn scales_round_to_powers_of_two() {
        assert_eq!([false, true].map(|up| encode_ue8m0(-3.0, up, true)), [128, 129]);
        assert_eq!([false, true].map(|finite| encode_ue8m0(3e38, true, finite)), [255, 254]);
        assert_eq!(
            [0.0, 4.0, f64::NAN].map(|value| encode_ue8m0(value, true, true)),
            [0, 129, 255]
        );
    }
}
