//! A counted loop ends where its variable would wrap, but the back ends just add and compare.
//!
//! So `for i in 0..60000 step 40000`, in 16 bits, is rewritten in one of two ways:
//!
//! - It counts its turns, and computes `i` from the count. A turn costs no more than it did, and the
//!   loop can still be unrolled. That needs a constant step, and a variable and end that only the
//!   loop itself touches.
//! - Otherwise it breaks before a step that would wrap.

use std::ops::Range;

use ptx_table::Type;

use crate::ir::ScalarOp::*;
use crate::ir::*;

/// The variable and the step of a loop that must look before each step.
#[derive(Clone, Copy)]
struct Watched {
    ty: Type,
    variable: Operand,
    step: Operand,
}

pub(super) fn stop_at_overflow(function: &mut Function) {
    if !function.statements.iter().any(|statement| statement.op.is_loop()) {
        return;
    }
    let uses = Uses::new(function);
    let ends = function.block_ends();
    // Each open loop's `End`, and what it must watch.
    let mut open: Vec<(usize, Option<Watched>)> = Vec::new();
    let statements = std::mem::take(&mut function.statements);
    for (at, statement) in statements.iter().enumerate() {
        if let Some(&(end, Some(watched))) = open.last()
            && (at == end || statement.op == Op::Continue)
        {
            break_if_last(function, watched, statement);
        }
        open.pop_if(|(end, _)| *end == at);
        match statement.op {
            Op::For(unroll) => {
                let end = function.operands(statement)[2];
                let end = highest_value(function, &statements, &uses, end);
                let watched = counted(function, statement, unroll, end, &uses, at + 1..ends[at]);
                open.push((ends[at], watched));
            }
            op => {
                open.extend(op.is_loop().then_some((ends[at], None)));
                function.statements.push(*statement);
            }
        }
    }
}

/// A bound on a register that is written once, by an operation that cannot fill its type. Most ends
/// are such, as `n / 4` is, and leave room for a step.
fn highest_value(
    function: &Function,
    statements: &[Statement],
    uses: &Uses,
    end: Operand,
) -> Option<i128> {
    let register = end.register()?;
    let is_parameter = function.parameters.iter().any(|parameter| parameter.register == register);
    if is_parameter {
        return None;
    }
    let &[write] = uses.writes(register) else { return None };
    let operands = function.operands(&statements[write]);
    let ty = function.type_of(register).storage();
    let highest = *values_of(ty).end();
    match (statements[write].op, operands) {
        (Op::Compute(Div), &[_, _, Operand::Integer(divisor @ 1..)]) => {
            Some(highest / i128::from(divisor))
        }
        (Op::Compute(Shr), &[_, _, Operand::Integer(bits @ 0..64)]) => Some(highest >> bits),
        (Op::Compute(Min), &[_, _, Operand::Integer(bound @ 0..)]) => Some(bound.into()),
        (Op::Compute(Cast), &[_, source]) => {
            let from = function.common_type(&[source]).filter(|from| from.is_integer())?;
            let keeps_sign = ty.is_signed() || !from.is_signed();
            (keeps_sign && from.bits() < ty.bits()).then(|| *values_of(from).end())
        }
        (
            Op::Instruction { .. }
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!()
            | control_flow!()
            | gpu_scope!(),
            _,
        ) => None,
    }
}

/// Writes the opening of a counted loop, and says what its body must watch.
fn counted(
    function: &mut Function,
    opening: &Statement,
    unroll: Unroll,
    highest_end: Option<i128>,
    uses: &Uses,
    body: Range<usize>,
) -> Option<Watched> {
    let operands = function.operands(opening).to_vec();
    let ty = function.common_type(&operands)?;
    let &[variable, _, end, step] = &operands[..] else { return None };
    let is_written = |operand: Operand| {
        operand.register().is_some_and(|it| uses.first_write_in(it, body.clone()).is_some())
    };
    let is_read_outside =
        variable.register().is_some_and(|it| uses.reads(it).iter().any(|at| !body.contains(at)));
    let constant_step =
        step.bits().map(|bits| to_integer(ty, bits)).filter(|_| !is_written(variable));
    let highest = *values_of(ty).end();
    let highest_end =
        end.bits().map(|bits| to_integer(ty, bits)).or(highest_end).unwrap_or(highest);
    match constant_step {
        Some(step) if highest_end - 1 + step <= highest => function.statements.push(*opening),
        Some(_) if !is_written(end) && !is_read_outside => count_turns(function, opening, ty),
        _ => {
            // A full unrolling has no tests, so it would not notice a variable that the body moves.
            let unroll =
                if unroll == Unroll::Full && is_written(variable) { Unroll::Auto } else { unroll };
            function.statements.push(Statement { op: Op::For(unroll), ..*opening });
            return Some(Watched { ty, variable, step });
        }
    }
    None
}

fn count_turns(function: &mut Function, opening: &Statement, ty: Type) {
    let site = opening.site;
    let operands = function.operands(opening).to_vec();
    let &[variable, start, end, step] = &operands[..] else { return };
    let unsigned = match ty.bits() {
        16 => Type::U16,
        32 => Type::U32,
        _ => Type::U64,
    };
    let [zero, one] = [0, 1].map(Operand::Integer);
    let mut compute =
        |op, ty, sources: &[Operand]| Operand::from(function.compute(op, ty, sources, site));
    let turns = match trip_count(ty, &operands) {
        Some(turns) => Operand::constant(unsigned, turns),
        None => {
            let last = compute(Max, ty, &[start, end]);
            let span = compute(Sub, ty, &[last, start]);
            // The distance between two signed numbers may itself not fit.
            let span = compute(Copy, unsigned, &[span]);
            let first = compute(Min, unsigned, &[span, one]);
            let rest = compute(Sub, unsigned, &[span, first]);
            let further = compute(Div, unsigned, &[rest, step]);
            compute(Add, unsigned, &[further, first])
        }
    };
    // The body may write the register that gave the start.
    let start = compute(Copy, ty, &[start]);
    let turn = function.add_register(ValueType::Scalar(unsigned)).into();
    function.push(opening.op, None, &[turn, zero, turns, one], site);
    let turn = function.compute(Copy, ty, &[turn], site);
    let distance = function.compute(Mul, ty, &[turn.into(), step], site);
    function.push(Op::Compute(Add), None, &[variable, start, distance.into()], site);
}

/// Goes before `leaving`, which ends a turn.
fn break_if_last(
    function: &mut Function,
    Watched { ty, variable, step }: Watched,
    leaving: &Statement,
) {
    let site = leaving.site;
    let highest = Operand::constant(ty, *values_of(ty).end() as u64);
    let limit = function.compute(Sub, ty, &[highest, step], site);
    let is_last = function.compute(Gt, Type::Pred, &[variable, limit.into()], site);
    if leaving.guard.is_some() {
        function.push(Op::If, leaving.guard, &[], site);
    }
    function.push(Op::Break, Some(is_last.into()), &[], site);
    if leaving.guard.is_some() {
        function.push(Op::End, None, &[], site);
    }
}
