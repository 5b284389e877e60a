//! Refusals of shapes that a kernel cannot take.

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
