//! What a call passes to say what a node does, for each kind of node.

use std::mem::offset_of;

use sys::CUgraphNodeType;

use crate::calls::launch::{self, Arguments};
use crate::calls::memory::{Copy3d, Memset};
use crate::calls::stream::HostFunction;
use crate::engine::{Launch, Work};
use crate::prelude::*;

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: Arguments,
}

/// The second, which may have a library's kernel in place of the function.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct KernelNodeV2 {
    pub first: KernelNode,
    pub kernel: Handle,
    pub context: Handle,
}

const _: () = assert!(size_of::<KernelNodeV2>() == size_of::<sys::CUDA_KERNEL_NODE_PARAMS>());

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct HostNode {
    function: Option<HostFunction>,
    data: usize,
}

pub(super) trait Description {
    /// `old` is what the node did until now, if it exists.
    fn work(self, driver: &mut Driver, old: Option<&Work>) -> Outcome<Work>;
}

impl Description for KernelNodeV2 {
    fn work(self, driver: &mut Driver, old: Option<&Work>) -> Outcome<Work> {
        let KernelNode { function, grid, block, shared_bytes, arguments } = self.first;
        let mut config = launch::shape(grid, block, shared_bytes);
        if let Some(Work::Launch(Launch { config: old, .. })) = old {
            config.cluster = old.cluster;
            config.cooperative = old.cooperative;
            config.programmatic = old.programmatic;
        }
        let (code, context) = match function {
            Handle::NULL => (self.kernel, self.context),
            function => (function, Handle::NULL),
        };
        let context = driver.given_context(context)?;
        driver.prepare(context, code, config, arguments).map(Work::Launch)
    }
}

impl Description for KernelNode {
    fn work(self, driver: &mut Driver, old: Option<&Work>) -> Outcome<Work> {
        KernelNodeV2 { first: self, kernel: Handle::NULL, context: Handle::NULL }.work(driver, old)
    }
}

impl Description for Copy3d {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        driver.box_copy(self).and_then(not_empty)
    }
}

impl Description for Memset {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        driver.fill(self).and_then(not_empty)
    }
}

impl Description for HostNode {
    fn work(self, _: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        Ok(Work::Call((self.function.ok_or(CUDA_ERROR_INVALID_VALUE)?, self.data)))
    }
}

impl<T: Description + Copy> Description for In<T> {
    fn work(self, driver: &mut Driver, old: Option<&Work>) -> Outcome<Work> {
        self.get()?.work(driver, old)
    }
}

#[repr(transparent)]
pub(super) struct Child(Handle);

impl Description for Child {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        driver.steps(self.0).map(Work::Graph)
    }
}

#[repr(transparent)]
pub(super) struct Recorded(Handle);

impl Description for Recorded {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        driver.events.get(self.0).map(|_| Work::Record(self.0))
    }
}

#[repr(transparent)]
pub(super) struct Awaited(Handle);

impl Description for Awaited {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        driver.events.get(self.0).map(|_| Work::Wait(self.0))
    }
}

/// The parameters of a node that allocates, which gets its address at once.
#[repr(transparent)]
pub(super) struct Allocated(Out<AllocationNode>);

/// `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct AllocationNode {
    /// Which pool it is from, and who may use it.
    properties: [u64; 13],
    bytes: u64,
    address: u64,
}

const _: () = assert!(size_of::<AllocationNode>() == size_of::<sys::CUDA_MEM_ALLOC_NODE_PARAMS>());

impl Description for Allocated {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        let given = self.0.given().get()?;
        let lease = driver.allocate_for_graph(given.bytes)?;
        self.0.set(AllocationNode { address: *lease, ..given }).map(|()| Work::Allocate(lease))
    }
}

#[repr(transparent)]
pub(super) struct Freed(u64);

impl Description for Freed {
    fn work(self, driver: &mut Driver, _: Option<&Work>) -> Outcome<Work> {
        let found = driver.memory.find(self.0).filter(|(start, _)| *start == self.0);
        let (_, allocation) = found.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok(Work::Free(allocation.lease.clone()))
    }
}

/// `CUgraphNodeParams`, which has a kind and then the parameters for that kind.
#[repr(transparent)]
pub(super) struct AnyNode(Out<c_void>);

impl Description for AnyNode {
    fn work(self, driver: &mut Driver, old: Option<&Work>) -> Outcome<Work> {
        let kind = self.0.cast::<u32>().given().get()?;
        let room = self.0.field(offset_of!(sys::CUgraphNodeParams, __bindgen_anon_1));
        let given = room.given();
        let copy = room.field(offset_of!(sys::CUDA_MEMCPY_NODE_PARAMS, copyParams)).given();
        choose!(kind, CUgraphNodeType {
            CU_GRAPH_NODE_TYPE_KERNEL => given.cast::<KernelNodeV2>().work(driver, old),
            CU_GRAPH_NODE_TYPE_MEMCPY => copy.cast::<Copy3d>().work(driver, old),
            CU_GRAPH_NODE_TYPE_MEMSET => given.cast::<Memset>().work(driver, old),
            CU_GRAPH_NODE_TYPE_HOST => given.cast::<HostNode>().work(driver, old),
            CU_GRAPH_NODE_TYPE_GRAPH => Child(given.cast().get()?).work(driver, old),
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => Recorded(given.cast().get()?).work(driver, old),
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => Awaited(given.cast().get()?).work(driver, old),
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => Allocated(room.cast()).work(driver, old),
            CU_GRAPH_NODE_TYPE_MEM_FREE => Freed(given.cast().get()?).work(driver, old),
            CU_GRAPH_NODE_TYPE_EMPTY => Ok(Work::Nothing),
            _ => Err(CUDA_ERROR_NOT_SUPPORTED.because(format!("it has no nodes of kind {kind}"))),
        })
    }
}

fn not_empty(work: Work) -> Outcome<Work> {
    match work {
        Work::Nothing => Err(CUDA_ERROR_INVALID_VALUE.because("the node would touch no bytes")),
        work => Ok(work),
    }
}
