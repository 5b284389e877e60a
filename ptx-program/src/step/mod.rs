//! Statements as the checks of values see them.
//!
//! These checks run on a [`Function`], and also on code that is not PTX yet, such as a host function
//! with its kernels still inside. Either is first described as a [`Body`].

mod meaning;

pub(crate) use meaning::{Comparison, Meaning};
use ptx_table::{Asynchrony, Effect, Form, Leaf, Role, ScalarOp, Signature, Traits, Type};

use crate::{Callee, Function, FunctionId, Guard, Operand, Operation, RegisterId};

/// The registers and statements of one function.
pub struct Body<'a> {
    /// The type of each register.
    pub registers: Vec<Type>,
    /// The registers that have a value on entry.
    pub parameters: Vec<RegisterId>,
    /// Its statements. Whoever walks them knows how control passes between them.
    pub steps: Vec<Step<'a>>,
}

/// One statement.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// What it does with its operands.
    pub action: Action,
    /// The predicate that it reads, under which an instruction runs.
    pub guard: Option<Guard>,
    /// Those that it writes come first.
    pub operands: &'a [Operand],
}

/// What a [`Step`] does with its operands.
#[derive(Clone, Copy)]
pub enum Action {
    /// An instruction of the table.
    Instruction {
        /// Its opcode.
        form: &'static Form,
        /// The places of its operands.
        signature: &'static Signature,
        /// Whether its destinations keep their values where its guard is false. If not, they are
        /// undefined there.
        keeps: bool,
    },
    /// `destination = op(sources)`.
    Operator {
        /// The operator.
        op: ScalarOp,
        /// The type that it works in.
        ty: Type,
    },
    /// Calls a function, which may change the carry flag, and may fence.
    Call {
        /// How many of the operands are results.
        results: u16,
        /// Whether a thread may come back from it.
        returns: bool,
    },
    /// Anything else, whose sources must be defined and whose results then are.
    Other {
        /// How many of the operands are results.
        results: u16,
    },
    /// Declares its operands to be defined.
    Assume,
}

impl<'a> Body<'a> {
    /// The body of a PTX function.
    pub(crate) fn of(function: &'a Function, never_returns: impl Fn(FunctionId) -> bool) -> Self {
        let steps = function.statements.iter().map(|statement| {
            let action = match statement.operation {
                Operation::Instruction { form, signature } => {
                    let signature = &form.signatures()[signature];
                    Action::Instruction { form, signature, keeps: true }
                }
                Operation::Call(call) => {
                    let returns = !matches!(call.callee, Callee::Direct(id) if never_returns(id));
                    Action::Call { results: call.results as u16, returns }
                }
            };
            Step { action, guard: statement.guard, operands: function.operands(statement) }
        });
        Self {
            registers: function.registers.iter().map(|register| register.ty).collect(),
            parameters: function.parameters.iter().filter_map(|it| it.register()).collect(),
            steps: steps.collect(),
        }
    }

    /// Whether each register has exactly one write, and so one value wherever it is defined.
    pub(crate) fn written_once(&self) -> Vec<bool> {
        let mut writes = vec![0_u8; self.registers.len()];
        let written = self.steps.iter().flat_map(Step::writes);
        for register in self.parameters.iter().copied().chain(written) {
            writes[register.index()] = writes[register.index()].saturating_add(1);
        }
        writes.into_iter().map(|writes| writes == 1).collect()
    }
}

impl<'a> Step<'a> {
    /// The opcode, if it is an instruction.
    #[inline]
    pub fn form(&self) -> Option<&'static Form> {
        if let Action::Instruction { form, .. } = self.action { Some(form) } else { None }
    }

    /// The places of an instruction's operands; empty for any other step.
    #[inline]
    pub fn leaves(&self) -> &'static [Leaf] {
        if let Action::Instruction { signature, .. } = self.action {
            &signature.leaves
        } else {
            &[]
        }
    }

    #[inline]
    pub(crate) fn traits(&self) -> Traits {
        self.form().map_or(Traits::empty(), Form::traits)
    }

    #[inline]
    pub(crate) fn asynchrony(&self) -> Option<Asynchrony> {
        self.form()?.asynchrony()
    }

    /// Whether it only computes, so that nothing outside the thread sees its operands.
    #[inline]
    pub(crate) fn only_computes(&self) -> bool {
        match self.action {
            Action::Instruction { form, .. } => {
                let carries = form.traits().intersects(Traits::READS_CARRY | Traits::WRITES_CARRY);
                form.effect() == Effect::Pure || carries
            }
            Action::Operator { .. } => true,
            Action::Call { .. } | Action::Other { .. } | Action::Assume => false,
        }
    }

    /// How many of its operands it writes.
    #[inline]
    pub(crate) fn written(&self) -> usize {
        match self.action {
            Action::Instruction { signature, .. } => signature.written.into(),
            Action::Operator { .. } => 1,
            Action::Call { results, .. } | Action::Other { results } => results.into(),
            Action::Assume => 0,
        }
    }

    /// What it does with the operand at `at`.
    #[inline]
    pub(crate) fn role(&self, at: usize) -> Role {
        match self.leaves().get(at) {
            Some(leaf) => leaf.role,
            None if at < self.written() => Role::Destination,
            None => Role::Source,
        }
    }

    /// Each register among its operands, with that operand's index. The guard is not one.
    #[inline]
    pub(crate) fn registers(&self) -> impl Iterator<Item = (usize, RegisterId)> + use<'a> {
        let operands = self.operands.iter().enumerate();
        operands.filter_map(|(at, operand)| Some((at, operand.term.register()?)))
    }

    /// The registers that it writes.
    #[inline]
    pub(crate) fn writes(&self) -> impl Iterator<Item = RegisterId> + use<'a> {
        self.operands[..self.written()].iter().filter_map(|operand| operand.term.register())
    }

    /// The registers among the operands that it only reads.
    #[inline]
    pub(crate) fn sources(&self) -> impl Iterator<Item = RegisterId> + use<'a> {
        self.operands[self.written()..].iter().filter_map(|operand| operand.term.register())
    }
}
