//! The border with C.
//!
//! - Every exported function goes through [`guard`], so no panic reaches the caller.
//! - All state is behind one lock, which a call holds until its body ends. A stream's callback runs
//!   after that, as it may wait for a thread that is about to call the driver.
//! - An enum arrives as a number, since a newer program may pass a value that Rust's enum lacks.
//! - A pointer arrives as an [`In`], an [`Out`] or a [`Text`]. Only C makes those, and so vouches
//!   for them as the API's reference asks.

/// Exports functions of the driver, whose bodies give an [`Outcome`].
///
/// The first parameter is the locked [`Driver`], or `()` in a call that works before `cuInit`.
/// `fn cuName + _v2(..)` exports both `cuName` and `cuName_v2`.
macro_rules! export {
    ($(fn $name:ident $(+ $suffix:ident)* ($($parameters:tt)*) $body:block)*) => {
        $(export!(@names $name [$($suffix)*] ($($parameters)*) $body);)*
    };
    (@names $name:ident [$($suffix:ident)*] $parameters:tt $body:block) => {
        export!(@one stringify!($name), $parameters $body);
        $(export!(@one concat!(stringify!($name), stringify!($suffix)), $parameters $body);)*
    };
    (@one $symbol:expr, (() $(, $argument:ident: $ty:ty)* $(,)?) $body:block) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn call($($argument: $ty),*) -> CUresult {
                $crate::abi::guard($symbol, || $body)
            }
        };
    };
    (@one $symbol:expr, ($driver:pat_param $(, $argument:ident: $ty:ty)* $(,)?) $body:block) => {
        export!(@one $symbol, (() $(, $argument: $ty)*) {
            $crate::abi::with_driver($symbol, |$driver| $body)
        });
    };
}

/// Matches a number from C against the variants of the enum `$ty`.
macro_rules! choose {
    ($number:expr, $ty:ty { $($($variant:ident)|+ => $value:expr,)* _ => $rest:expr $(,)? }) => {
        match $number {
            $(number if $(number == <$ty>::$variant as u32)||+ => $value,)*
            _ => $rest,
        }
    };
}

mod errors;
mod lacking;
mod lookup;
mod pointers;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use pointers::{In, Out, Text};

use crate::driver::Caller;
use crate::failure::{Failure, say};
use crate::prelude::*;

/// The release of CUDA that the driver claims, which is the one that reads the table's latest PTX.
const VERSION: i32 = 13050;

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);
/// Callbacks run one at a time, as those of one stream must.
static CALLBACKS: Mutex<()> = Mutex::new(());

// Neither has a destructor, so a call still works while its thread or process ends.
thread_local! {
    static THREAD: Cell<Handle> = const { Cell::new(Handle::NULL) };
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Marks the thread as within a call, where a second call could only come from a callback.
struct InCall;

impl InCall {
    fn enter() -> Outcome<Self> {
        if IS_IN_CALL.replace(true) {
            return Err(CUDA_ERROR_NOT_PERMITTED.because("a callback may not call the driver"));
        }
        Ok(Self)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Driver>> {
        DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for InCall {
    fn drop(&mut self) {
        IS_IN_CALL.set(false);
    }
}

/// Runs the body of the call `symbol`, and prints the reason if it fails with one.
pub(crate) fn guard(symbol: &str, body: impl FnOnce() -> Outcome) -> CUresult {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| {
        Err(CUDA_ERROR_UNKNOWN.because("the driver panicked, which is a bug in tir"))
    });
    outcome.map_or_else(|failure| fail(symbol, failure), |()| CUDA_SUCCESS)
}

fn fail(symbol: &str, Failure { code, reason }: Failure) -> CUresult {
    if let Some(reason) = reason {
        say(format_args!("error: {symbol} gives {code:?}: {reason}"));
    }
    code
}

pub(crate) fn with_driver(symbol: &str, body: impl FnOnce(&mut Driver) -> Outcome) -> Outcome {
    let call = InCall::enter()?;
    let mut locked = call.lock();
    let driver = locked.as_mut().ok_or(CUDA_ERROR_NOT_INITIALIZED)?;
    if THREAD.get() == Handle::NULL {
        THREAD.set(Handle::fresh());
    }
    let is_per_thread = lookup::PER_THREAD_SUFFIXES.iter().any(|suffix| symbol.ends_with(suffix));
    driver.caller = Caller { thread: THREAD.get(), is_per_thread };
    let outcome = body(driver);
    let callback = driver.callback.take();
    drop(locked);
    if let Some(callback) = callback {
        let _turn = CALLBACKS.lock().unwrap_or_else(PoisonError::into_inner);
        callback();
    }
    outcome
}

export! {
    fn cuInit((), flags: u32) {
        require(flags == 0, CUDA_ERROR_INVALID_VALUE)?;
        let call = InCall::enter()?;
        let mut locked = call.lock();
        if locked.is_none() {
            *locked = Some(Driver::start()?);
        }
        Ok(())
    }

    fn cuDriverGetVersion((), version: Out<i32>) {
        version.set(VERSION)
    }
}

#[test]
fn a_panic_is_an_error_and_frees_the_lock() {
    let panics = || {
        let call = InCall::enter()?;
        let _locked = call.lock();
        panic!("on purpose")
    };
    assert_eq!(guard("cuTest", panics), CUDA_ERROR_UNKNOWN);
    assert_eq!(guard("cuTest", || InCall::enter().map(|call| drop(call.lock()))), CUDA_SUCCESS);
}
