//! How `tir exec` knows the library that was built with it, and builds that library again.

use std::ffi::CStr;

/// The folder of this package, on the machine that built it.
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// The folder in which cargo put the library.
pub const BUILT_IN: &str = concat!(env!("OUT_DIR"), "/../../../deps");

/// Cargo's profile, `dev` or `release`.
pub const PROFILE: &str = env!("PTX_DRIVER_PROFILE");

/// The version, the profile and a digest of the source.
pub const STAMP: &CStr =
    match CStr::from_bytes_with_nul(concat!(env!("PTX_DRIVER_STAMP"), "\0").as_bytes()) {
        Ok(stamp) => stamp,
        Err(_) => unreachable!(),
    };

/// A library that was built without the API has no stamp, so `tir exec` never takes it.
#[cfg(feature = "api")]
// SAFETY: no other library has a symbol of this name.
#[unsafe(no_mangle)]
extern "C" fn ptx_driver_stamp() -> *const std::ffi::c_char {
    STAMP.as_ptr()
}
