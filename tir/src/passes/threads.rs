//! Turns the scopes left in device code into plain statements.

use ptx_table::{Argument, Decoration, Form, Punctuation, Type, Value};

use crate::ir::*;

/// A thread extent or thread-bound loop becomes a read of its index, and a virtual thread a loop.
/// A `device_entry` stays, for the checks to report.
pub(crate) fn lower_thread_scopes(function: &mut Function) {
    if !function.statements.iter().any(|statement| statement.op.opens_gpu_scope()) {
        return;
    }
    // For each open block, whether its `End` stays.
    let mut open = Vec::new();
    for &statement in &function.statements.restart() {
        let (operands, site) = (function.operands(&statement).to_vec(), statement.site);
        match statement.op {
            Op::ThreadExtent(axis) | Op::ThreadLoop(axis) => {
                open.push(false);
                function.push(
                    read(axis),
                    None,
                    &[operands[0], Operand::Special(axis.special())],
                    site,
                );
                if operands.len() == 3 && operands[1] != Operand::Integer(0) {
                    function.push(
                        Op::Compute(ScalarOp::Add),
                        None,
                        &[operands[0], operands[0], operands[1]],
                        site,
                    );
                }
            }
            Op::VirtualThread => {
                open.push(true);
                let unroll = if operands[1].bits().is_some() { Unroll::Full } else { Unroll::Auto };
                function.push(
                    Op::For(unroll),
                    None,
                    &[operands[0], Operand::Integer(0), operands[1], Operand::Integer(1)],
                    site,
                );
            }
            Op::End if open.pop() == Some(false) => {}
            op => {
                open.extend(op.opens_block().then_some(true));
                function.statements.push(statement);
            }
        }
    }
}

fn read(axis: Axis) -> Op {
    let argument =
        |value| Argument { value, punctuation: Punctuation::empty(), decoration: Decoration::NONE };
    let arguments = [Value::Register(Type::U32), Value::Special(axis.special())].map(argument);
    let form = Form::parse("mov.u32").expect("the table has `mov.u32`");
    let signature = form.match_operands(&arguments).expect("`mov.u32` reads an index") as u16;
    Op::instruction(form, signature, false)
}
