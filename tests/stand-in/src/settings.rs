//! What a test can choose about the stand-in, by variables in a child process's environment.

use std::env;

/// The driver's version, such as `12040` for CUDA 12.4. Without it, the driver is of CUDA 13.0.
pub const CUDA_VERSION: &str = "STAND_IN_CUDA_VERSION";
/// The name of a kernel that faults.
pub const FAULTS: &str = "STAND_IN_FAULTS";
/// The name of a kernel that never ends.
pub const HANGS: &str = "STAND_IN_HANGS";
/// The name of a kernel that takes the process down with it.
pub const CRASHES: &str = "STAND_IN_CRASHES";
/// The name of a kernel that ends at once, and writes nothing.
pub const IDLES: &str = "STAND_IN_IDLES";
/// The capability, such as `80`, whose tensor cores every GPU has in place of its own.
pub const ARITHMETIC: &str = "STAND_IN_ARITHMETIC";

pub(crate) fn arithmetic(capability: u32) -> u32 {
    env::var(ARITHMETIC).map_or(capability, |text| text.parse().expect("a capability is a number"))
}

pub(crate) fn cuda_version() -> i32 {
    env::var(CUDA_VERSION).map_or(13000, |text| text.parse().expect("a version is a number"))
}

pub(crate) fn idles(kernel: &str) -> bool {
    env::var(IDLES).is_ok_and(|name| name == kernel)
}

/// Does what the variables ask of this kernel, if anything.
pub(crate) fn misbehave(kernel: &str) -> Result<(), String> {
    let is_asked = |variable| env::var(variable).is_ok_and(|name| name == kernel);
    if is_asked(HANGS) {
        eprintln!("stand-in driver: `{kernel}` hangs, as asked");
        loop {
            std::thread::park();
        }
    }
    if is_asked(CRASHES) {
        std::process::exit(70);
    }
    if is_asked(FAULTS) { Err(format!("`{kernel}` faults, as asked")) } else { Ok(()) }
}
