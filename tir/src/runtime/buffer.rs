//! Typed arrays in a device's memory, and tensor maps of them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;
use ptx_table::tensor_map::{Im2colMap, TensorMap};

use super::driver::{Command, Driver, Facts, TensorMapBytes};
use super::extent::Extent;
use super::{BufferElement, Error, Result};

/// Memory that stays valid while anything refers to it.
pub struct Allocation {
    pub(super) driver: Arc<dyn Driver>,
    pub(super) address: u64,
    /// What frees the memory, where that is not our job.
    pub(super) owner: Option<Box<dyn Send + Sync>>,
    /// A stream on which the owner uses the memory, and with which our work must be ordered.
    pub(super) home: Option<Arc<dyn Driver>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A launch may still be using it. An error here is sticky, and the next call reports it.
        self.driver.synchronize_all_streams().ok();
        if self.owner.is_none() {
            self.driver.free(self.address);
        }
    }
}

/// `len` zeros in the host's memory. Where `vec!` would abort the process, this is an error.
pub(super) fn host_zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>()) as u64;
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::Device(format!("the host has no memory for {bytes} bytes")))
}

/// An array in a device's memory. As an argument, it is a pointer to its first element.
///
/// It is a handle: a clone or a [slice](Self::slice) names the same memory, which is freed once no
/// handle, prepared call or graph refers to it.
#[derive(Clone)]
pub struct Buffer<T> {
    pub(super) allocation: Arc<Allocation>,
    extent: Extent,
    element: PhantomData<T>,
}

impl<T: BufferElement> Buffer<T> {
    pub(super) fn new(allocation: Allocation, len: usize) -> Self {
        let extent = Extent::of::<T>(allocation.address, len);
        Self { allocation: Arc::new(allocation), extent, element: PhantomData }
    }

    pub(super) fn zeros(driver: &Arc<dyn Driver>, len: usize) -> Result<Self> {
        let address = driver.allocate(len.saturating_mul(size_of::<T>()))?;
        Ok(Self::new(Allocation { driver: driver.clone(), address, owner: None, home: None }, len))
    }

    fn view<U>(&self, extent: Extent) -> Buffer<U> {
        Buffer { allocation: self.allocation.clone(), extent, element: PhantomData }
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.extent.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.extent.len == 0
    }

    /// The device address of its first element.
    pub fn address(&self) -> u64 {
        self.extent.address
    }

    /// Waits for the device, and copies the elements to the host.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut values = host_zeros::<T::Stored>(self.extent.len)?;
        self.allocation.driver.read(self.extent.address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(T::from_stored(values))
    }

    /// Waits for the device, and replaces all the elements.
    pub fn write(&self, values: &[T]) -> Result<()> {
        self.require_length(values.len())?;
        // Elements may need converting, which must not take a second copy of them all.
        const PIECE_BYTES: usize = 16 << 20;
        let addresses = (self.extent.address..).step_by(PIECE_BYTES);
        for (piece, address) in values.chunks(PIECE_BYTES / size_of::<T>()).zip(addresses) {
            self.allocation.driver.write(address, bytemuck::cast_slice(&T::to_stored(piece)?))?;
        }
        Ok(())
    }

    fn require_length(&self, len: usize) -> Result<()> {
        if len == self.extent.len {
            return Ok(());
        }
        Err(Error::Argument(format!(
            "cannot copy {len} elements to a buffer of {}",
            self.extent.len
        )))
    }

    /// Some of the elements, as a buffer that shares their memory. On the simulator, a kernel that
    /// is given a slice faults if it goes outside it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(self.view(self.extent.slice(range)?))
    }

    /// The same memory as a buffer of `U`, whose size must divide its address and its bytes.
    pub fn cast<U: BufferElement>(&self) -> Result<Buffer<U>> {
        Ok(self.view(self.extent.cast::<U>()?))
    }

    /// The argument for a [`TensorMapPtr`](crate::TensorMapPtr): `map`, over a tensor that starts
    /// at this buffer's first element. It is validated here, the same way on every device.
    pub fn tensor_map(&self, map: &TensorMap) -> Result<EncodedTensorMap> {
        let bytes = self.extent.encode(map, &*self.allocation.driver)?;
        Ok(EncodedTensorMap { bytes, allocation: self.allocation.clone() })
    }

    /// As [`tensor_map`](Self::tensor_map), for the `im2col` modes of a copy.
    pub fn im2col_map(&self, map: &Im2colMap) -> Result<EncodedTensorMap> {
        map.validate(self.extent.address)?;
        self.extent.require_room_for_map(map.extent())?;
        let bytes = self.allocation.driver.encode_im2col(map, self.extent.address)?;
        Ok(EncodedTensorMap { bytes, allocation: self.allocation.clone() })
    }

    /// The command that copies this buffer to `to` on `device`, if there is anything to copy.
    pub(super) fn copy_to(&self, to: &Self, device: &Facts) -> Result<Option<Command>> {
        device.require_own(self.allocation.driver.facts().identity, "the copy's source")?;
        device.require_own(to.allocation.driver.facts().identity, "the copy's destination")?;
        to.require_length(self.extent.len)?;
        let from = self.extent.address;
        let to = to.extent.address;
        let bytes = self.extent.bytes();
        if from.abs_diff(to) < bytes as u64 {
            return Err(Error::Argument("the copy's source and destination overlap".to_owned()));
        }
        Ok((bytes > 0).then_some(Command::Copy { from, to, bytes }))
    }
}

impl<T: BufferElement> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer([{}; {}] at {:#x})", T::TYPE, self.extent.len, self.extent.address)
    }
}

/// A tensor map that is bound to a buffer, which it keeps alive; see [`Buffer::tensor_map`].
#[derive(Clone)]
pub struct EncodedTensorMap {
    pub(super) bytes: TensorMapBytes,
    pub(super) allocation: Arc<Allocation>,
}

impl fmt::Debug for EncodedTensorMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EncodedTensorMap").finish_non_exhaustive()
    }
}
