//! What a function is called with, and what it returns.

use std::fmt;
use std::sync::Arc;

use ptx_stubs::{B8, B16, B32, B64, B128, Bf16x2, Data, F16x2, bf16, f16};
use ptx_table::{Modifier, Type};

use super::buffer::Allocation;
use super::driver::{Driver, TensorMapBytes};
use super::{Buffer, BufferElement, EncodedTensorMap, Error, Result};
use crate::build::parameters::{Struct, fields};
use crate::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, Ptr, TensorMapPtr, Ue8m0};

/// An argument with its Rust type erased.
pub enum Given {
    Scalar {
        ty: Type,
        /// As [`Memory::format`].
        format: Modifier,
        bits: u64,
    },
    Memory(Memory),
    TensorMap(Box<GivenMap>),
    /// The fields of one parameter of a PTX kernel.
    Aggregate(Vec<Given>),
}

/// An array on some device.
pub struct Memory {
    pub(super) element: Type,
    /// The type as an opcode names it, which for FP8 and FP4 says more than `element`.
    pub(super) format: Modifier,
    pub(super) address: u64,
    pub(super) len: usize,
    pub(super) device: usize,
    /// `None` for memory that is only borrowed for the call.
    pub(super) allocation: Option<Arc<Allocation>>,
}

/// A tensor map of an array on some device.
pub struct GivenMap {
    pub(super) bytes: TensorMapBytes,
    pub(super) device: usize,
    /// `None` for memory that is only borrowed for the call.
    pub(super) allocation: Option<Arc<Allocation>>,
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar { format, .. } => write!(f, "a `{}`", format.text()),
            Self::Memory(memory) => write!(f, "a buffer of `{}`", memory.format.text()),
            Self::TensorMap(_) => f.write_str("a tensor map"),
            Self::Aggregate(_) => f.write_str("an `Aggregate`"),
        }
    }
}

/// A value for one parameter: a number for a [`Reg`](crate::Reg), a [`Buffer`] or one of cudarc's
/// slices for a [`Ptr`](crate::Ptr), or an [`EncodedTensorMap`]. A struct that derives
/// [`Parameters`](trait@crate::Parameters) is the value of all its fields' parameters.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number of a fixed width, a buffer or a tensor map",
    note = "`Device::upload` puts a slice in a buffer"
)]
pub trait Argument {
    /// Appends a value for each of its parameters. Also tells memory that keeps track of its users
    /// that `stream` is one.
    #[doc(hidden)]
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>);
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(
        impl Argument for $ty {
            fn give(&mut self, _: &dyn Driver, given: &mut Vec<Given>) {
                let bits = self.to_raw();
                given.push(Given::Scalar { ty: Self::TYPE, format: Self::MODIFIER, bits });
            }
        }
    )*};
}

scalars!(bool, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64);
scalars!(B8, B16, B32, B64, B128, F16x2, Bf16x2);
scalars!(E4m3, E5m2, Ue8m0, E4m3x2, E5m2x2, E2m1x2);
#[cfg(feature = "half")]
scalars!(half::f16, half::bf16);

impl<T: BufferElement> Argument for &Buffer<T> {
    fn give(&mut self, _: &dyn Driver, given: &mut Vec<Given>) {
        given.push(Given::Memory(Memory {
            element: T::TYPE,
            format: T::MODIFIER,
            address: self.address(),
            len: self.len(),
            device: self.allocation.driver.facts().identity,
            allocation: Some(self.allocation.clone()),
        }));
    }
}

impl Argument for &EncodedTensorMap {
    fn give(&mut self, _: &dyn Driver, given: &mut Vec<Given>) {
        given.push(Given::TensorMap(Box::new(GivenMap {
            bytes: self.bytes,
            device: self.allocation.driver.facts().identity,
            allocation: Some(self.allocation.clone()),
        })));
    }
}

impl Argument for Box<dyn Argument + '_> {
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
        (**self).give(stream, given);
    }
}

#[diagnostic::do_not_recommend]
impl<S: Struct> Argument for S {
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
        self.each_field(&mut |field| field.give(stream, given));
    }
}

fields! {
    [T: BufferElement] &Buffer<T> => Ptr<T>;
    [] &EncodedTensorMap => TensorMapPtr;
}

/// All of a call's arguments: a tuple, a lone [`Argument`], or a `Vec` of them, which can hold
/// `Box<dyn Argument>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an argument, or a tuple of arguments",
    note = "each is a number of a fixed width, a reference to a buffer or a tensor map, or a struct with `#[derive(Parameters)]`"
)]
pub trait Arguments {
    #[doc(hidden)]
    fn give_all(&mut self, stream: &dyn Driver) -> Vec<Given>;
}

impl<A: Argument> Arguments for A {
    fn give_all(&mut self, stream: &dyn Driver) -> Vec<Given> {
        let mut given = Vec::with_capacity(1);
        self.give(stream, &mut given);
        given
    }
}

impl<A: Argument> Arguments for Vec<A> {
    fn give_all(&mut self, stream: &dyn Driver) -> Vec<Given> {
        let mut given = Vec::with_capacity(self.len());
        self.iter_mut().for_each(|argument| argument.give(stream, &mut given));
        given
    }
}

impl Arguments for () {
    fn give_all(&mut self, _: &dyn Driver) -> Vec<Given> {
        Vec::new()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_value:ident $($name:ident $value:ident)*) => {
        impl<$first: Argument, $($name: Argument),*> Arguments for ($first, $($name,)*) {
            fn give_all(&mut self, stream: &dyn Driver) -> Vec<Given> {
                let ($first_value, $($value,)*) = self;
                let mut given = Vec::with_capacity([stringify!($first), $(stringify!($name)),*].len());
                $first_value.give(stream, &mut given);
                $($value.give(stream, &mut given);)*
                given
            }
        }

        tuples!($($name $value)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);

/// What a function's host part returned.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Results(pub(super) Vec<(Type, u64)>);

impl Results {
    /// The result at `index`, which must be a `T`. A `bool` is read as a `u8`, and a pointer as a `u64`.
    pub fn get<T: BufferElement>(&self, index: usize) -> Result<T> {
        let message = match self.0.get(index) {
            Some(&(ty, bits)) if ty == T::TYPE || (ty, T::TYPE) == (Type::Pred, Type::U8) => {
                let stored = bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()]);
                return Ok(T::from_stored(vec![stored])[0]);
            }
            Some((ty, _)) => format!("result {index} is a `{ty}`, not a `{}`", T::TYPE),
            None => format!("there is no result {index}; the function returns {}", self.0.len()),
        };
        Err(Error::Argument(message))
    }
}
