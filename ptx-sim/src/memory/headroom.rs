//! Stops a launch before the host's memory runs out, where Rust would abort the process.
//!
//! A launch grows by very many small allocations, most of which cannot fail gracefully. So whatever
//! grows with the kernel's work is counted, and after each step of growth the host is asked for
//! several steps more, which are given back at once. What is left after a refusal is enough for the
//! other host threads to stop and for the fault to be written. Counting too much costs only time.

use std::hint::black_box;

use crate::fault::{FaultKind, Outcome, Violation};

/// A host thread's first step. Each later one is twice as long.
const FIRST_STEP: usize = 256 << 10;
/// The longest step of all host threads together.
const LONGEST_STEP: usize = 16 << 20;
/// How many steps must be free. Counts are rough, and allocators take memory in large pieces.
const MARGIN: usize = 8;

/// How much one host thread may allocate before it asks the host again.
pub(crate) struct Headroom {
    used: usize,
    step: usize,
    threads: usize,
}

impl Headroom {
    /// For one of so many host threads.
    pub(crate) fn new(threads: usize) -> Self {
        Self { used: 0, step: FIRST_STEP, threads }
    }

    /// Whether the host has room to start so many threads.
    pub(crate) fn allows_threads(threads: usize) -> bool {
        const STACK: usize = 2 << 20;
        host_has(threads.saturating_mul(STACK + MARGIN * FIRST_STEP))
    }

    /// Counts a small allocation, which a [check](Self::check) must soon follow.
    #[inline]
    pub(crate) fn note(&mut self, bytes: usize) {
        self.used += bytes;
    }

    #[inline]
    pub(crate) fn check(&mut self) -> Outcome {
        if self.used > self.step { self.renew() } else { Ok(()) }
    }

    /// Precedes an allocation of any size.
    #[inline]
    pub(crate) fn take(&mut self, bytes: usize) -> Outcome {
        self.note(bytes);
        self.check()
    }

    /// Precedes a collection's growth to `length` elements of `size` bytes, which may double it.
    #[inline]
    pub(crate) fn take_growth(&mut self, capacity: usize, length: usize, size: usize) -> Outcome {
        if length > capacity { self.take(length.max(2 * capacity) * size) } else { Ok(()) }
    }

    #[cold]
    fn renew(&mut self) -> Outcome {
        let step = (2 * self.step).min(LONGEST_STEP / self.threads).max(FIRST_STEP);
        if !host_has(self.used + MARGIN * step * self.threads) {
            let message = "the host has no memory left to simulate the launch; \
                           it takes less with smaller buffers, or with checks off";
            return Err(Violation::new(FaultKind::OutOfMemory, message));
        }
        self.used = 0;
        self.step = step;
        Ok(())
    }
}

fn host_has(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let has = probe.try_reserve_exact(bytes).is_ok();
    // The optimiser may otherwise drop an allocation that nothing uses.
    black_box(&mut probe);
    has
}
