//! How a test gets at the stand-in. This part is linked into the test, and loads the rest.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;

use libloading::Library;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: it is this crate, which has no initialisers.
    unsafe { Library::new(path()) }.expect("Cargo builds the library beside the test")
});

/// The library's file. In `LD_PRELOAD`, it is the driver of a child process.
pub fn path() -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    test.with_file_name(format!("{DLL_PREFIX}stand_in_driver{DLL_SUFFIX}"))
}

/// Makes it this process's driver. It must come before the first use of CUDA.
pub fn install() {
    LazyLock::force(&LIBRARY);
}

fn call<R>(name: &str) -> R {
    // SAFETY: each caller below gives the type that the function has in this crate.
    unsafe { LIBRARY.get::<extern "C" fn() -> R>(name) }.expect("the library is this crate")()
}

/// A line for each call that this thread has made to the driver since it last asked.
pub fn take_journal() -> String {
    let text = call::<*const c_char>("stand_in_take_journal");
    // SAFETY: the text ends in a NUL, and is never freed.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Makes this thread's launches return at once, which leaves only the caller's own cost.
pub fn drop_launches() {
    call("stand_in_drop_launches")
}
