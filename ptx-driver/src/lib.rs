//! NVIDIA's driver API on the simulator. The library is loaded as `libcuda.so.1`, and has no
//! interface for Rust. `docs/driver.md` says what it covers.
//!
//! - `abi` is the border with C: the exported symbols, the caller's pointers, and the one lock.
//! - `calls` has the API's objects and the calls on them, by the chapters of its reference.
//! - `engine` runs the work that they queue, and finds races between streams.
//! - `image` gets the PTX out of a cubin or a fatbin.

#![cfg(target_os = "linux")]
#![cfg_attr(feature = "api", expect(unsafe_code, reason = "it implements a C interface"))]

#[cfg(feature = "api")]
#[macro_use]
mod abi;
#[cfg(feature = "api")]
mod calls;
#[cfg(feature = "api")]
mod driver;
#[cfg(feature = "api")]
mod engine;
#[cfg(feature = "api")]
mod failure;
#[cfg(feature = "api")]
mod image;
#[doc(hidden)]
pub mod stamp;

/// What nearly every module needs.
#[cfg(feature = "api")]
mod prelude {
    pub(crate) use std::ffi::c_void;

    pub(crate) use cudarc::driver::sys;
    pub(crate) use cudarc::driver::sys::CUresult::{self, *};

    pub(crate) use crate::abi::{In, Out, Text};
    pub(crate) use crate::driver::{Driver, Handle};
    pub(crate) use crate::failure::{Because, Outcome, require};
}
