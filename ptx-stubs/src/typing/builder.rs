//! The bounds on a builder's methods, and the sentences that rustc prints where one fails.

use super::*;
use crate::Operands;
use crate::mode::{Plain, Preserving, PreservingUnguarded};

/// A builder in some state.
pub trait Instruction {
    type Name;
    /// A list of `When<condition, operands>`.
    type Shapes;
    type Writes;

    fn chain(&self) -> &Chain;
}

/// The builder `B` takes these operands.
///
/// They are `Self` so that rustc waits until it knows their types. The bound then has no unknown in
/// it, and is proved once for all the calls that are alike.
pub trait OperandsOf<B> {}

impl<B: Instruction, A: Operands> OperandsOf<B> for A where
    B::Shapes: Closest<A::List, BadCount<Miscounted<B::Name, ()>>, Verdict: Term<Label: Accepted>>
{
}

/// The builder `B` can be emitted in this mode, which is `Self` for the same reason.
pub trait ModeOf<B> {}

impl<B: Instruction, Mode: Suits<B::Writes>> ModeOf<B> for Mode {}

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
