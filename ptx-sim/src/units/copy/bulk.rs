//! Copies and reductions of contiguous bytes.

use std::ops::Range;

use super::{Reduction, Signal, accept_spaces_and_hints, deliver, take_operation};
use crate::matrix::Tile;
use crate::prelude::*;
use crate::units::{by_each_lane, confine, invalid, locate, memory};

/// What addresses and sizes are multiples of.
const GRAIN: usize = 16;
/// How much moves at a time, so that an absurd size faults before it is allocated.
const STEP: usize = 4096;

fn read_size(warp: &Warp, size: Operand) -> Outcome<u32> {
    match warp.read_uniform::<u32>(size, "the size of a copy")? {
        size if (size as usize).is_multiple_of(GRAIN) => Ok(size),
        size => Err(invalid(format!(
            "the size of a bulk copy must be a multiple of {GRAIN}, not {size}"
        ))),
    }
}

#[derive(Clone, Copy)]
struct BulkCopy {
    source: Location,
    size: usize,
    /// The bytes at the start and at the end that are not read, and arrive undefined.
    ignored: [usize; 2],
    /// The bytes of each 16 that are written.
    byte_mask: u16,
    reduction: Option<Reduction>,
}

impl BulkCopy {
    /// All its bytes but so many at the start and at the end.
    fn without(&self, [first, last]: [usize; 2]) -> Range<usize> {
        first..self.size.saturating_sub(last).max(first)
    }

    /// From the first byte that it writes to the last.
    fn written(&self) -> Range<usize> {
        let masked = [self.byte_mask.trailing_zeros(), self.byte_mask.leading_zeros()];
        self.without(masked.map(|bytes| bytes as usize))
    }

    fn run(&self, port: &mut Port, destination: Location) -> Outcome {
        let wanted = self.without(self.ignored);
        for start in (0..self.size).step_by(STEP) {
            let length = STEP.min(self.size - start);
            let [first, end] =
                [wanted.start, wanted.end].map(|at| at.clamp(start, start + length) - start);
            let mut tile = Tile::zeros(length);
            if first < end {
                tile.read(first..end, port, self.source.plus((start + first) as u64))?;
            }
            for ignored in [0..first, end..length].into_iter().filter(|bytes| !bytes.is_empty()) {
                tile.holes.insert(ignored, Cause::Unspecified);
            }
            let at = destination.plus(start as u64);
            if self.byte_mask == u16::MAX {
                deliver(&tile, 0..length, port, at, self.reduction)?;
            } else {
                let mut bytes =
                    (0..length).filter(|byte| self.byte_mask >> (byte % GRAIN) & 1 != 0);
                bytes
                    .try_for_each(|byte| tile.write(byte..byte + 1, port, at.plus(byte as u64)))?;
            }
        }
        Ok(())
    }
}

fn take_reduction(decoder: &mut Decoder) -> Decoded<Option<Reduction>> {
    let Some(operation) = take_operation(decoder) else { return Ok(None) };
    let ty = decoder.take_type()?;
    let ftz = !decoder.take(Modifier::Noftz);
    let reduction = Reduction::new(operation, ty, ftz);
    reduction.map(Some).ok_or_else(|| decoder.unmodelled(format_args!("`{operation}{ty}`")))
}

pub(in crate::units) fn bulk(decoder: &mut Decoder) -> Decoded {
    accept_spaces_and_hints(decoder);
    decoder.accept(&[Modifier::Weak, Modifier::IgnoreOob, Modifier::CpMask]);
    let signal = Signal::take(decoder)?;
    let reduction = take_reduction(decoder)?;
    let destination = decoder.address("dst_mem")?;
    let source = decoder.address("src_mem")?;
    let size = decoder.operand("size")?;
    let byte_mask = decoder.optional("byte_mask");
    let ignored = ["ignore_bytes_left", "ignore_bytes_right"].map(|name| decoder.optional(name));
    by_each_lane(move |warp| {
        let read_ignored = |count: Option<Operand>| match count
            .map_or(Ok(0), |count| warp.read_uniform::<u32>(count, "the size of a copy"))?
        {
            count @ ..16 => Ok(count as usize),
            count => {
                Err(invalid(format!("a copy may ignore up to 15 bytes at each end, not {count}")))
            }
        };
        let target = locate(warp, destination)?.aligned(GRAIN)?;
        let bytes = read_size(warp, size)?;
        let copy = BulkCopy {
            source: locate(warp, source)?.aligned(GRAIN)?,
            size: bytes as usize,
            ignored: [read_ignored(ignored[0])?, read_ignored(ignored[1])?],
            byte_mask: byte_mask
                .map_or(Ok(u16::MAX), |mask| warp.read_uniform(mask, "a byte mask"))?,
            reduction,
        };
        confine(warp, source, copy.without(copy.ignored), Verb::Read)?;
        confine(warp, destination, copy.written(), Verb::Write)?;
        warp.inspect(|it, warp| {
            let ends = [(copy.source, copy.size), (target, copy.size)];
            it.copy(warp, bytes.into(), &mut ends.into_iter());
        });
        match signal {
            Some(signal) => signal
                .start(warp, target, bytes, move |agent, at| copy.run(&mut memory(agent), at))?,
            None => warp.defer(Queue::Bulk, move |agent| copy.run(&mut memory(agent), target)),
        }
        Ok(())
    })
}

pub(in crate::units) fn prefetch(decoder: &mut Decoder) -> Decoded {
    accept_spaces_and_hints(decoder);
    let source = decoder.address("src_mem")?;
    let size = decoder.operand("size")?;
    by_each_lane(move |warp| {
        locate(warp, source)?.aligned(GRAIN)?;
        read_size(warp, size).map(drop)
    })
}
