//! Modules and libraries, and the kernels in them.

mod function;
mod library;
mod linker;
mod module;
mod source;

pub(crate) use function::Function;
pub(crate) use library::{Kernel, Library};
pub(crate) use linker::Linker;
pub(crate) use module::Module;
use sys::CUjit_option;

use crate::prelude::*;

/// Where a caller of the compiler wants to be told of an error.
#[derive(Clone, Copy, Default)]
struct ErrorLog {
    buffer: Option<Out<u8>>,
    bytes: usize,
}

impl ErrorLog {
    /// Finds it among the compiler's options. The others tune machine code, of which there is none.
    fn among(count: u32, options: In<u32>, values: In<Out<u8>>) -> Outcome<Self> {
        let mut log = Self::default();
        let count = count as usize;
        for (option, value) in options.take(count)?.into_iter().zip(values.take(count)?) {
            choose!(option, CUjit_option {
                CU_JIT_ERROR_LOG_BUFFER => log.buffer = Some(value),
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => log.bytes = value.address() as u32 as usize,
                _ => {},
            });
        }
        Ok(log)
    }

    /// Moves a failure's reason to the log, if there is one. Such a caller shows it or has another
    /// image to try, so it is not printed too.
    fn take<T>(self, mut outcome: Outcome<T>) -> Outcome<T> {
        let reason = outcome.as_mut().err().map(|failure| &mut failure.reason);
        let text = reason.as_ref().and_then(|reason| reason.as_deref()).unwrap_or_default();
        if self.buffer.is_some_and(|buffer| buffer.set_text(text, self.bytes).is_ok()) {
            reason.map(Option::take);
        }
        outcome
    }
}
