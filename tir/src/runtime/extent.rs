//! Where an array's elements are, whoever owns them.

use std::ops::{Bound, RangeBounds};

use ptx_table::tensor_map::TensorMap;

use super::driver::{Driver, TensorMapBytes};
use super::{BufferElement, Error, Result};

/// A run of elements in a device's memory.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub address: u64,
    pub len: usize,
    element_bytes: usize,
}

impl Extent {
    pub fn of<T>(address: u64, len: usize) -> Self {
        Self { address, len, element_bytes: size_of::<T>() }
    }

    pub fn bytes(self) -> usize {
        self.len * self.element_bytes
    }

    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let message = format!("{start}..{end} is not within a buffer of {} elements", self.len);
            return Err(Error::Argument(message));
        }
        let address = self.address + (start * self.element_bytes) as u64;
        Ok(Self { address, len: end - start, ..self })
    }

    pub fn cast<U: BufferElement>(self) -> Result<Self> {
        let address = self.address;
        let bytes = self.bytes();
        let size = size_of::<U>();
        if !address.is_multiple_of(size as u64) || !bytes.is_multiple_of(size) {
            return Err(Error::Argument(format!(
                "{bytes} bytes at {address:#x} are not whole, aligned `{}` elements",
                U::MODIFIER.text()
            )));
        }
        Ok(Self::of::<U>(address, bytes / size))
    }

    /// Validates and encodes `map`, over a tensor that starts at the first element.
    pub fn encode(self, map: &TensorMap, driver: &dyn Driver) -> Result<TensorMapBytes> {
        map.validate(self.address)?;
        self.require_room_for_map(map.extent())?;
        driver.encode(map, self.address)
    }

    pub fn require_room_for_map(self, spanned: u64) -> Result<()> {
        let bytes = self.bytes();
        if spanned <= bytes as u64 {
            return Ok(());
        }
        let message = format!("the tensor map spans {spanned} bytes, but its buffer has {bytes}");
        Err(Error::Argument(message))
    }
}
