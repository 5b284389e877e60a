//! Graphs, and the edges between their nodes.

mod capture;
mod description;
mod executable;
mod node;

use std::collections::HashMap;

pub(crate) use capture::{Branch, Capture};
pub(crate) use executable::Executable;
pub(crate) use node::Node;

use crate::engine::{Step, Work};
use crate::prelude::*;

#[derive(Default)]
pub(crate) struct Graph {
    /// In the order in which they were added.
    nodes: Vec<Handle>,
}

/// Gives a list in the API's way: its length if there is no array, and else as much as fits.
fn give_list(list: &[Handle], array: Out<Handle>, count: Out<usize>) -> Outcome {
    if array.is_null() {
        return count.set(list.len());
    }
    let room = count.given().get()?;
    array.fill(list.iter().copied().chain(std::iter::repeat(Handle::NULL)).take(room))?;
    count.set(room.min(list.len()))
}

/// The same, with data for each edge. Every edge here is a plain one, whose data are zeros.
fn give_edges(list: &[Handle], array: Out<Handle>, data: Out<u64>, count: Out<usize>) -> Outcome {
    give_list(list, array, count)?;
    match array.is_null() || data.is_null() {
        true => Ok(()),
        false => data.fill(std::iter::repeat_n(0, count.given().get()?)),
    }
}

impl Driver {
    fn require_in(&self, graph: Handle, nodes: &[Handle]) -> Outcome {
        let is_own = |&node: &Handle| self.nodes.get(node).is_ok_and(|it| it.graph == graph);
        match nodes.iter().all(is_own) {
            true => Ok(()),
            false => Err(CUDA_ERROR_INVALID_VALUE.because("a node is not of this graph")),
        }
    }

    fn add_node(&mut self, graph: Handle, after: Vec<Handle>, work: Work) -> Outcome<Handle> {
        self.require_in(graph, &after)?;
        let nodes = &mut self.graphs.get_mut(graph)?.nodes;
        let node = self.nodes.add(Node::new(graph, after, work));
        nodes.push(node);
        Ok(node)
    }

    /// Each edge, from a node to one that depends on it.
    fn edges(&self, graph: Handle) -> Outcome<Vec<(Handle, Handle)>> {
        let mut edges = Vec::new();
        for &node in &self.graphs.get(graph)?.nodes {
            edges.extend(self.nodes.get(node)?.after.iter().map(|&before| (before, node)));
        }
        Ok(edges)
    }

    fn dependents(&self, node: Handle) -> Outcome<Vec<Handle>> {
        let edges = self.edges(self.nodes.get(node)?.graph)?.into_iter();
        Ok(edges.filter(|&(from, _)| from == node).map(|(_, to)| to).collect())
    }

    /// A copy of the graph's work, with each node after those that it depends on.
    fn steps(&self, graph: Handle) -> Outcome<Vec<Step>> {
        let mut pending = self.graphs.get(graph)?.nodes.clone();
        let mut indices = HashMap::new();
        let mut steps = Vec::new();
        while !pending.is_empty() {
            let mut waiting = Vec::new();
            for &node in &pending {
                let Node { work, after, .. } = self.nodes.get(node)?;
                match after.iter().map(|before| indices.get(before).copied()).collect() {
                    Some(after) => {
                        indices.insert(node, steps.len());
                        steps.push(Step { node, work: work.clone(), after, is_enabled: true });
                    }
                    None => waiting.push(node),
                }
            }
            if waiting.len() == pending.len() {
                return Err(CUDA_ERROR_INVALID_VALUE.because("the graph has a cycle"));
            }
            pending = waiting;
        }
        Ok(steps)
    }

    fn destroy_graph(&mut self, graph: Handle) -> Outcome {
        let nodes = self.graphs.remove(graph)?.nodes;
        nodes.into_iter().try_for_each(|node| self.nodes.remove(node).map(drop))?;
        self.reclaim()
    }

    /// Adds edges, or removes them.
    fn connect(
        &mut self,
        graph: Handle,
        ends: [In<Handle>; 2],
        count: usize,
        adds: bool,
    ) -> Outcome {
        for (from, to) in ends[0].take(count)?.into_iter().zip(ends[1].take(count)?) {
            self.require_in(graph, &[from, to])?;
            let after = &mut self.nodes.get_mut(to)?.after;
            require(from != to && after.contains(&from) != adds, CUDA_ERROR_INVALID_VALUE)?;
            if adds { after.push(from) } else { after.retain(|&before| before != from) }
        }
        Ok(())
    }

    fn give_all_edges(
        &self,
        graph: Handle,
        ends: [Out<Handle>; 2],
        data: Out<u64>,
        count: Out<usize>,
    ) -> Outcome {
        let (from, to): (Vec<_>, Vec<_>) = self.edges(graph)?.into_iter().unzip();
        give_list(&from, ends[0], count)?;
        give_edges(&to, ends[1], data, count)
    }
}

export! {
    fn cuGraphCreate(driver, graph: Out<Handle>, flags: u32) {
        require(flags == 0, CUDA_ERROR_INVALID_VALUE)?;
        graph.set(driver.graphs.add(Graph::default()))
    }

    fn cuGraphDestroy(driver, graph: Handle) {
        driver.destroy_graph(graph)
    }

    fn cuGraphClone(driver, result: Out<Handle>, original: Handle) {
        let steps = driver.steps(original)?;
        let clone = driver.graphs.add(Graph::default());
        let mut nodes = Vec::new();
        for step in steps {
            let node = driver.add_node(
                clone,
                step.after.iter().map(|&it| nodes[it]).collect(),
                step.work,
            )?;
            driver.nodes.get_mut(node)?.original = Some(step.node);
            nodes.push(node);
        }
        result.set(clone)
    }

    fn cuGraphNodeFindInClone(driver, result: Out<Handle>, original: Handle, clone: Handle) {
        let found =
            driver.nodes.matching(|node| node.graph == clone && node.original == Some(original));
        result.set(*found.first().ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    fn cuGraphDestroyNode(driver, node: Handle) {
        for dependent in driver.dependents(node)? {
            driver.nodes.get_mut(dependent)?.after.retain(|&before| before != node);
        }
        let graph = driver.nodes.remove(node)?.graph;
        driver.graphs.get_mut(graph).map(|graph| graph.nodes.retain(|&own| own != node))
    }

    fn cuGraphAddDependencies(
        driver,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) {
        driver.connect(graph, [from, to], count, true)
    }

    fn cuGraphAddDependencies_v2(
        driver,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        _data: usize,
        count: usize,
    ) {
        driver.connect(graph, [from, to], count, true)
    }

    fn cuGraphRemoveDependencies(
        driver,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        count: usize,
    ) {
        driver.connect(graph, [from, to], count, false)
    }

    fn cuGraphRemoveDependencies_v2(
        driver,
        graph: Handle,
        from: In<Handle>,
        to: In<Handle>,
        _data: usize,
        count: usize,
    ) {
        driver.connect(graph, [from, to], count, false)
    }

    fn cuGraphGetNodes(driver, graph: Handle, nodes: Out<Handle>, count: Out<usize>) {
        give_list(&driver.graphs.get(graph)?.nodes, nodes, count)
    }

    fn cuGraphGetRootNodes(driver, graph: Handle, nodes: Out<Handle>, count: Out<usize>) {
        driver.graphs.get(graph)?;
        give_list(
            &driver.nodes.matching(|node| node.graph == graph && node.after.is_empty()),
            nodes,
            count,
        )
    }

    fn cuGraphGetEdges(
        driver,
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        count: Out<usize>,
    ) {
        driver.give_all_edges(graph, [from, to], Out::NULL, count)
    }

    fn cuGraphGetEdges_v2(
        driver,
        graph: Handle,
        from: Out<Handle>,
        to: Out<Handle>,
        data: Out<u64>,
        count: Out<usize>,
    ) {
        driver.give_all_edges(graph, [from, to], data, count)
    }

    fn cuGraphNodeGetDependencies(driver, node: Handle, nodes: Out<Handle>, count: Out<usize>) {
        give_list(&driver.nodes.get(node)?.after, nodes, count)
    }

    fn cuGraphNodeGetDependencies_v2(
        driver,
        node: Handle,
        nodes: Out<Handle>,
        data: Out<u64>,
        count: Out<usize>,
    ) {
        give_edges(&driver.nodes.get(node)?.after, nodes, data, count)
    }

    fn cuGraphNodeGetDependentNodes(driver, node: Handle, nodes: Out<Handle>, count: Out<usize>) {
        give_list(&driver.dependents(node)?, nodes, count)
    }

    fn cuGraphNodeGetDependentNodes_v2(
        driver,
        node: Handle,
        nodes: Out<Handle>,
        data: Out<u64>,
        count: Out<usize>,
    ) {
        give_edges(&driver.dependents(node)?, nodes, data, count)
    }
}
