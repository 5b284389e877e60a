//! Decides what depends on the target, and drops the branches for other targets.

use ptx_table::Target;
use rustc_hash::FxHashMap;

use crate::ir::*;

pub(crate) fn specialize(function: &mut Function, target: Target) {
    if !function.statements.iter().any(|statement| matches!(statement.op, Op::TargetFrom(_))) {
        return;
    }
    let once = function.written_once();
    let mut decided = FxHashMap::default();
    // For each open block, whether the branch at hand is taken, if the target decides that.
    let mut open: Vec<Option<bool>> = Vec::new();
    for statement in std::mem::take(&mut function.statements) {
        let Statement { op, guard, site, .. } = statement;
        let is_live = !open.contains(&Some(false));
        let is_decided = match op {
            Op::TargetFrom(number) if is_live => {
                let result = function.operands(&statement)[0];
                let holds = target.number() >= number.into();
                let register = result.register().filter(|register| once[register.index()]);
                decided.extend(register.map(|register| (register, holds)));
                let operands = [result, Operand::Integer(holds.into())];
                function.push(Op::Compute(ScalarOp::Copy), None, &operands, site);
                true
            }
            Op::Else => {
                open.last_mut().and_then(Option::as_mut).map(|taken| *taken = !*taken).is_some()
            }
            Op::End => open.pop().flatten().is_some(),
            Op::If | Op::Loop | Op::For(_) | gpu_scope!() => {
                let taken =
                    guard.and_then(|guard| Some(*decided.get(&guard.register)? != guard.negated));
                open.push(taken);
                taken.is_some()
            }
            Op::Instruction { .. }
            | Op::Break
            | Op::Continue
            | Op::Return
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!() => false,
        };
        if is_live && !is_decided {
            function.statements.push(statement);
        }
    }
}
