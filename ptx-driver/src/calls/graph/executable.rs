//! Executable graphs. Each is a copy, in which a node is named by the node of the original.

use sys::CUgraphExecUpdateResult::{self, *};
use sys::CUgraphInstantiateResult::{CUDA_GRAPH_INSTANTIATE_ERROR, CUDA_GRAPH_INSTANTIATE_SUCCESS};

use crate::engine::{Clock, Step, Work};
use crate::prelude::*;

pub(crate) struct Executable {
    steps: Vec<Step>,
    flags: u64,
    /// Covers its last launch. It never runs beside itself, even on two streams.
    last_launch: Clock,
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`, with a number for its enum.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: Handle,
    faulty_node: Handle,
    result: u32,
}

impl Driver {
    fn instantiate(&mut self, result: Out<Handle>, graph: Handle, flags: u64) -> Outcome {
        let steps = self.steps(graph)?;
        result.set(self.executables.add(Executable { steps, flags, last_launch: Clock::default() }))
    }

    /// The copy of a node, which must still exist.
    pub(super) fn step(&mut self, executable: Handle, node: Handle) -> Outcome<&mut Step> {
        let exists = self.nodes.get(node).is_ok();
        let mut steps = self.executables.get_mut(executable)?.steps.iter_mut();
        steps.find(|step| exists && step.node == node).ok_or_else(|| {
            CUDA_ERROR_INVALID_VALUE.because("the node is not of the graph that was instantiated")
        })
    }

    /// Takes over the work of a graph of the same shape.
    fn update(&mut self, executable: Handle, graph: Handle) -> Outcome<CUgraphExecUpdateResult> {
        let new = self.steps(graph)?;
        let old = &mut self.executables.get_mut(executable)?.steps;
        let pairs = || old.iter().zip(&new);
        if old.len() != new.len() || pairs().any(|(old, new)| old.after != new.after) {
            return Ok(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
        }
        if pairs().any(|(old, new)| old.work.node_type() != new.work.node_type()) {
            return Ok(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
        }
        old.iter_mut().zip(new).for_each(|(old, new)| old.work = new.work);
        Ok(CU_GRAPH_EXEC_UPDATE_SUCCESS)
    }

    fn launch_graph(&mut self, handle: Handle, stream: Handle) -> Outcome {
        let executable = self.executables.get(handle)?;
        let work = Work::Graph(executable.steps.clone());
        let last_launch = executable.last_launch.clone();
        let own = self.stream(stream)?;
        if own.branch.is_none() {
            own.position.clock.join(&last_launch);
        }
        self.submit(stream, work)?;
        let end = self.stream(stream)?.position.clock.clone();
        self.executables.get_mut(handle).map(|executable| executable.last_launch.join(&end))
    }
}

fn require_updated(result: CUgraphExecUpdateResult) -> Outcome {
    require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
}

export! {
    fn cuGraphInstantiateWithFlags(driver, executable: Out<Handle>, graph: Handle, flags: u64) {
        driver.instantiate(executable, graph, flags)
    }

    // The arguments that follow are for a log of errors, which are printed.
    fn cuGraphInstantiate + _v2(driver, executable: Out<Handle>, graph: Handle) {
        driver.instantiate(executable, graph, 0)
    }

    fn cuGraphInstantiateWithParams + _ptsz(
        driver,
        executable: Out<Handle>,
        graph: Handle,
        how: Out<Instantiation>,
    ) {
        let given = how.given().get()?;
        let outcome = driver.instantiate(executable, graph, given.flags);
        let result = if outcome.is_ok() {
            CUDA_GRAPH_INSTANTIATE_SUCCESS
        } else {
            CUDA_GRAPH_INSTANTIATE_ERROR
        };
        how.set(Instantiation { faulty_node: Handle::NULL, result: result as u32, ..given })?;
        outcome
    }

    fn cuGraphExecDestroy(driver, executable: Handle) {
        driver.executables.remove(executable)?;
        driver.reclaim()
    }

    fn cuGraphExecGetFlags(driver, executable: Handle, flags: Out<u64>) {
        flags.set(driver.executables.get(executable)?.flags)
    }

    fn cuGraphLaunch + _ptsz(driver, executable: Handle, stream: Handle) {
        driver.launch_graph(executable, stream)
    }

    fn cuGraphUpload + _ptsz(driver, executable: Handle, stream: Handle) {
        driver.resolve(stream)?;
        driver.executables.get(executable).map(drop)
    }

    fn cuGraphExecUpdate(
        driver,
        executable: Handle,
        graph: Handle,
        node: Out<Handle>,
        result: Out<CUgraphExecUpdateResult>,
    ) {
        let verdict = driver.update(executable, graph)?;
        node.offer(Handle::NULL);
        result.offer(verdict);
        require_updated(verdict)
    }

    fn cuGraphExecUpdate_v2(
        driver,
        executable: Handle,
        graph: Handle,
        info: Out<sys::CUgraphExecUpdateResultInfo>,
    ) {
        let result = driver.update(executable, graph)?;
        let none = std::ptr::null_mut();
        info.offer(sys::CUgraphExecUpdateResultInfo {
            result,
            errorNode: none,
            errorFromNode: none,
        });
        require_updated(result)
    }

    fn cuGraphNodeSetEnabled(driver, executable: Handle, node: Handle, is_enabled: u32) {
        driver.step(executable, node).map(|step| step.is_enabled = is_enabled != 0)
    }

    fn cuGraphNodeGetEnabled(driver, executable: Handle, node: Handle, is_enabled: Out<u32>) {
        is_enabled.set(driver.step(executable, node)?.is_enabled.into())
    }
}
