//! How a test gets at the spy. This part is linked into the test, and loads the rest.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;

use libloading::{Library, library_filename};

static SPY: LazyLock<Library> = LazyLock::new(|| load("driver_spy"));

/// Cargo builds libraries in the folder `deps`, with tests beside them and commands above them.
fn built(library: &str) -> PathBuf {
    let program = std::env::current_exe().expect("a program knows its own path");
    let folder = program.with_file_name("");
    let folder = if folder.ends_with("deps") { folder } else { folder.join("deps") };
    folder.join(library_filename(library))
}

pub(crate) fn load(library: &str) -> Library {
    // SAFETY: it is this crate or `ptx-driver`. The one initialiser has already run in this process.
    unsafe { Library::new(built(library)) }.expect("Cargo builds the library with the test")
}

/// The library's file. In `LD_PRELOAD`, it is the driver of a child process.
pub fn path() -> PathBuf {
    built("driver_spy")
}

/// Makes it this process's driver. It must come before the first use of CUDA.
pub fn install() {
    LazyLock::force(&SPY);
}

fn call<R>(name: &str) -> R {
    // SAFETY: each caller below gives the type that the function has in this crate.
    unsafe { SPY.get::<extern "C" fn() -> R>(name) }.expect("the library is this crate")()
}

/// A line for each call that this thread has made to the driver since it last asked.
pub fn take_journal() -> String {
    let text = call::<*const c_char>("spy_take_journal");
    // SAFETY: the text ends in a NUL, and is never freed.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Makes this thread's launches return at once, which leaves only the caller's own cost.
pub fn drop_launches() {
    call("spy_drop_launches")
}
