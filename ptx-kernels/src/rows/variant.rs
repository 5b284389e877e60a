//! How a row is shared among threads.

use tir::FindingKind;
use tir::prelude::*;

use super::{Rows, WIDEST};

/// The fewest threads to a row, which read a whole line of the cache with one access each.
const LEAST_THREADS: u32 = 8;
/// The threads for a segment of a split row. Several such blocks share a multiprocessor, so that
/// some load while others store.
const SEGMENT_THREADS: u32 = 256;
/// The threads that keep a multiprocessor's memory busy.
const BUSY_THREADS: u64 = 512;

/// A kernel for norms and softmax. A team of threads holds a row in registers, or a segment of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Variant {
    /// The threads of a team: a power of two from 8 to 1024.
    pub threads: u32,
    /// The elements of one access: a power of two, of at most 16 bytes. The input and the output
    /// must start a whole number of vectors apart.
    pub vector: u32,
    /// The vectors that a thread holds, from 1 to 64.
    pub vectors: u32,
    /// Whether a row may start or end within a vector, or the weights may start within one. The
    /// ends of a row are then moved one element at a time, and the rest still in vectors.
    pub is_ragged: bool,
    /// Whether a row may be longer than the [capacity](Self::capacity). One kernel then summarises
    /// each segment, and a second reads the row again.
    pub is_split: bool,
}

impl Variant {
    /// A kernel for rows that are whole vectors, and that fit in a team's registers.
    pub const fn new(threads: u32, vector: u32, vectors: u32) -> Self {
        Self { threads, vector, vectors, is_ragged: false, is_split: false }
    }

    /// Sets [`is_ragged`](Self::is_ragged).
    #[must_use]
    pub const fn ragged(self, is_ragged: bool) -> Self {
        Self { is_ragged, ..self }
    }

    /// Sets [`is_split`](Self::is_split).
    #[must_use]
    pub const fn split(self, is_split: bool) -> Self {
        Self { is_split, ..self }
    }

    /// The variant for `rows`, given the widest vector that the arrays allow.
    pub fn choose(rows: Rows, vector: u32, is_ragged: bool, multiprocessors: u32) -> Self {
        let vector = vector.max(1);
        // Each access takes registers of its own, and with more than these some variants spill.
        let most = if vector >= 4 { 4 } else { 8 };
        let all = rows.columns.div_ceil(vector).max(1);
        if all > most * Target::MAX_BLOCK_THREADS {
            let threads = SEGMENT_THREADS;
            return Self { threads, vector, vectors: most, is_ragged, is_split: true };
        }
        // Small teams are best, as they wait least for each other, unless they leave the GPU idle.
        let busy = BUSY_THREADS * u64::from(multiprocessors) / u64::from(rows.count.max(1));
        let wanted = busy.min(all.min(Target::MAX_BLOCK_THREADS).into()) as u32;
        let threads = all.div_ceil(most).max(wanted).max(LEAST_THREADS).next_power_of_two();
        Self { threads, vector, vectors: all.div_ceil(threads), is_ragged, is_split: false }
    }

    /// The elements that a team holds.
    pub fn capacity(self) -> u32 {
        self.threads.saturating_mul(self.vector).saturating_mul(self.vectors)
    }

    /// Whether it can be built for elements of `T`. If not, this reports why.
    pub(super) fn check<T>(self, k: &Kernel) -> bool {
        let Self { threads, vector, vectors, .. } = self;
        let widest = WIDEST / size_of::<T>() as u32;
        let teams = LEAST_THREADS..=Target::MAX_BLOCK_THREADS;
        let fault = if !vector.is_power_of_two() || vector > widest {
            format!("a vector has a power of two up to {widest} elements, not {vector}")
        } else if !threads.is_power_of_two() || !teams.contains(&threads) {
            format!("a team has a power of two from 8 to 1024 threads, not {threads}")
        } else if !(1..=64).contains(&vectors) {
            format!("a thread holds from 1 to 64 vectors, not {vectors}")
        } else {
            return true;
        };
        k.report(FindingKind::Range, fault);
        false
    }
}
