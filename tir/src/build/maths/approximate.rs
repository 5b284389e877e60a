//! The hardware's approximations. The bounds are those of the PTX manual.

use std::f32::consts::{LN_2, LOG2_E};

use crate::{Kernel, Reg, Value};

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident = $opcode:literal;)*) => {$(
        #[doc = concat!("`", $opcode, "`.")]
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Self {
            Kernel::current().apply($opcode, &[self.source()])
        }
    )*};
}

/// The hardware's approximations. All but `tanh_approx` take a subnormal number for zero, and give
/// zero in the place of one.
impl Reg<f32> {
    instructions! {
        /// It is within 2 units in the last place of the rounded result.
        exp2_approx = "ex2.approx.ftz.f32";
        /// Its error is at most 2⁻²², which is absolute from 0.5 to 2, and relative elsewhere.
        log2_approx = "lg2.approx.ftz.f32";
        /// It is within 1 unit in the last place.
        recip_approx = "rcp.approx.ftz.f32";
        /// Its relative error is at most 2^−22.9.
        rsqrt_approx = "rsqrt.approx.ftz.f32";
        /// Its relative error is at most 2⁻²³.
        sqrt_approx = "sqrt.approx.ftz.f32";
        /// Its relative error is at most 2⁻¹¹.
        tanh_approx = "tanh.approx.f32";
        /// Its absolute error is at most 2^−20.5 within 2π of zero, and grows further out.
        sin_approx = "sin.approx.ftz.f32";
        /// Its absolute error is at most 2^−20.5 within 2π of zero, and grows further out.
        cos_approx = "cos.approx.ftz.f32";
    }

    /// [`exp2_approx`](Self::exp2_approx) of a rounded product, so the error grows with the power.
    #[track_caller]
    pub fn exp_approx(self) -> Self {
        (self * LOG2_E).exp2_approx()
    }

    /// [`log2_approx`](Self::log2_approx), times ln 2.
    #[track_caller]
    pub fn ln_approx(self) -> Self {
        self.log2_approx() * LN_2
    }

    /// `div.approx.ftz.f32`. It is within 2 units in the last place, for a divisor whose magnitude
    /// is from 2⁻¹²⁶ to 2¹²⁶.
    #[track_caller]
    pub fn div_approx(self, divisor: impl Value<f32>) -> Self {
        Kernel::current().apply("div.approx.ftz.f32", &[self.source(), divisor.source()])
    }
}
