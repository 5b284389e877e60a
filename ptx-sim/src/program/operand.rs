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
    /// How many rows it takes.
    words: u8,
    /// `!p`, which reading applies.
    pub(crate) negated: bool,
}

impl Operand {
    pub(crate) const SINK: Self = Self::new(Storage::Sink, 0, 0);

    pub(crate) const fn new(storage: Storage, row: u32, bytes: u8) -> Self {
        let words = if bytes == 0 { 1 } else { bytes.div_ceil(4) };
        Self { storage, row, bytes, words, negated: false }
    }

    /// The same predicate, read as its opposite if `negated`.
    pub(crate) fn with_negation(self, negated: bool) -> Self {
        Self { negated, ..self }
    }

    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        self.words.into()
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
