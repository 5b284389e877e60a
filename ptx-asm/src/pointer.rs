//! Pointers, typed by what they point to and by their state space.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Add, AddAssign};

use ptx_typing::{Term, class};

use crate::Value;
use crate::value::values;

/// A state space, as a type. The generic space has none, since a raw pointer is a generic address.
pub trait StateSpace {
    /// The integer that holds an address in it.
    type Bits: Value;

    #[doc(hidden)]
    type Class: Term;

    /// Whether an address counts columns, and not bytes.
    #[doc(hidden)]
    const COUNTS_COLUMNS: bool;
}

macro_rules! spaces {
    ($($(#[$doc:meta])* $name:ident: $bits:ty, $class:ident, columns $columns:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl StateSpace for $name {
            type Bits = $bits;
            type Class = class::$class;
            const COUNTS_COLUMNS: bool = $columns;
        }
    )*};
}

spaces! {
    /// Device memory.
    Global: u64, GlobalPointer, columns false;
    /// The executing block's shared memory.
    Shared: u32, SharedPointer, columns false;
    /// The shared memory of any block in the cluster.
    SharedCluster: u32, SharedClusterPointer, columns false;
    /// A thread's private memory.
    Local: u64, LocalPointer, columns false;
    /// Read-only constant memory.
    Const: u64, ConstPointer, columns false;
    /// Kernel parameters.
    Param: u64, ParamPointer, columns false;
    /// The tensor memory of `tcgen05`.
    Tensor: u32, TensorPointer, columns true;
}

/// The address of a `T` in the state space `S`. A global one can be a kernel's parameter.
///
/// `pointer + n` moves by `n` elements. The index is widened before it is multiplied, so a byte
/// offset never wraps at 2³¹. In tensor memory an element is a column.
#[repr(transparent)]
pub struct Ptr<T, S: StateSpace = Global>(S::Bits, PhantomData<*mut T>);

values! {
    [T, S: StateSpace] Ptr<T, S>: S::Class = Self::from_addr(S::Bits::ZERO),
        |value| value.0.to_raw(),
        |raw| Self::from_addr(S::Bits::from_raw(raw));
}

impl<T, S: StateSpace> Clone for Ptr<T, S> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, S: StateSpace> Copy for Ptr<T, S> {}

impl<T, S: StateSpace> fmt::Debug for Ptr<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.to_raw())
    }
}

/// A count of elements or of bytes: an integer of 32 or 64 bits.
pub trait PointerIndex: Copy {
    #[doc(hidden)]
    fn widened(self) -> u64;
}

macro_rules! indices {
    ($($ty:ty),*) => {$(
        impl PointerIndex for $ty {
            #[inline(always)]
            fn widened(self) -> u64 {
                self as u64
            }
        }
    )*};
}

indices!(u32, i32, u64, i64, usize, isize);

impl<T, S: StateSpace> Ptr<T, S> {
    /// Says that this integer is the address of a `T` in the space `S`.
    #[inline(always)]
    pub const fn from_addr(address: S::Bits) -> Self {
        Self(address, PhantomData)
    }

    /// The address, as an integer.
    #[inline(always)]
    pub const fn addr(self) -> S::Bits {
        self.0
    }

    /// The same address, as a pointer to a `U`.
    #[inline(always)]
    pub const fn cast<U>(self) -> Ptr<U, S> {
        Ptr::from_addr(self.0)
    }

    /// The pointer `bytes` bytes on.
    #[inline(always)]
    #[must_use]
    pub fn byte_add(self, bytes: impl PointerIndex) -> Self {
        self.moved(bytes.widened(), 1)
    }

    /// A narrow address is computed narrowly. LLVM would otherwise truncate a 64-bit product that a
    /// global pointer shares, and ptxas could then fuse it with neither addition.
    #[inline(always)]
    fn moved(self, index: u64, step: u64) -> Self {
        let address = self.to_raw();
        Self::from_raw(match size_of::<S::Bits>() {
            4 => (address as u32).wrapping_add((index as u32).wrapping_mul(step as u32)).into(),
            _ => (address as u64).wrapping_add(index.wrapping_mul(step)).into(),
        })
    }
}

impl<T, S: StateSpace, I: PointerIndex> Add<I> for Ptr<T, S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, index: I) -> Self {
        let step = if S::COUNTS_COLUMNS { 1 } else { size_of::<T>() as u64 };
        self.moved(index.widened(), step)
    }
}

impl<T, S: StateSpace, I: PointerIndex> AddAssign<I> for Ptr<T, S> {
    #[inline(always)]
    fn add_assign(&mut self, index: I) {
        *self = *self + index;
    }
}

macro_rules! conversions {
    ($($space:ident: $word:ident,)*) => {$(
        impl<T> Ptr<T, $space> {
            /// The same memory's address in this space. It has a meaning only if `pointer` is in it.
            #[inline(always)]
            pub fn from_generic(pointer: *const T) -> Self {
                let address: u64;
                // SAFETY: It only computes an address.
                unsafe { crate::ptx!(cvta.to.$word.u64 address, pointer) };
                Self::from_raw(address.into())
            }

            /// The same memory's generic address, through which Rust can read and write it.
            #[inline(always)]
            pub fn to_generic(self) -> *mut T {
                let pointer: *mut T;
                // SAFETY: It only computes an address.
                unsafe { crate::ptx!(cvta.$word.u64 pointer, self.to_raw() as u64) };
                pointer
            }
        }
    )*};
}

conversions! {
    Global: global,
    Shared: shared,
    Local: local,
}
