//! Stops a loop whose step turns out to be negative, and which would otherwise count the wrong way.

use ptx_table::Type;

use crate::ir::*;

/// Goes over a function that is wholly on one side.
pub(crate) fn guard_steps(function: &mut Function) {
    for statement in function.take_from_first(|_, it| it.op.is_loop()) {
        let site = statement.site;
        if let (Op::For(_), &[.., step]) = (statement.op, function.operands(&statement))
            && function.common_type(&[step]).is_some_and(Type::is_signed)
        {
            let sources = [step, Operand::Integer(0)];
            let backwards = Guard::from(function.compute(ScalarOp::Lt, Type::Pred, &sources, site));
            if function.is_device() {
                // An `assert` would be a call, and ptxas serialises `wgmma` in a kernel that has one.
                function.push(Op::of_table("trap", &[]), Some(backwards), &[], site);
            } else {
                let text = function.add_text("a loop's step must be positive".to_owned());
                function.push(Op::Debug(Debug::Assert, text), Some(!backwards), &[], site);
            }
        }
        function.statements.push(statement);
    }
}
