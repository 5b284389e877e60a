//! Sines and cosines, which keep their accuracy however large the angle is.
//!
//! An angle is first written as a whole number of quarter turns and a rest of at most π/4. Three
//! products do that for all but very large angles, which take a branch of their own.

use std::f64::consts::FRAC_2_PI;

use super::real::Real;
use crate::ir::ScalarOp;
use crate::{Kernel, Reg, Variable};

/// Above this, three terms of π/2 are too few.
const LARGE: f64 = 65536.0;

/// 2/π in binary, from 64 places before the point.
const TWO_OVER_PI: [u64; 20] = [
    0x0000_0000_0000_0000,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

pub(super) fn sin<R: Real>(x: Reg<R>) -> Reg<R> {
    let (quarters, rest) = reduce(x.abs());
    sine(quarters, rest) * R::register(1.0).copysign(x)
}

pub(super) fn cos<R: Real>(x: Reg<R>) -> Reg<R> {
    let (quarters, rest) = reduce(x.abs());
    sine(quarters + R::integer(1), rest)
}

/// The sine of so many quarter turns and `rest`.
fn sine<R: Real>(quarters: Reg<R::Bits>, rest: Reg<R>) -> Reg<R> {
    let square = rest * rest;
    let sin = (R::polynomial(square, R::NUMBERS.sin) * square).mul_add(rest, rest);
    let slope = R::polynomial(square, R::NUMBERS.cos).mul_add(square, R::of(-0.5));
    let cos = slope.mul_add(square, R::of(1.0));
    let has = |bit| (quarters & R::integer(bit)).ne(R::integer(0));
    let value = has(1).select(cos, sin);
    has(2).select(-value, value)
}

/// The quarter turns and the rest of an angle that is not negative.
fn reduce<R: Real>(angle: Reg<R>) -> (Reg<R::Bits>, Reg<R>) {
    let k = Kernel::current();
    let (whole, quarters) = R::nearest_whole(angle, R::of(FRAC_2_PI));
    let rest = R::NUMBERS.half_pi.into_iter().fold(angle, |rest, term| whole.mul_add(-term, rest));
    k.if_(angle.gt(R::of(LARGE)) & angle.is_finite(), || {
        let (turns, small) = reduce_large(k.compute(ScalarOp::Cast, [angle.as_source()]));
        quarters.set(k.compute::<Reg<R::Bits>, 1>(ScalarOp::Cast, [turns.as_source()]));
        rest.set(k.compute::<Reg<R>, 1>(ScalarOp::Cast, [small.as_source()]));
    });
    (quarters, rest)
}

/// Payne and Hanek's reduction. The leading bits of 2/π only add whole turns to the product, so the
/// angle's significand is multiplied by the 192 bits after those.
fn reduce_large(angle: Reg<f64>) -> (Reg<u64>, Reg<f64>) {
    let bits = angle.bitcast::<u64>();
    let significand = bits << 11 >> 11 | 1 << f64::FRACTION_BITS;
    // The significand's last bit is worth 2^(exponent - 1075). The first bit of the table that
    // matters makes that two quarter turns, and is 62 places further on.
    let first_bit = (bits >> f64::FRACTION_BITS).cast::<u32>() - (1075 - 62);
    let table = Kernel::current().global_table("tir_two_over_pi", &TWO_OVER_PI) + (first_bit >> 6);
    let words = [0, 1, 2, 3].map(|at| (table + at).load());
    let shift = first_bit & 63;
    let window = [0, 1, 2].map(|at| words[at] << shift | words[at + 1] >> (64 - shift));

    // The product modulo a whole turn, with 2 bits before the point and 126 after it.
    let middle = significand * window[1];
    let low = middle + significand.mul_hi(window[2]);
    let carry = low.lt(middle).cast::<u64>();
    let high = significand * window[0] + significand.mul_hi(window[1]) + carry;

    // With its sign, the fraction is the distance from the nearest quarter turn.
    let quarters = (high + (1 << 61)) >> 62;
    let fraction = (high << 2 | low >> 62).cast::<i64>();
    let unit = 0.5_f64.powi(64);
    let head = fraction.cast::<f64>();
    let tail =
        (low << 2).cast::<f64>().mul_add(unit, (fraction - head.cast::<i64>()).cast::<f64>());
    let [half_pi, correction, _] = f64::NUMBERS.half_pi;
    (quarters, head.mul_add(half_pi, tail.mul_add(half_pi, head * correction)) * unit)
}
