//! The undefined bits among bytes that go to or come from memory.

use std::ops::Range;

use crate::machine::Cause;

/// The undefined bits of one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hole {
    /// Never zero.
    pub(crate) bits: u8,
    pub(crate) cause: Cause,
}

impl Hole {
    /// `None` if no bit is undefined.
    #[inline]
    pub(crate) fn new(bits: u8, cause: Cause) -> Option<Self> {
        (bits != 0).then_some(Self { bits, cause })
    }
}

/// The undefined bits among some bytes that were read or are to be written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holes {
    /// Empty if there are none, which costs no allocation.
    bytes: Vec<Option<Hole>>,
    /// The operation that first read them, if they come from a register or a stored guess.
    pub(crate) origin: Option<u32>,
}

impl Holes {
    pub(crate) const NONE: Self = Self { bytes: Vec::new(), origin: None };

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, byte: usize) -> Option<Hole> {
        *self.bytes.get(byte)?
    }

    /// The undefined bits of a byte.
    pub(crate) fn bits(&self, byte: usize) -> u8 {
        self.get(byte).map_or(0, |hole| hole.bits)
    }

    /// Each byte with an undefined bit, and its index.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, Hole)> {
        self.bytes.iter().enumerate().filter_map(|(at, hole)| Some((at, (*hole)?)))
    }

    /// Why the first of `bytes` that has an undefined bit does.
    #[inline]
    pub(crate) fn find(&self, bytes: Range<usize>) -> Option<Cause> {
        let mut holes = self.bytes.iter().take(bytes.end).skip(bytes.start).flatten();
        holes.next().map(|hole| hole.cause)
    }

    /// Makes every bit of `bytes` undefined.
    pub(crate) fn insert(&mut self, bytes: Range<usize>, cause: Cause) {
        bytes.for_each(|byte| self.set(byte, Hole { bits: u8::MAX, cause }));
    }

    pub(crate) fn set(&mut self, byte: usize, hole: Hole) {
        if self.bytes.len() <= byte {
            self.bytes.resize(byte + 1, None);
        }
        self.bytes[byte] = Some(hole);
    }
}

/// Takes one item for each byte, in order.
impl FromIterator<Option<Hole>> for Holes {
    fn from_iter<I: IntoIterator<Item = Option<Hole>>>(bytes: I) -> Self {
        let mut holes = Self::NONE;
        for (byte, hole) in bytes.into_iter().enumerate() {
            if let Some(hole) = hole {
                holes.set(byte, hole);
            }
        }
        holes
    }
}
