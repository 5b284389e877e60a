//! What a test can choose about the driver, by variables in a child process's environment.

use std::env;

/// The driver's version, such as `12040` for CUDA 12.4. Without it, the driver is of CUDA 13.0.
pub const CUDA_VERSION: &str = "SPY_CUDA_VERSION";
/// The name of a kernel that faults.
pub const FAULTS: &str = "SPY_FAULTS";
/// The name of a kernel that never ends.
pub const HANGS: &str = "SPY_HANGS";
/// The name of a kernel that takes the process down with it.
pub const CRASHES: &str = "SPY_CRASHES";
/// The name of a kernel that ends at once, and writes nothing.
pub const IDLES: &str = "SPY_IDLES";
/// The capability, such as `80`, that every GPU has behind the one that it claims.
pub const ARITHMETIC: &str = "SPY_ARITHMETIC";

pub(crate) fn cuda_version() -> i32 {
    env::var(CUDA_VERSION).map_or(13000, |text| text.parse().expect("a version is a number"))
}

pub(crate) fn names(variable: &str, kernel: &str) -> bool {
    env::var(variable).is_ok_and(|name| name == kernel)
}
