//! Vectors, pairs and tuples.

use ptx_table::Punctuation;

use super::{Lower, Operand, OperandList, Operands, Scalar};
use crate::typing::{Cons, Count, End, GivenBracket, GivenPair, GivenVector, Length, Unknown};

/// See [`vector`].
#[derive(Clone, Copy, Debug)]
pub struct Vector<T>(T);

/// `{a, b, ...}` from a tuple, for elements that differ in type. An array or slice needs no call.
pub fn vector<T>(elements: T) -> Vector<T> {
    Vector(elements)
}

/// See [`pair`].
#[derive(Clone, Copy, Debug)]
pub struct Pair<A, B>(A, B);

/// `first|second`.
pub fn pair<A: Operand, B: Scalar>(first: A, second: B) -> Pair<A, B> {
    Pair(first, second)
}

macro_rules! list {
    () => { End };
    ($head:ty $(, $tail:ty)*) => { Cons<$head, list!($($tail),*)> };
}

impl<A: Operand, B: Scalar> Operand for Pair<A, B> {
    type Given<const N: usize> = GivenPair<list!(A::Given<N>, <B as Operand>::Given<N>), Self, N>;

    fn lower(&self, list: &mut OperandList) {
        self.0.lower(list);
        list.enclose(Punctuation::AFTER_BAR, Punctuation::empty(), |list| self.1.lower(list));
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $ty:ty, $length:ty $(, where $count:ty)?;)*) => {$(
        impl<T: Scalar, $($generics)*> Operand for $ty where $($count: Length)? {
            // The first element may be wanted in another type than the rest, so both are listed.
            type Given<const N: usize> =
                GivenVector<$length, list!(<T as Operand>::Given<N>, <T as Operand>::Given<N>), Self, N>;

            fn lower(&self, list: &mut OperandList) {
                list.enclose(Punctuation::OPENS_BRACE, Punctuation::CLOSES_BRACE, |list| {
                    self.iter().for_each(|element| element.lower(list));
                });
            }
        }
    )*};
}

sequences! {
    [const M: usize] [T; M], <Count<M> as Length>::Class, where Count<M>;
    [const M: usize] &[T; M], <Count<M> as Length>::Class, where Count<M>;
    [] &[T], Unknown;
    [] &Vec<T>, Unknown;
}

impl Lower for () {
    fn lower_all(&self, _: &mut OperandList) {}
}

impl Operands for () {
    type List = End;
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] ($name:ident $field:tt $number:literal) $($rest:tt)*) => {
        tuples!(@impl $number: $($done)* ($name $field $number));
        tuples!([$($done)* ($name $field $number)] $($rest)*);
    };
    (@impl $length:literal: $(($name:ident $field:tt $number:literal))*) => {
        impl<$($name: Operand),*> Lower for ($($name,)*) {
            #[inline]
            fn lower_all(&self, list: &mut OperandList) {
                $(self.$field.lower(list);)*
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($name: Operand),*> Operands for ($($name,)*) {
            type List = list!($($name::Given<$number>),*);
        }

        impl<$($name: Operand),*> Operand for ($($name,)*) {
            type Given<const N: usize> = GivenBracket<list!($($name::Given<N>),*), Self, N>;

            fn lower(&self, list: &mut OperandList) {
                list.enclose(Punctuation::OPENS_BRACKET, Punctuation::CLOSES_BRACKET, |list| self.lower_all(list));
            }
        }

        impl<$($name: Scalar),*> Operand for Vector<($($name,)*)> {
            type Given<const N: usize> =
                GivenVector<<Count<$length> as Length>::Class, list!($(<$name as Operand>::Given<N>),*), Self, N>;

            fn lower(&self, list: &mut OperandList) {
                list.enclose(Punctuation::OPENS_BRACE, Punctuation::CLOSES_BRACE, |list| self.0.lower_all(list));
            }
        }
    };
}

tuples!([] (A 0 1) (B 1 2) (C 2 3) (D 3 4) (E 4 5) (F 5 6) (G 6 7) (H 7 8) (I 8 9) (J 9 10) (K 10 11) (L 11 12));
