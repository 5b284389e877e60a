//! Finds the registers that a thread might read before it has written them.
//!
//! Only those need a value when a warp starts. Compilers give almost every result a register of its
//! own, so the others are most of a frame.

use ptx_program::{Callee, ControlFlow, Function, Operation, Statement};
use ptx_table::Role;

/// Each register that the statement names, and whether the statement surely overwrites it.
fn uses(statement: &Statement, function: &Function) -> impl Iterator<Item = (usize, bool)> {
    let is_written = move |at: usize| match statement.operation {
        Operation::Instruction { form, signature } => {
            form.signatures()[signature].leaves[at].role == Role::Destination
        }
        Operation::Call(_) => false,
    };
    let callee = match statement.operation {
        Operation::Call(ptx_program::Call { callee: Callee::Indirect(register), .. }) => {
            Some(register)
        }
        Operation::Call(_) | Operation::Instruction { .. } => None,
    };
    let others = callee.into_iter().chain(statement.guard.map(|guard| guard.register));
    let operands = function.operands(statement).iter().enumerate();
    let operands = operands.filter_map(move |(at, operand)| {
        Some((operand.term.register()?.index(), is_written(at) && statement.guard.is_none()))
    });
    operands.chain(others.map(|register| (register.index(), false)))
}

/// For each register of a kernel, whether it is one. It is not if each read follows a write in the
/// same block, or in the first block, which every thread runs through.
pub(super) fn find(kernel: &Function, graph: &ControlFlow) -> Vec<bool> {
    let mut may_be_unwritten = vec![false; kernel.registers.len()];
    // The first block if that writes it, or else the last block so far that does.
    let mut writers = vec![None; kernel.registers.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        for statement in &kernel.statements[block.statements.clone()] {
            for (register, _) in uses(statement, kernel).filter(|(_, is_written)| !is_written) {
                may_be_unwritten[register] |= ![Some(0), Some(index)].contains(&writers[register]);
            }
            for (register, _) in uses(statement, kernel).filter(|(_, is_written)| *is_written) {
                writers[register] = writers[register].filter(|block| *block == 0).or(Some(index));
            }
        }
    }
    may_be_unwritten
}
