//! The caller's pointers. A null one is an error where the API needs a value.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::prelude::*;

/// Values that the caller passes. Any bits must make a valid `T`.
#[repr(transparent)]
pub(crate) struct In<T>(*const T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// # Safety
    ///
    /// Whatever is read through it is there.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn as_ptr(self) -> *const T {
        self.0
    }
}

impl<T: Copy> In<T> {
    pub fn get(self) -> Outcome<T> {
        self.at(0)
    }

    /// One element of an array, which the reference says is that long.
    pub fn at(self, index: usize) -> Outcome<T> {
        require(!self.is_null(), CUDA_ERROR_INVALID_VALUE)?;
        // SAFETY: the caller has an element there.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    /// The first elements of an array, which the reference says is that long.
    pub fn take(self, count: usize) -> Outcome<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }
}

impl In<c_void> {
    /// What the reference says that this pointer is, given the call's other arguments.
    pub fn cast<T>(self) -> In<T> {
        In(self.0.cast())
    }
}

/// Room for results.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.addr()
    }

    pub fn set(self, value: T) -> Outcome {
        self.fill([value])
    }

    /// For a result that the caller need not ask for.
    pub fn offer(self, value: T) {
        self.set(value).ok();
    }

    /// Writes the first elements of an array, which the reference says is that long.
    pub fn fill(self, values: impl IntoIterator<Item = T>) -> Outcome {
        require(!self.is_null(), CUDA_ERROR_INVALID_VALUE)?;
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: the caller has room for an element there.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }

    /// What it holds now, where the reference says that the caller has filled it in.
    pub fn given(self) -> In<T> {
        In(self.0)
    }
}

impl Out<c_void> {
    /// What the reference says that this pointer is, given the call's other arguments.
    pub fn cast<T>(self) -> Out<T> {
        Out(self.0.cast())
    }

    /// The field at this offset, in a struct that the reference says is here.
    pub fn field(self, offset: usize) -> Self {
        Self(self.0.wrapping_byte_add(offset))
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits in `room` bytes with a NUL, and says how much that is.
    pub fn set_text(self, text: &str, room: usize) -> Outcome<usize> {
        let length = text.len().min(room.checked_sub(1).ok_or(CUDA_ERROR_INVALID_VALUE)?);
        self.fill(text.bytes().take(length).chain([0])).map(|()| length)
    }
}

/// A string that the caller passes.
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    fn bytes(&self) -> Outcome<&[u8]> {
        require(!self.0.is_null(), CUDA_ERROR_INVALID_VALUE)?;
        // SAFETY: the caller's string ends in a NUL, and lasts for the call.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Outcome<Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    /// The contents of the file that it names.
    pub fn read_file(&self) -> Outcome<Vec<u8>> {
        let path = Path::new(OsStr::from_bytes(self.bytes()?));
        std::fs::read(path).map_err(|error| {
            CUDA_ERROR_FILE_NOT_FOUND.because(format!("cannot read {}: {error}", path.display()))
        })
    }
}
