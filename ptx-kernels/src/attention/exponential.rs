//! Arithmetic on two `f32`s at once, and a power of two that is made of it.
//!
//! At a head size of 128, sm_100 takes as long for the exponentials of a tile as its tensor cores do
//! for its products. Its multiply-add units are mostly idle, so they take a share.

use tir::prelude::*;

/// `2^f` is `1 + f * (c[0] + f * (c[1] + f * c[2]))` for `f` from -1/2 to 1/2, with a relative error
/// of at most 1.02e-4. That is a fifth of the error of rounding a weight to `f16`.
const COEFFICIENTS: [f32; 3] = [0.693_283, 0.242_211_96, 0.055_009_32];
const BIAS: f32 = 127.0;
const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
/// Adding this rounds a number to an integer, and leaves that integer's biased form in the low bits.
const ROUNDER: f32 = (1 << FRACTION_BITS) as f32 + BIAS;

/// Two `f32`s in one register.
#[derive(Clone, Copy)]
pub(super) struct Pair<'k> {
    k: &'k Kernel,
    bits: Reg<u64>,
}

impl<'k> Pair<'k> {
    pub fn new(k: &'k Kernel, [low, high]: [Reg<f32>; 2]) -> Self {
        let bits = k.reg::<u64>();
        ptx!(k, mov.b64 bits, {low, high});
        Self { k, bits }
    }

    pub fn splat(k: &'k Kernel, value: Reg<f32>) -> Self {
        Self::new(k, [value; 2])
    }

    pub fn parts(self) -> [Reg<f32>; 2] {
        let k = self.k;
        let [low, high] = k.regs::<f32, 2>();
        ptx!(k, mov.b64 {low, high}, self.bits);
        [low, high]
    }

    fn apply(self, opcode: &str, other: Self) -> Self {
        let k = self.k;
        let result = k.reg::<u64>();
        k.instruction(opcode, (result, self.bits, other.bits));
        Self { k, bits: result }
    }

    pub fn add(self, other: Self) -> Self {
        self.apply("add.rn.f32x2", other)
    }

    fn sub(self, other: Self) -> Self {
        self.apply("sub.rn.f32x2", other)
    }

    fn mul(self, other: Self) -> Self {
        self.apply("mul.rn.f32x2", other)
    }

    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        let k = self.k;
        let result = k.reg::<u64>();
        ptx!(k, fma.rn.f32x2 result, self.bits, factor.bits, term.bits);
        Self { k, bits: result }
    }

    /// `2^x` for `x` below 127. It is exactly 0 below -126.5, and NaN for NaN.
    pub fn exp2_by_polynomial(self) -> Self {
        let k = self.k;
        let constant = |value: f32| Self::splat(k, k.var(value));
        let x = Self::new(
            k,
            self.parts().map(|x| {
                let clamped = k.reg::<f32>();
                ptx!(k, max.NaN.f32 clamped, x, -BIAS);
                clamped
            }),
        );
        let rounded = x.add(constant(ROUNDER));
        let fraction = x.sub(rounded.sub(constant(ROUNDER)));
        let [first, second, third] = COEFFICIENTS.map(constant);
        let terms = [second, first, constant(1.0)];
        let polynomial = terms.into_iter().fold(third, |sum, term| sum.mul_add(fraction, term));
        let power = rounded.parts().map(|bits| (bits.bitcast::<u32>() << FRACTION_BITS).bitcast());
        polynomial.mul(Self::new(k, power))
    }
}
