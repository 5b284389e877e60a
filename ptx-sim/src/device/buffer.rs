//! Device memory, by typed buffer or by address.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::Device;
use crate::memory::{Allocation, Heap};
use crate::{Error, limits};

/// A handle to an array in a device's memory. As a kernel's argument, it is its address.
#[derive(Debug, PartialEq, Eq)]
pub struct Buffer<T> {
    pub(super) address: u64,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Buffer<T> {}

impl<T> Buffer<T> {
    /// Its generic and global address, which never changes and is a multiple of any alignment.
    pub fn address(self) -> u64 {
        self.address
    }

    /// How many elements it has.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub(super) fn at(address: u64, len: usize) -> Self {
        Self { address, len, element: PhantomData }
    }
}

impl Device {
    /// A buffer of `len` zeros.
    pub fn allocate<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>, Error> {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        Ok(Buffer::at(self.insert(bytes, None, false)?, len))
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Pod>(&mut self, values: &[T]) -> Result<Buffer<T>, Error> {
        let buffer = self.allocate(values.len())?;
        self.write(buffer, values)?;
        Ok(buffer)
    }

    /// A copy of a buffer's elements. It faults as [`bytes`](Self::bytes) does.
    pub fn read<T: Pod>(&self, buffer: Buffer<T>) -> Result<Vec<T>, Error> {
        let bytes = self.bytes(buffer.address, buffer.len * size_of::<T>())?;
        let mut values = bytemuck::try_zeroed_vec(buffer.len)
            .map_err(|()| Error::OutOfMemory(bytes.len() as u64))?;
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values)
    }

    /// Replaces a buffer's first elements.
    pub fn write<T: Pod>(&mut self, buffer: Buffer<T>, values: &[T]) -> Result<(), Error> {
        self.write_bytes(buffer.address, bytemuck::cast_slice(values))
    }

    /// The `len` bytes at `address`, which must be in one allocation.
    ///
    /// What the host reads is a result. So if a kernel has left an undefined bit among them, this
    /// gives a fault, whose place is that of the store.
    pub fn bytes(&self, address: u64, len: usize) -> Result<&[u8], Error> {
        let (_, allocation, offset) = self.find(address, len)?;
        if self.options.checks
            && let Some((at, byte)) = allocation.undefined.within(offset..offset + len).next()
        {
            let location = self.heap.describe(address + (at - offset) as u64);
            return Err(Error::Fault(Box::new(byte.fault(&location))));
        }
        Ok(&allocation.bytes[offset..][..len])
    }

    /// The same bytes, to change. The host can read them too, so it faults as [`bytes`](Self::bytes)
    /// does; [`write_bytes`](Self::write_bytes) replaces undefined bytes.
    pub fn bytes_mut(&mut self, address: u64, len: usize) -> Result<&mut [u8], Error> {
        self.bytes(address, len)?;
        self.bytes_to_replace(address, len)
    }

    /// They count as defined from then on.
    fn bytes_to_replace(&mut self, address: u64, len: usize) -> Result<&mut [u8], Error> {
        let (slot, _, offset) = self.find(address, len)?;
        let allocation = self.heap.slot_mut(slot).expect("the allocation was just found");
        allocation.undefined.define(offset..offset + len);
        Ok(&mut allocation.bytes[offset..][..len])
    }

    /// Replaces the bytes at `address`.
    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.bytes_to_replace(address, bytes.len()).map(|target| target.copy_from_slice(bytes))
    }

    /// Copies `len` bytes within the device. The two ranges may overlap. Undefined bits stay so.
    pub fn copy(&mut self, to: u64, from: u64, len: usize) -> Result<(), Error> {
        let (source_slot, _, source) = self.find(from, len)?;
        let (target_slot, _, target) = self.find(to, len)?;
        self.heap.copy((target_slot, target), (source_slot, source), len);
        Ok(())
    }

    /// Frees the allocation that starts at `address`. A kernel that still uses it faults.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        match self.heap.remove(address) {
            Some(_) => Ok(()),
            None => Err(Error::Address(format!("cannot free {}", self.heap.describe(address)))),
        }
    }

    /// Gives the allocation that holds `address` a name for faults to use.
    pub fn set_name(&mut self, address: u64, name: &str) -> Result<(), Error> {
        let (slot, ..) = self.find(address, 0)?;
        self.heap.slot_mut(slot).into_iter().for_each(|own| own.name = Some(name.to_owned()));
        Ok(())
    }

    /// The addresses of the allocation that `address` is in, or has strayed from.
    #[doc(hidden)]
    pub fn allocation_near(&self, address: u64) -> Option<Range<u64>> {
        let (slot, offset) = Heap::split(address);
        let size = self.heap.slot(slot)?.bytes.len() as u64;
        let start = address.wrapping_add_signed(-offset);
        Some(start..start + size)
    }

    /// As [`bytes`](Self::bytes), whether they are defined or not.
    #[doc(hidden)]
    pub fn raw_bytes(&self, address: u64, len: usize) -> Result<&[u8], Error> {
        self.find(address, len).map(|(_, allocation, offset)| &allocation.bytes[offset..][..len])
    }

    /// Says where `address` is, as a fault would.
    #[doc(hidden)]
    pub fn describe(&self, address: u64) -> String {
        self.heap.describe(address)
    }

    /// The bytes of all allocations.
    #[doc(hidden)]
    pub fn used_bytes(&self) -> u64 {
        self.heap.used
    }

    /// Puts `size` zeros in place of the allocation that starts at `address`.
    #[doc(hidden)]
    pub fn reallocate(&mut self, address: u64, size: u64, name: Option<&str>) -> Result<(), Error> {
        let allocation = self.zeros(size, name, false)?;
        self.replace(address, allocation)
    }

    fn replace(&mut self, address: u64, new: Allocation) -> Result<(), Error> {
        let size = new.bytes.len() as u64;
        let (slot, offset) = Heap::split(address);
        let Some(old) = self.heap.slot_mut(slot).filter(|_| offset == 0) else {
            return Err(Error::Address(format!("no buffer can start at {address:#x}")));
        };
        let old = std::mem::replace(old, new);
        self.heap.used = self.heap.used + size - old.bytes.len() as u64;
        Ok(())
    }

    fn find(&self, address: u64, len: usize) -> Result<(usize, &Allocation, usize), Error> {
        self.heap.find(address, len).ok_or_else(|| {
            Error::Address(format!("no room for {len} bytes at {}", self.heap.describe(address)))
        })
    }

    pub(crate) fn require_room(&self, bytes: u64) -> Result<(), Error> {
        let total = self.heap.used.saturating_add(bytes);
        limits::check("bytes of device memory", total, limits::MEMORY_BYTES)
    }

    pub(crate) fn insert(
        &mut self,
        size: u64,
        name: Option<&str>,
        is_constant: bool,
    ) -> Result<u64, Error> {
        let allocation = self.zeros(size, name, is_constant)?;
        let Some(at) = self.places.iter().position(|(placed, _)| Some(&**placed) == name) else {
            return Ok(self.heap.insert(allocation));
        };
        let (_, address) = self.places.remove(at);
        self.replace(address, allocation).map(|()| address)
    }

    fn zeros(&self, size: u64, name: Option<&str>, is_constant: bool) -> Result<Allocation, Error> {
        self.require_room(size)?;
        let zeros = usize::try_from(size).ok().and_then(|len| bytemuck::try_zeroed_vec(len).ok());
        let bytes = zeros.ok_or(Error::OutOfMemory(size))?;
        let name = name.map(str::to_owned);
        Ok(Allocation { bytes, name, is_constant, undefined: Default::default() })
    }
}
