//! What the macros expand to.
//!
//! Only [`Report`] refuses an operand for its place. [`Operand`] moves any operand's bits to and
//! from any carrier, so that a mistake gives one error, and so that a signature that the types rule
//! out still compiles, in a branch that is never taken.

use core::marker::PhantomData;

pub use ptx_typing::*;

use crate::{Ptr, StateSpace, Value};

/// A value or an array of them, as operand `N`.
#[diagnostic::on_unimplemented(
    message = "operand {N} cannot be a `{Self}`",
    label = "not a number, a `bool`, a pointer or an array of them"
)]
pub trait Operand<const N: usize>: Copy {
    type Given;
    /// What a destination starts as.
    const BLANK: Self;

    #[inline(always)]
    fn given(&self) -> PhantomData<Self::Given> {
        PhantomData
    }

    /// The bits of an element.
    fn get(&self, index: usize) -> u128;

    /// Overwrites an element.
    fn set(&mut self, index: usize, bits: u128);

    /// How many bits an element has.
    fn width(&self) -> u32;
}

/// A blanket impl would make rustc report a second error, about [`Value`].
macro_rules! scalar_operand {
    ([$($generics:tt)*] $ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<const N: usize, $($generics)*> $crate::typing::Operand<N> for $ty {
            type Given = ptx_typing::GivenScalar<<Self as $crate::Value>::Class, Self, N>;
            const BLANK: Self = <Self as $crate::Value>::ZERO;

            #[inline(always)]
            fn get(&self, _: usize) -> u128 {
                $crate::Value::to_raw(*self)
            }

            #[inline(always)]
            fn set(&mut self, _: usize, bits: u128) {
                *self = $crate::Value::from_raw(bits);
            }

            #[inline(always)]
            fn width(&self) -> u32 {
                8 * size_of::<Self>() as u32
            }
        }
    };
}

pub(crate) use scalar_operand;

type Element<T, const N: usize> = GivenScalar<<T as Value>::Class, T, N>;

#[diagnostic::do_not_recommend]
impl<T: Value, const M: usize, const N: usize> Operand<N> for [T; M]
where
    Count<M>: Length,
{
    // The first element may be wanted in another type than the rest, so both are listed.
    type Given = GivenVector<
        <Count<M> as Length>::Class,
        Cons<Element<T, N>, Cons<Element<T, N>, End>>,
        Self,
        N,
    >;
    const BLANK: Self = [T::ZERO; M];

    #[inline(always)]
    fn get(&self, index: usize) -> u128 {
        if index < M { self[index].to_raw() } else { 0 }
    }

    #[inline(always)]
    fn set(&mut self, index: usize, bits: u128) {
        if index < M {
            self[index] = T::from_raw(bits);
        }
    }

    #[inline(always)]
    fn width(&self) -> u32 {
        8 * size_of::<T>() as u32
    }
}

/// What may stand in brackets. `Base` is `Self`, once that is known to be right.
#[diagnostic::on_unimplemented(
    message = "an address is a pointer, which knows its state space, not `{Self}`",
    label = "not a pointer",
    note = "`Ptr::from_addr` says which space an integer points into"
)]
pub trait AsBase<Base> {
    fn base(self) -> Base;
}

macro_rules! bases {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> AsBase<$ty> for $ty {
            #[inline(always)]
            fn base(self) -> Self {
                self
            }
        }
    )*};
}

bases! {
    [T, S: StateSpace] Ptr<T, S>;
    [T] *const T;
    [T] *mut T;
}

/// The verdict of a want, or of a list of them, on what is `Self`.
pub trait Against<Wanted> {
    type Label: Blame;
}

impl<Given, Wanted: Judge<Given, Verdict: Term<Label: Blame>>> Against<Wanted> for Given {
    type Label = <Wanted::Verdict as Term>::Label;
}

#[inline(always)]
pub fn verdict<Wanted, Given: Against<Wanted>>(_: PhantomData<Given>) -> Given::Label {
    Given::Label::ITSELF
}

#[inline(always)]
pub fn fits<Shape, Given: Against<Shape>>(_: PhantomData<Given>) -> bool {
    !Given::Label::IS_REFUSAL
}

/// The verdict of the closest of several shapes.
pub trait AgainstAny<Shapes> {
    type Label: Blame;
}

type NoShape = BadCount<Miscounted<(), ()>>;

impl<Given, Shapes: Closest<Given, NoShape, Verdict: Term<Label: Blame>>> AgainstAny<Shapes>
    for Given
{
    type Label = <Shapes::Verdict as Term>::Label;
}

#[inline(always)]
pub fn verdicts<Shapes, Given: AgainstAny<Shapes>>(
    _: PhantomData<Given>,
) -> <Given::Label as Blame>::Shares {
    Given::Label::SHARES
}

#[inline(always)]
pub fn none() -> PhantomData<End> {
    PhantomData
}

#[inline(always)]
pub fn both<Head, Tail>(
    _: PhantomData<Head>,
    _: PhantomData<Tail>,
) -> PhantomData<Cons<Head, Tail>> {
    PhantomData
}

#[diagnostic::on_unimplemented(message = "this constant must be a Rust integer, not `{Self}`")]
pub trait Integer: Copy {}

macro_rules! integers {
    ($($ty:ty),*) => {$(#[diagnostic::do_not_recommend] impl Integer for $ty {})*};
}

integers!(bool, u8, i8, u16, i16, u32, i32, u64, i64, i128, usize, isize);

pub const fn integer<T: Integer>(constant: T) -> T {
    constant
}

pub const fn offset(bytes: i128) -> i32 {
    assert!(bytes == bytes as i32 as i128, "an address's offset does not fit in 32 bits");
    bytes as i32
}

/// The alignment of a shared array of `T`, where its author may have `asked` for one.
pub const fn alignment<T>(asked: &[usize]) -> usize {
    let least = if align_of::<T>() > 16 { align_of::<T>() } else { 16 };
    let [asked] = *asked else { return least };
    assert!(asked.is_power_of_two(), "an alignment is a power of two");
    if asked > least { asked } else { least }
}

/// The FNV-1a hash of `text`.
pub const fn digest(text: &str) -> u32 {
    let mut hash = 0x811c_9dc5_u32;
    let mut rest = text.as_bytes();
    while let [byte, later @ ..] = rest {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        rest = later;
    }
    hash
}

/// Stands for `asm!` on other targets, and needs an `unsafe` block as that does.
///
/// # Safety
///
/// It asks for nothing.
#[track_caller]
pub unsafe fn not_on_a_gpu() {
    panic!("PTX runs only on the target nvptx64-nvidia-cuda");
}

/// Registers that can be in flight.
#[diagnostic::on_unimplemented(
    message = "a register in flight is a value of 32 bits or an array of them, not `{Self}`"
)]
pub trait Tie {
    fn tie(&mut self);
}

macro_rules! ties {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Tie for $ty {
            #[inline(always)]
            fn tie(&mut self) {
                #[cfg(target_arch = "nvptx64")]
                {
                    let mut bits = self.to_raw() as u32;
                    // SAFETY: The template is a comment.
                    unsafe { core::arch::asm!("// tie {}", inout(reg32) bits, options(nomem)) };
                    *self = Self::from_raw(bits.into());
                }
            }
        }
    )*};
}

ties!(u32, i32, f32, crate::B32, crate::F16x2, crate::Bf16x2);

/// Ties the elements from `$first` on, one by one. A loop might not be unrolled, and would then put
/// the array in local memory.
macro_rules! tie_each {
    ($array:ident, $length:ident, $first:expr, []) => {
        if const { $first < $length } {
            $array[$first].tie();
        }
    };
    ($array:ident, $length:ident, $first:expr, [$half:literal $($smaller:literal)*]) => {
        tie_each!($array, $length, $first, [$($smaller)*]);
        tie_each!($array, $length, $first + $half, [$($smaller)*]);
    };
}

#[diagnostic::do_not_recommend]
impl<T: Tie, const M: usize> Tie for [T; M] {
    #[inline(always)]
    #[allow(clippy::identity_op, reason = "the first index is 0")]
    fn tie(&mut self) {
        const { assert!(M <= 256, "no thread has this many registers") };
        tie_each!(self, M, 0, [128 64 32 16 8 4 2 1]);
    }
}
