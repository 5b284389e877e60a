//! The types of elements, for references in `f64`.

use ptx_kernels::rows::Element;
use tir::{bf16, f16};

/// An element, as the host sees it.
pub trait Host: Element {
    /// Half of the distance from 1 to the next value.
    const ROUNDING: f64;
    /// The least positive value.
    const LEAST: f64;

    fn of(value: f32) -> Self;
    fn value(self) -> f64;
}

macro_rules! hosts {
    ($($ty:ty: $digits:literal, $least:literal, $of:expr, $value:expr;)*) => {$(
        impl Host for $ty {
            const ROUNDING: f64 = 1.0 / (1_u32 << $digits) as f64;
            const LEAST: f64 = $least;

            fn of(value: f32) -> Self {
                $of(value)
            }

            fn value(self) -> f64 {
                $value(self).into()
            }
        }
    )*};
}

hosts! {
    f32: 24, 1e-37, f32::from, f32::from;
    f16: 11, 6e-8, f16::from_f32, f16::to_f32;
    bf16: 8, 1e-37, bf16::from_f32, bf16::to_f32;
}
