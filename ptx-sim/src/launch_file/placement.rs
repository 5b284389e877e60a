//! Puts the buffers under a launch file's key `memory` at their addresses.

use rustc_hash::FxHashSet;

use super::{Error, LaunchFile};
use crate::memory::Heap;
use crate::{Device, Module};

/// Every slot below a placed buffer's costs a little memory, so a file cannot ask for any slot.
const SLOTS: usize = 1 << 20;

pub(super) fn can_start_at(address: u64) -> bool {
    matches!(Heap::split(address), (..SLOTS, 0))
}

impl LaunchFile {
    /// Makes each buffer that has an address, and loads the module, whose variables may be some.
    pub(super) fn place_and_load(&self, device: &mut Device) -> Result<Module, Error> {
        let placed = || self.buffers.iter().filter_map(|buffer| Some((buffer, buffer.address?)));
        // A device hands out rising addresses, so empty buffers claim all of them up to the last.
        let mut unused = FxHashSet::default();
        let last = placed().map(|(_, address)| address).max().unwrap_or(0);
        let mut reached = 0;
        while reached < last {
            reached = device.insert(0, None, false)?;
            unused.insert(reached);
        }
        let mut variables = Vec::new();
        for (buffer, address) in placed() {
            if !unused.remove(&address) {
                return Err(self.invalid(format!("the device has already used {address:#x}")));
            }
            match &buffer.variable {
                Some(variable) => variables.push((variable.clone(), address)),
                None => device.reallocate(address, buffer.bytes as u64, Some(&buffer.name))?,
            }
        }
        device.places = variables;
        let module = device.load(&self.ptx);
        let unclaimed = std::mem::take(&mut device.places);
        let module = module?;
        if let Some((variable, _)) = unclaimed.first() {
            return Err(self.invalid(format!("memory: the module has no variable `{variable}`")));
        }
        // What lay between them had been freed, or was out of the kernel's reach.
        unused.into_iter().try_for_each(|address| device.free(address))?;
        Ok(module)
    }
}
