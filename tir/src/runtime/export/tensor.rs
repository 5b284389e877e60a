//! A caller's tensors.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ptx_table::Modifier;

use super::element::{Element, name_of};
use super::place::Location;
use super::{Error, Result};
use crate::library::TileShape;
use crate::runtime::argument::{Given, Memory};
use crate::runtime::buffer::Allocation;
use crate::runtime::driver::Driver;
use crate::runtime::{Argument, Array, ArrayMut, BufferElement, SpanMap, Stream};

/// A tensor as the caller describes it, which may make no sense.
pub(super) struct Described {
    pub location: Location,
    /// Zero if its data is null, whatever its offset.
    pub address: u64,
    /// As [`Element::code`].
    pub code: u32,
    pub shape: Vec<i64>,
    /// `None` if it is dense.
    pub strides: Option<Vec<i64>>,
}

/// The `rank` sizes and strides at these addresses, unless there can be none.
///
/// # Safety
///
/// Each pointer is null, or is to `rank` integers.
#[expect(unsafe_code, reason = "the arrays are C's")]
pub(super) unsafe fn read_axes(
    rank: i32,
    shape: *const i64,
    strides: *const i64,
) -> Option<(Vec<i64>, Option<Vec<i64>>)> {
    let rank = usize::try_from(rank).ok()?;
    let read = |at: *const i64| {
        // SAFETY: the pointer is not null, so the caller vouches for it.
        (!at.is_null()).then(|| unsafe { std::slice::from_raw_parts(at, rank) }.to_vec())
    };
    let shape = if rank == 0 { Vec::new() } else { read(shape)? };
    Some((shape, read(strides)))
}

/// A tensor that kernels can reach.
pub struct Tensor {
    name: String,
    element: &'static Element,
    shape: Vec<u64>,
    /// An axis along which there is no step has the stride that it would in a dense tensor.
    strides: Vec<u64>,
    /// The elements from its first to its last, with those that lie between.
    extent: u64,
    pub(super) address: u64,
    /// Its copy on the simulator. A GPU's memory is only borrowed.
    pub(super) allocation: Option<Arc<Allocation>>,
}

fn dense_strides(shape: &[u64]) -> Vec<u64> {
    let inside = |axis: usize| shape[axis + 1..].iter().copied().fold(1, u64::saturating_mul);
    (0..shape.len()).map(inside).collect()
}

impl Tensor {
    pub(super) fn new(name: &str, described: Described) -> Result<Self> {
        let Described { address, code, shape: sizes, strides: given, location: _ } = described;
        let refuse = |reason: String| Err(Error::of_value(format!("`{name}` {reason}")));
        let Some(element) = Element::with_code(code) else {
            let [kind, bits, ..] = code.to_le_bytes();
            return Err(Error::of_type(format!(
                "`{name}` has elements that no kernel takes: DLPack's type {kind}, of {bits} bits"
            )));
        };
        let Ok(shape) = sizes.iter().map(|&size| size.try_into()).collect::<Result<Vec<u64>, _>>()
        else {
            return refuse(format!("has a negative size: its shape is {sizes:?}"));
        };
        let mut strides = dense_strides(&shape);
        let name = name.to_owned();
        if shape.contains(&0) {
            return Ok(Self {
                name,
                element,
                shape,
                strides,
                extent: 0,
                address: 0,
                allocation: None,
            });
        }
        let given = given.unwrap_or_default();
        for (axis, &stride) in given.iter().enumerate().filter(|&(axis, _)| shape[axis] > 1) {
            let Ok(stride) = stride.try_into() else {
                return refuse(format!("has a negative stride: its strides are {given:?}"));
            };
            strides[axis] = stride;
        }
        let steps = shape.iter().zip(&strides).map(|(size, &step)| (size - 1).saturating_mul(step));
        let extent = steps.fold(1, u64::saturating_add);
        let bytes = element.bytes();
        if address == 0 {
            return refuse("has elements, but its data is null".to_owned());
        }
        if extent.saturating_mul(bytes).saturating_add(address) > i64::MAX.cast_unsigned() {
            return refuse(format!("does not fit in memory: its shape is {shape:?}"));
        }
        if !address.is_multiple_of(bytes) {
            return refuse(format!("is not aligned to the {bytes} bytes of its elements"));
        }
        Ok(Self { name, element, shape, strides, extent, address, allocation: None })
    }

    /// The bytes from its first element to the end of its last.
    pub(super) fn bytes(&self) -> u64 {
        self.extent * self.element.bytes()
    }

    /// It as an argument of a call on `stream`.
    pub(super) fn memory(&self, stream: &dyn Driver) -> Memory {
        Memory {
            element: self.element.ty,
            format: self.element.format,
            address: self.address,
            len: self.extent as usize,
            device: stream.facts().identity,
            allocation: self.allocation.clone(),
        }
    }

    pub(super) fn require_dense(&self) -> Result<()> {
        let Self { name, shape, strides, .. } = self;
        if *strides == dense_strides(shape) {
            return Ok(());
        }
        Err(Error::of_value(format!(
            "`{name}` must be contiguous, but has the shape {shape:?} with the strides {strides:?}"
        )))
    }

    /// The error for a tensor that should have had one of these types.
    pub(super) fn mistyped(&self, wanted: &[Modifier]) -> Error {
        let wanted = Vec::from_iter(wanted.iter().map(|&format| name_of(format))).join(" or ");
        let Self { name, element, .. } = self;
        Error::of_type(format!("`{name}` must be a tensor of {wanted}, not of {}", element.name))
    }
}

/// A tensor that the caller has lent to an exported function. Its errors name the argument.
///
/// Its sizes and strides are counted in elements, with the outermost first, as in PyTorch.
#[derive(Clone, Copy)]
pub struct TensorView<'a> {
    tensor: &'a Tensor,
    stream: &'a Stream,
}

impl<'a> TensorView<'a> {
    pub(super) fn new(tensor: &'a Tensor, stream: &'a Stream) -> Self {
        Self { tensor, stream }
    }

    /// The name of its parameter.
    pub fn name(self) -> &'a str {
        &self.tensor.name
    }

    /// The stream of the call.
    pub fn stream(self) -> &'a Stream {
        self.stream
    }

    /// Its size along each axis.
    pub fn shape(self) -> &'a [u64] {
        &self.tensor.shape
    }

    /// The distance between neighbours along each axis. It is never negative.
    pub fn strides(self) -> &'a [u64] {
        &self.tensor.strides
    }

    /// Its sizes, if it has `N` axes and each size fits.
    pub fn sizes<const N: usize>(self) -> Result<[u32; N]> {
        let Tensor { name, shape, .. } = self.tensor;
        let refuse = |need: String| {
            Error::of_value(format!("`{name}` must have {need}, but has the shape {shape:?}"))
        };
        let sizes: Result<Vec<u32>, _> = shape.iter().map(|&size| size.try_into()).collect();
        let sizes = sizes.map_err(|_| refuse("sizes below 2^32".to_owned()))?;
        let axes = if N == 1 { "dimension" } else { "dimensions" };
        sizes.try_into().map_err(|_| refuse(format!("{N} {axes}")))
    }

    /// How many elements it has, if that fits a `T`.
    pub fn count<T: TryFrom<u64>>(self) -> Result<T> {
        let count = self.shape().iter().copied().fold(1, u64::saturating_mul);
        let refusal =
            |_| Error::of_value(format!("`{}` has too many elements: {count}", self.name()));
        count.try_into().map_err(refusal)
    }

    /// Refuses any other shape.
    pub fn require_shape<T: Copy + Into<u64>>(self, wanted: &[T]) -> Result<()> {
        let Tensor { name, shape, .. } = self.tensor;
        let wanted = Vec::from_iter(wanted.iter().map(|&size| size.into()));
        if *shape == wanted {
            return Ok(());
        }
        Err(Error::of_value(format!("`{name}` must have the shape {wanted:?}, not {shape:?}")))
    }

    /// Whether its elements are `T`s. A tensor of `bool` counts as one of `u8`.
    pub fn is<T: BufferElement>(self) -> bool {
        self.tensor.element.format == T::MODIFIER
    }

    /// The error for a tensor whose elements should have had one of these types, such as
    /// `Modifier::F16`.
    pub fn wrong_type(self, wanted: &[Modifier]) -> Error {
        self.tensor.mistyped(wanted)
    }

    /// Its elements, as an argument for a pointer. They must be `T`s, and contiguous.
    pub fn array<T: BufferElement>(self) -> Result<impl ArrayMut<T> + Copy + 'a> {
        let array = self.strided()?;
        self.tensor.require_dense().map(|()| array)
    }

    /// As [`array`](Self::array), for a kernel that is also given the [`strides`](Self::strides).
    /// The array reaches from the first element to the last.
    pub fn strided<T: BufferElement>(self) -> Result<impl ArrayMut<T> + Copy + 'a> {
        // Other libraries often hold FP8 and FP4 in plain bytes.
        let is_stored = self.tensor.element.format == Modifier::of_type(T::TYPE);
        if !self.is::<T>() && !is_stored {
            return Err(self.wrong_type(&[T::MODIFIER]));
        }
        Ok(Elements { tensor: self.tensor, element: PhantomData::<T> })
    }

    /// The map that copies such tiles from and to it. Its last axis is a tile's columns, and must be
    /// contiguous. The axis before that is a tile's rows. All but the last may be padded.
    ///
    /// A kernel must give a coordinate for each axis, so check their number with [`sizes`](Self::sizes).
    pub fn tensor_map<T: BufferElement>(self, tile: TileShape<T>) -> Result<SpanMap<'a>> {
        let Tensor { name, shape, strides, extent, .. } = self.tensor;
        let span = self.stream.span(self.strided::<T>()?)?;
        let refuse = |reason: &dyn fmt::Display| {
            Error::of_value(format!(
                "`{name}`, with the shape {shape:?} and the strides {strides:?}, \
                 cannot have a tensor map: {reason}"
            ))
        };
        if strides.last() != Some(&1) {
            return Err(refuse(&"it needs a last dimension that is contiguous"));
        }
        // A map of one dimension would copy one row, and the kernel would wait for ever for the rest.
        if shape.len() == 1 && tile.rows() > 1 {
            return Err(refuse(&format!("it needs a dimension for a tile's {} rows", tile.rows())));
        }
        // Even an axis with no step needs a stride of whole 16 bytes.
        let stride =
            |(&size, &stride)| if size == 1 { extent.next_multiple_of(16) } else { stride };
        let outer = Vec::from_iter(shape.iter().zip(strides).rev().skip(1).map(stride));
        let extents = Vec::from_iter(shape.iter().rev().copied());
        span.tensor_map(&tile.tensor_map(&extents, &outer)).map_err(|error| refuse(&error))
    }
}

impl fmt::Debug for TensorView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tensor { name, element, shape, .. } = self.tensor;
        write!(f, "TensorView({name}: {}{shape:?})", element.name)
    }
}

/// A tensor whose elements are known to be `T`s.
#[derive(Clone, Copy)]
struct Elements<'a, T> {
    tensor: &'a Tensor,
    element: PhantomData<T>,
}

impl<T: BufferElement> Argument for Elements<'_, T> {
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
        given.push(Given::Memory(Memory { format: T::MODIFIER, ..self.tensor.memory(stream) }));
    }
}

impl<T: BufferElement> Array<T> for Elements<'_, T> {}
impl<T: BufferElement> ArrayMut<T> for Elements<'_, T> {}
