//! Why a call from C or Python failed.

use std::ffi::CString;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::runtime;

/// The result of an exported function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] becomes for the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument has the wrong type, or their count is wrong. Python raises `TypeError`.
    Type,
    /// An argument has the wrong device, shape, stride, alignment or value. Python raises `ValueError`.
    Value,
    /// Anything else, such as a fault or a failure of the driver. Python raises `RuntimeError`.
    Runtime,
}

/// Why an exported function failed. `?` makes one of tir's other errors.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error whose `message` should name the argument that is at fault.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What it becomes for the caller.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn of_type(message: String) -> Self {
        Self::new(ErrorKind::Type, message)
    }

    pub(super) fn of_value(message: String) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub(super) fn of_runtime(message: String) -> Self {
        Self::new(ErrorKind::Runtime, message)
    }
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        use runtime::Error::*;
        let kind = match error {
            Argument(_) | TensorMap(_) | Refused(_) => ErrorKind::Value,
            Compile(_) | NoGpu(_) | Host(_) | Fault(_) | Device(_) => ErrorKind::Runtime,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        runtime::Error::from(error).into()
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that returns it read well.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

/// Runs `body`, and makes an error of a panic, which must not unwind into C.
pub(super) fn contained<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // What calls share is only ever added to, so a panic leaves none of it half changed.
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(payload.downcast_ref::<&str>().copied());
        Err(Error::of_runtime(format!("the library panicked: {}", text.unwrap_or("no message"))))
    })
}

/// All of `text`, which a NUL would cut short.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
