//! Maths on registers, written with the table's instructions.
//!
//! A plain name uses only operations that PTX rounds correctly, so it gives the same bits on every
//! GPU and on the simulator. The hardware's approximations are in `approximate`, and nowhere else.
//! `f16` and `bf16` are computed in `f32`, and rounded once more.

mod approximate;
mod exponential;
mod integer;
mod real;
mod trigonometric;

use std::ops::Neg;

use ptx_stubs::{bf16, f16};
use ptx_table::Type;

pub use integer::Widening;

use super::{Arithmetic, CastFrom, Kernel, Number, Reg, Value};

/// `f16`, `bf16`, `f32` or `f64`. Each can be [`cast`](Reg::cast) to and from `f32`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `f16`, `bf16`, `f32` or `f64`",
    note = "`cast` it to `f32` first, or `unpack` a pair"
)]
pub trait Float: Number + CastFrom<f32> + Neg<Output = Self> {}

impl Float for f16 {}
impl Float for bf16 {}
impl Float for f32 {}
impl Float for f64 {}

impl<T: Arithmetic> Reg<T> {
    /// The absolute value. That of a signed integer's least value wraps to itself.
    #[track_caller]
    pub fn abs(self) -> Self {
        let k = Kernel::current();
        match T::TYPE.is_float() || T::TYPE.is_signed() {
            true => k.apply(&format!("abs{}", T::MODIFIER), &[self.source()]),
            false => k.var(self),
        }
    }

    /// `self * factor + term`. A float is rounded once, and an integer wraps.
    #[track_caller]
    pub fn mul_add(self, factor: impl Value<T>, term: impl Value<T>) -> Self {
        if !T::TYPE.is_float() {
            return self * factor + term;
        }
        let sources = [self.source(), factor.source(), term.source()];
        Kernel::current().apply(&format!("fma.rn{}", T::MODIFIER), &sources)
    }

    /// `self.max(low).min(high)`, so a NaN becomes `low`.
    #[track_caller]
    pub fn clamp(self, low: impl Value<T>, high: impl Value<T>) -> Self {
        self.max(low).min(high)
    }
}

/// Methods that are one function, written for both `f32` and `f64`.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident = $function:expr;)*) => {
        impl<T: Float> Reg<T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(self) -> Self {
                self.through($function, $function)
            }
        )*}
    };
}

functions! {
    /// The square root, correctly rounded.
    sqrt = |x| unary("sqrt.rn", x);
    /// `1 / self`, correctly rounded.
    recip = |x| unary("rcp.rn", x);
    /// `1 / self.sqrt()`, within 1.5 units in the last place for an `f32`.
    rsqrt = |x| x.sqrt().recip();
    /// The greatest whole number that is not above this one.
    floor = |x| whole("rmi", x);
    /// The least whole number that is not below this one.
    ceil = |x| whole("rpi", x);
    /// The whole part, toward zero.
    trunc = |x| whole("rzi", x);
    /// The nearest whole number; of two, the even one.
    round_ties_even = |x| whole("rni", x);
    /// The nearest whole number; of two, the one further from zero.
    round = round;
    /// e to this power, within 1.5 units in the last place for an `f32`.
    exp = exponential::exp;
    /// 2 to this power, within 1.5 units in the last place for an `f32`.
    exp2 = exponential::exp2;
    /// The natural logarithm, within 1.5 units in the last place for an `f32`.
    ln = exponential::ln;
    /// The logarithm to base 2, within 1.5 units in the last place for an `f32`.
    log2 = exponential::log2;
    /// The hyperbolic tangent, within 2 units in the last place for an `f32`.
    tanh = exponential::tanh;
    /// The sine of an angle in radians, within 2 units in the last place for an `f32`.
    sin = trigonometric::sin;
    /// The cosine of an angle in radians, within 2 units in the last place for an `f32`.
    cos = trigonometric::cos;
    /// The error function, within 1.5 units in the last place for an `f32`.
    erf = exponential::erf;
}

impl<T: Float> Reg<T> {
    /// The result of `double` for an `f64`, and of `single` for every other type.
    #[track_caller]
    fn through(self, single: fn(Reg<f32>) -> Reg<f32>, double: fn(Reg<f64>) -> Reg<f64>) -> Self {
        Kernel::current().attributed(|| match T::TYPE {
            Type::F32 => single(self.retyped()).retyped(),
            Type::F64 => double(self.retyped()).retyped(),
            _ => single(self.cast()).cast(),
        })
    }

    /// This magnitude, with the sign of `sign`.
    #[track_caller]
    pub fn copysign(self, sign: impl Value<T>) -> Self {
        let k = Kernel::current();
        if T::TYPE.bits() > 16 {
            return k.apply(&format!("copysign{}", T::MODIFIER), &[sign.source(), self.source()]);
        }
        let magnitude = self.bitcast::<u16>() & 0x7fff;
        (magnitude | (k.var(sign).bitcast::<u16>() & 0x8000)).bitcast()
    }

    /// Whether this is a NaN.
    #[track_caller]
    pub fn is_nan(self) -> Reg<bool> {
        self.ne(self)
    }

    /// Whether this is neither infinite nor a NaN.
    #[track_caller]
    pub fn is_finite(self) -> Reg<bool> {
        let k = Kernel::current();
        match T::TYPE {
            Type::F64 => k.apply("testp.finite.f64", &[self.source()]),
            _ => k.apply("testp.finite.f32", &[self.cast::<f32>().source()]),
        }
    }
}

fn unary<T: Float>(name: &str, x: Reg<T>) -> Reg<T> {
    Kernel::current().apply(&format!("{name}{}", T::MODIFIER), &[x.source()])
}

fn whole<T: Float>(rounding: &str, x: Reg<T>) -> Reg<T> {
    unary(&format!("cvt.{rounding}{}", T::MODIFIER), x)
}

/// Adding one half and truncating would round the greatest number below one half up.
fn round<R: real::Real>(x: Reg<R>) -> Reg<R> {
    let whole = x.trunc();
    let further = whole + R::register(1.0).copysign(x);
    (x - whole).abs().ge(R::of(0.5)).select(further, whole)
}
