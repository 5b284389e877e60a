//! Tensor memory, and the instructions that reach it.
//!
//! Every operation takes effect at its issue. [`ordering`] then faults wherever the time at which it
//! really ran could have made a difference.

mod access;
mod allocation;
mod copy;
mod instruction_descriptor;
mod mma;
mod ordering;
mod registers;

use std::ops::Range;

pub(super) use allocation::{Allocator, alloc, dealloc, relinquish_alloc_permit};
pub(super) use copy::{cp, shift};
pub(super) use mma::mma;
pub(super) use ordering::{Fences, Record};
pub(super) use registers::{ld, st};

use super::{by_each_lane, destinations, in_block, invalid, locate_object, owner, take_multicast};
use crate::prelude::*;
use crate::race::Scope;
use access::{Area, Operation, Strip};
use ordering::{Kind, Signature};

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

    /// Its column, for an operand that must start at `lane`.
    fn column_in(self, lane: usize) -> Outcome<usize> {
        if self.lane == lane {
            return Ok(self.column);
        }
        Err(invalid(format!(
            "an operand in tensor memory starts at lane {}, and must start at lane {lane}",
            self.lane
        )))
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
    let mbarrier = decoder.address("mbar")?;
    let multicast = take_multicast(decoder);
    by_each_lane(move |warp| {
        let mbarrier = locate_object(warp, mbarrier, 8, Verb::Access)?;
        let operations = warp.committed_operations();
        let issuer = warp.rank();
        for rank in destinations(warp, multicast, owner(mbarrier)?)? {
            let operations = operations.clone();
            let at = in_block(mbarrier, rank);
            warp.signal_after(Queue::Tensor, move |agent| {
                agent.cluster.mbarrier(at)?.release(&operations, rank != issuer, Scope::Cluster);
                agent.arrive(at)
            });
        }
        Ok(())
    })
}

/// An instruction that only has a part in the order of operations.
fn ordering_step(step: fn(&mut Warp)) -> Decoded {
    Ok(Instruction::new(move |warp| {
        step(warp);
        Ok(())
    }))
}

pub(super) fn wait_ld(_: &mut Decoder) -> Decoded {
    ordering_step(|warp| warp.wait_for_tensor_transfers(Kind::Load))
}

pub(super) fn wait_st(_: &mut Decoder) -> Decoded {
    ordering_step(|warp| warp.wait_for_tensor_transfers(Kind::Store))
}

pub(super) fn fence_before_thread_sync(_: &mut Decoder) -> Decoded {
    ordering_step(|warp| warp.fence_before_thread_sync())
}

pub(super) fn fence_after_thread_sync(_: &mut Decoder) -> Decoded {
    ordering_step(|warp| warp.fence_after_thread_sync())
}
