//! Where a thread can go from an operation, within one call.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use super::{Instruction, Program};

impl Program {
    /// The operations that can come straight after the one at `pc`.
    fn successors(&self, pc: u32) -> impl Iterator<Item = u32> {
        let op = &self.ops[pc as usize];
        let (jumps, always_leaves) = match &op.instruction {
            Instruction::Branch(target) => (std::slice::from_ref(target), true),
            Instruction::BranchTable(_, targets) => (&targets[..], true),
            Instruction::Return | Instruction::Exit => (&[][..], true),
            Instruction::Run(_)
            | Instruction::Retry { .. }
            | Instruction::Wait { .. }
            | Instruction::Collective(_)
            | Instruction::Barrier(_)
            | Instruction::Call(_) => (&[][..], false),
        };
        let next = (!always_leaves || op.guard.is_some()).then_some(pc + 1);
        jumps.iter().copied().chain(next)
    }

    /// The operation at `from`, and those that can follow it short of `end`.
    fn reachable(&self, from: u32, end: Option<u32>) -> FxHashSet<u32> {
        let mut seen = FxHashSet::from_iter([from]);
        let mut pending = vec![from];
        while let Some(pc) = pending.pop() {
            let successors = self.successors(pc);
            pending.extend(successors.filter(|&next| Some(next) != end && seen.insert(next)));
        }
        seen
    }

    /// Whether the operation at `to` can follow that at `from`.
    pub(crate) fn can_follow(&self, from: u32, to: u32) -> bool {
        self.reachable(from, None).contains(&to)
    }

    /// The operations that the guard at `pc` decides on: its own, and those before the paths from it
    /// join again.
    pub(crate) fn decided_by_guard(&self, pc: u32) -> FxHashSet<u32> {
        let exit = self.ops.len() as u32;
        let backward = self.reachable(pc, None).into_iter().flat_map(|from| {
            let instruction = &self.ops[from as usize].instruction;
            let leaves = matches!(instruction, Instruction::Return | Instruction::Exit);
            self.successors(from).chain(leaves.then_some(exit)).map(move |to| (to, from))
        });
        // The first edge makes sure that the exit is a node, even if no path reaches it.
        let graph = DiGraph::<(), ()>::from_edges([(exit, exit)].into_iter().chain(backward));
        let joins = dominators::simple_fast(&graph, NodeIndex::from(exit));
        let join = joins.immediate_dominator(NodeIndex::from(pc));
        self.reachable(pc, join.map(|node| node.index() as u32))
    }
}
