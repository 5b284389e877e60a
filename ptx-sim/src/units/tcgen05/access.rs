//! How an operation reaches tensor memory, and which parts it has reached.

use std::ops::Range;

use super::ordering::Kind;
use super::{CELL, LANES};
use crate::machine::Stream;
use crate::matrix::Tile;
use crate::prelude::*;
use crate::race::{Access, Proxy};

/// Some columns of one lane of a block's tensor memory.
#[derive(Clone, Debug)]
pub(super) struct Strip {
    rank: u8,
    pub(super) lane: usize,
    columns: Range<usize>,
}

/// The same columns of some lanes, which an operation reads or writes.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Area {
    pub(super) rank: u8,
    /// One bit for each lane.
    lanes: u128,
    columns: Range<usize>,
    pub(super) is_written: bool,
}

/// Memory as an operation reaches it.
pub(super) struct Operation<'a> {
    pub(super) port: Port<'a>,
    areas: Vec<Area>,
}

impl Area {
    /// A write of every lane.
    pub(super) fn whole(rank: u8, columns: Range<usize>) -> Self {
        Self { rank, lanes: u128::MAX, columns, is_written: true }
    }

    pub(super) fn has_any_of(&self, columns: &Range<usize>) -> bool {
        self.columns.start < columns.end && columns.start < self.columns.end
    }

    /// This and the next are for two areas of one block.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        (self.is_written || other.is_written)
            && self.lanes & other.lanes != 0
            && self.has_any_of(&other.columns)
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        other.lanes & !self.lanes == 0
            && self.columns.start <= other.columns.start
            && other.columns.end <= self.columns.end
    }

    pub(super) fn first_common_cell(&self, other: &Self) -> Location {
        let column = self.columns.start.max(other.columns.start);
        Location::tensor(self.rank, (self.lanes & other.lanes).trailing_zeros(), column as u32)
    }
}

impl Strip {
    pub(super) fn new(rank: u8, lane: usize, column: usize, count: usize) -> Self {
        Self { rank, lane, columns: column..column + count }
    }

    pub(super) fn bytes(&self) -> usize {
        self.columns.len() * CELL
    }

    /// Where it starts, if it is allocated. It is added to the operation's areas.
    pub(super) fn reach(&self, operation: &mut Operation, is_written: bool) -> Outcome<Location> {
        let Self { rank, lane, ref columns } = *self;
        if lane >= LANES {
            return Err(Violation::new(
                FaultKind::OutOfBounds,
                format!("tensor memory has {LANES} lanes, and so no lane {lane}"),
            ));
        }
        let is_like = |area: &&mut Area| {
            (area.rank, &area.columns, area.is_written) == (rank, columns, is_written)
        };
        match operation.areas.iter_mut().rfind(is_like) {
            Some(area) => area.lanes |= 1 << lane,
            None => {
                operation.port.blocks[usize::from(rank)]
                    .units
                    .allocator
                    .require_allocated(columns)?;
                let columns = columns.clone();
                operation.areas.push(Area { rank, lanes: 1 << lane, columns, is_written });
            }
        }
        Ok(Location::tensor(rank, lane as u32, columns.start as u32))
    }

    pub(super) fn read(&self, operation: &mut Operation) -> Outcome<Tile> {
        let at = self.reach(operation, false)?;
        let mut tile = Tile::zeros(self.bytes());
        tile.read(0..self.bytes(), &mut operation.port, at).map(|()| tile)
    }

    /// Writes the bytes of `tile` from `start` on.
    pub(super) fn write(&self, operation: &mut Operation, tile: &Tile, start: usize) -> Outcome {
        let at = self.reach(operation, true)?;
        tile.write(start..start + self.bytes(), &mut operation.port, at)
    }
}

impl Warp<'_> {
    /// Carries out an operation at once, and then checks that it could not have run at a bad time.
    pub(super) fn operate<T>(
        &mut self,
        kind: Kind,
        work: impl FnOnce(&mut Operation) -> Outcome<T>,
    ) -> Outcome<T> {
        let lane = self.first_lane();
        let place = (!matches!(kind, Kind::Load | Kind::Store)).then(|| {
            let (agent, time) =
                self.cluster.tick(Stream::TensorOperations(self.state.id, lane as u8));
            Access { agent, time, proxy: Proxy::Async, ..self.moment() }
        });
        let mut port = self.memory(lane);
        // Its reads of shared memory are the stream's, so only a commit orders a write after them.
        port.actor.access = place.unwrap_or(port.actor.access);
        let mut operation = Operation { port, areas: Vec::new() };
        let result = work(&mut operation)?;
        let Operation { mut areas, .. } = operation;
        if self.launch.checks {
            // A write comes last, since it stands for a read of the same cells.
            areas.sort_by_key(|area| area.is_written);
            self.record_tensor_operation(kind, areas, place)?;
        }
        Ok(result)
    }
}
