//! Keeps the simulator's copy of pinned, registered and managed memory as good as the host's bytes.
//!
//! The host writes those unseen, and to copy them all for each launch would be slow. So:
//!
//! - Before a launch, only what follows its pointer arguments is copied, as a guess.
//! - The launch counts only if every byte that it used was the host's. If not, it has no effect, and
//!   runs again with those allocations copied whole.
//! - Only what it wrote is copied back, since other host threads may be using the rest.

use std::collections::BTreeSet;
use std::ops::Range;
use std::ptr;

use ptx_sim::Device;

use crate::calls::memory::Memory;
use crate::prelude::*;

/// How much is copied after each pointer. That takes little time beside a launch.
const GUESS_BYTES: u64 = 1 << 18;

/// The allocations in which the last launch used a byte that is not the host's.
pub(super) fn stale_allocations(memory: &Memory, machine: &Device) -> BTreeSet<u64> {
    let is_stale = |addresses: &Range<u64>| {
        memory.on_host(addresses).is_some_and(|host| {
            // SAFETY: the process has these bytes, and the program gave them to the kernel.
            machine.raw_bytes(addresses.start, host.len()).ok() != Some(unsafe { &*host })
        })
    };
    let accesses = memory.has_host_memory().then(|| machine.last_accesses());
    let stale = accesses.into_iter().flatten().map(|access| access.addresses).filter(is_stale);
    stale.filter_map(|addresses| Some(memory.find(addresses.start)?.0)).collect()
}

impl Driver {
    /// Copies the host's bytes for `addresses`, as far as their allocation goes, if it has them.
    pub(super) fn refresh(&mut self, addresses: Range<u64>) -> Outcome {
        let Some(host) = self.memory.on_host(&addresses) else { return Ok(()) };
        // SAFETY: the process has these bytes, and the program gave them to kernels to read.
        Ok(self.machine.write_bytes(addresses.start, unsafe { &*host })?)
    }

    pub(super) fn refresh_arguments(&mut self, parameters: &[u8]) -> Outcome {
        let mut words = parameters.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        words.try_for_each(|word| self.refresh(word..word.saturating_add(GUESS_BYTES)))
    }

    /// Gives the host what a kernel wrote at `addresses`, if they are the host's.
    pub(super) fn write_back(&mut self, addresses: Range<u64>) -> Outcome {
        let Some(host) = self.memory.on_host(&addresses) else { return Ok(()) };
        let written = self.machine.raw_bytes(addresses.start, host.len())?;
        // SAFETY: the process has these bytes, and the program gave them to the kernel to write.
        unsafe { ptr::copy_nonoverlapping(written.as_ptr(), host.cast(), host.len()) };
        // The host may overwrite them unseen, so none of them stays undefined.
        self.refresh(addresses)
    }
}
