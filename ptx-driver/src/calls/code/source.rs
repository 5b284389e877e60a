//! Reads the image that a loader is given.

use std::ffi::CStr;
use std::slice;

use crate::calls::memory::is_mapped;
use crate::image::{FORMATS, Image, damaged};
use crate::prelude::*;

/// Starts what nvcc puts in a host program: this, a version, and a pointer to the fatbin.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// Text may end before a magic number would, so no byte is read until those before it match.
fn starts_with(start: In<u8>, magic: [u8; 4]) -> bool {
    (0..magic.len()).all(|at| start.at(at).ok() == Some(magic[at]))
}

impl Image {
    /// From memory, where an image comes with no length but that which its own header gives.
    pub(super) fn at(mut start: In<u8>) -> Outcome<Self> {
        if starts_with(start, WRAPPER_MAGIC) {
            // SAFETY: the second word of a wrapper is its pointer.
            start = unsafe { In::<In<u8>>::new(start.as_ptr().cast()) }.at(1)?;
        }
        require(!start.is_null(), CUDA_ERROR_INVALID_VALUE)?;
        let length = match FORMATS.iter().find(|format| starts_with(start, format.magic)) {
            Some(format) => (format.length)(&start.take(format.header_bytes)?)?,
            // SAFETY: an image of no other format is text that ends in a NUL.
            None => unsafe { CStr::from_ptr(start.as_ptr().cast()) }.count_bytes(),
        };
        if !is_mapped(start.as_ptr() as u64, length as u64) {
            return Err(damaged("its header is wrong").into());
        }
        // SAFETY: the caller passes a whole image, and the process has these bytes.
        Ok(Self::parse(unsafe { slice::from_raw_parts(start.as_ptr(), length) })?)
    }

    pub(super) fn in_file(path: &Text) -> Outcome<Self> {
        Ok(Self::parse(&path.read_file()?)?)
    }
}
