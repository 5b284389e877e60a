//! For tests: the part of the CUDA driver that tir uses, backed by the simulator.
//!
//! It refuses what the driver's reference says is refused, and it is as lazy as that reference
//! allows: work waits in its stream until something waits for it, so a missing wait gives a wrong
//! result. It stands for CUDA 13.0, with the four [`GPUS`]; [`settings`] has the choices.
//!
//! It runs a cubin from the PTX that line information embeds. Any other cubin it declines, as a
//! driver that is older than the tools does. As a driver of CUDA 12 it also declines the cubins of
//! CUDA 13, which a real one is free to do.

#![expect(unsafe_code, reason = "it implements a C interface")]

/// Exports functions of the driver. A body has the locked state, and returns an [`Outcome`].
macro_rules! export {
    ($(fn $name:ident($state:pat_param $(, $argument:ident: $ty:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> cudarc::driver::sys::CUresult {
            #[allow(unused_unsafe, reason = "some functions take no pointer")]
            // SAFETY: the caller keeps the contract that the driver's reference gives its pointers.
            $crate::enter(stringify!($name), |$state| unsafe { $body })
        }
    )*};
}

mod client;
mod context;
mod graph;
mod launch;
mod memory;
mod module;
pub mod settings;
mod stream;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

pub use client::{drop_launches, install, path, take_journal};
use cudarc::driver::sys::CUresult::{self, *};

/// How many multiprocessors each GPU has.
pub const MULTIPROCESSORS: u32 = 6;

/// What each block of a launch adds to a GPU's clock. Nothing else takes any time.
pub const BLOCK_TIME: Duration = Duration::from_micros(125);

/// Each GPU's compute capability times ten, and the KiB of shared memory that a block can opt into.
pub const GPUS: [(u32, u32); 4] = [(86, 99), (90, 227), (100, 227), (120, 99)];

type Outcome<T = ()> = Result<T, CUresult>;

fn require(holds: bool, otherwise: CUresult) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Objects that the caller knows by a pointer, which is really a number that is never used again.
struct Handles<T>(BTreeMap<usize, T>, usize);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        // Small numbers name the built-in streams.
        Self(BTreeMap::new(), 0x100)
    }
}

impl<T> Handles<T> {
    fn add<H>(&mut self, object: T) -> *mut H {
        self.1 += 1;
        self.0.insert(self.1, object);
        std::ptr::without_provenance_mut(self.1)
    }

    fn get<H>(&mut self, handle: *mut H) -> Outcome<&mut T> {
        self.0.get_mut(&handle.addr()).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    fn remove<H>(&mut self, handle: *mut H) -> Outcome<T> {
        self.0.remove(&handle.addr()).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }
}

#[derive(Default)]
struct State {
    started: bool,
    gpus: [Gpu; GPUS.len()],
}

/// A GPU and its primary context. Its handles mean nothing to the others.
#[derive(Default)]
struct Gpu {
    machine: ptx_sim::Device,
    /// A kernel's fault, which every later wait reports, until the context is released.
    failed: bool,
    retains: usize,
    /// The time that events read.
    clock: Duration,
    streams: BTreeMap<usize, stream::Stream>,
    events: Handles<stream::Event>,
    modules: Handles<ptx_sim::Module>,
    functions: Handles<module::Function>,
    graphs: Handles<graph::Graph>,
    executables: Handles<graph::Executable>,
}

thread_local! {
    /// The GPU whose context is current.
    static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
    static JOURNAL: RefCell<String> = const { RefCell::new(String::new()) };
    static IDLE: Cell<bool> = const { Cell::new(false) };
}

fn current() -> Outcome<usize> {
    CURRENT.get().ok_or(CUDA_ERROR_INVALID_CONTEXT)
}

impl State {
    fn gpu(&mut self) -> Outcome<&mut Gpu> {
        Ok(&mut self.gpus[current()?])
    }
}

/// Adds a detail to the journal's line for the call in progress.
fn note(detail: impl std::fmt::Display) {
    JOURNAL.with_borrow_mut(|journal| *journal += &format!(" {detail}"));
}

fn enter(name: &str, body: impl FnOnce(&mut State) -> Outcome) -> CUresult {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    if name == "cuLaunchKernelEx" && IDLE.get() {
        return CUDA_SUCCESS;
    }
    let mut state = STATE.lock().expect("a panic here ends the process");
    if !state.started && name != "cuInit" {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    JOURNAL.with_borrow_mut(|journal| journal.extend(["\n", name]));
    body(&mut state).inspect_err(|code| note(format!("-> {code:?}"))).err().unwrap_or(CUDA_SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_take_journal() -> *const c_char {
    CString::new(JOURNAL.take()).unwrap_or_default().into_raw()
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_drop_launches() {
    IDLE.set(true);
}
