//! Runs the warps of one cluster in turns.

use std::hash::Hasher;
use std::sync::atomic::Ordering::Relaxed;

use super::strand::Strand;
use super::warp::{Flow, Pause};
use crate::fault::{Outcome, Site};
use crate::machine::{Cause, Cluster, ClusterBarrier, FULL, Frame, Launch, STACK_START};
use crate::machine::{WARP, Warp, WarpState, World};
use crate::memory::SharedLayout;
use crate::program::Routine;

/// The most instructions in a warp's turn.
const QUANTUM: u32 = 4096;
/// After this many rounds, the oldest background work completes even though warps are busy.
const BACKGROUND_DELAY: u32 = 64;

/// A cluster in flight. Once it has ended, its memory serves the next.
#[derive(Default)]
pub(super) struct Resident {
    pub(super) cluster: Cluster,
    pub(super) warps: Vec<(WarpState, Flow)>,
    /// The order of the warps' turns.
    turns: Vec<usize>,
    /// Varies the schedule, under any seed but 0.
    random: Option<fastrand::Rng>,
    rounds: u32,
    /// The instructions that its warps have executed.
    pub(super) steps: u64,
}

impl Resident {
    pub(super) fn start(
        &mut self,
        index: u32,
        seed: u64,
        kernel: &Routine,
        world: &mut World,
        launch: &Launch,
    ) -> Outcome {
        let geometry = &launch.geometry;
        let threads = geometry.threads_per_block();
        let warps = geometry.warps_per_block();
        let mut blocks = std::mem::take(&mut self.cluster.blocks);
        blocks.resize_with(geometry.blocks_per_cluster() as usize, Default::default);
        let pc = kernel.entry.unwrap_or_default();
        for block in &mut blocks {
            let mut shared = std::mem::take(&mut block.shared);
            let room = shared.make_room(launch.shared.size(), &mut world.headroom);
            room.map_err(|violation| violation.at(Site { cluster: index, warp: 0, pc }, FULL))?;
            let is_simple = world.assumptions.shared_memory_is_simple;
            launch.reset(&mut shared, launch.shared.size(), Cause::SharedMemory, is_simple);
            // The reserved bytes are the system's, and no kernel's to initialise.
            shared.forget(0..SharedLayout::RESERVED.end.min(launch.shared.size()), 0, None);
            let live_warps = u32::MAX >> (32 - warps);
            *block = crate::machine::Block { shared, live_warps, ..Default::default() };
            block.expire_exchanges(launch);
        }
        let all_warps = blocks.len() * warps as usize;
        let barrier = ClusterBarrier::new(blocks.len() as u32 * threads);
        self.cluster = Cluster { index, warps: all_warps, blocks, barrier, ..Cluster::default() };
        self.turns = (0..all_warps).collect();
        self.random = (seed != 0).then(|| {
            fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..) ^ u64::from(index))
        });
        self.rounds = 0;
        self.steps = 0;

        let new_warps = all_warps.saturating_sub(self.warps.len());
        world.headroom.note(new_warps * size_of::<(WarpState, Flow)>());
        self.warps.resize_with(all_warps, Default::default);
        for (id, (state, flow)) in (0..).zip(&mut self.warps) {
            let rank = u32::from(id) / warps;
            let index = u32::from(id) % warps;
            let live = FULL >> (WARP as u32).saturating_sub(threads - index * WARP as u32);
            state.restart(id, rank as u8, index as u8, live);
            let frame = Frame { local_end: STACK_START, ..Frame::default() };
            let cluster = &mut self.cluster;
            let mut warp = Warp { active: live, pc, frame, state, cluster, world, launch };
            warp.enter(kernel).map_err(|violation| violation.at(warp.site(), live))?;
            flow.restart(Strand::new(live, pc, warp.frame));
        }
        Ok(())
    }

    /// Gives each warp a turn. Returns the liveliest of their pauses, or `None` if all has ended.
    ///
    /// [`Pause::Spinning`] and [`Pause::Blocked`] mean that nothing changed, and that nothing in
    /// the cluster is going to change anything.
    pub(super) fn round(&mut self, world: &mut World, launch: &Launch) -> Outcome<Option<Pause>> {
        let changes = world.changes;
        let steps = self.steps;
        let mut liveliest = Pause::Blocked;
        let mut polls = false;
        if let Some(random) = &mut self.random {
            random.shuffle(&mut self.turns);
        }
        for &turn in &self.turns {
            let (state, flow) = &mut self.warps[turn];
            // A turn cut short would make a warp that only spins look busy.
            let quantum = match &mut self.random {
                Some(random) if flow.pause != Pause::Spinning => {
                    let longest = 1 << random.u32(0..8);
                    random.u32(1..=longest)
                }
                Some(_) | None => QUANTUM,
            };
            let mut left = quantum;
            let cluster = &mut self.cluster;
            let frame = Frame::default();
            let mut warp = Warp { active: FULL, pc: 0, frame, state, cluster, world, launch };
            let pause = flow.run(&mut warp, &mut left);
            let pause = pause.and_then(|pause| warp.world.headroom.check().and(Ok(pause)));
            match pause {
                Ok(pause) => flow.pause = pause,
                // The warp stays where it is, for good.
                Err(violation) if launch.outlasts(&violation) => *flow = Flow::default(),
                Err(violation) => return Err(violation.at(warp.site(), warp.active)),
            }
            liveliest = liveliest.max(flow.pause);
            polls |= flow.pause == Pause::Polling;
            self.steps += u64::from(quantum - left);
            self.cluster.cycles += u64::from(quantum - left);
        }
        if polls {
            liveliest = Pause::Polling;
        } else if world.changes != changes || (liveliest == Pause::Blocked && self.steps != steps) {
            liveliest = Pause::Busy;
        }

        let waiting = self.cluster.background.len();
        if waiting > 0 {
            self.rounds += 1;
            let is_due =
                liveliest <= Pause::Polling || self.rounds.is_multiple_of(BACKGROUND_DELAY);
            let chosen = match &mut self.random {
                Some(random) => (is_due || random.u8(..8) == 0).then(|| random.usize(..waiting)),
                None => is_due.then_some(0),
            };
            let done = chosen.map_or(Ok(()), |at| self.cluster.complete(at, world, launch));
            let done = done.and_then(|()| self.cluster.shed(world, launch));
            done.or_else(
                |violation| if launch.outlasts(&violation) { Ok(()) } else { Err(violation) },
            )?;
            return Ok(Some(Pause::Busy));
        }
        if self.cluster.blocks.iter().any(|block| block.live_warps != 0) {
            return Ok(Some(liveliest));
        }
        Ok(None)
    }

    /// Faults for a meeting that was bound to fail. It is for when no thread can go on.
    pub(super) fn check_meetings(&self, launch: &Launch) -> Outcome {
        self.cluster.blocks.iter().try_for_each(|block| {
            match launch.tolerates_undefined.load(Relaxed) {
                true => block.units.require_matched_allocations(),
                false => block.barriers.require_agreement(),
            }
        })
    }

    /// Checks what the blocks leave behind.
    pub(super) fn finish(&self, exit_pc: u32, launch: &Launch) -> Outcome {
        self.check_meetings(launch)?;
        if launch.tolerates_undefined.load(Relaxed) {
            return Ok(());
        }
        (0..).zip(&self.cluster.blocks).try_for_each(|(rank, block): (u32, _)| {
            let warp = (rank * launch.geometry.warps_per_block()) as u16;
            let site = Site { cluster: self.cluster.index, warp, pc: exit_pc };
            block.visits.check(launch)?;
            block.units.finish().map_err(|violation| violation.at(site, FULL))
        })
    }

    pub(super) fn hash(&self, hasher: &mut impl Hasher) {
        for (state, flow) in &self.warps {
            state.registers.hash(hasher);
            flow.hash(hasher);
        }
    }
}
