//! Release and acquire patterns: how strong accesses and fences order other accesses.
//!
//! Memory itself is sequentially consistent. Orderings matter only to race detection.
//!
//! A strong write leaves a clock with its location for each scope that it reaches, and a strong
//! read takes those of the scopes that it reaches. So both ends, and both fences if there are any,
//! must have a scope that holds the other thread.

use rustc_hash::FxHashMap;

use super::Warp;
use crate::fault::Outcome;
use crate::memory::{Headroom, Location, Region};
use crate::race::{Claim, Clock, Custom, Grounds, Objects, Proxy, Reach, Scope, Stage};

/// What an access or fence says of ordering.
#[derive(Clone, Copy)]
pub(crate) struct Semantics {
    pub(crate) scope: Scope,
    pub(crate) acquires: bool,
    pub(crate) releases: bool,
    pub(crate) proxy: Proxy,
}

impl Semantics {
    pub(crate) const WEAK: Self =
        Self { scope: Scope::Weak, acquires: false, releases: false, proxy: Proxy::Generic };
}

/// What has been released through one location, for the threads of one cluster.
#[derive(Default)]
pub(crate) struct Released {
    /// For each block that has written it, by rank.
    to_block: Vec<(u8, Clock)>,
    to_cluster: Clock,
    /// The warp and lane of the last release operation.
    releaser: Option<(u16, usize)>,
}

impl Released {
    fn block_mut(&mut self, rank: u8) -> &mut Clock {
        let at = self.to_block.iter().position(|(other, _)| *other == rank).unwrap_or_else(|| {
            self.to_block.push((rank, Clock::default()));
            self.to_block.len() - 1
        });
        &mut self.to_block[at].1
    }
}

/// Precedes an insertion into `table`.
fn make_room<T>(table: &FxHashMap<Location, T>, warps: usize, room: &mut Headroom) -> Outcome {
    room.note(Clock::rough_bytes(warps));
    // A table has more places than entries.
    room.take_growth(table.capacity(), table.len() + 1, 2 * size_of::<(Location, T)>())
}

impl Warp<'_> {
    fn reaches_device(&mut self, at: Location, semantics: Semantics) -> Outcome<bool> {
        let reaches = at.region == Region::Global && semantics.scope == Scope::Device;
        if reaches {
            self.world.communicate()?;
        }
        Ok(reaches)
    }

    /// Whether anything reads what the instruction loads. Only an `atom` is known to be otherwise.
    pub(crate) fn is_result_read(&self) -> bool {
        !self.launch.program.discarded_atoms.contains(&self.pc)
    }

    /// Whether a relaxed write by `lane` would release what a fence before it has covered.
    pub(crate) fn has_fenced(&self, lane: usize) -> bool {
        self.state.order.clock(lane).has(|claim| matches!(claim.stage, Stage::Fenced(_)))
    }

    /// Takes in what was released through `at`: now, or at the next fence. A relaxed read that
    /// `is_atomic` takes it in now as well, by custom.
    pub(crate) fn after_strong_read(
        &mut self,
        lane: usize,
        at: Location,
        semantics: Semantics,
        is_atomic: bool,
    ) -> Outcome {
        let reaches_device = self.reaches_device(at, semantics)?;
        if self.is_result_read() {
            self.poll(at);
            self.world.polls_device |= reaches_device;
        }
        let rank = self.state.rank;
        let order = &mut self.state.order;
        let mut take = |distance: Scope, clock: &Clock| {
            if semantics.acquires {
                return order.acquire(1 << lane, clock);
            }
            order.acquire_as(1 << lane, clock, |claim| {
                claim.observed(distance).or(claim.executed())
            });
            if is_atomic {
                let custom = Grounds::Custom(Custom::RelaxedAtomic);
                order.acquire_as(1 << lane, clock, |claim| Some(claim.weakened(custom)));
            }
        };
        if let Some(released) = self.cluster.released.get(&at) {
            let to_block = released.to_block.iter().filter(|(block, _)| *block == rank);
            to_block.for_each(|(_, clock)| take(Scope::Block, clock));
            if semantics.scope >= Scope::Cluster {
                take(Scope::Cluster, &released.to_cluster);
            }
        }
        if let Some(clock) = self.world.released.get(&at).filter(|_| reaches_device) {
            take(Scope::Device, &clock.seen_from(self.cluster.index));
        }
        let predecessor = self.launch.predecessor.filter(|_| reaches_device);
        if let Some(clock) = predecessor.and_then(|footprint| footprint.released_through(at)) {
            take(Scope::Device, &clock);
        }
        Ok(())
    }

    /// Releases through `at`. An atomic update `continues` what was released there before.
    pub(crate) fn after_strong_write(
        &mut self,
        lane: usize,
        at: Location,
        semantics: Semantics,
        continues: bool,
    ) -> Outcome {
        let reaches_device = self.reaches_device(at, semantics)?;
        if !self.launch.checks {
            return Ok(());
        }
        let thread = Some((self.state.id, lane));
        // A store after a release of its own thread is still part of that pattern.
        let is_releaser = |released: &Released| released.releaser == thread;
        if !continues && !self.cluster.released.get(&at).is_some_and(is_releaser) {
            self.cluster.released.remove(&at);
            self.world.released.remove(&at);
        }
        let has_peers = self.cluster_size() > 1 && semantics.scope >= Scope::Cluster;
        // Even a relaxed write orders execution, which only the fences of `tcgen05` can build on.
        let orders_execution = self.units(self.rank()).has_tensor_accesses();
        if !(semantics.releases || self.has_fenced(lane) || has_peers || orders_execution) {
            return Ok(());
        }
        let order = &mut self.state.order;
        let time = order.time();
        let mut release = |distance: Scope| {
            order.release_as(1 << lane, |claim| match semantics.releases {
                true => claim.known(),
                false if orders_execution && distance < Scope::Device => {
                    claim.released_by_fence(distance).or(claim.executed())
                }
                false => claim.released_by_fence(distance),
            })
        };
        let warps = self.cluster.warps;
        let room = &mut self.world.headroom;
        make_room(&self.cluster.released, warps, room)?;
        let released = self.cluster.released.entry(at).or_default();
        if semantics.releases {
            released.releaser = thread;
        }
        released.block_mut(self.state.rank).join(&release(Scope::Block));
        if has_peers {
            released.to_cluster.join(&release(Scope::Cluster));
            if matches!(at.region, Region::Shared(owner) if owner != self.state.rank) {
                // A block that has seen this write may exit.
                released.to_cluster.join(&Clock::of(
                    Claim::EXECUTED,
                    self.state.id,
                    1 << lane,
                    time,
                ));
            }
        }
        if let Some(clock) = reaches_device.then(|| release(Scope::Device))
            && !clock.is_empty()
        {
            make_room(&self.world.released, warps, room)?;
            self.world.released.entry(at).or_default().publish(&clock, self.cluster.index);
            self.cluster.has_published = true;
        }
        Ok(())
    }

    /// A fence for the accesses to `objects`.
    pub(crate) fn fence(&mut self, semantics: Semantics, objects: Objects) {
        let order = &mut self.state.order;
        let scope = semantics.scope;
        if semantics.acquires {
            order.fence(self.active, |claim| claim.acquired(scope, objects));
        }
        if semantics.releases {
            order.fence(self.active, |claim| claim.fenced(scope, objects));
            self.world.has_fenced_device |= scope == Scope::Device;
        }
    }

    /// `fence.mbarrier_init`, which covers only its own thread's `mbarrier.init`.
    pub(crate) fn fence_mbarrier_inits(&mut self) {
        let stage = Stage::Fenced(Scope::Cluster);
        let claim = Claim { stage, objects: Objects::MbarrierInits, ..Claim::ORDERED };
        self.state.order.fence_own(self.active, claim);
    }

    /// Shows what is ordered before the lanes, in `objects`, to the async proxy.
    pub(crate) fn fence_async_proxy(&mut self, objects: Objects) {
        self.state.order.fence(self.active, |claim| claim.across_proxies(Reach::Async, objects));
    }

    /// The first of the two fences between a write to a tensor map and a copy through it.
    pub(crate) fn release_tensor_maps(&mut self, scope: Scope) {
        let reach = Reach::ReleasedMaps(scope);
        self.state.order.fence(self.active, |claim| claim.across_proxies(reach, Objects::Global));
        // The fence is also the start of a release pattern, for nothing but the maps.
        self.state.order.fence(self.active, |claim| {
            claim.fenced(scope, Objects::Global).filter(|claim| claim.reach == reach)
        });
    }

    /// The second, for the map at `address`.
    pub(crate) fn acquire_tensor_map(&mut self, address: u64, scope: Scope) {
        let rank = self.state.rank;
        let order = &mut self.state.order;
        order.fence(self.active, |claim| claim.acquired_map(address, rank, scope));
        // What was written before the launch has no release, and needs none.
        let reach = Reach::AcquiredMap { address, rank, scope: Scope::Weak };
        order.fence_own(self.active, Claim { reach, ..Claim::ORDERED });
    }

    /// Whether the map at `address` has been acquired for `lane`, at any time in the launch.
    pub(crate) fn has_acquired_tensor_map(&self, lane: usize, address: u64) -> bool {
        let reach = Reach::AcquiredMap { address, rank: self.rank(), scope: Scope::Weak };
        self.state.order.clock(lane).has(|claim| claim.reach == reach)
    }
}
