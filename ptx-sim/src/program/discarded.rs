//! Finds each `atom` whose result nothing reads. Compilers write `atom` where `red` would do, and
//! the thread of such a one learns nothing of the updates before it.

use ptx_program::{Module, Operation, Statement};
use rustc_hash::FxHashSet;

use super::Routine;
use super::uses::registers;

fn is_atom(statement: &Statement) -> bool {
    matches!(statement.operation, Operation::Instruction { form, .. } if form.entry().name == "atom")
}

/// Returns their operations. A function with results is left out, since those are read where no
/// statement names them.
pub(super) fn find(module: &Module, routines: &[Routine]) -> FxHashSet<u32> {
    let mut discarded = FxHashSet::default();
    for (function, routine) in module.functions.iter().zip(routines) {
        if !routine.results.is_empty() || !function.statements.iter().any(is_atom) {
            continue;
        }
        let named = function.statements.iter().flat_map(|statement| registers(statement, function));
        let read: FxHashSet<usize> =
            named.filter(|(_, is_written)| !is_written).map(|it| it.0).collect();
        for (statement, &pc) in function.statements.iter().zip(&routine.statement_pcs) {
            let is_used = |(register, is_written)| is_written && read.contains(&register);
            if is_atom(statement) && !registers(statement, function).any(is_used) {
                discarded.insert(pc);
            }
        }
    }
    discarded
}
