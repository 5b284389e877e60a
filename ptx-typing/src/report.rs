//! How `ptx!` gets a short error, under the operand at fault.
//!
//! Judging a statement never fails. It gives a tuple with a verdict for the opcode and one for each
//! operand, and the macro passes each to [`Report::report`] with that operand's span. A trait's
//! own method is called, and not a bounded function, because rustc would quote the function.

use core::marker::PhantomData;

use crate::{Accepted, Is, Miscounted, Refused};

/// Fails, with a refusal's own sentence.
///
/// It has this one impl so that rustc has no others to list.
pub trait Report {
    #[inline(always)]
    fn report(&self) {}
}

impl<Verdict: Accepted> Report for Verdict {}

/// A verdict's label, which knows where it belongs.
pub trait Blame {
    /// The opcode's part of it, then each operand's. All but one are `()`.
    type Shares;
    const SHARES: Self::Shares;
    const ITSELF: Self;
    const IS_REFUSAL: bool;
}

macro_rules! blame {
    ([$($generics:tt)*] $label:ty = $value:expr, $refuses:literal, [$($before:tt)*], [$($after:tt)*]) => {
        impl<$($generics)*> Blame for $label {
            type Shares = ($($before,)* Self, $($after,)*);
            const SHARES: Self::Shares = ($($before,)* $value, $($after,)*);
            const ITSELF: Self = $value;
            const IS_REFUSAL: bool = $refuses;
        }
    };
}

/// Each operand's number is followed by a `()`, which stands in the places of the others.
macro_rules! operands {
    ([$($before:tt)*]) => {};
    ([$($before:tt)*] $number:literal $unit:tt $($numbers:literal $after:tt)*) => {
        blame!([W, T] Refused<W, T, $number> = Refused(PhantomData), true, [$($before)*], [$($after)*]);
        operands!([$($before)* $unit] $($numbers $after)*);
    };
}

blame!([]() = (), false, [], [()()()()()()()()()()()()]);
blame!([B, T] Miscounted<B, T> = Miscounted(PhantomData), true, [], [() () () () () () () () () () () ()]);
operands!([()] 1 () 2 () 3 () 4 () 5 () 6 () 7 () 8 () 9 () 10 () 11 () 12 ());

/// Passes a value on, once the class `Self` is known. Where an error has left a class unknown, so
/// is the value's type, and rustc reports no second error about it.
pub trait Then<T> {
    type Passed;

    fn pass(value: T) -> Self::Passed;
}

impl<Label, Path, T> Then<T> for Is<Label, Path> {
    type Passed = T;

    #[inline(always)]
    fn pass(value: T) -> T {
        value
    }
}
