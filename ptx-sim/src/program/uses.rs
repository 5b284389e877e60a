//! The registers that a statement reads and writes.

use ptx_program::{Call, Callee, Function, Operation, Statement};
use ptx_table::Role;

/// The index of each register that the statement names, and whether it only writes it. A guard, an
/// array's index and the address of an indirect call are read.
pub(super) fn registers(
    statement: &Statement,
    function: &Function,
) -> impl Iterator<Item = (usize, bool)> {
    let is_written = move |at: usize| match statement.operation {
        Operation::Instruction { form, signature } => {
            form.signatures()[signature].leaves[at].role == Role::Destination
        }
        Operation::Call(call) => at < call.results as usize,
    };
    let callee = match statement.operation {
        Operation::Call(Call { callee: Callee::Indirect(register), .. }) => Some(register),
        Operation::Call(_) | Operation::Instruction { .. } => None,
    };
    let others = callee.into_iter().chain(statement.guard.map(|guard| guard.register));
    let operands = function.operands(statement).iter().enumerate();
    operands
        .filter_map(move |(at, operand)| Some((operand.term.register()?.index(), is_written(at))))
        .chain(others.map(|register| (register.index(), false)))
}
