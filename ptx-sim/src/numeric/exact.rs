//! IEEE operations, rounded once in any direction.
//!
//! For formats up to `.f32`, the host's `f64` does the work: products are exact in it, sums are
//! rounded to odd, and a quotient or root that is not exact never lands on a narrower number. So
//! rounding that result again is the same as rounding the true one.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::format::{Format, Rounding, power_of_two};

/// Arithmetic whose results, once encoded in `format` with `rounding`, are correctly rounded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    pub(crate) format: Format,
    pub(crate) rounding: Rounding,
}

impl Exact {
    /// The direction to give the soft-float library, if the host cannot do the work.
    fn soft(self) -> Option<Round> {
        match self.rounding {
            _ if self.format != Format::F64 => None,
            Rounding::Zero => Some(Round::TowardZero),
            Rounding::Down => Some(Round::TowardNegative),
            Rounding::Up => Some(Round::TowardPositive),
            Rounding::NearestEven | Rounding::NearestAway | Rounding::Stochastic(_) => None,
        }
    }

    pub(crate) fn add(self, a: f64, b: f64) -> f64 {
        if let Some(round) = self.soft() {
            return hard(soft(a).add_r(soft(b), round).value);
        }
        let sum = a + b;
        if sum == 0.0 && self.rounding == Rounding::Down {
            return -(-a - b);
        }
        let b_part = sum - a;
        let error = (a - (sum - b_part)) + (b - b_part);
        match sum.to_bits() & 1 {
            0 if self.format != Format::F64 && error > 0.0 => sum.next_up(),
            0 if self.format != Format::F64 && error < 0.0 => sum.next_down(),
            _ => sum,
        }
    }

    pub(crate) fn mul(self, a: f64, b: f64) -> f64 {
        self.soft().map_or(a * b, |round| hard(soft(a).mul_r(soft(b), round).value))
    }

    pub(crate) fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        match self.soft() {
            Some(round) => hard(soft(a).mul_add_r(soft(b), soft(c), round).value),
            None if self.format == Format::F64 => a.mul_add(b, c),
            None => self.add(a * b, c),
        }
    }

    pub(crate) fn div(self, a: f64, b: f64) -> f64 {
        self.soft().map_or(a / b, |round| hard(soft(a).div_r(soft(b), round).value))
    }

    pub(crate) fn sqrt(self, a: f64) -> f64 {
        let root = a.sqrt();
        let Some(round) = self.soft() else { return root };
        // Scaled so that the residue cannot underflow to zero.
        let scale = if a < 1.0 { power_of_two(128) } else { 1.0 };
        let excess = (root * scale).mul_add(root * scale, -a * scale * scale);
        match round {
            Round::TowardPositive if excess < 0.0 => root.next_up(),
            Round::TowardZero | Round::TowardNegative if excess > 0.0 => root.next_down(),
            _ => root,
        }
    }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn hard(value: Double) -> f64 {
    f64::from_bits(value.to_bits() as u64)
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::{BFloat, Half, Single};

    use super::*;

    fn agrees_with_apfloat<F: Float>(format: Format) {
        let mut random = fastrand::Rng::with_seed(2);
        for (rounding, round) in [
            (Rounding::NearestEven, Round::NearestTiesToEven),
            (Rounding::Zero, Round::TowardZero),
            (Rounding::Down, Round::TowardNegative),
            (Rounding::Up, Round::TowardPositive),
        ] {
            let exact = Exact { format, rounding };
            for _ in 0..4000 {
                // Few set bits make ties, cancellations and zeros common.
                let sparse = random.u64(..) & random.u64(..);
                let bits =
                    [(); 3].map(|()| random.u64(..2 * format.sign()) & sparse | random.u64(..2));
                let [a, b, c] = bits.map(|bits| format.decode(bits));
                let [x, y, z] = bits.map(|bits| F::from_bits(bits.into()));
                for (got, expected) in [
                    (exact.add(a, b), x.add_r(y, round).value),
                    (exact.mul(a, b), x.mul_r(y, round).value),
                    (exact.div(a, b), x.div_r(y, round).value),
                    (exact.fma(a, b, c), x.mul_add_r(y, z, round).value),
                ] {
                    let expected =
                        if expected.is_nan() { format.nan() } else { expected.to_bits() as u64 };
                    assert_eq!(format.encode(got, rounding), expected, "{bits:x?} {exact:?}");
                }
            }
        }
    }

    #[test]
    fn narrow_arithmetic_agrees_with_a_soft_float_library() {
        agrees_with_apfloat::<Single>(Format::F32);
        agrees_with_apfloat::<Half>(Format::F16);
        agrees_with_apfloat::<BFloat>(Format::BF16);
    }

    #[test]
    fn directed_roots_bracket_the_true_one() {
        let root = |a, rounding| Exact { format: Format::F64, rounding }.sqrt(a);
        for scale in [1.0, power_of_two(-530)] {
            let two = 2.0 * scale * scale;
            let nearest = std::f64::consts::SQRT_2 * scale;
            assert_eq!(root(two, Rounding::Up), nearest);
            assert_eq!(root(two, Rounding::Zero), nearest.next_down());
        }
        assert_eq!([root(9.0, Rounding::Up), root(9.0, Rounding::Down)], [3.0; 2]);
    }
}
