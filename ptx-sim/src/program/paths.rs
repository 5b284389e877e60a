//! Where a thread can go from an operation, within one call.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};
use ptx_program::{Function, Statement};
use rustc_hash::FxHashSet;

use super::uses::registers;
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

    /// Whether a thread that came to `ending` without `barrier` has gone round it. One that took a way
    /// of its own, with nothing on it but branches, has only left early.
    pub(crate) fn goes_round(&self, barrier: u32, ending: u32) -> bool {
        if self.reachable(barrier, None).contains(&ending) {
            return true;
        }
        let entries = self.routines.iter().filter_map(|routine| routine.entry);
        let entry = entries.filter(|&entry| entry <= barrier).max().unwrap_or(barrier);
        let edges = self
            .reachable(entry, None)
            .into_iter()
            .flat_map(|from| self.successors(from).map(move |to| (to, from)));
        let backward = DiGraph::<(), ()>::from_edges(
            [(barrier, barrier), (ending, ending)].into_iter().chain(edges),
        );
        let mut search = Dfs::new(&backward, barrier.into());
        while search.next(&backward).is_some() {}
        // The search goes on through what leads to the ending, and not to the barrier.
        search.move_to(ending.into());
        search.iter(&backward).any(|node| {
            !matches!(
                self.ops[node.index()].instruction,
                Instruction::Branch(_)
                    | Instruction::BranchTable(..)
                    | Instruction::Return
                    | Instruction::Exit
            )
        })
    }

    /// Whether `guard`, which decides on `decided`, goes round a loop in which the address of `load`
    /// stays the same.
    pub(crate) fn polls(&self, load: u32, guard: u32, decided: &FxHashSet<u32>) -> bool {
        let registers = |pc: u32, written: bool| {
            let all = self
                .statement_at(pc)
                .into_iter()
                .flat_map(|(statement, function)| registers(statement, function));
            all.filter(move |it| it.1 == written).map(|it| it.0)
        };
        let loops = decided.iter().any(|&pc| self.successors(pc).any(|next| next == guard));
        let mut written = decided.iter().flat_map(|&pc| registers(pc, true));
        loops && !written.any(|register| registers(load, false).any(|base| base == register))
    }

    /// The statement that the operation at `pc` carries out, unless it only prepares an operand.
    fn statement_at(&self, pc: u32) -> Option<(&Statement, &Function)> {
        self.module.functions.iter().zip(&self.routines).find_map(|(function, routine)| {
            Some((&function.statements[routine.statement_pcs.binary_search(&pc).ok()?], function))
        })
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
