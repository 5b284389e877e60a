//! What NVRTC's optimiser does for the CUDA back end, and ptxas does not do for the direct one.
//!
//! These passes run on checked device code. Their result is for the direct back end alone, which
//! declares registers by width: an operand may name a register of another type of that width.

mod arithmetic;
mod division;
mod inline;
mod unroll;

use crate::ir::*;

/// Inlines calls, unrolls small loops and simplifies integer arithmetic.
pub(crate) fn optimize(module: &mut Module) {
    let gaining: Vec<bool> = module.functions.iter().map(can_gain).collect();
    inline::inline(module);
    for (function, gains) in module.functions.iter_mut().zip(gaining) {
        if gains && function.is_device() {
            // The first walk finds the loops whose count is a constant after all.
            arithmetic::simplify(function);
            if unroll::unroll(function) {
                arithmetic::simplify(function);
            }
        }
    }
}

/// With no call, loop or division, ptxas does as well by itself.
pub(crate) fn can_gain(function: &Function) -> bool {
    let gains = |statement: &Statement| {
        matches!(
            statement.op,
            Op::Call { .. } | Op::Loop | Op::For(_) | Op::Compute(ScalarOp::Div | ScalarOp::Rem)
        )
    };
    function.is_device() && function.statements.iter().any(gains)
}

/// How many blocks are open after each statement.
fn depths(statements: &[Statement]) -> impl Iterator<Item = i32> {
    statements.iter().scan(0, |depth, statement| {
        *depth += i32::from(statement.op.opens_block()) - i32::from(statement.op == Op::End);
        Some(*depth)
    })
}
