//! Tensor memory, and the instructions that reach it.
//!
//! `mma`, `cp` and `shift` read their operands at the issue and run in the order of their issue,
//! once a commit or a fence lets them. Whether their columns are allocated is judged only then.

mod allocation;
mod copy;
mod instruction_descriptor;
mod mma;
mod registers;

use std::ops::Range;

pub(super) use allocation::{Allocator, alloc, dealloc, relinquish_alloc_permit};
pub(super) use copy::{cp, shift};
pub(super) use mma::mma;
pub(super) use registers::{ld, st};

use super::{by_each_lane, destinations, in_block, invalid, locate_object, owner, take_multicast};
use crate::matrix::Tile;
use crate::prelude::*;

const LANES: usize = 128;
const COLUMNS: usize = 512;
/// The lanes that one warp can reach.
const QUARTER: usize = LANES / 4;
/// The bytes of a column in one lane.
const CELL: usize = 4;

/// An address in tensor memory.
#[derive(Clone, Copy, Debug)]
struct Cell {
    lane: usize,
    column: usize,
}

impl Cell {
    fn read(warp: &Warp, address: Address) -> Outcome<Self> {
        let base = warp.read_uniform::<u32>(address.base, "an address in tensor memory")?;
        let bits = base.wrapping_add(address.offset as u32) as usize;
        Ok(Self { lane: bits >> 16, column: bits & 0xffff })
    }
}

/// Some columns of one lane of a block's tensor memory.
#[derive(Clone, Debug)]
struct Strip {
    rank: u8,
    lane: usize,
    columns: Range<usize>,
}

impl Strip {
    fn new(rank: u8, lane: usize, column: usize, count: usize) -> Self {
        Self { rank, lane, columns: column..column + count }
    }

    fn bytes(&self) -> usize {
        self.columns.len() * CELL
    }

    /// Where it starts, if it is allocated.
    fn locate(&self, port: &Port) -> Outcome<Location> {
        let Self { rank, lane, .. } = *self;
        if lane >= LANES {
            return Err(Violation::new(
                FaultKind::OutOfBounds,
                format!("tensor memory has {LANES} lanes, and so no lane {lane}"),
            ));
        }
        port.blocks[usize::from(rank)].units.allocator.require_allocated(&self.columns)?;
        Ok(Location::tensor(rank, lane as u32, self.columns.start as u32))
    }

    fn read(&self, port: &mut Port) -> Outcome<Tile> {
        let (mut tile, at) = (Tile::zeros(self.bytes()), self.locate(port)?);
        tile.read(0..self.bytes(), port, at).map(|()| tile)
    }

    /// Writes the bytes of `tile` from `start` on.
    fn write(&self, port: &mut Port, tile: &Tile, start: usize) -> Outcome {
        let at = self.locate(port)?;
        tile.write(start..start + self.bytes(), port, at)
    }
}

/// A `.cta_group`: a block alone, or with its peer.
#[derive(Clone, Copy, Debug)]
struct Group {
    paired: bool,
}

impl Group {
    fn take(decoder: &mut Decoder) -> Self {
        Self {
            paired: decoder.take_any(&[Modifier::CtaGroup1, Modifier::CtaGroup2])
                == Some(Modifier::CtaGroup2),
        }
    }

    /// The ranks of its blocks, the even one first.
    fn ranks(self, warp: &Warp) -> Outcome<Range<u8>> {
        let rank = warp.rank();
        match self.paired {
            false => Ok(rank..rank + 1),
            true if usize::from(rank | 1) < warp.cluster_size() => Ok(rank & !1..(rank | 1) + 1),
            true => Err(invalid(format!(
                "`.cta_group::2` needs a peer for the block of rank {rank}, in a cluster of {}",
                warp.cluster_size()
            ))),
        }
    }
}

pub(super) fn commit(decoder: &mut Decoder) -> Decoded {
    Group::take(decoder);
    decoder.accept(&[Modifier::MbarrierArriveOne, Modifier::SharedCluster, Modifier::B64]);
    let (mbarrier, multicast) = (decoder.address("mbar")?, take_multicast(decoder));
    by_each_lane(move |warp| {
        let mbarrier = locate_object(warp, mbarrier, 8, Verb::Access)?;
        for rank in destinations(warp, multicast, owner(mbarrier)?)? {
            warp.signal_after(Queue::Tensor, move |agent| agent.arrive(in_block(mbarrier, rank)));
        }
        Ok(())
    })
}

/// Puts the thread's operations ahead of those that other threads issue after a barrier.
pub(super) fn fence_before_thread_sync(_: &mut Decoder) -> Decoded {
    Ok(Instruction::new(|warp| {
        if warp.has_pending(Queue::Tensor) {
            warp.signal_after(Queue::Tensor, |_| Ok(()));
        }
        Ok(())
    }))
}
