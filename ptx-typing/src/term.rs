//! Type-level terms. There is one operation: a term *picks* a subtree of a binary tree.
//!
//! A slot's state picks the left subtree when empty, and otherwise walks to its modifier's leaf in
//! the right one. A boolean picks left for `No` and right for `Yes`. [`Unknown`], the state of a
//! slot filled at run time, picks itself, which every check lets through.

use core::marker::PhantomData;

pub trait Term {
    type Left: Term;
    type Right: Term;
    type Pick<T: Term>: Term;
    /// `Yes` for [`No`], else `No`; never `Unknown`.
    type IsNo: Term;
    type Label;
}

pub trait Path {
    type Walk<T: Term>: Term;
}

#[derive(Clone, Copy)]
pub enum Here {}
#[derive(Clone, Copy)]
pub struct L<P>(PhantomData<P>);
#[derive(Clone, Copy)]
pub struct R<P>(PhantomData<P>);

impl Path for Here {
    type Walk<T: Term> = T;
}

impl<P: Path> Path for L<P> {
    type Walk<T: Term> = P::Walk<T::Left>;
}

impl<P: Path> Path for R<P> {
    type Walk<T: Term> = P::Walk<T::Right>;
}

pub struct Node<Left, Right>(PhantomData<(Left, Right)>);

impl<Left: Term, Right: Term> Term for Node<Left, Right> {
    type Left = Left;
    type Right = Right;
    type Pick<T: Term> = Unknown;
    type IsNo = No;
    type Label = ();
}

#[derive(Clone, Copy)]
pub enum No {}
pub enum Yes {}
#[derive(Clone, Copy)]
pub enum Unknown {}
/// Any type, as a leaf.
pub struct Leaf<T>(PhantomData<T>);
/// A labelled leaf that picks along a path.
pub struct Is<Label, P>(PhantomData<(Label, P)>);

impl<Label, P> Clone for Is<Label, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Label, P> Copy for Is<Label, P> {}

/// A leaf is its own subtrees, so that a run of equal leaves can be written as one.
macro_rules! leaves {
    ($([$($generics:tt)*] $ty:ty: picks $pick:ty, is no $no:ty, label $label:ty;)*) => {$(
        impl<$($generics)*> Term for $ty {
            type Left = Self;
            type Right = Self;
            type Pick<T: Term> = $pick;
            type IsNo = $no;
            type Label = $label;
        }
    )*};
}

leaves! {
    [] No: picks T::Left, is no Yes, label ();
    [] Yes: picks T::Right, is no No, label ();
    [] Unknown: picks Unknown, is no No, label ();
    [X] Leaf<X>: picks Unknown, is no No, label X;
    [X, P: Path] Is<X, P>: picks P::Walk<T>, is no No, label X;
}

pub type Empty = No;
pub type Pick<S, T> = <S as Term>::Pick<T>;
pub type If<C, Then, Else> = Pick<C, Node<Else, Then>>;
pub type And<A, B> = If<A, B, No>;
pub type Or<A, B> = If<A, Yes, B>;
pub type Not<A> = If<A, No, Yes>;

pub enum End {}
pub struct Cons<Head, Tail>(PhantomData<(Head, Tail)>);
/// A shape or an operand, in the forms for which `C` holds.
pub struct When<C, T>(PhantomData<(C, T)>);
