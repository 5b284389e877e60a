//! A CUDA graph that is a chain, with a node for each command.

use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUmemorytype::CU_MEMORYTYPE_DEVICE};

use super::launch::{Pointers, pointers};
use super::module::Function;
use super::{Gpu, call};
use crate::runtime::Result;
use crate::runtime::driver::{Command, Executable, KernelLaunch};

pub(super) struct Graph {
    gpu: Gpu,
    /// An update names its node in this graph, which must therefore stay.
    template: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    /// Null for a graph with no nodes.
    executable: sys::CUgraphExec,
}

// SAFETY: a graph may move between threads, if only one uses it at a time, as `&mut` ensures.
unsafe impl Send for Graph {}

/// A cluster's shape is part of the kernel's code, so the node needs no attribute for it. Every
/// edge is a full dependency, which a kernel that allows an early start is also right under.
fn kernel_node(launch: &KernelLaunch, pointers: &mut Pointers) -> sys::CUDA_KERNEL_NODE_PARAMS {
    let KernelLaunch { ref kernel, grid, block, dynamic_shared_bytes, .. } = *launch;
    sys::CUDA_KERNEL_NODE_PARAMS {
        func: kernel.handle::<Function>().handle,
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: dynamic_shared_bytes,
        kernelParams: pointers.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    }
}

fn copy_node(from: u64, to: u64, bytes: usize) -> sys::CUDA_MEMCPY3D {
    sys::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcHost: null(),
        srcDevice: from,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: 0,
        srcHeight: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstHost: null_mut(),
        dstDevice: to,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: 0,
        dstHeight: 0,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
    }
}

impl Graph {
    pub fn new(gpu: Gpu, commands: &[&Command]) -> Result<Self> {
        gpu.bind()?;
        let mut template = null_mut();
        // SAFETY: the pointer is to a live handle.
        unsafe { call!(cuGraphCreate(&raw mut template, 0)) }?;
        let mut graph = Self { gpu, template, nodes: Vec::new(), executable: null_mut() };
        commands.iter().try_for_each(|command| graph.append(command))?;
        if !commands.is_empty() {
            // SAFETY: the graph is live, and the pointer is to a live handle.
            unsafe { call!(cuGraphInstantiateWithFlags(&raw mut graph.executable, template, 0)) }?;
        }
        Ok(graph)
    }

    fn append(&mut self, command: &Command) -> Result<()> {
        let mut node = null_mut();
        let graph = self.template;
        let (after, count) = self.nodes.last().map_or((null(), 0), |last| (&raw const *last, 1));
        let context = self.gpu.stream.context().cu_ctx();
        // SAFETY: the handles are live, and the driver copies the parameters before it returns. The
        // recordings keep the kernel and the memory alive for as long as a node refers to them.
        unsafe {
            match *command {
                Command::Launch(ref launch) => {
                    let mut pointers = pointers(launch);
                    let kernel = kernel_node(launch, &mut pointers);
                    call!(cuGraphAddKernelNode_v2(&raw mut node, graph, after, count, &kernel))
                }
                Command::Copy { from, to, bytes } => {
                    let copy = copy_node(from, to, bytes);
                    call!(cuGraphAddMemcpyNode(&raw mut node, graph, after, count, &copy, context))
                }
            }
        }?;
        self.nodes.push(node);
        Ok(())
    }
}

impl Executable for Graph {
    fn update(&mut self, index: usize, command: &Command) -> Result<()> {
        self.gpu.bind()?;
        let graph = self.executable;
        let node = self.nodes[index];
        let context = self.gpu.stream.context().cu_ctx();
        // SAFETY: as in `append`; the node is of the command's kind.
        unsafe {
            match *command {
                Command::Launch(ref launch) => {
                    let mut pointers = pointers(launch);
                    let kernel = kernel_node(launch, &mut pointers);
                    call!(cuGraphExecKernelNodeSetParams_v2(graph, node, &kernel))
                }
                Command::Copy { from, to, bytes } => {
                    let copy = copy_node(from, to, bytes);
                    call!(cuGraphExecMemcpyNodeSetParams(graph, node, &copy, context))
                }
            }
        }
    }

    fn launch(&mut self) -> Result<()> {
        if self.executable.is_null() {
            return Ok(());
        }
        self.gpu.bind()?;
        // SAFETY: both handles are live. Whoever opened the GPU vouched for what the kernels do.
        unsafe { call!(cuGraphLaunch(self.executable, self.gpu.stream.cu_stream())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.gpu.bind().ok();
        // SAFETY: the handles are live, and are not used again. A launch in flight runs to its end.
        unsafe {
            if !self.executable.is_null() {
                call!(cuGraphExecDestroy(self.executable)).ok();
            }
            call!(cuGraphDestroy(self.template)).ok();
        }
    }
}
