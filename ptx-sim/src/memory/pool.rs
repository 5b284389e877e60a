//! The memory that kernels get from `malloc`.
//!
//! Blocks are laid out in the order of their allocation, with a gap on each side in which an overrun
//! faults. The addresses of a freed block are used again only after all others have been, so a use
//! after `free` faults too. A launch that allocates runs on one host thread, so that this order
//! does not depend on the host.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Arena, window};
use crate::limits;

/// The least distance between two blocks. Each starts at a multiple of it.
const GAP: u64 = 64 << 10;
/// What a block takes of the heap is a multiple of this, the alignment that CUDA promises.
const GRAIN: u64 = 16;

#[derive(Clone, Default)]
pub(crate) struct Pool {
    /// The blocks that are not freed, by address.
    blocks: BTreeMap<u64, Arena>,
    /// What they take of the heap.
    used: u64,
    /// Where the newest block ends; zero before the first.
    newest_end: u64,
}

fn charge(size: u64) -> u64 {
    size.max(1).next_multiple_of(GRAIN)
}

/// The addresses of a block.
fn extent((start, block): (&u64, &Arena)) -> Range<u64> {
    *start..start + block.bytes.len() as u64
}

impl Pool {
    /// Whether an address is in the part of global memory that `malloc` gives out.
    #[inline]
    pub(crate) fn spans(address: u64) -> bool {
        window::MALLOC.contains(&address)
    }

    /// A copy for a launch to change, in which no access is remembered.
    pub(crate) fn for_launch(&self, checks: bool) -> Self {
        let mut pool = self.clone();
        if checks {
            pool.blocks.values_mut().for_each(Arena::watch);
        }
        pool
    }

    /// Drops what race detection remembers, once a launch has ended.
    pub(crate) fn end_launch(&mut self) {
        self.blocks.values_mut().for_each(Arena::unwatch);
    }

    /// Where a new block of `size` bytes can go, unless the heap is full.
    pub(crate) fn find_room(&self, size: u64, alignment: u64) -> Option<u64> {
        if size.max(alignment) > limits::HEAP_BYTES || self.used + charge(size) > limits::HEAP_BYTES
        {
            return None;
        }
        let start_after = |end: u64| (end + GAP).next_multiple_of(alignment.max(GAP));
        let first_after = |end: u64| {
            let mut start = start_after(end);
            for taken in self.blocks.range(end..).map(extent) {
                if start + size + GAP <= taken.start {
                    break;
                }
                start = start_after(taken.end);
            }
            (start + size + GAP <= window::MALLOC.end).then_some(start)
        };
        let lowest = window::MALLOC.start;
        first_after(self.newest_end.max(lowest)).or_else(|| first_after(lowest))
    }

    /// Adds a block at an address that [`find_room`](Self::find_room) gave.
    pub(crate) fn insert(&mut self, address: u64, block: Arena) {
        let size = block.bytes.len() as u64;
        self.used += charge(size);
        self.newest_end = address + size;
        self.blocks.insert(address, block);
    }

    /// The size of the block that starts at `address`.
    pub(crate) fn size_at(&self, address: u64) -> Option<usize> {
        self.blocks.get(&address).map(|block| block.bytes.len())
    }

    pub(crate) fn remove(&mut self, address: u64) {
        if let Some(block) = self.blocks.remove(&address) {
            self.used -= charge(block.bytes.len() as u64);
        }
    }

    /// The last block that starts at or below `address`, and how far below.
    pub(super) fn find(&mut self, address: u64) -> Option<(&mut Arena, usize)> {
        let (start, block) = self.blocks.range_mut(..=address).next_back()?;
        Some((block, usize::try_from(address - start).ok()?))
    }

    /// Says where `address` is, relative to the nearest block.
    pub(crate) fn describe(&self, address: u64) -> String {
        let nearest = self.blocks.range(..address + GAP / 2).next_back().map(extent);
        match nearest.filter(|block| address < block.end + GAP / 2) {
            Some(Range { start, end }) => {
                let offset = address as i64 - start as i64;
                format!(
                    "byte {offset} of the {} bytes that `malloc` gave at {start:#x}",
                    end - start
                )
            }
            None => format!("global address {address:#x}, in memory from `malloc` that was freed"),
        }
    }
}
