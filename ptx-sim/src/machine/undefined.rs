//! What is undefined in a value, and why.
//!
//! Compilers copy and compute with undefined values freely, so one is a fault only when it reaches
//! an address, a branch or the host. A bit that is called defined never depends on what the
//! undefined bits hold; the reverse is only approached.
//!
//! Every register has an [`Undefined`], which says which of its *bytes* have an undefined bit. That
//! is all that most instructions need, and it is cheap to find empty. Copies and integer
//! instructions go on to the single bits, with a [`Word`](super::Word). In memory, the bits are
//! [`Holes`](crate::memory::Holes).

use std::ops::{BitOr, BitOrAssign};

use super::{FULL, Mask, Row, mask_where, tabulate};
use crate::FaultKind;
use crate::program::Program;

/// Why a value is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    Register,
    SharedMemory,
    /// It is in a variable that lasts for one barrier, and nothing wrote it in time.
    Expired,
    LocalMemory,
    TensorMemory,
    /// It is in a block from `malloc`.
    HeapMemory,
    AbsentLane,
    /// It is the part of a load that is outside the array that its address came from.
    OutsideArray,
    /// The manual leaves the instruction's result undefined.
    Unspecified,
    /// Nothing wrote it, and a compare-and-swap of the field beside it has returned it. The loop
    /// around that may branch on it.
    Surround,
    /// It is from a plain load that races with an atomic write. It may seed a compare-and-swap.
    Guess,
    /// It is from a plain load that races with a plain write.
    Raced,
}

impl Cause {
    pub(crate) fn fault_kind(self) -> FaultKind {
        match self {
            Self::SharedMemory | Self::Expired => FaultKind::UninitializedSharedRead,
            Self::OutsideArray => FaultKind::OutOfBounds,
            Self::Guess | Self::Raced => FaultKind::Race,
            Self::Register
            | Self::LocalMemory
            | Self::TensorMemory
            | Self::HeapMemory
            | Self::Surround
            | Self::AbsentLane
            | Self::Unspecified => FaultKind::UndefinedValue,
        }
    }

    /// Whether nothing wrote the value. Only such a value can be padding, and go to global memory.
    pub(crate) fn is_unwritten(self) -> bool {
        match self {
            Self::Register
            | Self::SharedMemory
            | Self::LocalMemory
            | Self::TensorMemory
            | Self::HeapMemory
            | Self::Surround => true,
            Self::Expired
            | Self::AbsentLane
            | Self::OutsideArray
            | Self::Unspecified
            | Self::Guess
            | Self::Raced => false,
        }
    }

    pub(crate) fn is_from_race(self) -> bool {
        self.fault_kind() == FaultKind::Race
    }

    /// A value has only one cause. Where two meet, the one that ranks higher is kept.
    #[inline]
    fn rank(self) -> u8 {
        match self {
            Self::Surround => 1,
            Self::Guess => 2,
            Self::Raced => 3,
            _ => 0,
        }
    }

    pub(crate) fn graver(self, other: Self) -> Self {
        if other.rank() > self.rank() { other } else { self }
    }

    /// A fault's message. `role` completes "... reaches", and `origin` first read the value.
    pub(crate) fn explain(self, role: &str, origin: Option<u32>, program: &Program) -> String {
        let line = origin.map(|pc| format!(" ({})", program.describe_line(pc))).unwrap_or_default();
        format!("an undefined value reaches {role}: it is from {}{line}", self.describe())
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Register => "a register that nothing wrote",
            Self::SharedMemory => "shared memory that nothing wrote",
            Self::Expired => {
                "a thread that has returned, or has skipped a collective of the whole block"
            }
            Self::LocalMemory => "local memory that nothing wrote",
            Self::TensorMemory => "tensor memory that nothing wrote",
            Self::HeapMemory => "memory from `malloc` that nothing wrote",
            Self::Surround => "memory that nothing wrote, beside the field of a compare-and-swap",
            Self::Guess | Self::Raced => "a load that races",
            Self::AbsentLane => "a lane that took no part",
            Self::OutsideArray => "the part of a load that is outside its array in shared memory",
            Self::Unspecified => "a result that PTX leaves undefined",
        }
    }
}

/// The bytes of a value that have an undefined bit, in each lane.
///
/// `a | b` is what arithmetic gives: a lane is wholly undefined if any byte of either is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Undefined {
    /// For each byte of a word, the lanes in which it is undefined.
    pub(crate) bytes: [Mask; 4],
    pub(crate) cause: Cause,
    /// The operation that first read it.
    pub(crate) origin: u32,
}

impl Undefined {
    /// The origin of a value that nothing has read yet.
    pub(crate) const UNREAD: u32 = u32::MAX;
    pub(crate) const NONE: Self = Self::new(0, Cause::Register);
    pub(crate) const UNWRITTEN: Self = Self::new(FULL, Cause::Register);

    /// Wholly undefined in `lanes`. Writing it to a register notes the instruction as its origin.
    pub(crate) const fn new(lanes: Mask, cause: Cause) -> Self {
        Self { bytes: [lanes; 4], cause, origin: Self::UNREAD }
    }

    /// The lanes with an undefined byte.
    #[inline]
    pub(crate) fn lanes(self) -> Mask {
        self.bytes[0] | self.bytes[1] | self.bytes[2] | self.bytes[3]
    }

    /// Wholly undefined in `lanes`, for the same reason.
    #[inline]
    pub(crate) fn in_lanes(self, lanes: Mask) -> Self {
        Self { bytes: [lanes; 4], ..self }
    }

    /// Only what is undefined in `lanes`.
    #[inline]
    pub(crate) fn within(self, lanes: Mask) -> Self {
        Self { bytes: self.bytes.map(|byte| byte & lanes), ..self }
    }

    /// Whichever of the two explains their union.
    #[inline]
    fn reason_with(self, other: Self) -> Self {
        let yields =
            other.lanes() != 0 && (self.lanes() == 0 || other.cause.rank() > self.cause.rank());
        if yields { other } else { self }
    }

    /// The union that keeps bytes apart, as bitwise operations do.
    #[inline]
    pub(crate) fn bytewise(self, other: Self) -> Self {
        let reason = self.reason_with(other);
        Self { bytes: tabulate(|at| self.bytes[at] | other.bytes[at]), ..reason }
    }

    /// Spreads within each group of `width` bytes, as packed arithmetic does.
    #[inline]
    pub(crate) fn spread(self, width: usize) -> Self {
        let group = |at: usize| self.bytes[at / width * width..][..width].iter();
        Self { bytes: tabulate(|at| group(at).fold(0, |all, byte| all | byte)), ..self }
    }

    /// Each byte of the result is the byte that `source` names, or else defined.
    #[inline]
    pub(crate) fn permute(self, source: impl Fn(usize) -> Option<usize>) -> Self {
        let byte = |at| match source(at) {
            Some(from) if from < self.bytes.len() => self.bytes[from],
            _ => 0,
        };
        Self { bytes: tabulate(byte), ..self }
    }

    /// Every bit of its bytes, in each lane.
    pub(super) fn bits(self) -> Row {
        let byte = |at: usize, lane: usize| (self.bytes[at] >> lane & 1) * (0xff << (8 * at));
        tabulate(|lane| byte(0, lane) | byte(1, lane) | byte(2, lane) | byte(3, lane))
    }

    /// Undefined in the bytes that have any of `bits`, for the same reason.
    pub(super) fn in_bytes_of(self, bits: &Row) -> Self {
        let lanes = |at: usize| mask_where(|lane| bits[lane] >> (8 * at) & 0xff != 0);
        Self { bytes: tabulate(lanes), ..self }
    }
}

impl BitOr for Undefined {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.reason_with(other).in_lanes(self.lanes() | other.lanes())
    }
}

impl BitOrAssign for Undefined {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
