//! Statements and their operands.

use ptx_table::{
    Argument, Decoration, Form, Leaf, Punctuation, Role, Signature, Special, SpecialRegister,
    Traits, Type, Value,
};

use super::{ArrayId, AttributesId, FunctionId, Guard, Register, ScalarOp, TextId};
use crate::Location;

/// Where a statement was written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Site {
    Rust(&'static std::panic::Location<'static>),
    Text { line: u32, column: u32 },
}

impl Site {
    #[track_caller]
    #[inline]
    pub fn caller() -> Self {
        Self::Rust(std::panic::Location::caller())
    }

    /// The file, line and column; `origin` names the text that the module was parsed from.
    pub fn parts(self, origin: &str) -> (&str, u32, u32) {
        match self {
            Self::Rust(location) => (location.file(), location.line(), location.column()),
            Self::Text { line, column } => (origin, line, column),
        }
    }

    pub fn locate(self, origin: &str) -> Location {
        let (file, line, column) = self.parts(origin);
        Location { file: file.to_owned(), line, column }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    /// `offset` is in bytes, and is 0 except in an address.
    Register {
        register: Register,
        offset: i32,
        decoration: Decoration,
    },
    /// Sign-extended if its type is signed. A half-precision constant is its bits.
    Integer(i64),
    /// The bits of an `f32`.
    Single(u32),
    /// The bits of an `f64`.
    Double(u64),
    Sink,
    Special(SpecialRegister),
}

impl Operand {
    /// The constant of type `ty` that has these bits.
    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Self {
        match ty {
            Type::F32 => Self::Single(bits as u32),
            Type::F64 => Self::Double(bits),
            _ => Self::Integer(super::extend(ty, bits).cast_signed()),
        }
    }

    #[inline]
    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register { register, .. } => Some(register),
            Self::Integer(_)
            | Self::Single(_)
            | Self::Double(_)
            | Self::Sink
            | Self::Special(_) => None,
        }
    }

    /// A constant's bits.
    #[inline]
    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Integer(value) => Some(value.cast_unsigned()),
            Self::Single(bits) => Some(bits.into()),
            Self::Double(bits) => Some(bits),
            Self::Register { .. } | Self::Sink | Self::Special(_) => None,
        }
    }

    #[inline]
    pub fn decoration(self) -> Decoration {
        if let Self::Register { decoration, .. } = self { decoration } else { Decoration::NONE }
    }

    #[inline]
    pub fn offset(self) -> i32 {
        if let Self::Register { offset, .. } = self { offset } else { 0 }
    }
}

impl From<Register> for Operand {
    #[inline]
    fn from(register: Register) -> Self {
        Self::Register { register, offset: 0, decoration: Decoration::NONE }
    }
}

impl From<Operand> for ptx_program::Operand {
    #[inline]
    fn from(operand: Operand) -> Self {
        use ptx_program::{Constant, Term};
        let term = match operand {
            Operand::Register { register, .. } => Term::Register(register),
            Operand::Integer(value) => Term::Constant(Constant::Integer(value)),
            Operand::Single(bits) => Term::Constant(Constant::F32(bits)),
            Operand::Double(bits) => Term::Constant(Constant::F64(bits)),
            Operand::Sink => Term::Sink,
            Operand::Special(special) => Term::Special(special),
        };
        Self { term, offset: operand.offset().into(), decoration: operand.decoration() }
    }
}

/// How far a loop is unrolled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unroll {
    /// As NVIDIA's compilers see fit.
    #[default]
    Auto,
    /// Not at all.
    Never,
    /// This many turns at a time.
    By(u16),
    /// Wholly; the bounds must be constants.
    Full,
}

/// A dimension of the grid or of the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Axis {
    /// Blocks in the grid, along x: `%ctaid.x`.
    BlockX,
    /// Blocks in the grid, along y: `%ctaid.y`.
    BlockY,
    /// Blocks in the grid, along z: `%ctaid.z`.
    BlockZ,
    /// Threads in a block, along x: `%tid.x`.
    ThreadX,
    /// Threads in a block, along y: `%tid.y`.
    ThreadY,
    /// Threads in a block, along z: `%tid.z`.
    ThreadZ,
}

impl Axis {
    /// In the order of a launch's operands.
    pub(crate) const ALL: [Self; 6] =
        [Self::BlockX, Self::BlockY, Self::BlockZ, Self::ThreadX, Self::ThreadY, Self::ThreadZ];

    /// The register that holds the launch's extent along it.
    pub(crate) fn extent(self) -> SpecialRegister {
        let special = if (self as u8) < 3 { Special::Nctaid } else { Special::Ntid };
        SpecialRegister { special, ..self.special() }
    }

    /// The register that holds the index along it.
    pub(crate) fn special(self) -> SpecialRegister {
        let special = if (self as u8) < 3 { Special::Ctaid } else { Special::Tid };
        SpecialRegister { special, part: Some(self as u8 % 3) }
    }
}

/// The operands that start a launch: the extent of each [`Axis`], then the dynamic shared bytes.
pub(crate) const LAUNCH_OPERANDS: usize = 7;

/// A statement that carries the author's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Debug {
    /// The text is a format, and the operands are registers.
    Printf,
    /// The guard must hold, or the kernel aborts.
    Assert,
    /// The guard must hold, or the host refuses the call.
    Require,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// One PTX instruction, with an operand for each leaf of its signature.
    Instruction {
        form: &'static Form,
        signature: u16,
        keep: bool,
        /// See [`Op::written`].
        written: u16,
    },
    /// `destination, sources...`, on either side.
    Compute(ScalarOp),
    /// `destination`.
    AddressOf(ArrayId),
    /// `destination, pointer, index, count`: the pointer, through which nothing may be accessed
    /// unless the index is below the constant count. The text says what is counted.
    Confine(TextId),
    /// `destination`: whether the target's number is at least this. Compiling decides it.
    TargetFrom(u16),
    /// Opens a block that runs where the guard holds.
    If,
    Else,
    /// Opens a block that repeats until a `Break`.
    Loop,
    /// Opens a counted loop: `variable, start, end, step`. It also ends where the variable would wrap.
    For(Unroll),
    /// Opens GPU scope, with [`LAUNCH_OPERANDS`].
    DeviceEntry(AttributesId),
    /// Opens GPU scope: `index, extent`.
    ThreadExtent(Axis),
    /// Opens GPU scope, with a thread or block for each turn: `variable, start, end`.
    ThreadLoop(Axis),
    /// Opens GPU scope, in which each thread plays several: `index, extent`.
    VirtualThread,
    /// Closes the innermost block.
    End,
    /// Leaves the innermost loop, where the guard holds.
    Break,
    Continue,
    /// `results...`.
    Return,
    /// `results..., arguments...`.
    Call {
        callee: FunctionId,
        results: u16,
    },
    /// [`LAUNCH_OPERANDS`], then the kernel's arguments.
    Launch(FunctionId),
    Debug(Debug, TextId),
    /// The author vouches for these registers.
    AssumeDefined,
}

// Patterns for the kinds of operation. With these, a match can name every operation in a few lines,
// so that a new one does not pass through a pass in silence.

/// The operations that only give one register a value.
macro_rules! one_value {
    () => {
        Op::Compute(_) | Op::AddressOf(_) | Op::Confine(_) | Op::TargetFrom(_)
    };
}

/// The operations that decide which statement comes next.
macro_rules! control_flow {
    () => {
        Op::If | Op::Else | Op::Loop | Op::For(_) | Op::End | Op::Break | Op::Continue | Op::Return
    };
}

/// The operations that open GPU scope.
macro_rules! gpu_scope {
    () => {
        Op::DeviceEntry(_) | Op::ThreadExtent(_) | Op::ThreadLoop(_) | Op::VirtualThread
    };
}

pub(crate) use {control_flow, gpu_scope, one_value};

/// What an operation does to the blocks that are open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nesting {
    Opens,
    /// It closes one block and opens another.
    Divides,
    Closes,
    Keeps,
}

impl Op {
    #[inline]
    pub fn instruction(form: &'static Form, signature: u16, keep: bool) -> Self {
        let Signature { leaves, written, .. } = &form.signatures()[usize::from(signature)];
        debug_assert!(leaves[usize::from(*written)..].iter().all(|leaf| leaf.role == Role::Source));
        Self::Instruction { form, signature, keep, written: *written }
    }

    /// An instruction that a pass adds, with plain operands of these kinds.
    pub fn of_table(opcode: &str, operands: &[Value]) -> Self {
        let plain = |&value| Argument {
            value,
            punctuation: Punctuation::empty(),
            decoration: Decoration::NONE,
        };
        let arguments: Vec<Argument> = operands.iter().map(plain).collect();
        let form = Form::parse(opcode).expect("the table has what the passes add");
        let signature = form.match_operands(&arguments).expect("a pass gives the right operands");
        Self::instruction(form, signature as u16, false)
    }

    /// What whole-kernel checks need to know of an instruction; nothing for any other statement.
    #[inline]
    pub fn traits(self) -> Traits {
        if let Self::Instruction { form, .. } = self { form.traits() } else { Traits::empty() }
    }

    /// How many operands are written. As in PTX they come first, and the rest are only read.
    #[inline]
    pub fn written(self) -> usize {
        if let Self::Instruction { written, .. } = self { written.into() } else { self.outputs() }
    }

    /// The places of an instruction's operands; empty for any other statement.
    #[inline]
    pub fn leaves(self) -> &'static [Leaf] {
        let Self::Instruction { form, signature, .. } = self else { return &[] };
        &form.signatures()[usize::from(signature)].leaves
    }

    /// How many leading operands are written, in a statement that is not an instruction.
    #[inline]
    pub fn outputs(self) -> usize {
        match self {
            Self::Compute(_) | Self::AddressOf(_) | Self::For(_) => 1,
            Self::Confine(_) | Self::TargetFrom(_) => 1,
            Self::ThreadExtent(_) | Self::ThreadLoop(_) | Self::VirtualThread => 1,
            Self::Call { results, .. } => results.into(),
            Self::Instruction { .. }
            | Self::If
            | Self::Else
            | Self::Loop
            | Self::DeviceEntry(_)
            | Self::End => 0,
            Self::Break
            | Self::Continue
            | Self::Return
            | Self::Launch(_)
            | Self::Debug(..)
            | Self::AssumeDefined => 0,
        }
    }

    #[inline]
    pub fn opens_gpu_scope(self) -> bool {
        matches!(self, gpu_scope!())
    }

    #[inline]
    pub fn is_loop(self) -> bool {
        matches!(self, Self::Loop | Self::For(_))
    }

    #[inline]
    pub fn opens_block(self) -> bool {
        self.nesting() == Nesting::Opens
    }

    #[inline]
    pub fn nesting(self) -> Nesting {
        match self {
            Self::If | Self::Loop | Self::For(_) | gpu_scope!() => Nesting::Opens,
            Self::Else => Nesting::Divides,
            Self::End => Nesting::Closes,
            Self::Instruction { .. } | one_value!() | Self::Call { .. } | Self::Launch(_) => {
                Nesting::Keeps
            }
            Self::Break | Self::Continue | Self::Return => Nesting::Keeps,
            Self::Debug(..) | Self::AssumeDefined => Nesting::Keeps,
        }
    }

    #[inline]
    pub fn callee(self) -> Option<FunctionId> {
        if let Self::Call { callee, .. } | Self::Launch(callee) = self {
            Some(callee)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement {
    pub op: Op,
    pub guard: Option<Guard>,
    /// Its operands' range in the function's arena.
    pub start: u32,
    pub end: u32,
    pub site: Site,
}

/// Follows a walk through a body, and knows whether it is inside a GPU scope.
#[derive(Default)]
pub(crate) struct ScopeTracker {
    /// The blocks open since the outermost GPU scope, that one included.
    depth: usize,
}

impl ScopeTracker {
    /// Whether `op` is in GPU scope. A scope's opening and its `End` are.
    #[inline]
    pub fn step(&mut self, op: Op) -> bool {
        if op.opens_gpu_scope() || (self.depth > 0 && op.opens_block()) {
            self.depth += 1;
        }
        let inside = self.depth > 0;
        if matches!(op, Op::End) {
            self.depth = self.depth.saturating_sub(1);
        }
        inside
    }

    pub fn is_open(&self) -> bool {
        self.depth > 0
    }
}

/// How many turns a `For` with these operands takes, if its bounds are constants.
pub(crate) fn trip_count(ty: Type, operands: &[Operand]) -> Option<u64> {
    let value = |at: usize| Some(super::to_integer(ty, operands.get(at)?.bits()?));
    let span = (value(2)? - value(1)?).max(0);
    let step = value(3).filter(|&step| step > 0)?;
    u64::try_from((span + step - 1) / step).ok()
}
