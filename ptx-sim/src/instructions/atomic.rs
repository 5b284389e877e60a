//! Atomic updates. The lanes of a warp take their turns in order.

use Modifier::*;

use super::atomic_tracing::Operands;
use super::load_store::{take_element, take_semantics};
use crate::machine::{Semantics, Transfer};
use crate::memory::number;
use crate::prelude::*;
use crate::race::Scope;

pub(super) static MODELS: &[Model] = &[Model::new("atom", update), Model::new("red", update)];

/// The arithmetic of an atomic update of one element, as a function of the old bits and the
/// operand's. Floats are flushed to zero only in `global` memory.
pub(crate) fn reduction(op: Modifier, ty: Modifier, global: bool) -> Option<fn(u64, u64) -> u64> {
    Some(match (op, ty) {
        (And, _) => |old, b| old & b,
        (Or, _) => |old, b| old | b,
        (Xor, _) => |old, b| old ^ b,
        (Inc, _) => |old, b| if old >= b { 0 } else { old + 1 },
        (Dec, _) => |old, b| if old == 0 || old > b { b } else { old - 1 },
        (Add, U32 | S32 | U64 | S64) => u64::wrapping_add,
        (Min, U32 | U64) => u64::min,
        (Max, U32 | U64) => u64::max,
        (Min, S32) => |old, b| if (b as i32) < old as i32 { b } else { old },
        (Max, S32) => |old, b| if b as i32 > old as i32 { b } else { old },
        (Min, S64) => |old, b| (old as i64).min(b as i64) as u64,
        (Max, S64) => |old, b| (old as i64).max(b as i64) as u64,
        _ => return crate::numeric::atomic(op, ty, global),
    })
}

/// What an update does to memory.
#[derive(Clone, Copy)]
pub(super) enum Update {
    Exchange,
    CompareAndSwap,
    /// An operation on elements of so many bytes: in shared memory, and in global memory.
    Reduce(Modifier, usize, [fn(u64, u64) -> u64; 2]),
}

impl Update {
    pub(super) fn take(d: &mut Decoder, ty: Modifier, width: usize) -> Decoded<Self> {
        let flushes = !d.take(Noftz);
        let update = d.take_map(|op| match op {
            Exch => Some(Self::Exchange),
            Cas => Some(Self::CompareAndSwap),
            And | Or | Xor | Inc | Dec | Add | Min | Max => Some(Self::Reduce(
                op,
                width,
                [reduction(op, ty, false)?, reduction(op, ty, flushes)?],
            )),
            _ => None,
        });
        update.ok_or_else(|| d.unmodelled(format_args!("this operation on `{ty}`")))
    }

    /// Whether it changes nothing once memory has come far enough, so that a test may spare it.
    fn is_idempotent(self) -> bool {
        matches!(self, Self::CompareAndSwap | Self::Reduce(Min | Max | And | Or, ..))
    }

    pub(super) fn apply(self, at: Location, memory: &mut [u8], b: &[u8], c: &[u8]) {
        match self {
            Self::Exchange => memory.copy_from_slice(b),
            Self::CompareAndSwap if memory == b => memory.copy_from_slice(c),
            Self::CompareAndSwap => {}
            Self::Reduce(_, width, functions) => {
                let f = functions[usize::from(at.region == Region::Global)];
                for (old, b) in memory.chunks_mut(width).zip(b.chunks(width)) {
                    old.copy_from_slice(&f(number(old), number(b)).to_le_bytes()[..width]);
                }
            }
        }
    }
}

fn update(d: &mut Decoder) -> Decoded {
    let destinations = d.vector("d");
    let reads = !destinations.is_empty();
    let default = Semantics { scope: Scope::Device, ..Semantics::WEAK };
    let semantics = take_semantics(d, default);
    let (ty, width) = take_element(d)?;
    let update = Update::take(d, ty, width)?;
    let [address] = d.addresses()?;
    let (b, c) = (d.vector("b"), d.vector("c"));
    Ok(Instruction::new(move |warp| {
        let addresses = warp.accessed(address, b.len() * width, Verb::Write)?;
        let [b, c] = [&b, &c].map(|sources| warp.pack(sources, width));
        update.require_operand(warp, b.undefined())?;
        warp.inspect_access(Touch::Atomic, address.space, &addresses, b.length);
        let is_result_used = reads && warp.is_result_read();
        let mut old = Transfer::new(b.length);
        let is_defined = (b.undefined() | c.undefined()).lanes() == 0;
        if is_defined && warp.meets_only_in_atomics(address.space, &addresses, b.length, semantics)
        {
            match update {
                Update::Reduce(_, width, [_, operation]) if !is_result_used => {
                    warp.queue_reductions(&addresses, &b, width, operation)?;
                }
                _ => warp.update_in_turn(&addresses, b.length, is_result_used, |lane, bytes| {
                    old.bytes_mut(lane).copy_from_slice(bytes);
                    let at = Location::global(addresses[lane]);
                    update.apply(at, bytes, b.bytes(lane), c.bytes(lane));
                })?,
            }
            warp.unpack(&old, &destinations, width, false);
            return Ok(());
        }
        let mut confirmed = 0;
        for lane in lanes_of(warp.active) {
            let at = warp.locate_in_lane(lane, address.space, addresses[lane], b.length)?;
            if update.is_idempotent() {
                warp.note_idempotent_update(lane, at, is_result_used);
            }
            let mut memory = warp.memory(lane).strong(semantics.scope);
            if is_result_used {
                memory = memory.returning();
            }
            let holes = memory.update(at, b.length, |bytes| {
                old.bytes_mut(lane).copy_from_slice(bytes);
                update.apply(at, bytes, b.bytes(lane), c.bytes(lane));
            })?;
            old.set_holes(lane, &holes);
            if (old.undefined() | b.undefined() | c.undefined()).lanes() & 1 << lane != 0 {
                let operands = Operands { lane, at, old: &mut old, held: holes, b: &b, c: &c };
                confirmed |= u32::from(update.trace(&mut memory, operands)?) << lane;
            }
            if reads {
                warp.after_strong_read(lane, at, semantics, true)?;
            }
            warp.after_strong_write(lane, at, semantics, true)?;
        }
        if confirmed != 0 {
            warp.confirm_guess(b.undefined(), confirmed);
        }
        warp.unpack(&old, &destinations, width, false);
        Ok(())
    }))
}
