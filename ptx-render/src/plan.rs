//! What an `asm` statement passes in and out, and how freely it may be moved, in any host language.
//!
//! - Predicates, bytes and 128-bit values have no register class, so they cross into the block in a
//!   *carrier*, and are moved to a register that is declared there.
//! - The block reads every input before the instruction, and writes every carried output after it.
//!   So no output is ever early-clobbered.
//! - A block that declares a register is in braces, so that it can be inlined twice.
//! - Outputs come before inputs, since PTX too puts what it writes first.

use std::fmt::{self, Write};

use ptx_table::{Effect, Modifier, Role, Traits, Transfer, Variation};

use crate::helper::identifier;
use crate::{Binding, CudaType, Helper, Predication, write_statement};

/// Which way a value crosses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It is only read.
    In,
    /// It is written, and its old value is dead.
    Out,
    /// It is written, and its old value is read or may remain.
    InOut,
}

/// What of an operand crosses, and in which type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The value, in its own type.
    Whole(CudaType),
    /// A predicate or a byte, in this wider integer.
    Widened(CudaType),
    /// The low (0) or high (1) half of 128 bits, in a 64-bit integer.
    Half(u32),
    /// A constant.
    Constant,
    /// An address's constant offset.
    Offset,
}

impl Part {
    /// The type of the register in which it crosses. A constant has none.
    pub fn carrier(self) -> Option<CudaType> {
        match self {
            Self::Whole(ty) | Self::Widened(ty) => Some(ty),
            Self::Half(_) => Some(CudaType::U64),
            Self::Constant | Self::Offset => None,
        }
    }
}

/// One operand of the `asm` statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crossing {
    /// The index of its leaf, or `None` for the guard.
    pub leaf: Option<usize>,
    /// The name of the helper's parameter that it belongs to.
    pub name: String,
    /// What crosses.
    pub part: Part,
    /// Which way.
    pub direction: Direction,
}

/// What a compiler may assume of the statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    /// It may be moved, merged or dropped.
    Pure,
    /// It runs where it is written, and touches no memory.
    Ordered,
    /// As [`Self::Ordered`], but it reads memory. It orders no other access.
    ReadsMemory,
    /// It may read, write or order any memory.
    AnyMemory,
}

/// An `asm` statement, for a printer to spell.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Its operands.
    pub crossings: Vec<Crossing>,
    /// What a compiler may assume.
    pub freedom: Freedom,
    /// PTX, in which a crossing's index stands between two [`MARK`]s.
    text: String,
}

const MARK: char = '\0';

impl Plan {
    /// The template. `escape` spells plain PTX, and `crossing` the operand at an index.
    pub fn template(
        &self,
        escape: impl Fn(&str) -> String,
        mut crossing: impl FnMut(usize) -> String,
    ) -> String {
        let pieces = self.text.split(MARK).enumerate().map(|(at, piece)| match at % 2 {
            0 => escape(piece),
            _ => crossing(piece.parse().expect("only an index stands between marks")),
        });
        pieces.collect()
    }
}

/// A plan under construction.
#[derive(Default)]
struct Block {
    crossings: Vec<Crossing>,
    before: String,
    after: String,
}

/// A crossing whose part is still to be decided.
struct Passed<'a> {
    leaf: Option<usize>,
    name: &'a str,
    direction: Direction,
}

impl Block {
    /// The one place where operands are numbered.
    fn add(&mut self, &Passed { leaf, name, direction }: &Passed, part: Part) -> String {
        self.crossings.push(Crossing { leaf, name: name.to_owned(), part, direction });
        format!("{MARK}{}{MARK}", self.crossings.len() - 1)
    }

    /// Passes a register, and returns the text that stands for it in the instruction.
    fn pass(&mut self, passed: &Passed, ty: CudaType) -> String {
        let Some((held, carrier)) = ty.carried() else { return self.add(passed, Part::Whole(ty)) };
        let inner = format!("t_{}", passed.name);
        let outer = match carrier.ty.bits() < held.bits() {
            true => format!("{{{}}}", [0, 1].map(|at| self.add(passed, Part::Half(at))).join(", ")),
            false => self.add(passed, Part::Widened(CudaType::of(carrier.ty))),
        };
        _ = write!(self.before, ".reg .{held} {inner}; ");
        if passed.direction != Direction::Out {
            _ = write!(self.before, "{}; ", transfer(carrier.unpack, &inner, &outer));
        }
        if passed.direction != Direction::In {
            _ = write!(self.after, " {};", transfer(carrier.pack, &outer, &inner));
        }
        inner
    }
}

fn transfer(
    Transfer { opcode, before, after }: Transfer,
    to: &str,
    from: &str,
) -> impl fmt::Display {
    let constants =
        |list: &[i64]| -> String { list.iter().map(|value| format!(", {value}")).collect() };
    format!("{opcode} {to}{}, {from}{}", constants(before), constants(after))
}

impl Helper<'_> {
    /// Works out the helper's `asm` statement.
    pub fn plan(&self) -> Plan {
        let leaves = self.leaves();
        let mut block = Block::default();
        let mut texts = Vec::new();
        for (at, (leaf, name)) in leaves.iter().zip(self.operand_names()).enumerate() {
            let passed =
                Passed { leaf: Some(at), name: &name, direction: self.direction(leaf.role) };
            let mut text = match self.places[at].binding {
                Binding::Parameter(ty) => block.pass(&passed, ty),
                Binding::Template => block.add(&passed, Part::Constant),
                Binding::Sink => "_".to_owned(),
                Binding::Special(special) => special.to_string(),
            };
            if leaf.takes_offset() {
                _ = write!(text, "+{}", block.add(&passed, Part::Offset));
            }
            texts.push(text);
        }
        let mut text = String::new();
        if self.predication != Predication::None {
            let guard = Passed { leaf: None, name: "guard", direction: Direction::In };
            _ = write!(text, "@{} ", block.pass(&guard, CudaType::Bool));
        }
        let decoration = |at: usize| self.places[at].decoration;
        write_statement(&mut text, self.form, leaves, decoration, |out, at| {
            out.push_str(&texts[at])
        });
        if !block.before.is_empty() {
            text = format!("{{ {}{text}{} }}", block.before, block.after);
        }
        Plan { crossings: block.crossings, freedom: self.freedom(), text }
    }

    fn direction(&self, role: Role) -> Direction {
        match role {
            Role::Source => Direction::In,
            Role::Destination if self.predication != Predication::Keep => Direction::Out,
            Role::Destination | Role::Accumulator => Direction::InOut,
        }
    }

    fn freedom(&self) -> Freedom {
        let changes = |binding| matches!(binding, Binding::Special(special) if special.variation() == Variation::Volatile);
        let only_loads =
            self.form.traits().contains(Traits::LOADS_BYTES) && !self.form.has(Modifier::Acquire);
        match self.form.effect() {
            Effect::Pure if !self.places.iter().any(|it| changes(it.binding)) => Freedom::Pure,
            Effect::Pure | Effect::Volatile | Effect::Collective => Freedom::Ordered,
            Effect::Memory if only_loads => Freedom::ReadsMemory,
            Effect::Memory | Effect::Control => Freedom::AnyMemory,
        }
    }

    /// Each leaf's name as a parameter: the manual's, numbered where several share it.
    pub(crate) fn operand_names(&self) -> Vec<String> {
        let leaves = self.leaves();
        let names = leaves.iter().enumerate().map(|(at, leaf)| {
            let count =
                |among: &[ptx_table::Leaf]| among.iter().filter(|l| l.name == leaf.name).count();
            match count(leaves) {
                1 => identifier(leaf.name),
                _ => format!("{}_{}", identifier(leaf.name), count(&leaves[..at])),
            }
        });
        names.collect()
    }
}
