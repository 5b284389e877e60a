//! A function of the IR as the checks of values in `ptx-program` see it: a step for each statement.

use ptx_program::{Action, Body, Step, Term, VariableId};
use ptx_table::Type;

use crate::ir::*;

/// The operands of a function's steps.
pub(super) struct Operands {
    /// One for each of the function's own.
    own: Vec<ptx_program::Operand>,
    /// For each statement that takes an array's address, its destination and that array.
    addresses: Vec<[ptx_program::Operand; 2]>,
}

impl Operands {
    pub fn of(function: &Function) -> Self {
        let addresses = function.statements.iter().filter_map(|statement| {
            let Op::AddressOf(array) = statement.op else { return None };
            let pointer = *function.operands(statement).first()?;
            Some([pointer.into(), Term::Variable(VariableId(array.0)).into()])
        });
        let own = function.arena.iter().map(|&operand| operand.into()).collect();
        Self { own, addresses: addresses.collect() }
    }

    /// The number of a variable there is that of its array here.
    pub fn body(&self, function: &Function) -> Body<'_> {
        let mut addresses = self.addresses.iter();
        let steps = function.statements.iter().map(|statement| {
            let mut operands = &self.own[statement.start as usize..statement.end as usize];
            let operator = |op: ScalarOp| {
                let typed = op.typed_operands(function.operands(statement));
                Action::Operator { op, ty: function.common_type(typed).unwrap_or(Type::S64) }
            };
            let action = match statement.op {
                Op::Instruction { form, signature, keep, .. } => {
                    let signature = &form.signatures()[usize::from(signature)];
                    Action::Instruction { form, signature, keeps: keep }
                }
                Op::Compute(op) => operator(op),
                Op::AddressOf(_) => {
                    operands = addresses.next().map_or(operands, |pair| pair);
                    operator(ScalarOp::Copy)
                }
                // It is a copy of its first source, and merely reads the others.
                Op::Confine(_) => operator(ScalarOp::Copy),
                Op::Call { results, .. } => Action::Call { results, returns: true },
                Op::AssumeDefined => Action::Assume,
                op @ (Op::TargetFrom(_)
                | Op::Launch(_)
                | Op::Debug(..)
                | control_flow!()
                | gpu_scope!()) => Action::Other { results: op.outputs() as u16 },
            };
            Step { action, guard: statement.guard, operands }
        });
        Body {
            registers: function.registers.iter().map(|ty| ty.storage()).collect(),
            parameters: function.parameters.iter().map(|parameter| parameter.register).collect(),
            steps: steps.collect(),
        }
    }
}
