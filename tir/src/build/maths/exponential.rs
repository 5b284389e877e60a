//! Exponentials, logarithms, and the functions that are made of them. None has a branch.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::real::Real;
use crate::Reg;

/// Keeps `x` within `limit` of 0. Unlike `clamp`, it lets a NaN through.
fn limited<R: Real>(x: Reg<R>, limit: f64) -> Reg<R> {
    x.abs().gt(R::of(limit)).select(R::register(limit).copysign(x), x)
}

/// 2 to this power overflows, and 2 to its negation rounds to 0.
fn beyond_range<R: Real>() -> f64 {
    R::BIAS as f64 + f64::from(R::FRACTION_BITS) + 2.0
}

/// `x * 2^power`. It takes two steps, since the result may be in range where `2^power` is not.
fn scaled<R: Real>(x: Reg<R>, power: Reg<R::Bits>) -> Reg<R> {
    let two_to =
        |power: Reg<R::Bits>| ((power + R::integer(R::BIAS)) << R::FRACTION_BITS).bitcast::<R>();
    let half = power >> 1;
    x * two_to(half) * two_to(power - half)
}

pub(super) fn exp2<R: Real>(x: Reg<R>) -> Reg<R> {
    let x = limited(x, beyond_range::<R>());
    let (whole, power) = R::nearest_whole(x, R::of(1.0));
    let rest = x - whole;
    scaled(R::polynomial(rest, R::NUMBERS.exp2).mul_add(rest, R::of(1.0)), power)
}

pub(super) fn exp<R: Real>(x: Reg<R>) -> Reg<R> {
    let x = limited(x, beyond_range::<R>() * LN_2);
    let (whole, power) = R::nearest_whole(x, R::NUMBERS.log2_e[0]);
    let rest = R::NUMBERS.ln_2.into_iter().fold(x, |rest, term| whole.mul_add(-term, rest));
    let slope = R::polynomial(rest, R::NUMBERS.exp).mul_add(rest, R::of(1.0));
    scaled(slope.mul_add(rest, R::of(1.0)), power)
}

/// A positive number as `2^power * (1 + near)`, where `ln(1 + near)` is `near + correction`.
struct Logarithm<R> {
    power: Reg<R>,
    near: Reg<R>,
    correction: Reg<R>,
}

impl<R: Real> Logarithm<R> {
    fn of(x: Reg<R>) -> Self {
        // Making all small numbers larger brings the subnormal ones into the normal range.
        let is_small = x.lt(R::of(1e-30));
        let normal = is_small.select(x * R::of((1_u64 << R::FRACTION_BITS) as f64), x);
        let bits = R::bits(normal);
        let exponent = (bits - R::bits_of(FRAC_1_SQRT_2)) >> R::FRACTION_BITS;
        let near = (bits - (exponent << R::FRACTION_BITS)).bitcast::<R>() - R::of(1.0);
        let added = is_small.select(R::integer(R::FRACTION_BITS.into()), R::integer(0));
        Self {
            power: R::from_integer(exponent - added),
            near,
            correction: R::polynomial(near, R::NUMBERS.ln) * near * near,
        }
    }
}

/// `logarithm`, unless `x` is one of the numbers whose logarithm is not finite.
fn or_special<R: Real>(logarithm: Reg<R>, x: Reg<R>) -> Reg<R> {
    let infinity = R::of(f64::INFINITY);
    let not_positive = x.eq(R::of(0.0)).select(-infinity, R::of(f64::NAN));
    x.gt(R::of(0.0)).select(x.lt(infinity).select(logarithm, x), not_positive)
}

pub(super) fn ln<R: Real>(x: Reg<R>) -> Reg<R> {
    let Logarithm { power, near, correction } = Logarithm::of(x);
    let [high, low] = R::NUMBERS.ln_2;
    or_special(power.mul_add(high, power.mul_add(low, correction) + near), x)
}

pub(super) fn log2<R: Real>(x: Reg<R>) -> Reg<R> {
    let Logarithm { power, near, correction } = Logarithm::of(x);
    let [high, low] = R::NUMBERS.log2_e;
    or_special(near.mul_add(high, correction.mul_add(high, near * low)) + power, x)
}

pub(super) fn tanh<R: Real>(x: Reg<R>) -> Reg<R> {
    let size = x.abs();
    let square = x * x;
    let small = (R::polynomial(square, R::NUMBERS.tanh) * square).mul_add(size, size);
    let large = (exp(size + size) + R::of(1.0)).recip().mul_add(R::of(-2.0), R::of(1.0));
    size.ge(R::of(0.625)).select(large.copysign(x), small.copysign(x))
}

pub(super) fn erf<R: Real>(x: Reg<R>) -> Reg<R> {
    let size = x.abs();
    let small = R::polynomial(x * x, R::NUMBERS.erf).mul_add(x, x);
    let past_one = size.min(R::NUMBERS.erf_is_one) - R::of(1.0);
    let large = R::register(1.0) - exp(R::polynomial(past_one, R::NUMBERS.ln_erfc));
    size.ge(R::of(1.0)).select(large.copysign(x), small)
}
