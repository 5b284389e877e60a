//! Nodes. Each can be added, changed in its graph, and changed in an executable graph.

use sys::CUgraphNodeType::{self, *};

use super::description::*;
use crate::calls::launch::{self, Arguments, AttributeValue};
use crate::calls::memory::{Copy3d, Memset};
use crate::engine::{Launch, Work};
use crate::prelude::*;

pub(crate) struct Node {
    pub(super) graph: Handle,
    pub(super) after: Vec<Handle>,
    pub(super) work: Work,
    /// The node that it is a clone of.
    pub(super) original: Option<Handle>,
    /// Where a kernel's arguments are, for a program that has asked.
    arguments: Vec<usize>,
}

impl Node {
    pub(super) fn new(graph: Handle, after: Vec<Handle>, work: Work) -> Self {
        Self { graph, after, work, original: None, arguments: Vec::new() }
    }
}

impl Work {
    pub(super) fn node_type(&self) -> CUgraphNodeType {
        match self {
            Self::Launch(_) => CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(_) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(_) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Call(_) => CU_GRAPH_NODE_TYPE_HOST,
            Self::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
            Self::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Graph(_) => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Nothing => CU_GRAPH_NODE_TYPE_EMPTY,
        }
    }
}

impl Driver {
    fn add_described(
        &mut self,
        result: Out<Handle>,
        graph: Handle,
        after: Vec<Handle>,
        description: impl Description,
    ) -> Outcome {
        let work = description.work(self, None)?;
        result.set(self.add_node(graph, after, work)?)
    }

    /// The work that takes the place of `old`, which must be of the same kind.
    fn changed(&mut self, old: Work, description: impl Description) -> Outcome<Work> {
        let new = description.work(self, Some(&old))?;
        match new.node_type() == old.node_type() {
            true => Ok(new),
            false => Err(CUDA_ERROR_INVALID_VALUE.because("the node is of another kind")),
        }
    }

    fn change(&mut self, node: Handle, description: impl Description) -> Outcome {
        let work = self.changed(self.nodes.get(node)?.work.clone(), description)?;
        self.nodes.get_mut(node).map(|node| node.work = work)
    }

    fn launch_of(&mut self, node: Handle) -> Outcome<&mut Launch> {
        match &mut self.nodes.get_mut(node)?.work {
            Work::Launch(launch) => Ok(launch),
            _ => Err(CUDA_ERROR_INVALID_VALUE.because("the node is not a kernel's")),
        }
    }

    /// Its pointers are into the node, and last until that changes.
    fn describe_kernel(&mut self, node: Handle) -> Outcome<KernelNode> {
        let &mut Launch { function, config, ref mut parameters } = self.launch_of(node)?;
        let start = parameters.as_mut_ptr().expose_provenance();
        let parameters = self.functions.get(function)?.kernel.parameters();
        let pointers = &mut self.nodes.get_mut(node)?.arguments;
        pointers.clear();
        pointers.extend(parameters.iter().map(|parameter| start + parameter.offset));
        // SAFETY: only the program reads through it, which the reference lets it do.
        let pointers = unsafe { In::new(pointers.as_ptr().cast()) };
        Ok(KernelNode {
            function,
            grid: config.grid,
            block: config.block,
            shared_bytes: config.dynamic_shared_bytes,
            arguments: Arguments { pointers, extra: In::NULL },
        })
    }
}

/// The three calls for each kind of node. Those for copies and memsets have a last argument more,
/// a context, which changes nothing where all contexts share their addresses.
macro_rules! nodes {
    ($($description:ty: $add:ident $set:ident $set_in_executable:ident,)*) => {$(
        export! {
            fn $add(driver, node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, what: $description) {
                driver.add_described(node, graph, after.take(count)?, what)
            }

            fn $set(driver, node: Handle, what: $description) {
                driver.change(node, what)
            }

            fn $set_in_executable(driver, executable: Handle, node: Handle, what: $description) {
                let old = driver.step(executable, node)?.work.clone();
                let work = driver.changed(old, what)?;
                driver.step(executable, node).map(|step| step.work = work)
            }
        }
    )*};
}

nodes! {
    In<KernelNode>: cuGraphAddKernelNode cuGraphKernelNodeSetParams cuGraphExecKernelNodeSetParams,
    In<KernelNodeV2>: cuGraphAddKernelNode_v2 cuGraphKernelNodeSetParams_v2 cuGraphExecKernelNodeSetParams_v2,
    In<Copy3d>: cuGraphAddMemcpyNode cuGraphMemcpyNodeSetParams cuGraphExecMemcpyNodeSetParams,
    In<Memset>: cuGraphAddMemsetNode cuGraphMemsetNodeSetParams cuGraphExecMemsetNodeSetParams,
    In<HostNode>: cuGraphAddHostNode cuGraphHostNodeSetParams cuGraphExecHostNodeSetParams,
    AnyNode: cuGraphAddNode cuGraphNodeSetParams cuGraphExecNodeSetParams,
    Recorded: cuGraphAddEventRecordNode cuGraphEventRecordNodeSetEvent cuGraphExecEventRecordNodeSetEvent,
    Awaited: cuGraphAddEventWaitNode cuGraphEventWaitNodeSetEvent cuGraphExecEventWaitNodeSetEvent,
}

export! {
    fn cuGraphAddEmptyNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
    ) {
        node.set(driver.add_node(graph, after.take(count)?, Work::Nothing)?)
    }

    fn cuGraphAddChildGraphNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        child: Child,
    ) {
        driver.add_described(node, graph, after.take(count)?, child)
    }

    fn cuGraphAddMemAllocNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        what: Allocated,
    ) {
        driver.add_described(node, graph, after.take(count)?, what)
    }

    fn cuGraphAddMemFreeNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        count: usize,
        what: Freed,
    ) {
        driver.add_described(node, graph, after.take(count)?, what)
    }

    fn cuGraphAddNode_v2(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        _edges: usize,
        count: usize,
        what: AnyNode,
    ) {
        driver.add_described(node, graph, after.take(count)?, what)
    }

    fn cuGraphAddNode_v3(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: In<Handle>,
        _edges: usize,
        count: usize,
        what: AnyNode,
    ) {
        driver.add_described(node, graph, after.take(count)?, what)
    }

    fn cuGraphNodeSetParams_v2(driver, node: Handle, what: AnyNode) {
        driver.change(node, what)
    }

    fn cuGraphNodeGetType(driver, node: Handle, kind: Out<CUgraphNodeType>) {
        kind.set(driver.nodes.get(node)?.work.node_type())
    }

    fn cuGraphKernelNodeGetParams(driver, node: Handle, result: Out<KernelNode>) {
        result.set(driver.describe_kernel(node)?)
    }

    fn cuGraphKernelNodeGetParams_v2(driver, node: Handle, result: Out<KernelNodeV2>) {
        let first = driver.describe_kernel(node)?;
        result.set(KernelNodeV2 { first, kernel: Handle::NULL, context: Handle::NULL })
    }

    fn cuGraphKernelNodeSetAttribute(driver, node: Handle, id: u32, value: In<AttributeValue>) {
        let &mut Launch { function, mut config, .. } = driver.launch_of(node)?;
        launch::apply(&mut config, id, value.get()?);
        driver.check_launch(function, config)?;
        driver.launch_of(node).map(|launch| launch.config = config)
    }
}
