//! Which bytes of a page have been read, and which written.

use std::ops::Range;

use crate::race::PAGE;

const WORDS: usize = PAGE / 64;

/// One bit for each byte of a page.
#[derive(Clone, Copy, Default)]
pub(super) struct Bits(pub(super) [u64; WORDS]);

/// Each word that has some of `bytes`, and their bits in it.
#[inline(always)]
fn words(bytes: &Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let Range { mut start, end } = *bytes;
    std::iter::from_fn(move || {
        let first = (start < end).then_some(start)?;
        let count = (end - first).min(64 - first % 64);
        start += count;
        Some((first / 64 % WORDS, u64::MAX >> (64 - count) << (first % 64)))
    })
}

impl Bits {
    #[inline]
    pub(super) fn insert(&mut self, bytes: &Range<usize>) {
        words(bytes).for_each(|(word, bits)| self.0[word] |= bits);
    }

    pub(super) fn meets_range(&self, bytes: &Range<usize>) -> bool {
        words(bytes).any(|(word, bits)| self.0[word] & bits != 0)
    }

    pub(super) fn contains(&self, byte: usize) -> bool {
        self.0[byte / 64] >> (byte % 64) & 1 != 0
    }

    fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    pub(super) fn combine(&self, other: &Self, rule: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| rule(self.0[word], other.0[word])))
    }

    /// Its bytes, in order, in runs that do not cross a multiple of 64.
    pub(super) fn runs(self) -> impl Iterator<Item = Range<usize>> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, mut bits): (usize, u64)| {
            std::iter::from_fn(move || {
                let start = (bits != 0).then(|| bits.trailing_zeros())?;
                let end = start + (bits >> start).trailing_ones();
                bits &= u64::MAX.unbounded_shl(end);
                Some(first + start as usize..first + end as usize)
            })
        })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub(super) read: Bits,
    pub(super) written: Bits,
}

impl Marks {
    /// Notes a read, and says whether the bytes are still used simply: none has been written.
    #[inline(always)]
    pub(super) fn read(&mut self, bytes: &Range<usize>) -> bool {
        let mut clashes = 0;
        for (word, bits) in words(bytes) {
            clashes |= self.written.0[word] & bits;
            self.read.0[word] |= bits;
        }
        clashes == 0
    }

    /// Notes a write, and says whether the bytes are still used simply: none was accessed before.
    #[inline(always)]
    pub(super) fn write(&mut self, bytes: &Range<usize>) -> bool {
        let mut clashes = 0;
        for (word, bits) in words(bytes) {
            clashes |= (self.written.0[word] | self.read.0[word]) & bits;
            self.written.0[word] |= bits;
        }
        clashes == 0
    }

    /// Whether one has a byte as written that the other has at all.
    pub(super) fn conflict_with(&self, other: &Self) -> bool {
        self.written.meets(&other.written)
            || self.written.meets(&other.read)
            || self.read.meets(&other.written)
    }
}
