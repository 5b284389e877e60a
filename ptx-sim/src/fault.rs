//! What a kernel did wrong, and where.

use std::fmt;

use crate::machine::{Geometry, WARP};
use crate::program::Program;
use crate::race::Access;

/// The kinds of fault. Each prints as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside every buffer or variable, or a write to read-only memory.
    OutOfBounds,
    /// An address that is not a multiple of what the access needs.
    Misaligned,
    /// Two accesses to the same bytes, one of them a write, with nothing to order them.
    Race,
    /// Threads wait for something that can no longer happen.
    Deadlock,
    /// Only part of a warp or block reached an instruction that all of it must execute together.
    DivergentBarrier,
    /// Shared memory that nothing wrote reached a result, an address or a branch.
    UninitializedSharedRead,
    /// Any other undefined value did: a register never written, or an absent lane's.
    UndefinedValue,
    /// A register of a `wgmma` was used before the wait for it, or with no `wgmma.fence`.
    MissingWait,
    /// An operand has a value for which the instruction is not defined.
    InvalidOperand,
    /// A tensor map, matrix descriptor or instruction descriptor is malformed.
    InvalidDescriptor,
    /// Tensor memory was leaked, used while not allocated, or allocated or freed out of turn.
    TensorMemory,
    /// An `assert` failed.
    Assertion,
    /// A thread executed `trap` or `brkpt`.
    Trap,
    /// Calls or local memory went past the limit of a thread's stack.
    StackOverflow,
    /// A cluster executed more instructions than the step limit allows.
    StepLimit,
    /// An operand's value asks for something that the simulator does not model.
    Unsupported,
    /// The host has too little memory for what the simulator must remember of the launch.
    OutOfMemory,
    /// Two accesses are ordered but for a fence. The message names it, and says where it belongs.
    MissingFence,
}

/// A line of the source that the PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path that `.file` gives.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1; 0 if unknown.
    pub column: u32,
    /// The call that it was inlined at.
    pub inlined_at: Option<Box<SourceLine>>,
}

/// A thread at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The block's index in the grid.
    pub block: [u32; 3],
    /// The thread's index in the block.
    pub thread: [u32; 3],
    /// The line of the PTX text, counted from 1.
    pub line: u32,
    /// That line's text.
    pub text: String,
    /// The source line, if the PTX has line information.
    pub source: Option<SourceLine>,
}

/// Why a kernel was stopped, or what it was warned of.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// What happened.
    pub message: String,
    /// Where it happened.
    pub place: Place,
    /// The earlier access of a race.
    pub earlier: Option<Place>,
    /// Whether the kernel went on; see [`Options::strict`](crate::Options::strict).
    pub is_warning: bool,
}

impl Place {
    pub(crate) fn new(site: Site, lane: usize, program: &Program, geometry: &Geometry) -> Self {
        let warp = u32::from(site.warp);
        let warps = geometry.warps_per_block();
        Self {
            block: geometry.block_id(site.cluster, warp / warps),
            thread: geometry.thread_id(warp % warps, lane % WARP),
            line: program.line(site.pc),
            text: program.statement(site.pc),
            source: program.source(site.pc),
        }
    }
}

impl Fault {
    /// An error with no earlier access.
    pub(crate) fn new(kind: FaultKind, message: String, place: Place) -> Self {
        Self { kind, message, place, earlier: None, is_warning: false }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column != 0 {
            write!(f, ":{}", self.column)?;
        }
        self.inlined_at.iter().try_for_each(|caller| write!(f, ", inlined at {caller}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [bx, by, bz] = self.block;
        let [tx, ty, tz] = self.thread;
        write!(f, "block ({bx}, {by}, {bz}), thread ({tx}, {ty}, {tz}), PTX line {}", self.line)?;
        self.source.iter().try_for_each(|source| write!(f, ", {source}"))?;
        write!(f, "\n      {}", self.text)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.is_warning { "warning" } else { "error" };
        write!(f, "{severity}[{}]: {}\n  at {}", self.kind, self.message, self.place)?;
        self.earlier.iter().try_for_each(|place| write!(f, "\n  earlier access at {place}"))
    }
}

/// The result of executing something.
pub(crate) type Outcome<T = ()> = Result<T, Violation>;

/// A fault as an instruction raises it. The scheduler adds the place.
#[derive(Clone, Debug)]
pub(crate) struct Violation(pub(crate) Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub(crate) kind: FaultKind,
    pub(crate) message: String,
    pub(crate) lane: Option<usize>,
    pub(crate) site: Option<Site>,
    pub(crate) earlier: Option<Access>,
}

/// A warp at an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) cluster: u32,
    /// The warp's index in its cluster.
    pub(crate) warp: u16,
    pub(crate) pc: u32,
}

impl Violation {
    #[cold]
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, lane: None, site: None, earlier: None }))
    }

    /// Blames `lane`, unless one is blamed already. The default is the first active lane.
    pub(crate) fn in_lane(mut self, lane: usize) -> Self {
        self.0.lane.get_or_insert(lane);
        self
    }

    /// Blames the first of `lanes` at `site`, unless something is blamed already.
    pub(crate) fn at(mut self, site: Site, lanes: u32) -> Self {
        self.0.site.get_or_insert(site);
        self.in_lane(lanes.trailing_zeros() as usize % 32)
    }
}
