//! Conversions between register types.

use ptx_stubs::{Data, bf16, f16};
use ptx_table::Type;

use super::{E4m3, E5m2, Float, Kernel, Reg, Value, Variable};
use crate::FindingKind;
use crate::ir::ScalarOp;

/// A type that a register holding a `T` can be [`cast`](Reg::cast) to.
#[diagnostic::on_unimplemented(
    message = "there is no cast from `{T}` to `{Self}`",
    note = "use `cvt` for a choice of rounding, or `bitcast` to keep the bits"
)]
pub trait CastFrom<T>: Data {
    #[doc(hidden)]
    #[track_caller]
    fn cast_from(kernel: &Kernel, value: Reg<T>) -> Reg<Self>;
}

impl<T: Data> Reg<T> {
    /// Converts as Rust's `as` does: integers wrap or extend, floats round to nearest, and a float
    /// becomes an integer toward zero, saturating. NaN becomes 0.
    ///
    /// A narrow float, such as `f16` or [`E4m3`], is cast to and from `f32` and the other narrow
    /// floats, and a pair to and from the other pairs. Those casts run on the device only.
    #[track_caller]
    pub fn cast<U: CastFrom<T>>(self) -> Reg<U> {
        U::cast_from(&Kernel::current(), self)
    }

    /// The same bits as a `U`, which must be as wide.
    #[track_caller]
    pub fn bitcast<U: Data>(self) -> Reg<U> {
        let kernel = Kernel::current();
        if T::TYPE.bits() == U::TYPE.bits() {
            return kernel.compute(ScalarOp::Copy, [self.as_source()]);
        }
        kernel.report(
            FindingKind::Operand,
            format!("`bitcast` keeps the width, but `.{}` and `.{}` differ", T::TYPE, U::TYPE),
        );
        let result = kernel.reg();
        kernel.assume_defined(result);
        result
    }

    /// This very register, in generic code that has found `T` to be `U`.
    pub(super) fn retyped<U: Data>(self) -> Reg<U> {
        debug_assert_eq!(T::TYPE, U::TYPE);
        Reg::from_handle(self.handle())
    }
}

/// Implements every cast from one of the first types to one of the second.
macro_rules! casts {
    ([$($from:ty),*] => $to:tt, |$kernel:pat_param, $value:ident| $body:expr) => {
        $(casts!(@from $from => $to, |$kernel, $value| $body);)*
    };
    (@from $from:ty => [$($to:ty),*], |$kernel:pat_param, $value:ident| $body:expr) => {$(
        impl CastFrom<$from> for $to {
            fn cast_from($kernel: &Kernel, $value: Reg<$from>) -> Reg<Self> {
                $body
            }
        }
    )*};
}

pub(super) use casts;

casts!([u8, i8, u16, i16, u32, i32, u64, i64] => [u8, i8, u16, i16, u32, i32, u64, i64, f32, f64], |kernel, value| {
    kernel.compute(ScalarOp::Cast, [value.as_source()])
});
casts!([f32, f64] => [u32, i32, u64, i64, f64], |kernel, value| kernel.compute(ScalarOp::Cast, [value.as_source()]));
casts!([f32, f64] => [u8, i8, u16, i16], |_, value| {
    value.cast::<i32>().max(i32::from(Self::MIN)).min(i32::from(Self::MAX)).cast()
});
casts!([bool] => [u8, i8, u16, i16, u32, i32, u64, i64], |_, value| value.select::<Self>(1, 0));

casts!([f32] => [f16, bf16], |kernel, value| {
    kernel.apply(&format!("cvt.rn{}.f32", Self::MODIFIER), &[value.source()])
});
// An `f32` holds each of these exactly, so going through one rounds once.
casts!([f16, bf16, E4m3, E5m2] => [f16, bf16, E4m3, E5m2], |_, value| value.cast::<f32>().cast());

impl<T: Float> CastFrom<T> for f32 {
    fn cast_from(kernel: &Kernel, value: Reg<T>) -> Reg<Self> {
        match T::TYPE {
            Type::F16 => kernel.apply("cvt.f32.f16", &[value.source()]),
            // A `bf16` is the top half of an `f32`, and a shift runs on every target.
            Type::Bf16 => (value.bitcast::<u16>().cast::<u32>() << 16).bitcast(),
            _ => kernel.compute(ScalarOp::Cast, [value.as_source()]),
        }
    }
}
