//! Operators and comparisons. Except on half-precision types, they also run on the host.

use std::ops;

use ptx_stubs::{Bf16x2, Data, F16x2, StateSpace, bf16, f16};

use super::values::sources;
use super::{Kernel, Negated, Ptr, Reg, Source, Value, Variable, Variables, narrow};
use crate::ir::{Op, ScalarOp, Site, ValueType};

/// A type with `+`, `-`, `*`, `/`, `min` and `max`: a [`Number`], or a pair of half-precision
/// floats, whose halves are computed apart.
///
/// Integers wrap. Floats round to nearest, and a product is never fused with a sum.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no operators",
    note = "`cast` it to a wider type, or use a PTX instruction"
)]
pub trait Arithmetic: Data {}

/// A type with arithmetic and comparisons: an integer of 16 bits or more, or a
/// [`Float`](crate::Float).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no comparisons",
    note = "`cast` it to a wider type, or `unpack` a pair"
)]
pub trait Number: Arithmetic {}

impl Arithmetic for F16x2 {}
impl Arithmetic for Bf16x2 {}

/// An integer of 16 bits or more. Shifting by its width or more leaves only zeros or sign bits.
pub trait Integer: Number + Bitwise {
    #[doc(hidden)]
    const ONE: Self;
}

/// A type with `&`, `|` and `^`: an [`Integer`] or `bool`.
pub trait Bitwise: Data {}

impl Bitwise for bool {}

#[track_caller]
fn binary<T: Data, U, V, R: Data>(op: ScalarOp, left: impl Value<T>, right: V) -> Reg<R>
where
    V: Value<U>,
{
    let sources = [left.source(), right.source()];
    match narrow::is_half(T::TYPE) {
        true => Reg::from_handle(narrow::operate(op, T::TYPE, sources)),
        false => Kernel::current().compute(op, sources),
    }
}

macro_rules! operators {
    ($($op:ident $method:ident $assign:ident $assign_method:ident: $bound:ident, $right:ty;)*) => {$(
        impl<T: $bound, V: Value<$right>> ops::$op<V> for Reg<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: V) -> Self {
                binary::<T, $right, V, T>(scalar_op!($op), self, other)
            }
        }

        impl<T: $bound, V: Value<$right>> ops::$assign<V> for Reg<T> {
            #[track_caller]
            fn $assign_method(&mut self, other: V) {
                if narrow::is_half(T::TYPE) {
                    return self.set(ops::$op::$method(*self, other));
                }
                let operands = [self.as_source(), self.as_source(), other.source()];
                Kernel::current().draft().push(Op::Compute(scalar_op!($op)), operands, Site::caller());
            }
        }
    )*};
}

macro_rules! scalar_op {
    (BitAnd) => {
        ScalarOp::And
    };
    (BitOr) => {
        ScalarOp::Or
    };
    (BitXor) => {
        ScalarOp::Xor
    };
    ($op:ident) => {
        ScalarOp::$op
    };
}

operators! {
    Add add AddAssign add_assign: Arithmetic, T;
    Sub sub SubAssign sub_assign: Arithmetic, T;
    Mul mul MulAssign mul_assign: Arithmetic, T;
    Div div DivAssign div_assign: Arithmetic, T;
    Rem rem RemAssign rem_assign: Integer, T;
    BitAnd bitand BitAndAssign bitand_assign: Bitwise, T;
    BitOr bitor BitOrAssign bitor_assign: Bitwise, T;
    BitXor bitxor BitXorAssign bitxor_assign: Bitwise, T;
    Shl shl ShlAssign shl_assign: Integer, u32;
    Shr shr ShrAssign shr_assign: Integer, u32;
}

/// Operators whose left side is not a register.
macro_rules! on_the_left {
    ($left:ty, $right:ty => $ty:ty: $($op:ident $method:ident),*) => {$(
        impl ops::$op<$right> for $left {
            type Output = Reg<$ty>;

            #[track_caller]
            fn $method(self, other: $right) -> Reg<$ty> {
                binary::<$ty, _, _, $ty>(scalar_op!($op), self, other)
            }
        }
    )*};
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Arithmetic for $ty {}
        impl Number for $ty {}
        on_the_left!($ty, Reg<$ty> => $ty: Add add, Sub sub, Mul mul, Div div);
    )*};
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Bitwise for $ty {}

        impl Integer for $ty {
            const ONE: Self = 1;
        }

        numbers!($ty);
        on_the_left!($ty, Reg<$ty> => $ty: Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor);
        on_the_left!($ty, Reg<u32> => $ty: Shl shl, Shr shr);

        impl ops::Not for Reg<$ty> {
            type Output = Self;

            #[track_caller]
            fn not(self) -> Self {
                Kernel::current().compute(ScalarOp::Not, [self.as_source()])
            }
        }
    )*};
}

numbers!(f16, bf16, f32, f64);
integers!(u16, i16, u32, i32, u64, i64);
on_the_left!(Negated, Reg<bool> => bool: BitAnd bitand, BitOr bitor, BitXor bitxor);
on_the_left!(Negated, Negated => bool: BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<T: Arithmetic + ops::Neg> ops::Neg for Reg<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        let kernel = Kernel::current();
        match narrow::is_half(T::TYPE) {
            true => kernel.apply(&format!("neg{}", T::MODIFIER), &[self.as_source()]),
            false => kernel.compute(ScalarOp::Neg, [self.as_source()]),
        }
    }
}

impl ops::Not for Reg<bool> {
    type Output = Negated;

    #[track_caller]
    fn not(self) -> Negated {
        Negated(Kernel::current().snapshot(self))
    }
}

impl ops::Not for Negated {
    type Output = Reg<bool>;

    #[track_caller]
    fn not(self) -> Reg<bool> {
        Kernel::current().snapshot(self.0)
    }
}

macro_rules! methods {
    ($bound:ident: $($(#[$doc:meta])* $method:ident = $op:ident -> $result:ty;)*) => {
        impl<T: $bound> Reg<T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $method(self, other: impl Value<T>) -> Reg<$result> {
                binary::<T, T, _, $result>(ScalarOp::$op, self, other)
            }
        )*}
    };
}

methods! {
    Number:
    /// `==`
    eq = Eq -> bool;
    /// `!=`, which as in Rust holds for NaN.
    ne = Ne -> bool;
    /// `<`
    lt = Lt -> bool;
    /// `<=`
    le = Le -> bool;
    /// `>`
    gt = Gt -> bool;
    /// `>=`
    ge = Ge -> bool;
}

methods! {
    Arithmetic:
    /// The lesser, where -0 is below +0; of a number and NaN, the number.
    min = Min -> T;
    /// The greater, where +0 is above -0; of a number and NaN, the number.
    max = Max -> T;
}

impl<T: Integer> Reg<T> {
    /// The quotient rounded up, for values that are not negative. It cannot overflow.
    #[track_caller]
    pub fn div_ceil(self, divisor: impl Value<T>) -> Self {
        let quotient = self / divisor;
        (quotient * divisor).eq(self).select(quotient, quotient + T::ONE)
    }
}

impl Reg<bool> {
    /// `yes` where this holds, else `no`. Only the one chosen needs to be defined.
    #[track_caller]
    pub fn select<T: Data>(self, yes: impl Value<T>, no: impl Value<T>) -> Reg<T> {
        Kernel::current().compute(ScalarOp::Select, [yes.source(), no.source(), self.as_source()])
    }

    /// As [`select`](Self::select), for pointers.
    #[track_caller]
    pub fn select_ptr<T: Data, S: StateSpace>(self, yes: Ptr<T, S>, no: Ptr<T, S>) -> Ptr<T, S> {
        self.select(yes.addr(), no.addr()).as_ptr()
    }

    /// As [`select`](Self::select), for each register or pointer of a tuple or an array.
    #[track_caller]
    pub fn select_tuple<V: Variables>(self, yes: V, no: V) -> V {
        let site = Site::caller();
        let kernel = Kernel::current();
        let mut draft = kernel.draft();
        let mut choices = sources(yes).into_iter().zip(sources(no));
        V::make(&mut |ty| {
            let (yes, no) = choices.next().expect("the three have one type");
            let bits = ValueType::Scalar(ty.storage());
            // The IR selects only numbers, so a pointer is copied to its bits and back. The last
            // copy also keeps a part that the author drops from looking like a mistaken `=`.
            let [yes, no] = [yes, no].map(|it| draft.copy_as(it, bits, site));
            let chosen = draft.compute(ScalarOp::Select, bits, &[yes, no, self.as_source()], site);
            draft.compute(ScalarOp::Copy, ty, &[Source::Register(chosen, bits)], site)
        })
    }
}
