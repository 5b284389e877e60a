//! What threads share: within a block, within a cluster, and across the grid.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{Background, Cause, Mbarrier, Stream};
use crate::memory::{Arena, Heap, Location, Overlay, SharedLayout};
use crate::program::Program;
use crate::race::Clock;
use crate::units;

/// What stays the same throughout a launch.
pub(crate) struct Launch<'a> {
    pub(crate) program: &'a Program,
    /// Global memory as it was at the start.
    pub(crate) heap: &'a Heap,
    pub(crate) parameters: &'a [u8],
    pub(crate) shared: SharedLayout,
    pub(crate) checks: bool,
    /// What every undefined word holds.
    pub(crate) fill: u32,
}

/// The lowest local address, so that none is null.
pub(crate) const STACK_START: u32 = 16;

impl Launch<'_> {
    /// Gives `arena` `size` undefined bytes that no thread has touched.
    pub(crate) fn reset(&self, arena: &mut Arena, size: usize, cause: Cause) {
        arena.forget(0..size, self.fill, self.checks.then_some(cause));
        if self.checks {
            arena.watch();
        }
    }
}

/// What the clusters on one host thread share.
#[derive(Default)]
pub(crate) struct World {
    pub(crate) global: Overlay,
    /// Counts every change that a waiting thread could notice.
    pub(crate) changes: u64,
    /// What has been released to the whole device through each address.
    pub(crate) released: FxHashMap<Location, Clock>,
}

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) shared: Arena,
    /// Empty until it is used.
    pub(crate) tensor: Arena,
    pub(crate) units: units::BlockState,
}

/// Blocks that run together. A launch without clusters has one block in each.
#[derive(Default)]
pub(crate) struct Cluster {
    /// Its linear index in the grid.
    pub(crate) index: u32,
    /// How many warps it has in all.
    pub(crate) warps: usize,
    pub(crate) blocks: Vec<Block>,
    pub(crate) mbarriers: FxHashMap<Location, Mbarrier>,
    /// What has been released within the cluster through each address.
    pub(crate) released: FxHashMap<Location, Clock>,
    pub(crate) background: VecDeque<Background>,
    /// Each stream's agent and time.
    pub(crate) streams: FxHashMap<Stream, (u16, u32)>,
}
