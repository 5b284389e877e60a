//! Which columns of a block's tensor memory are allocated.
//!
//! A pair of blocks allocates, frees and gives up its permit together, and the hardware may or may
//! not hold the first block until the second comes. A kernel must be right either way. So the first
//! block acts for both and goes on, and leaves a [`Half`] that the second must match without having
//! heard from it.

use std::ops::Range;

use super::{Area, CELL, COLUMNS, Group, Kind, LANES};
use crate::fault::Site;
use crate::prelude::*;
use crate::race::{Access, Role};
use crate::units::{locate_object, owner};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum Step {
    #[strum(to_string = "`tcgen05.alloc`")]
    Allocate,
    #[strum(to_string = "`tcgen05.dealloc`")]
    Free,
    #[strum(to_string = "`tcgen05.relinquish_alloc_permit`")]
    Relinquish,
}

/// One block's half of a step of a pair.
struct Half {
    step: Step,
    columns: Range<usize>,
    moment: Access,
}

impl Half {
    fn lacks_peer(&self) -> Violation {
        let message = format!(
            "a warp of each block of the pair must execute this {}, but the peer goes on without it",
            self.step
        );
        misuse(message).at(self.moment.site(), FULL)
    }
}

#[derive(Default)]
pub(in crate::units) struct Allocator {
    /// The live allocations, each with the instruction that made it.
    live: Vec<(Range<usize>, Site)>,
    freed: Vec<Range<usize>>,
    /// What the peer has done, and this block has yet to.
    unmatched: Vec<Half>,
    last_count: Option<usize>,
    is_relinquished: bool,
}

fn misuse(message: impl Into<String>) -> Violation {
    Violation::new(FaultKind::TensorMemory, message)
}

fn describe(columns: &Range<usize>) -> String {
    format!("columns {} to {} of tensor memory", columns.start, columns.end - 1)
}

impl Allocator {
    fn holder(&self, column: usize) -> Option<&Range<usize>> {
        self.live.iter().map(|(columns, _)| columns).find(|columns| columns.contains(&column))
    }

    pub(super) fn require_allocated(&self, columns: &Range<usize>) -> Outcome {
        let mut column = columns.start;
        while column < columns.end {
            let Some(holder) = self.holder(column) else {
                let why = match self.freed.iter().any(|freed| freed.contains(&column)) {
                    true => "was freed",
                    false => "is not allocated",
                };
                return Err(misuse(format!("of {}, column {column} {why}", describe(columns))));
            };
            column = holder.end;
        }
        Ok(())
    }

    pub(in crate::units) fn require_matched_allocations(&self) -> Outcome {
        let lone = self.unmatched.iter().find(|half| half.step == Step::Allocate);
        lone.map_or(Ok(()), |half| Err(half.lacks_peer()))
    }

    /// Checks what the block leaves behind.
    pub(in crate::units) fn finish(&self) -> Outcome {
        if let Some(half) = self.unmatched.first() {
            return Err(half.lacks_peer());
        }
        self.live.first().map_or(Ok(()), |(columns, site)| {
            Err(misuse(format!("{}, allocated here, are never freed", describe(columns)))
                .at(*site, FULL))
        })
    }

    fn require_permit(&self, count: usize) -> Outcome {
        if self.is_relinquished {
            return Err(misuse("the block allocates tensor memory after giving up its permit"));
        }
        self.last_count.filter(|last| count > *last).map_or(Ok(()), |last| {
            Err(misuse(format!(
                "an allocation of {count} columns cannot follow a smaller one, of {last}"
            )))
        })
    }

    /// Nothing is free while the peer waits for this block to match its `dealloc`.
    fn is_free(&self, columns: &Range<usize>) -> bool {
        self.unmatched.iter().all(|half| half.step != Step::Free)
            && columns.clone().all(|column| self.holder(column).is_none())
    }

    fn free(&mut self, columns: Range<usize>) -> Outcome {
        let at = self.live.iter().position(|(live, _)| *live == columns);
        self.live.remove(at.ok_or_else(|| {
            misuse(format!("{} are not an allocation, and cannot be freed", describe(&columns)))
        })?);
        if !self.freed.contains(&columns) {
            self.freed.push(columns);
        }
        Ok(())
    }
}

/// What `alloc` and `dealloc` share.
#[derive(Clone, Copy)]
struct Request {
    group: Group,
    count: Operand,
}

impl Request {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        decoder.accept(&[Modifier::SharedCta, Modifier::B32]);
        Ok(Self { group: Group::take(decoder), count: decoder.operand("n_cols")? })
    }

    /// The ranks of the blocks, and the number of columns.
    fn read(self, warp: &Warp) -> Outcome<(Range<u8>, usize)> {
        warp.require_full()?;
        let ranks = self.group.ranks(warp)?;
        match warp.read_uniform::<u32>(self.count, "a number of columns")? as usize {
            count @ 32..=COLUMNS if count.is_power_of_two() => Ok((ranks, count)),
            count => Err(misuse(format!(
                "tensor memory comes in 32, 64, 128, 256 or 512 columns, not {count}"
            ))),
        }
    }
}

impl Warp<'_> {
    fn allocator(&mut self, rank: u8) -> &mut Allocator {
        &mut self.units(rank).allocator
    }

    /// The columns of the peer's half of this step, if the peer came first.
    fn match_peer(
        &mut self,
        step: Step,
        fits: impl Fn(&Range<usize>) -> bool,
    ) -> Outcome<Option<Range<usize>>> {
        let unmatched = &mut self.allocator(self.rank()).unmatched;
        let Some(at) = unmatched.iter().position(|half| half.step == step) else { return Ok(None) };
        let half = unmatched.remove(at);
        let mut violation = if !fits(&half.columns) {
            misuse(format!(
                "the peer's {step} is of {}, and this one is not",
                describe(&half.columns)
            ))
        } else if self.launch.checks && self.follows(&half.moment).is_some() {
            let message = format!(
                "the peer's {step} may wait for this one, which waits for something that the peer \
                 does only after it"
            );
            Violation::new(FaultKind::Deadlock, message)
        } else {
            return Ok(Some(half.columns));
        };
        violation.0.earlier = Some(half.moment);
        Err(violation)
    }

    /// Leaves this block's half of a step for its peer, if it has one among `ranks`.
    fn leave_half(&mut self, ranks: Range<u8>, step: Step, columns: &Range<usize>) {
        let own = self.rank();
        let moment = self.moment();
        for peer in ranks.filter(|&rank| rank != own) {
            self.allocator(peer).unmatched.push(Half { step, columns: columns.clone(), moment });
        }
    }

    /// Allocates the first columns that are free in all of `ranks`, if there are any.
    fn allocate(&mut self, ranks: Range<u8>, count: usize) -> Outcome<Option<Range<usize>>> {
        let mut places = (0..COLUMNS).step_by(count).map(|start| start..start + count);
        let is_free = |columns: &Range<usize>| {
            ranks.clone().all(|rank| self.allocator(rank).is_free(columns))
        };
        let Some(columns) = places.find(is_free) else { return Ok(None) };
        let site = self.site();
        for rank in ranks.clone() {
            self.allocator(rank).live.push((columns.clone(), site));
            let mut port = self.memory(0);
            for lane in 0..LANES as u32 {
                let at = Location::tensor(rank, lane, columns.start as u32);
                port.forget(at, count * CELL, Cause::TensorMemory)?;
            }
        }
        self.leave_half(ranks, Step::Allocate, &columns);
        Ok(Some(columns))
    }

    fn check_peer_has_started(&mut self, ranks: Range<u8>) -> Outcome {
        let has_started =
            |rank| lanes_of(FULL).any(|lane| self.state.order.clock(lane).knows_started(rank));
        if !self.launch.checks || ranks.clone().all(has_started) {
            return Ok(());
        }
        self.warn(misuse(
            "the block allocates as one of a pair, but its peer may not have started: a barrier of \
             the cluster belongs before this",
        ))
    }
}

pub(in crate::units) fn alloc(decoder: &mut Decoder) -> Decoded {
    let request = Request::take(decoder)?;
    let destination = decoder.address("dst")?;
    Ok(Instruction::retry("free columns of tensor memory", move |warp| {
        let (ranks, count) = request.read(warp)?;
        let destination = locate_object(warp, destination, CELL, Verb::Write)?;
        if owner(destination)? != warp.rank() {
            return Err(misuse(
                "the address of an allocation must go to the block's own shared memory",
            ));
        }
        warp.allocator(warp.rank()).require_permit(count)?;
        warp.check_peer_has_started(ranks.clone())?;
        let columns = match warp.match_peer(Step::Allocate, |columns| columns.len() == count)? {
            Some(columns) => Some(columns),
            None => warp.allocate(ranks, count)?,
        };
        let Some(columns) = columns else { return Ok(false) };
        warp.allocator(warp.rank()).last_count = Some(count);
        warp.world.changes += 1;
        let address = (columns.start as u32).to_le_bytes();
        warp.memory(0).in_role(Role::Allocation).write(destination, &address, &Holes::NONE)?;
        Ok(true)
    }))
}

pub(in crate::units) fn dealloc(decoder: &mut Decoder) -> Decoded {
    let request = Request::take(decoder)?;
    let address = decoder.operand("taddr")?;
    Ok(Instruction::new(move |warp| {
        let (ranks, count) = request.read(warp)?;
        let start = warp.read_uniform::<u32>(address, "an address in tensor memory")? as usize;
        let columns = start..start + count;
        let is_second = warp.match_peer(Step::Free, |peers| *peers == columns)?.is_some();
        for rank in ranks.clone() {
            if !is_second {
                warp.allocator(rank).free(columns.clone())?;
            }
            warp.check_tensor_access(Kind::Free, &Area::whole(rank, columns.clone()))?;
            if is_second || !request.group.paired {
                warp.forget_tensor_accesses(rank, &columns);
            }
        }
        if !is_second {
            warp.leave_half(ranks, Step::Free, &columns);
        }
        warp.world.changes += 1;
        Ok(())
    }))
}

pub(in crate::units) fn relinquish_alloc_permit(decoder: &mut Decoder) -> Decoded {
    let group = Group::take(decoder);
    Ok(Instruction::new(move |warp| {
        let ranks = group.ranks(warp)?;
        if warp.match_peer(Step::Relinquish, |_| true)?.is_none() {
            warp.leave_half(ranks, Step::Relinquish, &(0..0));
        }
        warp.allocator(warp.rank()).is_relinquished = true;
        Ok(())
    }))
}
