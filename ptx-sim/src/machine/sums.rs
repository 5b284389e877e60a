//! Undefined words that cancel, as `b` does in `(a + b) - b`.
//!
//! CUB's integer scans get a thread's prefix by taking its own items from the inclusive sum, even
//! where some of those are past the end. So each undefined word that a 32-bit `add` or `sub` meets
//! becomes an *unknown*, and the result remembers how many times it holds each unknown.
//!
//! # Invariants
//!
//! - A word with a [`Sum`] is that sum plus a defined number, modulo 2^32.
//! - Only exact copies pass a sum on. Any other write forgets it.

use rustc_hash::FxHashMap;

use super::{Mask, WARP, lanes_of};

/// A longer sum becomes an unknown of its own.
const TERMS: usize = 4;

/// Unknowns, each with its factor. A place whose factor is zero is free.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum([(u64, u32); TERMS]);

/// One for each lane. It is empty for a word that is defined, or of which nothing is known.
pub(crate) type Sums = [Sum; WARP];

impl Sum {
    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, factor)| *factor == 0)
    }

    /// Adds `times` the `other`, if there is room.
    pub(super) fn plus(mut self, other: &Self, times: u32) -> Option<Self> {
        for &(unknown, factor) in other.0.iter().filter(|term| term.1 != 0) {
            let held = self.0.iter().position(|term| term.0 == unknown);
            let at = held.or_else(|| self.0.iter().position(|term| term.1 == 0))?;
            self.0[at] = (unknown, self.0[at].1.wrapping_add(factor.wrapping_mul(times)));
        }
        Some(self)
    }
}

/// The sums of a warp's registers. Most kernels have none.
#[derive(Default)]
pub(super) struct KnownSums {
    by_row: FxHashMap<usize, Box<Sums>>,
    unknowns: u64,
}

impl KnownSums {
    pub(super) fn clear(&mut self) {
        self.by_row.clear();
    }

    pub(super) fn of(&self, row: usize) -> Option<Box<Sums>> {
        self.by_row.get(&row).cloned()
    }

    pub(super) fn new_unknown(&mut self) -> Sum {
        self.unknowns += 1;
        let mut sum = Sum::default();
        sum.0[0] = (self.unknowns, 1);
        sum
    }

    /// The sums of a row that is `undefined` in some lanes. Those that had none become unknowns.
    pub(super) fn name(&mut self, row: usize, undefined: Mask) -> Sums {
        let known = self.by_row.get(&row).map(|sums| **sums).unwrap_or_default();
        let mut named = Sums::default();
        for lane in lanes_of(undefined) {
            named[lane] = if known[lane].is_empty() { self.new_unknown() } else { known[lane] };
        }
        self.set(row, &named, undefined);
        named
    }

    #[cold]
    pub(super) fn set(&mut self, row: usize, sums: &Sums, lanes: Mask) {
        if lanes != 0 {
            let known = self.by_row.entry(row).or_default();
            lanes_of(lanes).for_each(|lane| known[lane] = sums[lane]);
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.by_row.is_empty()
    }

    pub(super) fn forget(&mut self, row: usize, lanes: Mask) {
        let Some(known) = self.by_row.get_mut(&row) else { return };
        lanes_of(lanes).for_each(|lane| known[lane] = Sum::default());
        if known.iter().all(Sum::is_empty) {
            self.by_row.remove(&row);
        }
    }
}
