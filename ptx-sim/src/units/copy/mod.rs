//! Bulk copies, of contiguous bytes or of a box of a tensor.
//!
//! Operands and tensor maps are read at the issue. The data moves when the copy completes, and the
//! map counts as read only then, so that an edit in between is a race.

mod bulk;
mod editing;
mod im2col;
mod tensor;
mod traversal;

use std::ops::Range;

pub(super) use bulk::{bulk, prefetch};
pub(super) use editing::{cp_fenceproxy, replace};
pub(super) use tensor::{prefetch_tensor, tensor};

use super::{destinations, in_block, invalid, locate_object, owner, take_multicast};
use crate::matrix::Tile;
use crate::prelude::*;
use crate::race::Proxy;

pub(super) fn wait_group(decoder: &mut Decoder) -> Decoded {
    if !decoder.take(Modifier::Read) {
        return super::wait_group(decoder, Queue::Bulk);
    }
    let newest = decoder.constant("n")? as u32;
    Ok(Instruction::new(move |warp| warp.wait_for_bulk_reads(newest)))
}

/// Takes the state spaces, which the addresses carry too, and the hints for the caches.
fn accept_spaces_and_hints(decoder: &mut Decoder) {
    use Modifier::*;
    decoder.accept(&[Global, SharedCta, SharedCluster, L2, L2CacheHint, L2EvictLast]);
}

fn take_operation(decoder: &mut Decoder) -> Option<Modifier> {
    use Modifier::*;
    decoder.take_any(&[Add, Min, Max, Inc, Dec, And, Or, Xor])
}

/// How the elements of a source combine with those at its destination.
#[derive(Clone, Copy)]
struct Reduction {
    size: usize,
    combine: fn(u64, u64) -> u64,
}

impl Reduction {
    fn new(operation: Modifier, ty: Modifier, ftz: bool) -> Option<Self> {
        let combine = crate::instructions::reduction(operation, ty, ftz)?;
        Some(Self { size: usize::from(ty.bits()?) / 8, combine })
    }
}

/// Stores `range` of `tile` at `at`, or reduces it into what is there.
fn deliver(
    tile: &Tile,
    range: Range<usize>,
    port: &mut Port,
    at: Location,
    reduction: Option<Reduction>,
) -> Outcome {
    let Some(Reduction { size, combine }) = reduction else { return tile.write(range, port, at) };
    port.require_defined(&tile.holes_in(range.clone()), "a reduction")?;
    let value =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    let updated = port.update(at, range.len(), |old| {
        for (old, new) in old.chunks_mut(size).zip(tile.bytes[range].chunks(size)) {
            old.copy_from_slice(&combine(value(old), value(new)).to_le_bytes()[..size]);
        }
    });
    updated.map(drop)
}

/// How a copy to shared memory reports that it is complete.
#[derive(Clone, Copy)]
struct Signal {
    mbarrier: Address,
    multicast: Option<Operand>,
    /// Whether the mbarrier may be in the peer of the block that receives the data.
    paired: bool,
}

impl Signal {
    /// `None` for a copy that completes with its bulk group.
    fn take(decoder: &mut Decoder) -> Decoded<Option<Self>> {
        decoder.accept(&[
            Modifier::BulkGroup,
            Modifier::CtaGroup1,
            Modifier::MbarrierReportDisabled,
        ]);
        if !decoder.take(Modifier::MbarrierCompleteTxBytes) {
            return Ok(None);
        }
        let multicast = take_multicast(decoder);
        let paired = decoder.take(Modifier::CtaGroup2);
        Ok(Some(Self { mbarrier: decoder.address("mbar")?, multicast, paired }))
    }

    /// Starts `copy` to `destination` in each block that receives the `bytes`.
    fn start(
        self,
        warp: &mut Warp,
        destination: Location,
        bytes: u32,
        copy: impl Fn(&mut Agent, Location) -> Outcome + Clone + 'static,
    ) -> Outcome {
        let mbarrier = locate_object(warp, self.mbarrier, 8, Verb::Access)?;
        let receiver = owner(destination)?;
        let signalled = owner(mbarrier)?;
        let pairing = u8::from(self.paired);
        if self.multicast.is_none() && receiver | pairing != signalled | pairing {
            return Err(invalid(format!(
                "the data goes to rank {receiver}, but the mbarrier is in rank {signalled}"
            )));
        }
        for rank in destinations(warp, self.multicast, receiver)? {
            let copy = copy.clone();
            let mbarrier = in_block(mbarrier, rank & !pairing | signalled & pairing);
            warp.start(mbarrier, Proxy::Async, move |agent| {
                copy(agent, in_block(destination, rank))?;
                agent.complete_tx(mbarrier, bytes)
            });
        }
        Ok(())
    }
}
