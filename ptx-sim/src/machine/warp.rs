//! A warp as an instruction sees it.

use super::{
    Cluster, ClusterArrivals, FULL, Launch, Mask, Queues, Registers, Undefined, WARP, World,
    tabulate,
};
use crate::fault::{FaultKind, Outcome, Site, Violation};
use crate::memory::{Arena, Location, Port};
use crate::pointers::Followed;
use crate::program::Address;
use crate::race::{Access, Actor, Order};
use crate::units;

/// What a warp keeps between instructions, apart from where its lanes are.
#[derive(Default)]
pub(crate) struct WarpState {
    /// Its index in the cluster, which is also its agent in race detection.
    pub(crate) id: u16,
    /// Its block's rank in the cluster.
    pub(crate) rank: u8,
    /// Its index in the block.
    pub(crate) index: u8,
    /// The lanes that exist and have not exited.
    pub(crate) live: Mask,
    pub(crate) registers: Registers,
    pub(crate) followed: Followed,
    /// Each lane's local memory; empty until some is used.
    pub(crate) stacks: Vec<Arena>,
    pub(crate) order: Order,
    pub(crate) queues: Queues,
    /// A digest of what it has polled since its last backward branch.
    pub(crate) polled: Option<u64>,
    /// What it polled last, and at which operation.
    pub(crate) watched: Option<(Location, u32)>,
    pub(crate) cluster_arrivals: ClusterArrivals,
    /// The carry flag, once some lane has set it.
    pub(crate) carry: Option<(Mask, Undefined)>,
    pub(crate) units: units::WarpState,
}

impl WarpState {
    /// Makes it that of a new warp, which has yet to [enter](Warp::enter) its kernel.
    pub(crate) fn restart(&mut self, id: u16, rank: u8, index: u8, live: Mask) {
        // Registers and stacks are set as frames open, and keep their memory.
        let Self {
            id: _,
            rank: _,
            index: _,
            live: _,
            registers: _,
            stacks: _,
            followed,
            order,
            queues,
            polled,
            watched,
            cluster_arrivals,
            carry,
            units,
        } = self;
        order.restart(id, rank);
        *followed = Followed::default();
        *queues = Queues::default();
        *cluster_arrivals = ClusterArrivals::default();
        *units = units::WarpState::default();
        (*polled, *watched, *carry) = (None, None, None);
        (self.id, self.rank, self.index, self.live) = (id, rank, index, live);
    }
}

/// Where a call's registers and local variables are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    /// Its first row.
    pub(crate) rows: u32,
    /// The row after its last.
    pub(crate) rows_end: u32,
    /// The local address of its variables.
    pub(crate) local: u32,
    /// The local address after them and all that `alloca` has added.
    pub(crate) local_end: u32,
}

/// The lanes that execute an instruction, and all that they can reach.
pub(crate) struct Warp<'a> {
    /// The lanes that execute it; never empty.
    pub(crate) active: Mask,
    pub(crate) pc: u32,
    pub(crate) frame: Frame,
    pub(crate) state: &'a mut WarpState,
    pub(crate) cluster: &'a mut Cluster,
    pub(crate) world: &'a mut World,
    pub(crate) launch: &'a Launch<'a>,
}

impl Warp<'_> {
    pub(crate) fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize % WARP
    }

    /// Its index in the block.
    pub(crate) fn index_in_block(&self) -> usize {
        self.state.index.into()
    }

    /// Its block's rank in the cluster.
    pub(crate) fn rank(&self) -> u8 {
        self.state.rank
    }

    /// The number of blocks in the cluster.
    pub(crate) fn cluster_size(&self) -> usize {
        self.cluster.blocks.len()
    }

    /// The units' state for a block of the cluster.
    pub(crate) fn units(&mut self, rank: u8) -> &mut units::BlockState {
        &mut self.cluster.blocks[usize::from(rank)].units
    }

    pub(crate) fn site(&self) -> Site {
        Site { cluster: self.cluster.index, warp: self.state.id, pc: self.pc }
    }

    /// Faults unless all 32 lanes are there, as matrix instructions need.
    pub(crate) fn require_full(&self) -> Outcome {
        if self.active == FULL {
            return Ok(());
        }
        let message = format!("all 32 lanes must take part, but only {:#010x} do", self.active);
        Err(Violation::new(FaultKind::DivergentBarrier, message))
    }

    /// Each lane's address, within the operand's space. An access must also be
    /// [confined](Self::confine).
    #[inline(always)]
    pub(crate) fn addresses(&self, address: Address) -> Outcome<[u64; WARP]> {
        let bases = self.view::<u64>(address.base);
        if !bases.is_defined {
            self.require_defined(self.undefined_in(address.base, 8), "an address")?;
        }
        let width = if address.base.words() == 1 { u32::MAX.into() } else { u64::MAX };
        Ok(tabulate(|lane| bases.get(lane).wrapping_add_signed(address.offset) & width))
    }

    /// Where an address of `space` points.
    #[inline(always)]
    pub(crate) fn locate(&self, space: ptx_table::Space, address: u64) -> Outcome<Location> {
        Location::resolve(space, address, self.rank(), self.cluster_size())
    }

    /// A weak read by one lane, at this instruction.
    #[inline]
    pub(super) fn access(&self, lane: usize) -> Access {
        Access {
            cluster: self.cluster.index,
            time: self.state.order.time(),
            pc: self.pc,
            lanes: 1 << lane,
            agent: self.state.id,
            warp: self.state.id,
            rank: self.state.rank,
            is_collective: self.launch.program.ops[self.pc as usize].is_aligned,
            ..Access::default()
        }
    }

    /// Memory as one lane accesses it.
    #[inline]
    pub(crate) fn memory(&mut self, lane: usize) -> Port<'_> {
        let access = self.access(lane);
        let state = &mut *self.state;
        Port {
            actor: Actor::new(access, state.order.clock(lane)),
            late_writer: None,
            stack: Some((&mut state.stacks, self.frame.local_end)),
            blocks: &mut self.cluster.blocks,
            world: self.world,
            launch: self.launch,
        }
    }

    /// Whether the orders within a warp and those of exited warps matter. They do to a shadow, and
    /// they pass a fence on to the thread that releases what it covers to the next launch.
    #[inline]
    pub(crate) fn needs_every_order(&self) -> bool {
        let World { assumptions, has_fenced_device, .. } = &*self.world;
        self.launch.checks && (*has_fenced_device || !assumptions.leave_no_shadow())
    }

    /// Notes that the warp looked at `what`, which only another thread can change. A loop that
    /// keeps doing so in vain lets others run.
    pub(crate) fn poll(&mut self, what: Location) {
        self.state.watched = Some((what, self.pc));
        let digest = self.state.polled.unwrap_or(0).rotate_left(7);
        self.state.polled = Some(digest.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ what.offset);
    }
}
