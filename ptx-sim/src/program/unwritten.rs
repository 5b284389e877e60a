//! Finds the registers that a thread might read before it has written them.
//!
//! Only those need a value when a warp starts. Compilers give almost every result a register of its
//! own, so the others are most of a frame.

use ptx_program::{ControlFlow, Function, Operation, Statement};

use super::uses;

/// Each register that the statement names, and whether the statement surely overwrites it. That is
/// taken to be so only of an instruction with no guard.
fn uses(statement: &Statement, function: &Function) -> impl Iterator<Item = (usize, bool)> {
    let is_sure = statement.guard.is_none() && !matches!(statement.operation, Operation::Call(_));
    uses::registers(statement, function)
        .map(move |(register, writes)| (register, writes && is_sure))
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
