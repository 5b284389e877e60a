//! Refusals of shapes that a kernel cannot take.

use std::ops::Range;

use tir::runtime::{BufferElement, Error, Result, Span};

/// Refuses the call with `reason` unless `holds`.
pub(crate) fn require(holds: bool, reason: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Argument(reason())) }
}

/// Refuses an array that has fewer than `len` elements.
pub(crate) fn require_len<T: BufferElement>(name: &str, array: &Span<T>, len: u64) -> Result<()> {
    let given = array.len();
    require(given as u64 >= len, || {
        format!("`{name}` has {given} elements, but this shape needs {len}")
    })
}

/// The bytes of an array that a call reads or writes.
pub(crate) struct Extent {
    name: &'static str,
    bytes: Range<u64>,
}

impl Extent {
    /// The first `len` elements of `array`. It refuses an array that has fewer.
    pub fn of<T: BufferElement>(name: &'static str, array: &Span<T>, len: u64) -> Result<Self> {
        require_len(name, array, len)?;
        let start = array.address();
        Ok(Self { name, bytes: start..start + len * size_of::<T>() as u64 })
    }

    /// Refuses a result that shares a byte with any of `others`, since blocks run in any order.
    pub fn require_apart(&self, others: &[Self]) -> Result<()> {
        others.iter().try_for_each(|other| {
            let shared =
                self.bytes.start.max(other.bytes.start)..self.bytes.end.min(other.bytes.end);
            require(shared.is_empty(), || format!("`{}` overlaps `{}`", self.name, other.name))
        })
    }
}
