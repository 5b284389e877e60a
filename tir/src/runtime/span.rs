//! Arrays of any owner, for a function that takes our buffers and cudarc's slices alike.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::rc::Rc;

use ptx_table::tensor_map::TensorMap;

use super::argument::{Given, GivenMap, Memory};
use super::driver::{Driver, TensorMapBytes};
use super::extent::Extent;
use super::{Argument, Buffer, BufferElement, Result, Stream};
use crate::build::parameters::fields;
use crate::{Ptr, TensorMapPtr};

/// An array of `T` that a kernel may read: a `&Buffer`, a `&Span`, or one of cudarc's slices.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{T}` on a device",
    note = "`Device::upload` puts a slice in a buffer, which is then given as `&buffer`"
)]
pub trait Array<T>: Argument {}

/// An array of `T` that a kernel may write: a `&Buffer`, or one of cudarc's slices by `&mut`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{T}` that a kernel may write",
    note = "a `Buffer` is given as `&buffer`, and a `CudaSlice` as `&mut slice`"
)]
pub trait ArrayMut<T>: Array<T> {}

impl<T: BufferElement> Array<T> for &Buffer<T> {}
impl<T: BufferElement> ArrayMut<T> for &Buffer<T> {}
impl<T: BufferElement> Array<T> for &Span<'_, T> {}

/// The array that a span is part of. It is asked again for each call, because that is how cudarc
/// learns which streams use a slice.
#[derive(Clone)]
struct Owner<'a>(Rc<RefCell<dyn Argument + 'a>>);

impl Owner<'_> {
    fn memory(&self, stream: &dyn Driver) -> Memory {
        let mut given = Vec::with_capacity(1);
        self.0.borrow_mut().give(stream, &mut given);
        let Some(Given::Memory(memory)) = given.pop() else { unreachable!("an `Array` is memory") };
        memory
    }
}

/// A borrowed [`Array`], which can be measured, sliced and mapped whoever owns it. `&span` is an
/// argument for a pointer.
#[derive(Clone)]
pub struct Span<'a, T> {
    owner: Owner<'a>,
    stream: Stream,
    extent: Extent,
    element: PhantomData<T>,
}

impl Stream {
    /// Borrows `array` for calls on this stream. It must belong to the stream's device.
    pub fn span<'a, T: BufferElement>(&self, array: impl Array<T> + 'a) -> Result<Span<'a, T>> {
        let owner = Owner(Rc::new(RefCell::new(array)));
        let memory = owner.memory(&*self.0);
        self.0.facts().require_own(memory.device, "the array")?;
        let extent = Extent::of::<T>(memory.address, memory.len);
        Ok(Span { owner, stream: self.clone(), extent, element: PhantomData })
    }
}

impl<'a, T: BufferElement> Span<'a, T> {
    fn view<U>(&self, extent: Extent) -> Span<'a, U> {
        let owner = self.owner.clone();
        Span { owner, stream: self.stream.clone(), extent, element: PhantomData }
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.extent.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device address of its first element.
    pub fn address(&self) -> u64 {
        self.extent.address
    }

    /// As [`Buffer::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(self.view(self.extent.slice(range)?))
    }

    /// As [`Buffer::cast`].
    pub fn cast<U: BufferElement>(&self) -> Result<Span<'a, U>> {
        Ok(self.view(self.extent.cast::<U>()?))
    }

    /// As [`Buffer::tensor_map`].
    pub fn tensor_map(&self, map: &TensorMap) -> Result<SpanMap<'a>> {
        let bytes = self.extent.encode(map, &*self.stream.0)?;
        Ok(SpanMap { owner: self.owner.clone(), bytes })
    }
}

impl<T: BufferElement> Argument for &Span<'_, T> {
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
        let Extent { address, len, .. } = self.extent;
        given.push(Given::Memory(Memory {
            element: T::TYPE,
            format: T::MODIFIER,
            address,
            len,
            ..self.owner.memory(stream)
        }));
    }
}

impl<T: BufferElement> fmt::Debug for Span<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Span([{}; {}] at {:#x})", T::MODIFIER.text(), self.len(), self.address())
    }
}

/// A tensor map of a [`Span`]. `&map` is an argument for a [`TensorMapPtr`](crate::TensorMapPtr).
#[derive(Clone)]
pub struct SpanMap<'a> {
    owner: Owner<'a>,
    bytes: TensorMapBytes,
}

impl Argument for &SpanMap<'_> {
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
        let Memory { device, allocation, .. } = self.owner.memory(stream);
        given.push(Given::TensorMap(Box::new(GivenMap { bytes: self.bytes, device, allocation })));
    }
}

fields! {
    [T: BufferElement] &Span<'_, T> => Ptr<T>;
    [] &SpanMap<'_> => TensorMapPtr;
}

impl fmt::Debug for SpanMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpanMap").finish_non_exhaustive()
    }
}
