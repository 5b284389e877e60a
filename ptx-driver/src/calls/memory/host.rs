//! Memory that both the host and kernels reach: pinned, registered and managed.
//!
//! - The host's bytes are the true ones. Kernels use a copy in the simulator's buffer.
//! - Pinned and managed memory is mapped into the process at its buffer's address, so one pointer
//!   serves both sides. Registered memory already has an address, so kernels use another.

use std::ops::Range;
use std::ptr;

use super::{Allocation, Kind, Memory, is_on_device, out_of_memory};
use crate::prelude::*;

/// Later buffers get ever higher addresses, until those are beyond the host's. So this many are
/// set aside at the start.
const SPARE_BUFFERS: usize = 256;

/// Whether the process has these addresses. It turns a wild pointer into an error.
pub(crate) fn is_mapped(start: u64, length: u64) -> bool {
    // SAFETY: `sysconf` has no conditions, and with `MS_ASYNC` `msync` only checks the range.
    unsafe {
        let before = start % libc::sysconf(libc::_SC_PAGESIZE) as u64;
        let Some(end) = start.checked_add(length) else { return false };
        let first = start - before;
        libc::msync(first as *mut c_void, (end - first) as usize, libc::MS_ASYNC) == 0
    }
}

/// Maps zeros at exactly `start`, unless the process has something there.
fn map(start: u64, size: u64) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the flags keep it from replacing any mapping.
    unsafe { libc::mmap(start as *mut c_void, size as usize, access, flags, -1, 0) as u64 == start }
}

impl Allocation {
    /// Where the host has its first byte.
    pub(super) fn on_host(&self, start: u64) -> Option<u64> {
        match self.kind {
            Kind::Managed | Kind::Pinned { .. } => Some(start),
            Kind::Registered { host, .. } => Some(host),
            Kind::Device | Kind::Pooled(_) | Kind::Variable => None,
        }
    }
}

impl Memory {
    pub fn new(machine: &mut ptx_sim::Device) -> Outcome<Self> {
        let spare = (0..SPARE_BUFFERS).map(|_| Ok(machine.allocate::<u8>(0)?.address()));
        Ok(Self { spare: spare.collect::<Outcome<_>>()?, ..Self::default() })
    }

    pub fn has_host_memory(&self) -> bool {
        !self.by_host.is_empty()
    }

    /// Where the host has those of a kernel's `addresses` that are in the allocation of the first.
    pub fn on_host(&self, addresses: &Range<u64>) -> Option<*mut [u8]> {
        let (start, allocation) = self.find(addresses.start)?;
        let host = allocation.on_host(start)? + (addresses.start - start);
        let length = addresses.end.min(start + allocation.size) - addresses.start;
        // A program may have freed what it registered.
        let is_there =
            !matches!(allocation.kind, Kind::Registered { .. }) || is_mapped(host, length);
        is_there.then(|| ptr::slice_from_raw_parts_mut(host as *mut u8, length as usize))
    }
}

impl Driver {
    fn allocate_on_host(&mut self, size: u64, kind: Kind) -> Outcome<u64> {
        require(size > 0, CUDA_ERROR_INVALID_VALUE)?;
        let context = self.current()?;
        let gpu = self.contexts.get(context)?.gpu;
        if self.memory.spare.is_empty() {
            self.memory.spare.push_back(self.machine.allocate::<u8>(0)?.address());
        }
        let start = self.memory.spare[0];
        self.machine.reallocate(start, size, None).map_err(out_of_memory)?;
        self.memory.spare.pop_front();
        if !map(start, size) {
            self.machine.free(start)?;
            let why = format!(
                "cannot map {size} bytes at {start:#x}: {}",
                std::io::Error::last_os_error()
            );
            return Err(CUDA_ERROR_OUT_OF_MEMORY.because(why));
        }
        self.memory.add(start, size, gpu, Some(context), kind);
        Ok(start)
    }

    pub(super) fn unmap(&mut self, start: u64, size: u64) -> Outcome {
        // SAFETY: `map` made this mapping, and the program has given it up.
        unsafe { libc::munmap(ptr::without_provenance_mut(start as usize), size as usize) };
        self.memory.spare.push_back(start);
        Ok(self.machine.reallocate(start, 0, Some("host memory that was freed"))?)
    }

    fn register(&mut self, host: u64, size: u64, flags: u32) -> Outcome {
        let context = self.current()?;
        require(is_mapped(host, size), CUDA_ERROR_INVALID_VALUE)?;
        let holds_another = self.memory.by_host.range(host..host + size).next().is_some();
        let overlaps = holds_another || self.memory.locate(host).is_some();
        require(!overlaps, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)?;
        self.allocate(context, size, Kind::Registered { host, flags }).map(drop)
    }

    /// Checks the arguments of a hint on where managed memory should be, which changes nothing.
    fn take_hint(&self, address: u64, bytes: u64) -> Outcome {
        let found = self.memory.locate(address);
        let fits =
            found.is_some_and(|(_, it, offset)| is_on_device(it.kind) && bytes <= it.size - offset);
        require(fits, CUDA_ERROR_INVALID_VALUE)
    }
}

export! {
    fn cuMemAllocHost_v2(driver, pointer: Out<u64>, bytes: u64) {
        pointer.set(driver.allocate_on_host(bytes, Kind::Pinned { flags: 0 })?)
    }

    fn cuMemHostAlloc(driver, pointer: Out<u64>, bytes: u64, flags: u32) {
        pointer.set(driver.allocate_on_host(bytes, Kind::Pinned { flags })?)
    }

    fn cuMemFreeHost(driver, pointer: u64) {
        if pointer == 0 {
            Ok(())
        } else {
            driver.wait_and_free(pointer, |kind| matches!(kind, Kind::Pinned { .. }))
        }
    }

    fn cuMemHostRegister + _v2(driver, pointer: u64, bytes: u64, flags: u32) {
        driver.register(pointer, bytes, flags)
    }

    fn cuMemHostUnregister(driver, pointer: u64) {
        require(
            driver.memory.by_host.contains_key(&pointer),
            CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
        )?;
        driver.wait_and_free(pointer, |kind| matches!(kind, Kind::Registered { .. }))
    }

    fn cuMemHostGetDevicePointer_v2(driver, address: Out<u64>, pointer: u64, _flags: u32) {
        let found =
            driver.memory.locate(pointer).filter(|(start, it, _)| it.on_host(*start).is_some());
        address.set(found.map(|(start, _, offset)| start + offset).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    fn cuMemHostGetFlags(driver, result: Out<u32>, pointer: u64) {
        match driver.memory.locate(pointer).map(|(_, allocation, _)| allocation.kind) {
            Some(Kind::Pinned { flags } | Kind::Registered { flags, .. }) => result.set(flags),
            Some(_) | None => Err(CUDA_ERROR_INVALID_VALUE.into()),
        }
    }

    fn cuMemAllocManaged(driver, address: Out<u64>, bytes: u64, _flags: u32) {
        address.set(driver.allocate_on_host(bytes, Kind::Managed)?)
    }

    // The arguments that follow say where the memory should go.
    fn cuMemAdvise + _v2(driver, address: u64, bytes: u64) {
        driver.take_hint(address, bytes)
    }

    fn cuMemPrefetchAsync + _ptsz + _v2 + _v2_ptsz(driver, address: u64, bytes: u64) {
        driver.take_hint(address, bytes)
    }

    fn cuStreamAttachMemAsync + _ptsz(
        driver,
        stream: Handle,
        address: u64,
        bytes: u64,
        _flags: u32,
    ) {
        driver.resolve(stream)?;
        driver.take_hint(address, bytes)
    }
}
