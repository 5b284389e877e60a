//! Adds statements, registers and variables to the function being lowered.

use ptx_program::{self as program, Constant, Operation, Span, Term, Variable, VariableId};
use ptx_table::{Argument, Form, Modifier, Punctuation, Space, Spelling, Type, Value};

use super::Lowering;
use crate::ir::*;

/// An operand of an instruction that the back end adds, with its brackets.
#[derive(Clone, Copy)]
pub(super) struct Element {
    operand: program::Operand,
    punctuation: Punctuation,
}

impl From<Operand> for Element {
    fn from(operand: Operand) -> Self {
        Self { operand: operand.into(), punctuation: Punctuation::empty() }
    }
}

impl From<Term> for Element {
    fn from(term: Term) -> Self {
        Self { operand: term.into(), punctuation: Punctuation::empty() }
    }
}

impl Element {
    pub fn integer(value: i64) -> Self {
        Operand::Integer(value).into()
    }

    /// `[variable+offset]`.
    pub fn address(variable: VariableId, offset: usize) -> Self {
        let operand = program::Operand { offset: offset as i64, ..Term::Variable(variable).into() };
        Self { operand, punctuation: Punctuation::BRACKETS }
    }

    pub fn punctuated(self, punctuation: Punctuation) -> Self {
        Self { punctuation, ..self }
    }
}

impl Lowering<'_, '_> {
    #[inline]
    pub(super) fn push(
        &mut self,
        operation: Operation,
        guard: Option<Guard>,
        operands: impl IntoIterator<Item = program::Operand>,
    ) {
        let start = self.lowered.operands.len() as u32;
        self.lowered.operands.extend(operands);
        self.lowered.statements.push(program::Statement {
            operation,
            guard,
            span: Span::default(),
            location: self.location,
            operands: start..self.lowered.operands.len() as u32,
        });
    }

    /// Adds the instruction that the table calls `name`.
    pub(super) fn emit<const N: usize>(
        &mut self,
        name: &str,
        modifiers: &[Modifier],
        elements: [Element; N],
    ) {
        self.emit_under(None, name, modifiers, elements);
    }

    pub(super) fn emit_under<const N: usize>(
        &mut self,
        guard: Option<Guard>,
        name: &str,
        modifiers: &[Modifier],
        elements: [Element; N],
    ) {
        let arguments = elements.map(|element| self.argument(element));
        match operation(name, modifiers, &arguments) {
            Ok(operation) => self.push(operation, guard, elements.map(|it| it.operand)),
            Err(why) => self.leave_out(why),
        }
    }

    fn argument(&self, Element { operand, punctuation }: Element) -> Argument {
        let value = match operand.term {
            Term::Register(id) => Value::Register(self.lowered[id].ty),
            Term::Constant(Constant::Integer(value)) => Value::Integer(value),
            Term::Constant(Constant::F32(_)) => Value::Float(Type::F32),
            Term::Constant(Constant::F64(_)) => Value::Float(Type::F64),
            Term::Sink => Value::Sink,
            Term::Special(special) => Value::Special(special),
            Term::Variable(id) | Term::Element { array: id, .. } => {
                Value::Symbol(self.shared.program[id].space)
            }
            Term::Function(_) => Value::Symbol(Space::Generic),
            Term::Label(_) | Term::BranchTargets(_) => Value::Label,
        };
        Argument { value, punctuation, decoration: operand.decoration }
    }

    /// A register that the IR does not have.
    pub(super) fn add_register(&mut self, ty: Type) -> Register {
        self.lowered.registers.push(program::Register { name: String::new(), ty });
        Register(self.lowered.registers.len() as u32 - 1)
    }

    /// The same, as an operand.
    pub(super) fn scratch(&mut self, ty: Type) -> Element {
        Term::Register(self.add_register(ty)).into()
    }

    /// A variable that the function's body declares.
    pub(super) fn add_own_variable(&mut self, variable: Variable) -> VariableId {
        let id = self.shared.program.add_variable(Variable { owner: Some(self.id), ..variable });
        self.lowered.variables.push(id);
        id
    }
}

fn operation(
    name: &str,
    modifiers: &[Modifier],
    arguments: &[Argument],
) -> Result<Operation, String> {
    let form = Spelling::of(name, modifiers).and_then(Form::get).map_err(|why| why.to_string())?;
    let signature = form.match_operands(arguments).map_err(|why| why.message)?;
    Ok(Operation::Instruction { form, signature })
}
