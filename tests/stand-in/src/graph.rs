//! Graphs. An executable graph is a copy, and a node in it is named by the node of the original.

use std::mem::discriminant;
use std::ptr;

use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D};
use cudarc::driver::sys::{CUcontext, CUgraph, CUgraphExec, CUgraphNode, CUstream};
use ptx_sim::LaunchConfig;

use crate::stream::Work;
use crate::{Gpu, Outcome, context, current, require};

/// A node's handle is its graph's, times this, plus its index.
const NODES: usize = 1 << 24;

/// Each node, with the indices of those that it depends on.
pub(crate) type Graph = Vec<(Work, Vec<usize>)>;

pub(crate) struct Executable {
    original: usize,
    nodes: Graph,
}

impl Gpu {
    /// # Safety
    ///
    /// `node` has a pointer to the bytes of each of the kernel's parameters.
    unsafe fn kernel_node(&mut self, node: CUDA_KERNEL_NODE_PARAMS) -> Outcome<Work> {
        let grid = [node.gridDimX, node.gridDimY, node.gridDimZ];
        let block = [node.blockDimX, node.blockDimY, node.blockDimZ];
        let config = LaunchConfig::new(grid, block).with_dynamic_shared_bytes(node.sharedMemBytes);
        // SAFETY: the caller's promise.
        unsafe { self.launch(node.func, config, (node.kernelParams, node.extra)) }
    }

    fn copy_node(&mut self, copy: CUDA_MEMCPY3D, context: CUcontext) -> Outcome<Work> {
        let from = copy.srcDevice;
        let to = copy.dstDevice;
        let bytes = copy.WidthInBytes;
        let is_plain = [copy.srcMemoryType, copy.dstMemoryType] == [CU_MEMORYTYPE_DEVICE; 2]
            && [copy.Height, copy.Depth] == [1, 1]
            && [copy.srcXInBytes, copy.srcY, copy.srcZ, copy.dstXInBytes, copy.dstY, copy.dstZ]
                == [0; 6];
        require(is_plain && bytes > 0, CUDA_ERROR_INVALID_VALUE)?;
        require(context == context::handle(current()?), CUDA_ERROR_INVALID_CONTEXT)?;
        self.require_allocated(from, bytes)?;
        self.require_allocated(to, bytes)?;
        Ok(Work::Copy { from, to, bytes })
    }

    /// # Safety
    ///
    /// `after` points to `count` handles.
    unsafe fn add_node(
        &mut self,
        graph: CUgraph,
        (after, count): (*const CUgraphNode, usize),
        work: Work,
    ) -> Outcome<CUgraphNode> {
        // SAFETY: the caller's promise.
        let after: Vec<usize> = (0..count).map(|at| unsafe { *after.add(at) }.addr()).collect();
        require(after.iter().all(|node| node / NODES == graph.addr()), CUDA_ERROR_INVALID_VALUE)?;
        let nodes = self.graphs.get(graph)?;
        nodes.push((work, after.iter().map(|node| node % NODES).collect()));
        Ok(ptr::without_provenance_mut(graph.addr() * NODES + nodes.len() - 1))
    }

    fn set_node(&mut self, graph: CUgraphExec, node: CUgraphNode, work: Work) -> Outcome {
        let executable = self.executables.get(graph)?;
        let original = node.addr() / NODES;
        let is_known = original == executable.original && self.graphs.0.contains_key(&original);
        let old = executable.nodes.get_mut(node.addr() % NODES).map(|(old, _)| old);
        let old = old.filter(|old| is_known && discriminant(*old) == discriminant(&work));
        old.map(|old| *old = work).ok_or(CUDA_ERROR_INVALID_VALUE)
    }
}

/// Each node as early as its dependencies allow, the last first, so that a missing edge shows.
fn order(nodes: &Graph) -> Vec<Work> {
    let mut depths = Vec::new();
    for (_, after) in nodes {
        depths.push(after.iter().map(|&node| depths[node] + 1).max().unwrap_or(0_usize));
    }
    let mut order: Vec<usize> = (0..nodes.len()).rev().collect();
    order.sort_by_key(|&node| depths[node]);
    order.into_iter().map(|node| nodes[node].0.clone()).collect()
}

export! {
    fn cuGraphCreate(state, graph: *mut CUgraph, flags: u32) {
        require(flags == 0, CUDA_ERROR_INVALID_VALUE)?;
        *graph = state.gpu()?.graphs.add(Graph::new());
        Ok(())
    }

    fn cuGraphDestroy(state, graph: CUgraph) {
        state.gpu()?.graphs.remove(graph).map(drop)
    }

    fn cuGraphAddKernelNode_v2(
        state,
        node: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
        kernel: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        let work = state.gpu()?.kernel_node(*kernel)?;
        *node = state.gpu()?.add_node(graph, (after, count), work)?;
        Ok(())
    }

    fn cuGraphAddMemcpyNode(
        state,
        node: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
        copy: *const CUDA_MEMCPY3D,
        context: CUcontext,
    ) {
        let work = state.gpu()?.copy_node(*copy, context)?;
        *node = state.gpu()?.add_node(graph, (after, count), work)?;
        Ok(())
    }

    fn cuGraphInstantiateWithFlags(state, executable: *mut CUgraphExec, graph: CUgraph, _flags: u64) {
        let gpu = state.gpu()?;
        let nodes = gpu.graphs.get(graph)?.clone();
        *executable = gpu.executables.add(Executable { original: graph.addr(), nodes });
        Ok(())
    }

    fn cuGraphExecKernelNodeSetParams_v2(
        state,
        graph: CUgraphExec,
        node: CUgraphNode,
        kernel: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        let work = state.gpu()?.kernel_node(*kernel)?;
        state.gpu()?.set_node(graph, node, work)
    }

    fn cuGraphExecMemcpyNodeSetParams(
        state,
        graph: CUgraphExec,
        node: CUgraphNode,
        copy: *const CUDA_MEMCPY3D,
        context: CUcontext,
    ) {
        let work = state.gpu()?.copy_node(*copy, context)?;
        state.gpu()?.set_node(graph, node, work)
    }

    fn cuGraphExecDestroy(state, graph: CUgraphExec) {
        state.gpu()?.executables.remove(graph).map(drop)
    }

    fn cuGraphLaunch(state, graph: CUgraphExec, stream: CUstream) {
        let gpu = state.gpu()?;
        let works = order(&gpu.executables.get(graph)?.nodes);
        works.into_iter().try_for_each(|work| gpu.queue(stream, work))
    }
}
