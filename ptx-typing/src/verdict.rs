//! Verdicts, and the sentences that rustc prints for them.
//!
//! A refusal is `Accepted` only if a trait that nothing implements holds, so that trait's message
//! becomes the error. That trait is asked of the want and not of the operand: where it has the same
//! `Self` as the bound that led to it, rustc prints that bound in place of the message.

use core::marker::PhantomData;

use crate::{Here, If, Is, L, Node, Pick, R, Term};

pub trait Accepted {}

impl Accepted for () {}

// From the best to the worst. Of several shapes, the one that came closest is reported.
pub type Fine = Is<(), L<L<Here>>>;
pub type BadValue<Why> = Is<Why, L<R<Here>>>;
pub type BadStructure<Why> = Is<Why, R<L<Here>>>;
pub type BadCount<Why> = Is<Why, R<R<Here>>>;

type Rank<V, A, B, C, D> = Pick<V, Node<Node<A, B>, Node<C, D>>>;
/// The worse verdict, or the first of two equals.
pub type Worse<A, B> = Rank<A, B, Rank<B, A, A, B, B>, Rank<B, A, A, A, B>, A>;
/// The better verdict, or the first of two equals.
pub type Better<A, B> = Rank<A, A, Rank<B, B, A, A, A>, Rank<B, B, B, A, A>, Rank<B, B, B, B, A>>;
/// `Fault` if `Holds` is certainly false.
pub type Unless<Holds, Fault> = If<<Holds as Term>::IsNo, Fault, Fine>;

/// Operand `N`, a `T`, is not what `W` wants. Each want has its own impl and sentence.
pub struct Refused<W, T, const N: usize>(pub(crate) PhantomData<(W, T)>);
/// The operands `T` are too few or too many for the builder `B`.
pub struct Miscounted<B, T>(pub(crate) PhantomData<(B, T)>);

/// Never holds. Each builder has its own impl, and so its own sentence.
pub trait Counts<T> {}

impl<B: Counts<T>, T> Accepted for Miscounted<B, T> {}

macro_rules! structures {
    ($($want:ident, $refusal:ident, $message:literal;)*) => {$(
        pub enum $want {}
        #[diagnostic::on_unimplemented(message = $message, label = "operand {N} does not fit")]
        pub trait $refusal<T, const N: usize> {}
        impl<T, const N: usize> Accepted for Refused<$want, T, N> where $want: $refusal<T, N> {}
    )*};
}

structures! {
    AScalar, TakesAsScalar, "operand {N} must be a single value, not `{T}`";
    AVector, TakesAsVector, "operand {N} must be a value or a vector, not `{T}`";
    ABracket, TakesAsBracket, "operand {N} must be a tuple of the parts in PTX's `[a, b, ...]`, not `{T}`";
    APair, TakesAsPair, "operand {N} must be a pair `d|p`, not `{T}`";
}
