//! Memory. Every allocation is a buffer of the simulator's, and is known by that buffer's address.

mod copy;
mod host;
mod pointer;
mod pool;
mod set;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub(crate) use copy::Copy3d;
pub(crate) use host::is_mapped;
pub(crate) use pool::Pool;
use ptx_sim::limits::MEMORY_BYTES;
pub(crate) use set::Memset;

use super::device::PITCH_ALIGNMENT;
use crate::engine::Work;
use crate::prelude::*;

/// A GPU does not clear new memory, so a program that counts on zeros should not find them here.
const STALE_BYTE: u8 = 0xa5;
/// Only so much of it is dirtied, so that a huge buffer stays cheap.
const STALE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    /// From this pool, in the order of a stream.
    Pooled(Handle),
    /// A module's.
    Variable,
    Managed,
    Pinned {
        flags: u32,
    },
    /// The program's own memory, at the address `host`.
    Registered {
        host: u64,
        flags: u32,
    },
}

/// The address of an allocation. While a graph has this, the buffer outlasts being freed, since each
/// launch of the graph allocates it anew.
pub(crate) type Lease = Arc<u64>;

pub(crate) struct Allocation {
    pub size: u64,
    pub kind: Kind,
    gpu: usize,
    /// It goes when this context does.
    context: Option<Handle>,
    id: Handle,
    pub lease: Lease,
}

#[derive(Default)]
pub(crate) struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    /// For each allocation that the host can reach, its address in the simulator by that on the host.
    by_host: BTreeMap<u64, u64>,
    /// Empty buffers, at addresses that are low enough for the host to have too.
    spare: VecDeque<u64>,
    /// The allocations that the program has no right to, but that a graph may still lease.
    idle: BTreeSet<u64>,
}

impl Memory {
    pub fn add(&mut self, start: u64, size: u64, gpu: usize, context: Option<Handle>, kind: Kind) {
        let lease = Lease::new(start);
        let allocation = Allocation { size, kind, gpu, context, id: Handle::fresh(), lease };
        self.by_host.extend(allocation.on_host(start).map(|host| (host, start)));
        self.allocations.insert(start, allocation);
    }

    /// The allocation that holds a kernel's `address`, and its start.
    pub fn find(&self, address: u64) -> Option<(u64, &Allocation)> {
        let (&start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.size).then_some((start, allocation))
    }

    /// The same for any pointer, with the offset in it.
    fn locate(&self, pointer: u64) -> Option<(u64, &Allocation, u64)> {
        let in_host_memory = || {
            let (host, start) = self.by_host.range(..=pointer).next_back()?;
            let allocation = self.allocations.get(start)?;
            (pointer - host < allocation.size).then_some((*start, allocation, pointer - host))
        };
        let in_buffer = self.find(pointer).map(|(start, it)| (start, it, pointer - start));
        in_buffer.or_else(in_host_memory)
    }

    /// Notes whether work that runs starts or ends the life of an allocation.
    pub fn follow(&mut self, work: &Work) {
        match work {
            Work::Allocate(lease) => _ = self.idle.remove(&**lease),
            Work::Free(lease) => _ = self.idle.insert(**lease),
            _ => {}
        }
    }

    /// What goes with a context, but for its modules' variables.
    pub fn owned_by(&self, context: Handle) -> Vec<u64> {
        let owned = self.allocations.iter().filter(|(_, it)| it.context == Some(context));
        owned.filter(|(_, it)| it.kind != Kind::Variable).map(|(&start, _)| start).collect()
    }
}

/// Programs allocate until that fails, so it is quiet.
fn out_of_memory(_: ptx_sim::Error) -> crate::failure::Failure {
    CUDA_ERROR_OUT_OF_MEMORY.into()
}

impl Driver {
    fn allocate(&mut self, context: Handle, size: u64, kind: Kind) -> Outcome<u64> {
        require(size > 0, CUDA_ERROR_INVALID_VALUE)?;
        let gpu = self.contexts.get(context)?.gpu;
        let start = self.machine.allocate::<u8>(size as usize).map_err(out_of_memory)?.address();
        self.machine.bytes_mut(start, size.min(STALE_BYTES) as usize)?.fill(STALE_BYTE);
        // A pool belongs to its GPU, and so does what comes from it.
        let owner = Some(context).filter(|_| !matches!(kind, Kind::Pooled(_)));
        self.memory.add(start, size, gpu, owner, kind);
        Ok(start)
    }

    /// Drops all that the driver knows of an allocation, but leaves its buffer.
    pub fn forget(&mut self, start: u64) -> Outcome<Allocation> {
        let allocation = self.memory.allocations.remove(&start).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        allocation.on_host(start).map(|host| self.memory.by_host.remove(&host));
        self.memory.idle.remove(&start);
        self.ledger.forget(&(start..start + allocation.size));
        Ok(allocation)
    }

    pub fn free(&mut self, start: u64) -> Outcome {
        let Allocation { size, kind, .. } = self.forget(start)?;
        match kind {
            Kind::Managed | Kind::Pinned { .. } => self.unmap(start, size),
            Kind::Device | Kind::Pooled(_) | Kind::Variable | Kind::Registered { .. } => {
                Ok(self.machine.free(start)?)
            }
        }
    }

    /// Frees the idle allocations that no graph leases.
    pub fn reclaim(&mut self) -> Outcome {
        let Memory { allocations, idle, .. } = &self.memory;
        let is_unleased = |start: &u64| {
            allocations.get(start).is_some_and(|it| Lease::strong_count(&it.lease) == 1)
        };
        let unleased: Vec<u64> = idle.iter().copied().filter(is_unleased).collect();
        unleased.into_iter().try_for_each(|start| self.free(start))
    }

    /// The allocation that starts at `pointer`, if it is of a kind that the call can free.
    fn to_free(&self, pointer: u64, can_free: fn(Kind) -> bool) -> Outcome<(u64, &Allocation)> {
        match self.memory.locate(pointer) {
            Some((start, allocation, 0)) if can_free(allocation.kind) => Ok((start, allocation)),
            Some(_) | None => {
                let why = format!("it cannot free {}", self.machine.describe(pointer));
                Err(CUDA_ERROR_INVALID_VALUE.because(why))
            }
        }
    }

    /// A GPU ends the context's work before it gives memory back, and programs rely on that.
    fn wait_and_free(&mut self, pointer: u64, can_free: fn(Kind) -> bool) -> Outcome {
        let (start, allocation) = self.to_free(pointer, can_free)?;
        let context = self.given_context(allocation.context.unwrap_or(Handle::NULL))?;
        self.memory.idle.insert(start);
        self.reclaim()?;
        self.wait_for_context(context)
    }
}

fn is_on_device(kind: Kind) -> bool {
    matches!(kind, Kind::Device | Kind::Pooled(_) | Kind::Managed)
}

export! {
    fn cuMemAlloc_v2(driver, address: Out<u64>, bytes: u64) {
        let context = driver.current()?;
        address.set(driver.allocate(context, bytes, Kind::Device)?)
    }

    fn cuMemAllocPitch_v2(
        driver,
        address: Out<u64>,
        pitch: Out<u64>,
        width: u64,
        height: u64,
        element_bytes: u32,
    ) {
        require([4, 8, 16].contains(&element_bytes), CUDA_ERROR_INVALID_VALUE)?;
        let context = driver.current()?;
        let row = width
            .checked_next_multiple_of(PITCH_ALIGNMENT.into())
            .ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        pitch.set(row)?;
        address.set(driver.allocate(context, row.saturating_mul(height), Kind::Device)?)
    }

    fn cuMemFree_v2(driver, address: u64) {
        if address == 0 { Ok(()) } else { driver.wait_and_free(address, is_on_device) }
    }

    fn cuMemGetInfo_v2(driver, free: Out<u64>, total: Out<u64>) {
        driver.current()?;
        free.offer(MEMORY_BYTES - driver.machine.used_bytes());
        total.offer(MEMORY_BYTES);
        Ok(())
    }

    fn cuMemGetAddressRange_v2(driver, base: Out<u64>, bytes: Out<u64>, address: u64) {
        let (start, allocation) = driver.memory.find(address).ok_or(CUDA_ERROR_NOT_FOUND)?;
        base.offer(start);
        bytes.offer(allocation.size);
        Ok(())
    }
}
