//! What threads share: within a block, within a cluster, and across the grid.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::{Assumptions, Released, Setback, Visits};
use super::{Background, Barriers, Cause, ClusterBarrier, Geometry, Mbarrier, Stream, Warnings};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::inspect::{Inspector, Plan};
use crate::memory::{
    Arena, Atomics, Footprint, Headroom, Heap, LaunchRecord, Location, Overlay, Pool, RacedLoads,
    Reduction, SharedLayout,
};
use crate::pointers::Pointers;
use crate::program::Program;
use crate::race::{Clock, IsolatedClusters};
use crate::units;

/// What stays the same throughout a launch.
pub(crate) struct Launch<'a> {
    pub(crate) program: &'a Program,
    /// Global memory as it was at the start.
    pub(crate) heap: &'a Heap,
    /// The launch before, if this one may overlap it and checks are on.
    pub(crate) predecessor: Option<&'a Footprint>,
    /// What kernels had from `malloc` at the start.
    pub(crate) pool: &'a Pool,
    pub(crate) record: Arc<LaunchRecord>,
    pub(crate) parameters: &'a [u8],
    /// The address at which the blocks of a cooperative launch meet; otherwise zero.
    pub(crate) workspace: u64,
    pub(crate) pointers: Pointers,
    pub(crate) shared: SharedLayout,
    /// The shared address of each variable of the module that the kernel uses.
    pub(crate) shared_addresses: Vec<u32>,
    pub(crate) static_shared_bytes: u32,
    pub(crate) geometry: Geometry,
    /// How many registers each thread starts with, unless `setmaxnreg` has no effect.
    pub(crate) starting_registers: Option<u32>,
    /// How many launches the device had before.
    pub(crate) number: u64,
    /// The first cluster that has not started.
    pub(crate) next_cluster: AtomicU64,
    /// The GPU whose arithmetic is modelled.
    pub(crate) architecture: ptx_table::Target,
    pub(crate) checks: bool,
    /// Whether warnings are errors.
    pub(crate) strict: bool,
    /// Set to run on past an undefined value, in search of what kept it from being written.
    pub(crate) tolerates_undefined: AtomicBool,
    /// What every undefined word holds.
    pub(crate) fill: u32,
    /// What to count, trace and watch, if anything.
    pub(crate) inspection: Option<Plan<'a>>,
}

/// The lowest local address, so that none is null.
pub(crate) const STACK_START: u32 = 16;

impl Launch<'_> {
    pub(crate) fn refuses_undefined(&self) -> bool {
        self.checks && !self.tolerates_undefined.load(Ordering::Relaxed)
    }

    /// Whether the rest of the launch goes on after `violation`, in that search.
    pub(crate) fn outlasts(&self, violation: &Violation) -> bool {
        self.tolerates_undefined.load(Ordering::Relaxed)
            && !matches!(violation.0.kind, FaultKind::Race | FaultKind::OutOfMemory)
    }

    /// Takes the next cluster that has not started.
    pub(crate) fn take_cluster(&self) -> Option<u32> {
        let next = self.next_cluster.fetch_add(1, Ordering::Relaxed);
        (next < self.geometry.clusters()).then_some(next as u32)
    }

    /// Gives `arena` `size` undefined bytes that no thread has touched.
    pub(crate) fn reset(&self, arena: &mut Arena, size: usize, cause: Cause, is_simple: bool) {
        arena.forget(0..size, self.fill, self.checks.then_some(cause));
        match (self.checks, is_simple) {
            (true, true) => arena.clear_marks(),
            (true, false) => arena.watch(),
            (false, _) => {}
        }
    }
}

/// What the clusters on one host thread share.
pub(crate) struct World {
    pub(crate) headroom: Headroom,
    pub(crate) global: Overlay,
    /// Its copy of the launch's pool, once a thread has used that.
    pub(crate) pool: Option<Pool>,
    /// Set in a pass that follows the values of loads that race.
    pub(crate) raced_loads: Option<RacedLoads>,
    /// Counts every change that a waiting thread could notice.
    pub(crate) changes: u64,
    /// What has been released to the whole device through each address.
    pub(crate) released: FxHashMap<Location, Clock>,
    /// What `griddepcontrol.launch_dependents` has released, once a thread has executed it.
    pub(crate) released_to_dependents: Option<Clock>,
    /// Whether a thread has executed a release fence for the whole device.
    pub(crate) has_fenced_device: bool,
    pub(crate) isolated: IsolatedClusters,
    /// Whether a thread has polled something that a cluster yet to start could change.
    pub(crate) polls_device: bool,
    /// What each cluster has printed.
    pub(crate) output: BTreeMap<u32, Vec<u8>>,
    pub(crate) warnings: Warnings,
    pub(crate) assumptions: Assumptions,
    /// The first assumption that has proved wrong.
    pub(crate) setback: Option<Setback>,
    /// Where relaxed atomics go, if clusters are independent and update memory in their order.
    pub(crate) atomics: Option<Arc<Atomics>>,
    /// Those of its cluster that have yet to get there.
    pub(crate) reductions: Vec<Reduction>,
    pub(crate) inspector: Option<Box<Inspector>>,
}

impl World {
    /// For one of so many host threads.
    pub(crate) fn new(threads: usize, assumptions: Assumptions) -> Self {
        Self {
            headroom: Headroom::new(threads),
            global: Overlay::default(),
            pool: None,
            raced_loads: None,
            changes: 0,
            released: FxHashMap::default(),
            released_to_dependents: None,
            has_fenced_device: false,
            isolated: IsolatedClusters::default(),
            polls_device: false,
            output: BTreeMap::new(),
            warnings: Warnings::default(),
            assumptions,
            setback: None,
            atomics: None,
            reductions: Vec::new(),
            inspector: None,
        }
    }

    /// The memory of `malloc`, which all clusters share.
    pub(crate) fn pool(&mut self, launch: &Launch) -> Outcome<&mut Pool> {
        self.communicate()?;
        Ok(self.pool.get_or_insert_with(|| launch.pool.for_launch(launch.checks)))
    }

    /// Precedes a step whose outcome depends on the order of clusters.
    #[inline]
    pub(crate) fn communicate(&mut self) -> Outcome {
        match self.assumptions.clusters_are_independent {
            true => Err(self.set_back(Setback::Communication)),
            false => Ok(()),
        }
    }

    /// Gives up the attempt. The violation only ends it, and is never reported.
    #[cold]
    pub(crate) fn set_back(&mut self, setback: Setback) -> Violation {
        self.setback.get_or_insert(setback);
        Violation::new(FaultKind::Unsupported, "the launch must start again")
    }
}

#[derive(Default)]
pub(crate) struct Block {
    /// One bit for each warp that has not exited.
    pub(crate) live_warps: u32,
    pub(crate) barriers: Barriers,
    pub(crate) shared: Arena,
    pub(crate) visits: Visits,
    /// Whether what lasts for one barrier held anything at the last one.
    pub(crate) has_exchanged: bool,
    /// Empty until it is used.
    pub(crate) tensor: Arena,
    pub(crate) units: units::BlockState,
}

impl Block {
    /// Empties the variables that last for one barrier.
    pub(crate) fn expire_exchanges(&mut self, launch: &Launch) {
        for bytes in launch.shared.exchanges().filter(|_| launch.checks) {
            self.shared.forget(bytes, launch.fill, Some(Cause::Expired));
        }
        self.has_exchanged = false;
    }

    /// Follows the opening of a barrier of the whole block.
    pub(super) fn age_exchanges(&mut self, launch: &Launch) {
        if self.has_exchanged {
            self.expire_exchanges(launch);
        } else {
            self.has_exchanged = launch.shared.exchanges().any(|it| self.shared.defines_any(it));
        }
    }
}

/// Blocks that run together. A launch without clusters has one block in each.
#[derive(Default)]
pub(crate) struct Cluster {
    /// Its linear index in the grid.
    pub(crate) index: u32,
    /// How many warps it has in all.
    pub(crate) warps: usize,
    pub(crate) blocks: Vec<Block>,
    pub(crate) barrier: ClusterBarrier,
    /// What `%clock` reads: instructions executed, and time slept.
    pub(crate) cycles: u64,
    pub(crate) mbarriers: FxHashMap<Location, Mbarrier>,
    /// What has been released within the cluster through each address.
    pub(crate) released: FxHashMap<Location, Released>,
    /// Whether it has released anything to the device.
    pub(crate) has_published: bool,
    pub(crate) background: VecDeque<Background>,
    /// Each stream's agent and time.
    pub(crate) streams: FxHashMap<Stream, (u16, u32)>,
}
