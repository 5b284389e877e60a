//! Spells out what the IR means where PTX and C++ would each mean something else. Both back ends
//! print the result, so they cannot differ in these things.

mod indices;
mod loops;

use ptx_table::Type;

use crate::ir::ScalarOp::*;
use crate::ir::*;

/// Leaves device code with no `Confine`, no counted loop that could wrap, and no cast of NaN to
/// anything but 0. With `checks_indices`, an access faults where its index was out of range.
pub(crate) fn legalize(module: &mut Module, checks_indices: bool) {
    for function in module.functions.iter_mut().filter(|function| function.is_device()) {
        loops::stop_at_overflow(function);
        if checks_indices {
            indices::misdirect_accesses(function);
        }
        operations(function);
    }
}

/// Whether [`legalize`] may change a function.
pub(crate) fn needs_legalizing(function: &Function) -> bool {
    let may_change = |it: &Statement| it.op.is_loop() || is_rewritten(function, it);
    function.is_device() && function.statements.iter().any(may_change)
}

/// Whether this is a cast for which `cvt` makes NaN the integer with only its top bit set.
fn keeps_nan_apart(function: &Function, statement: &Statement) -> bool {
    if !matches!(statement.op, Op::Compute(Cast)) {
        return false;
    }
    let [to, from] = [0, 1].map(|at| function.common_type(&function.operands(statement)[at..]));
    to.zip(from).is_some_and(|(to, from)| {
        to.is_integer() && from.is_float() && (to.bits() == 64 || from.bits() == 64)
    })
}

fn is_rewritten(function: &Function, statement: &Statement) -> bool {
    matches!(statement.op, Op::Confine(_)) || keeps_nan_apart(function, statement)
}

fn operations(function: &mut Function) {
    for statement in function.take_from_first(is_rewritten) {
        let site = statement.site;
        let operands = function.operands(&statement);
        if let (Op::Confine(_), &[to, pointer, ..]) = (statement.op, operands) {
            function.push(Op::Compute(Copy), None, &[to, pointer], site);
        } else if let &[to, from] = operands
            && keeps_nan_apart(function, &statement)
        {
            let is_number = function.compute(Eq, Type::Pred, &[from, from], site);
            function.statements.push(statement);
            let operands = [to, to, Operand::Integer(0), is_number.into()];
            function.push(Op::Compute(Select), None, &operands, site);
        } else {
            function.statements.push(statement);
        }
    }
}
