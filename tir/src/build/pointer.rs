//! Pointers, typed by what they point to and by their state space.

use std::marker::PhantomData;
use std::ops::{Add, AddAssign};

use ptx_stubs::{Address, Data, Element, Generic, Global, Pointer, Scalar, StateSpace};
use ptx_table::{Space, Type};

use super::register::{Handle, Source};
use super::{Kernel, Reg, Variable};
use crate::ir::{Op, ScalarOp, Site, size_of_type};

/// A register that holds the address of a `T` in the state space `S`.
///
/// `pointer + n` moves by `n` elements. The index is widened before it is multiplied, so a byte
/// offset never wraps at 2³¹. In tensor memory an element is a column.
#[derive(Clone, Copy, Debug)]
pub struct Ptr<T, S = Global>(pub(super) Handle, pub(super) PhantomData<(T, S)>);

/// A tensor map among a function's parameters. As an operand it is the map's generic address.
#[derive(Clone, Copy, Debug)]
pub struct TensorMapPtr(pub(super) Handle, pub(super) PhantomData<()>);

macro_rules! pointers {
    ($([$($generics:tt)*] $name:ty, $space:ty;)*) => {$(
        impl<$($generics)*> Scalar for $name {
            type Class = <$space as StateSpace>::PointerClass;

            #[inline]
            fn element(&self) -> Element {
                self.0.element(Self::TYPE)
            }
        }

        impl<$($generics)*> Pointer for $name {
            type AddressClass = <$space as StateSpace>::AddressClass;
        }
    )*};
}

pointers! {
    [T: Data, S: StateSpace] Ptr<T, S>, S;
    [] TensorMapPtr, Generic;
}

/// A count of elements: an integer constant, or a register of 32 or 64 bits.
#[diagnostic::on_unimplemented(
    message = "a pointer moves by an integer, or a 32- or 64-bit integer register, not `{Self}`"
)]
pub trait PointerIndex: Copy {
    #[doc(hidden)]
    fn index(self) -> Source;
}

macro_rules! indices {
    (constants: $($constant:ty),*; registers: $($register:ty),*) => {
        $(impl PointerIndex for $constant {
            fn index(self) -> Source {
                Source::Constant(Type::S64, self as u64)
            }
        })*
        $(impl PointerIndex for Reg<$register> {
            fn index(self) -> Source {
                self.as_source()
            }
        })*
    };
}

indices!(constants: u32, i32, u64, i64, usize, isize; registers: u32, i32, u64, i64);

impl<T: Data, S: StateSpace> Ptr<T, S> {
    /// What one element adds to an address. Tensor memory is addressed in columns, not bytes.
    #[inline]
    fn step() -> u32 {
        if S::SPACE == Space::Tensor { 1 } else { size_of_type(T::TYPE) }
    }

    fn stride() -> Source {
        Source::Constant(Type::U32, Self::step().into())
    }

    /// The address `n` elements on, as an operand: the offset is part of the instruction.
    #[inline]
    pub fn at(self, n: impl ptx_stubs::ByteOffset) -> Address<Self> {
        ptx_stubs::address(self, n.bytes().saturating_mul(Self::step().into()))
    }

    /// The pointer `bytes` bytes on.
    #[track_caller]
    pub fn byte_add(self, bytes: impl PointerIndex) -> Self {
        Kernel::current().compute(
            ScalarOp::Index,
            [self.as_source(), bytes.index(), Source::Constant(Type::U32, 1)],
        )
    }

    /// The same address, as a pointer to a `U`.
    #[track_caller]
    pub fn cast<U: Data>(self) -> Ptr<U, S> {
        Kernel::current().compute(ScalarOp::Copy, [self.as_source()])
    }

    /// The address, as an integer.
    #[track_caller]
    pub fn addr(self) -> Reg<S::Bits> {
        Kernel::current().compute(ScalarOp::Copy, [self.as_source()])
    }

    /// Overwrites the pointer.
    #[track_caller]
    pub fn set(self, other: Self) {
        Kernel::current().draft().push(
            Op::Compute(ScalarOp::Copy),
            [self.as_source(), other.as_source()],
            Site::caller(),
        );
    }
}

impl<B: Data> Reg<B> {
    /// Says that this integer is the address of a `T` in the space `S`.
    #[track_caller]
    pub fn as_ptr<T: Data, S: StateSpace<Bits = B>>(self) -> Ptr<T, S> {
        Kernel::current().compute(ScalarOp::Copy, [self.as_source()])
    }
}

impl<T: Data, S: StateSpace, I: PointerIndex> Add<I> for Ptr<T, S> {
    type Output = Self;

    #[track_caller]
    fn add(self, index: I) -> Self {
        Kernel::current()
            .compute(ScalarOp::Index, [self.as_source(), index.index(), Self::stride()])
    }
}

impl<T: Data, S: StateSpace, I: PointerIndex> AddAssign<I> for Ptr<T, S> {
    #[track_caller]
    fn add_assign(&mut self, index: I) {
        let operands = [self.as_source(), self.as_source(), index.index(), Self::stride()];
        Kernel::current().draft().push(Op::Compute(ScalarOp::Index), operands, Site::caller());
    }
}
