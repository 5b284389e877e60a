//! Holds the types of a call's operands against an entry's shapes.

use core::marker::PhantomData;

use crate::*;

/// A set of classes or of lengths, as a tree of `Yes` and `No`.
pub trait Want {
    type Members: Term;
}

impl Want for Unknown {
    type Members = Unknown;
}

pub struct Count<const N: usize>;

#[diagnostic::on_unimplemented(message = "no instruction takes a vector this long")]
pub trait Length {
    type Class: Term;
}

// What an entry wants...
pub struct WantScalar<W>(PhantomData<W>);
pub struct WantVector<First, Rest, Length>(PhantomData<(First, Rest, Length)>);
pub struct WantBracket<Parts>(PhantomData<Parts>);
pub struct WantPair<Parts>(PhantomData<Parts>);

// ...and what a call gives: a `T`, in or at operand `N`.
pub struct GivenScalar<Class, T, const N: usize>(PhantomData<(Class, T)>);
pub struct GivenVector<Length, Elements, T, const N: usize>(PhantomData<(Length, Elements, T)>);
pub struct GivenBracket<Parts, T, const N: usize>(PhantomData<(Parts, T)>);
pub struct GivenPair<Parts, T, const N: usize>(PhantomData<(Parts, T)>);

/// The best verdict of any shape in the list `Self`, or `Best` if none is better.
pub trait Closest<Given, Best> {
    type Verdict: Term;
}

impl<Given, Best: Term> Closest<Given, Best> for End {
    type Verdict = Best;
}

impl<Given, Best, Shape, Rest: Closest<Given, Best>> Closest<Given, Best>
    for Cons<When<No, Shape>, Rest>
{
    type Verdict = Rest::Verdict;
}

macro_rules! shape_applies {
    ($($condition:ty),*) => {$(
        impl<Given, Best: Term, Shape: Judge<Given>, Rest> Closest<Given, Best>
            for Cons<When<$condition, Shape>, Rest>
        where
            Rest: Closest<Given, Better<Best, Shape::Verdict>>,
        {
            type Verdict = Rest::Verdict;
        }
    )*};
}

shape_applies!(Yes, Unknown);

/// The verdict of a want on what is given.
pub trait Judge<Given> {
    type Verdict: Term;
}

macro_rules! judge {
    ($([$($generics:tt)*] $want:ty, $given:ty => $verdict:ty;)*) => {$(
        impl<$($generics)*> Judge<$given> for $want {
            type Verdict = $verdict;
        }
    )*};
}

type Member<W, Class> = Pick<Class, <W as Want>::Members>;
type LengthFault<W, Class, T, const N: usize> =
    Unless<Member<W, Class>, BadStructure<Refused<W, T, N>>>;
type Bare = <Count<0> as Length>::Class;
/// Inside an operand, a wrong count is that operand's fault.
type Parts<V, Why> = Pick<V, Node<V, Node<V, BadStructure<Why>>>>;

/// Each element of a list against one want.
pub struct Each<W>(PhantomData<W>);

judge! {
    // Lists of operands. A list built at run time is `Unknown`.
    [] End, End => Fine;
    [] End, Unknown => Fine;
    [H, T] End, Cons<H, T> => BadCount<()>;
    [W, Rest: Judge<G>, G] Cons<When<No, W>, Rest>, G => Rest::Verdict;
    [W, Rest, G] Cons<When<Unknown, W>, Rest>, G => Fine;
    [W, Rest] Cons<When<Yes, W>, Rest>, Unknown => Fine;
    [W, Rest] Cons<When<Yes, W>, Rest>, End => BadCount<()>;
    [W: Judge<H>, Rest: Judge<T>, H, T] Cons<When<Yes, W>, Rest>, Cons<H, T> => Worse<W::Verdict, Rest::Verdict>;

    [W: Want, C: Term, T, const N: usize] WantScalar<W>, GivenScalar<C, T, N>
        => Unless<Member<W, C>, BadValue<Refused<W, T, N>>>;

    [W] Each<W>, End => Fine;
    [F: Want, E, L: Want, C: Term, T, const N: usize] WantVector<F, E, L>, GivenScalar<C, T, N>
        => Worse<LengthFault<L, Bare, T, N>, <WantScalar<F> as Judge<GivenScalar<C, T, N>>>::Verdict>;

    [W: Judge<G>, G, T, const N: usize] WantBracket<W>, GivenBracket<G, T, N> => Parts<W::Verdict, Refused<ABracket, T, N>>;
    [W: Judge<G>, G, T, const N: usize] WantPair<W>, GivenPair<G, T, N> => Parts<W::Verdict, Refused<APair, T, N>>;
}

impl<W, H, T> Judge<Cons<H, T>> for Each<W>
where
    WantScalar<W>: Judge<H>,
    Self: Judge<T>,
{
    type Verdict = Worse<<WantScalar<W> as Judge<H>>::Verdict, <Self as Judge<T>>::Verdict>;
}

impl<First, Rest, L: Want, C: Term, H, Tail, T, const N: usize>
    Judge<GivenVector<C, Cons<H, Tail>, T, N>> for WantVector<First, Rest, L>
where
    WantScalar<First>: Judge<H>,
    Each<Rest>: Judge<Tail>,
{
    type Verdict = Worse<
        LengthFault<L, C, T, N>,
        Worse<<WantScalar<First> as Judge<H>>::Verdict, <Each<Rest> as Judge<Tail>>::Verdict>,
    >;
}

/// The structures that a want does not have.
macro_rules! misshapen {
    ($($want:ident<$($parameter:ident),*>, $why:ident: $given:tt;)*) => {
        $(misshapen!(@each $want<$($parameter),*>, [$($parameter),*], $why: $given);)*
    };
    (@each $want:ty, $parameters:tt, $why:ident: [$($given:ident<$($inner:ident),*>),*]) => {
        $(misshapen!(@one $want, $parameters, $why, $given<$($inner),*>);)*
    };
    (@one $want:ty, [$($parameter:ident),*], $why:ident, $given:ident<$($inner:ident),*>) => {
        judge! {
            [$($parameter,)* $($inner,)* T, const N: usize] $want, $given<$($inner,)* T, N>
                => BadStructure<Refused<$why, T, N>>;
        }
    };
}

misshapen! {
    WantScalar<W>, AScalar: [GivenVector<C, G>, GivenBracket<G>, GivenPair<G>];
    WantVector<F, E, W>, AVector: [GivenBracket<G>, GivenPair<G>];
    WantBracket<W>, ABracket: [GivenScalar<C>, GivenVector<C, G>, GivenPair<G>];
    WantPair<W>, APair: [GivenScalar<C>, GivenVector<C, G>, GivenBracket<G>];
}
