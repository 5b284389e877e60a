//! For tests of tir's GPU path: a driver library that passes each call on to `ptx-driver`.
//!
//! It adds what only tests want. It keeps a journal of the calls, it plays four small GPUs and a
//! driver of CUDA 13.0, and it misbehaves as [`settings`] asks.

#![expect(unsafe_code, reason = "it implements a C interface")]

/// Calls the function of this name in `ptx-driver`. Every argument is an integer or a pointer, and
/// on Linux each of those is passed as a word.
macro_rules! real {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        type Function = unsafe extern "C" fn($(real!(@word $argument)),*) -> CUresult;
        let function = $crate::REAL.get::<Function>(stringify!($name));
        function.expect("the driver exports every call")($($argument as usize),*)
    }};
    (@word $argument:expr) => { usize };
}

/// Exports functions of the driver, each of which adds a line to the journal.
macro_rules! export {
    ($(fn $name:ident($($argument:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> CUresult {
            // SAFETY: the caller keeps the contract that the driver's reference gives its pointers.
            $crate::enter(stringify!($name), || unsafe { $body })
        }
    )*};
}

mod client;
mod code;
mod device;
mod passed_on;
pub mod settings;
mod tensor_map;

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::sync::LazyLock;

pub use client::{drop_launches, install, path, take_journal};
use cudarc::driver::sys::CUresult::{self, CUDA_SUCCESS};
pub use device::MULTIPROCESSORS;
use libloading::Library;

static REAL: LazyLock<Library> = LazyLock::new(|| client::load("ptx_driver"));

thread_local! {
    static JOURNAL: RefCell<String> = const { RefCell::new(String::new()) };
    /// While this thread's launches are dropped, its current context.
    static IDLE_IN: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Adds a detail to the journal's line for the call in progress.
fn note(detail: impl std::fmt::Display) {
    JOURNAL.with_borrow_mut(|journal| *journal += &format!(" {detail}"));
}

fn enter(name: &str, body: impl FnOnce() -> CUresult) -> CUresult {
    if name == "cuLaunchKernelEx" && IDLE_IN.get().is_some() {
        return CUDA_SUCCESS;
    }
    JOURNAL.with_borrow_mut(|journal| journal.extend(["\n", name]));
    let code = body();
    if code != CUDA_SUCCESS {
        note(format_args!("-> {code:?}"));
    }
    code
}

/// Every launch asks this, so it leaves no line in the journal.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxGetCurrent(context: *mut usize) -> CUresult {
    // SAFETY: the caller gives room for a handle.
    unsafe {
        let Some(current) = IDLE_IN.get() else { return real!(cuCtxGetCurrent(context)) };
        *context = current;
    }
    CUDA_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn spy_take_journal() -> *const c_char {
    CString::new(JOURNAL.take()).unwrap_or_default().into_raw()
}

#[unsafe(no_mangle)]
extern "C" fn spy_drop_launches() {
    let mut current = 0;
    // SAFETY: the pointer is to a live handle.
    unsafe { real!(cuCtxGetCurrent(&raw mut current)) };
    IDLE_IN.set(Some(current));
}
