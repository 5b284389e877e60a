//! What one access of a warp costs in shared and in global memory.
//!
//! Shared memory has 32 banks of 4-byte words, and a *wavefront* serves one word of each. A warp's
//! lanes are served in *phases* of at most 128 bytes: all 32 for words, 16 at a time for 8 bytes,
//! and 8 at a time for 16. A phase takes as many wavefronts as its busiest bank has different
//! words, and ideally one.
//!
//! Global memory moves aligned *sectors* of 32 bytes. An access takes each that it touches, and
//! ideally only as many as its different bytes would fill.

use std::ops::Range;

use crate::prelude::*;

const BANKS: u64 = 32;
const BANK_BYTES: u64 = 4;
pub(super) const WAVEFRONT_BYTES: usize = (BANKS * BANK_BYTES) as usize;
pub(super) const SECTOR_BYTES: u64 = 32;

/// The cost of one phase.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    pub(super) wavefronts: u32,
    /// The lanes that meet in its busiest bank.
    pub(super) lanes: Mask,
    /// The banks that the first of them touches.
    pub(super) banks: u32,
}

/// Serves lanes that each access `bytes` of shared memory. With `shares_words`, lanes that name the
/// same word get it in one wavefront.
pub(super) fn phase(places: &[(usize, Location)], bytes: usize, shares_words: bool) -> Phase {
    // Accesses are aligned to their size, so those that meet in one bank meet in all of theirs.
    let word = |at: Location| at.offset / BANK_BYTES;
    let mut depths = [0_u32; BANKS as usize];
    let mut users = [0; BANKS as usize];
    for (index, &(lane, at)) in places.iter().enumerate() {
        let is_same =
            |&(_, other): &(_, Location)| other.region == at.region && word(other) == word(at);
        let bank = (word(at) % BANKS) as usize;
        let is_served = shares_words && users[bank] != 0 && places[..index].iter().any(is_same);
        depths[bank] += u32::from(!is_served);
        users[bank] |= 1 << (lane % WARP);
    }
    let wavefronts = depths.into_iter().max().unwrap_or(0);
    let bank = depths.iter().position(|&depth| depth == wavefronts).unwrap_or(0);
    let width = bytes.div_ceil(BANK_BYTES as usize) as u32;
    let banks = (u32::MAX >> (BANKS as u32 - width)).rotate_left(bank as u32);
    Phase { wavefronts, lanes: users[bank], banks }
}

/// The sectors that the `pieces` in global memory touch, and how many would hold their bytes.
pub(super) fn sectors(pieces: &mut dyn Iterator<Item = (Location, usize)>) -> [u64; 2] {
    let mut ranges: Vec<(u64, u64)> = Vec::new();
    for (at, bytes) in pieces.filter(|&(at, bytes)| at.region == Region::Global && bytes > 0) {
        ranges.push((at.offset, at.offset.saturating_add(bytes as u64)));
    }
    ranges.sort_unstable();
    let mut bytes = Union::default();
    let mut sectors = Union::default();
    for (start, end) in ranges {
        bytes.add(start..end);
        sectors.add(start / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
    }
    [sectors.size, bytes.size.div_ceil(SECTOR_BYTES)]
}

/// The size of the union of ranges that come in the order of their starts.
#[derive(Default)]
struct Union {
    size: u64,
    end: u64,
}

impl Union {
    fn add(&mut self, range: Range<u64>) {
        self.size += range.end.saturating_sub(range.start.max(self.end));
        self.end = self.end.max(range.end);
    }
}
