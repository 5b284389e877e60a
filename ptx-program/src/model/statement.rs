//! Statements and their operands.

use std::ops::Range;

use ptx_table::{Decoration, Form, Leaf, Signature, SpecialRegister, Traits, Type};

use super::{FunctionId, Location, Place, RegisterId, Span, VariableId};

/// An instruction or a call. [`Function::operands`](super::Function::operands) has its operands.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub operation: Operation,
    /// The predicate under which it runs.
    pub guard: Option<Guard>,
    /// Where its opcode stands.
    pub span: Span,
    /// What the last `.loc` before it says.
    pub location: Option<Location>,
    /// Where its operands are among its function's.
    pub operands: Range<u32>,
}

impl Statement {
    /// Where it stands.
    pub fn place(&self) -> Place {
        Place { span: self.span, location: self.location }
    }
}

/// What a statement does.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    /// An instruction of the table.
    Instruction {
        /// Its opcode.
        form: &'static Form,
        /// Which of the form's signatures its operands fit.
        signature: usize,
    },
    /// `call`.
    Call(Call),
}

impl Operation {
    /// The form and signature, unless this is a call.
    #[inline]
    pub fn instruction(self) -> Option<(&'static Form, &'static Signature)> {
        match self {
            Self::Instruction { form, signature } => Some((form, &form.signatures()[signature])),
            Self::Call(_) => None,
        }
    }

    /// The places of an instruction's operands; empty for a call.
    #[inline]
    pub fn leaves(self) -> &'static [Leaf] {
        self.instruction().map_or(&[], |(_, signature)| &signature.leaves)
    }

    /// An instruction's traits; empty for a call.
    #[inline]
    pub fn traits(self) -> Traits {
        self.instruction().map_or(Traits::empty(), |(form, _)| form.traits())
    }
}

/// A call. Each operand is a `.param` variable, a register or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// What is called.
    pub callee: Callee,
    /// How many of the operands are results; the rest are arguments.
    pub results: u32,
    /// Whether it is `.uni`.
    pub uniform: bool,
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// This function, which may be an alias: see [`Module::definition`](super::Module::definition).
    Direct(FunctionId),
    /// The function whose address is in this register.
    Indirect(RegisterId),
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The predicate.
    pub register: RegisterId,
    /// Whether the statement runs where the predicate is false.
    pub negated: bool,
}

impl From<RegisterId> for Guard {
    fn from(register: RegisterId) -> Self {
        Self { register, negated: false }
    }
}

impl std::ops::Not for Guard {
    type Output = Self;

    fn not(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

/// One register, constant or name in a flat operand list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// What it names.
    pub term: Term,
    /// The bytes added to it, as in `[a + 16]` and `array[4]`.
    pub offset: i64,
    /// Its `!`, `-` or selector. These are already folded into a constant.
    pub decoration: Decoration,
}

impl From<Term> for Operand {
    #[inline]
    fn from(term: Term) -> Self {
        Self { term, offset: 0, decoration: Decoration::NONE }
    }
}

/// What an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// A register.
    Register(RegisterId),
    /// The value of a constant expression.
    Constant(Constant),
    /// `_`.
    Sink,
    /// A special register.
    Special(SpecialRegister),
    /// The address of a variable; in a call, the `.param` variable itself.
    Variable(VariableId),
    /// The address of `array[index]`. The offset has any constant part of the index, in bytes.
    Element {
        /// The array, the width of whose [type](super::Variable::ty) scales the index.
        array: VariableId,
        /// An integer register.
        index: RegisterId,
    },
    /// The address of a function.
    Function(FunctionId),
    /// A label, as the index of the statement after it. That may be one past the last.
    Label(u32),
    /// An index into [`Function::branch_targets`](super::Function::branch_targets).
    BranchTargets(u32),
}

impl Term {
    /// The register that it names or is indexed by.
    #[inline]
    pub fn register(self) -> Option<RegisterId> {
        match self {
            Self::Register(id) | Self::Element { index: id, .. } => Some(id),
            Self::Constant(_)
            | Self::Sink
            | Self::Special(_)
            | Self::Variable(_)
            | Self::Function(_)
            | Self::Label(_)
            | Self::BranchTargets(_) => None,
        }
    }

    /// The number that it is.
    #[inline]
    pub fn constant(self) -> Option<Constant> {
        if let Self::Constant(constant) = self { Some(constant) } else { None }
    }

    /// The variable that it names or indexes.
    #[inline]
    pub fn variable(self) -> Option<VariableId> {
        match self {
            Self::Variable(id) | Self::Element { array: id, .. } => Some(id),
            Self::Register(_)
            | Self::Constant(_)
            | Self::Sink
            | Self::Special(_)
            | Self::Function(_)
            | Self::Label(_)
            | Self::BranchTargets(_) => None,
        }
    }
}

/// A number. Floats are kept as bits, so that a NaN keeps its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// An integer, signed or not.
    Integer(i64),
    /// A float written `0f...`.
    F32(u32),
    /// Any other float.
    F64(u64),
}

impl Constant {
    /// Its bits as a value of type `ty`: a float is rounded to a float type, an integer is cut to
    /// the type's width, and a predicate is 0 or 1.
    pub fn bits(self, ty: Type) -> u64 {
        let bits = match (self, ty) {
            (Self::Integer(value), Type::Pred) => u64::from(value != 0),
            (Self::Integer(value), _) => value as u64,
            (Self::F32(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::F32(bits), _) => bits.into(),
            (Self::F64(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::F64(bits), _) => bits,
        };
        bits & u64::MAX >> 64_u16.saturating_sub(ty.bits())
    }
}
