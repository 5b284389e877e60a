//! Unrolls small loops whose count is known only at run time, as NVRTC does: four turns at a time,
//! then the rest one by one. Left to itself, ptxas writes such a body eight times or more.

use ptx_table::{Role, Traits, Type};

use crate::ir::ScalarOp::*;
use crate::ir::*;

const COPIES: u64 = 4;
/// The most statements in a body that is unrolled.
const BUDGET: usize = 40;

/// Returns whether any loop was unrolled.
pub(super) fn unroll(function: &mut Function) -> bool {
    let statements = std::mem::take(&mut function.statements);
    let mut rest = &statements[..];
    while let [first, after @ ..] = rest {
        rest = match small_loop(function, first, after) {
            Some((ty, step, body)) => {
                write(function, first, ty, step, body);
                &after[body.len() + 1..]
            }
            None => {
                function.statements.push(*first);
                after
            }
        };
    }
    function.statements.len() > statements.len()
}

/// If `opening` starts a loop that suits: its type, its step and its body.
fn small_loop<'a>(
    function: &Function,
    opening: &Statement,
    after: &'a [Statement],
) -> Option<(Type, u64, &'a [Statement])> {
    let operands = function.operands(opening);
    let (Op::For(Unroll::Auto), &[variable, _, end, step]) = (opening.op, operands) else {
        return None;
    };
    let ty = function.common_type(operands)?;
    let step = step.bits().filter(|&step| step < (1 << (ty.bits() - 1)) / COPIES)?;
    let length = super::depths(after).take(BUDGET + 1).position(|depth| depth < 0)?;
    let body = &after[..length];
    let moves_bounds = |statement| {
        let mut written = function.accesses(statement).filter(|(_, role)| *role != Role::Source);
        written.any(|(register, _)| [variable, end].contains(&register.into()))
    };
    let suits = trip_count(ty, operands).is_none()
        && body.iter().all(|it| can_repeat(it.op) && !moves_bounds(it));
    suits.then_some((ty, step, body))
}

fn can_repeat(op: Op) -> bool {
    match op {
        // Threads with different counts would meet in different copies.
        Op::Instruction { form, .. } => {
            !form.traits().intersects(Traits::ALIGNED | Traits::COLLECTIVE)
        }
        Op::Compute(_) | Op::AddressOf(_) | Op::AssumeDefined | Op::If | Op::Else | Op::End => true,
        Op::Loop | Op::For(_) | Op::Break | Op::Continue | Op::Return => false,
        Op::Call { .. } | Op::Launch(_) | Op::Debug(..) => false,
        Op::Confine(_) | Op::TargetFrom(_) => false,
        Op::DeviceEntry(_) | Op::ThreadExtent(_) | Op::ThreadLoop(_) | Op::VirtualThread => false,
    }
}

fn write(function: &mut Function, opening: &Statement, ty: Type, step: u64, body: &[Statement]) {
    let &[variable, start, end, _] = function.operands(opening) else { return };
    let site = opening.site;
    let [first, limit] =
        [(); 2].map(|()| Operand::from(function.add_register(ValueType::Scalar(ty))));
    let steps = |count: u64| Operand::constant(ty, count * step);
    // Later passes rewrite operands in place, so each copy has its own.
    let repeat = |function: &mut Function| {
        for statement in body {
            let operands = function.operands(statement).to_vec();
            function.push(statement.op, statement.guard, &operands, statement.site);
        }
    };

    // A group may start below `end` less three steps, and that difference must not wrap.
    let lowest = u64::from(ty.is_signed()) << (ty.bits() - 1);
    let floor = Operand::constant(ty, lowest + (COPIES - 1) * step);
    function.push(Op::Compute(Max), None, &[limit, end, floor], site);
    function.push(Op::Compute(Sub), None, &[limit, limit, steps(COPIES - 1)], site);
    function.push(Op::For(Unroll::Never), None, &[first, start, limit, steps(COPIES)], site);
    for copy in 0..COPIES {
        function.push(Op::Compute(Add), None, &[variable, first, steps(copy)], site);
        repeat(function);
    }
    function.push(Op::End, None, &[], site);
    function.push(Op::For(Unroll::Never), None, &[variable, first, end, steps(1)], site);
    repeat(function);
    function.push(Op::End, None, &[], site);
}
