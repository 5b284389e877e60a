//! Which columns of a block's tensor memory are allocated.

use std::ops::Range;

use super::{CELL, COLUMNS, Group, LANES};
use crate::fault::Site;

use crate::prelude::*;
use crate::race::Clock;
use crate::units::{locate_object, owner};

#[derive(Default)]
pub(in crate::units) struct Allocator {
    /// The live allocations, each with the instruction that made it.
    live: Vec<(Range<usize>, Site)>,
    freed: Vec<Range<usize>>,
    /// What was ordered before the columns were freed, and so is before their next use.
    released: Clock,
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
                    true => "was freed before this access completed",
                    false => "is not allocated",
                };
                return Err(misuse(format!("of {}, column {column} {why}", describe(columns))));
            };
            column = holder.end;
        }
        Ok(())
    }

    pub(in crate::units) fn require_all_freed(&self) -> Outcome {
        self.live.first().map_or(Ok(()), |(columns, site)| {
            Err(misuse(format!("{}, allocated here, are never freed", describe(columns)))
                .at(*site, FULL))
        })
    }

    /// The first free columns, or `None` until some are freed.
    fn allocate(&mut self, count: usize, site: Site) -> Outcome<Option<Range<usize>>> {
        if self.is_relinquished {
            return Err(misuse("the block allocates tensor memory after giving up its permit"));
        }
        if let Some(last) = self.last_count.filter(|last| count > *last) {
            return Err(misuse(format!(
                "an allocation of {count} columns cannot follow a smaller one, of {last}"
            )));
        }
        let mut places = (0..COLUMNS).step_by(count).map(|start| start..start + count);
        let found =
            places.find(|columns| columns.clone().all(|column| self.holder(column).is_none()));
        if let Some(columns) = &found {
            self.last_count = Some(count);
            self.live.push((columns.clone(), site));
        }
        Ok(found)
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

/// Takes what `alloc` and `dealloc` share, and gives a reader of the number of columns.
fn take_count(decoder: &mut Decoder) -> Decoded<impl Fn(&Warp) -> Outcome<usize> + use<>> {
    decoder.accept(&[Modifier::SharedCta, Modifier::B32]);
    let (group, count) = (Group::take(decoder), decoder.operand("n_cols")?);
    Ok(move |warp: &Warp| {
        warp.require_full()?;
        group.ranks(warp)?;
        match warp.read_uniform::<u32>(count, "a number of columns")? as usize {
            count @ 32..=COLUMNS if count.is_power_of_two() => Ok(count),
            count => Err(misuse(format!(
                "tensor memory comes in 32, 64, 128, 256 or 512 columns, not {count}"
            ))),
        }
    })
}

fn lanes(rank: u8, columns: &Range<usize>) -> impl Iterator<Item = Location> {
    (0..LANES as u32).map(move |lane| Location::tensor(rank, lane, columns.start as u32))
}

pub(in crate::units) fn alloc(decoder: &mut Decoder) -> Decoded {
    let (read_count, destination) = (take_count(decoder)?, decoder.address("dst")?);
    Ok(Instruction::retry("free columns of tensor memory", move |warp| {
        let (count, rank, site) = (read_count(warp)?, warp.rank(), warp.site());
        let destination = locate_object(warp, destination, CELL, Verb::Write)?;
        if owner(destination)? != rank {
            return Err(misuse(
                "the address of an allocation must go to the block's own shared memory",
            ));
        }
        let allocator = &mut warp.units(rank).allocator;
        let Some(columns) = allocator.allocate(count, site)? else { return Ok(false) };
        let released = allocator.released.clone();
        warp.state.order.acquire(FULL, &released);
        let mut port = warp.memory(0);
        lanes(rank, &columns)
            .try_for_each(|at| port.forget(at, count * CELL, Cause::TensorMemory))?;
        port.in_role(crate::race::Role::Allocation).write(
            destination,
            &(columns.start as u32).to_le_bytes(),
            &Holes::NONE,
        )?;
        Ok(true)
    }))
}

pub(in crate::units) fn dealloc(decoder: &mut Decoder) -> Decoded {
    let (read_count, address) = (take_count(decoder)?, decoder.operand("taddr")?);
    Ok(Instruction::new(move |warp| {
        let (count, rank) = (read_count(warp)?, warp.rank());
        let start = warp.read_uniform::<u32>(address, "an address in tensor memory")? as usize;
        let columns = start..start + count;
        warp.units(rank).allocator.free(columns.clone())?;
        // Freeing counts as a write, so it races with any access that is not ordered before it.
        let (junk, mut port) = (vec![0xa5; count * CELL], warp.memory(0));
        lanes(rank, &columns).try_for_each(|at| port.write(at, &junk, &Holes::NONE))?;
        let released = warp.state.order.release(FULL);
        warp.units(rank).allocator.released.join(&released);
        warp.world.changes += 1;
        Ok(())
    }))
}

pub(in crate::units) fn relinquish_alloc_permit(decoder: &mut Decoder) -> Decoded {
    Group::take(decoder);
    Ok(Instruction::new(|warp| {
        warp.units(warp.rank()).allocator.is_relinquished = true;
        Ok(())
    }))
}
