//! Verdicts, and the sentences that rustc prints for them.
//!
//! A refusal is `Accepted` only if a trait that nothing implements holds, so that trait's message
//! becomes the error.

use std::marker::PhantomData;

use super::{Here, If, Is, L, Leaf, No, Node, Pick, R, Term, Unknown, Yes};
use crate::mode::{Plain, Preserving, PreservingUnguarded};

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
pub struct Refused<W, T, const N: usize>(PhantomData<(W, T)>);
/// The operands `T` are too few or too many. Each builder `B` has its own impl and sentence.
pub struct Miscounted<B, T>(PhantomData<(B, T)>);

macro_rules! structures {
    ($($want:ident, $refusal:ident, $message:literal;)*) => {$(
        pub enum $want {}
        #[diagnostic::on_unimplemented(message = $message, label = "operand {N} does not fit")]
        pub trait $refusal<const N: usize> {}
        impl<T: $refusal<N>, const N: usize> Accepted for Refused<$want, T, N> {}
    )*};
}

structures! {
    AScalar, IsScalar, "operand {N} must be a single value, not `{Self}`";
    AVector, IsVector, "operand {N} must be a value or a vector, not `{Self}`";
    ABracket, IsBracket, "operand {N} must be a tuple of the parts in PTX's `[a, b, ...]`, not `{Self}`";
    APair, IsPair, "operand {N} must be a pair `d|p`, not `{Self}`";
}

/// The states of a rule that are not a breach.
pub trait Unbroken {}

impl Unbroken for No {}
impl Unbroken for Unknown {}

/// The modifiers break no rule.
pub trait Legal {}

#[diagnostic::on_unimplemented(
    message = "this modifier's slot is already filled",
    label = "an earlier modifier took its place",
    note = "types, state spaces and layouts go in the manual's order"
)]
pub trait Room {}

#[diagnostic::do_not_recommend]
impl Room for Yes {}

pub enum WritesDestination {}
pub enum WritesAccumulator {}
pub enum WritesNothing {}

/// This mode suits an instruction that writes `W`.
pub trait Suits<W> {}

impl<W> Suits<W> for Plain {}
impl Suits<Unknown> for Preserving {}
impl Suits<Leaf<WritesDestination>> for Preserving {}

macro_rules! refusals {
    ($($refusal:ident: $mode:ty, [$($generics:tt)*] $writes:ty, $message:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = "remove `preserve_dst`")]
        pub trait $refusal {}
        // The binder keeps rustc from rejecting the bound here, for being always false.
        impl<$($generics)*> Suits<$writes> for $mode where for<'a> &'a (): $refusal {}
    )*};
}

refusals! {
    HasPredicate: PreservingUnguarded, [W] W,
        "`preserve_dst` needs a predicate: without one, the destination is always written";
    HasDestination: Preserving, [] Leaf<WritesNothing>,
        "`preserve_dst` needs a destination, and this instruction writes no register";
    HasNoAccumulator: Preserving, [] Leaf<WritesAccumulator>,
        "`preserve_dst` does not apply to an accumulator, which always keeps its old value";
}
