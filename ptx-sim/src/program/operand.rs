//! Operands as instructions hold them.

use ptx_table::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Register,
    Constant,
    /// `_`, or an optional destination that is absent.
    Sink,
}

/// A source or destination. Special registers and symbols have become registers or constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operand {
    pub(crate) storage: Storage,
    /// Its first row, in the frame or among the constants.
    pub(crate) row: u32,
    /// Its width; 0 for a predicate.
    pub(crate) bytes: u8,
    /// `!p`, which reading applies.
    pub(crate) negated: bool,
}

impl Operand {
    pub(crate) const SINK: Self = Self { storage: Storage::Sink, row: 0, bytes: 0, negated: false };

    /// How many rows it takes.
    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        usize::from(self.bytes).div_ceil(4).max(1)
    }

    pub(crate) fn is_sink(self) -> bool {
        self.storage == Storage::Sink
    }
}

/// `[base + offset]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) base: Operand,
    pub(crate) offset: i64,
    pub(crate) space: Space,
    /// Where it is in its statement's flat operand list.
    pub(crate) place: u16,
}
