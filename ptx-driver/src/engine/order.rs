//! Finds races between whole pieces of work, with vector clocks.
//!
//! - Each piece has a number, and numbers rise. It goes on a lane whose last piece comes before it,
//!   so each lane is in order, and a clock needs one number for each lane.
//! - Lanes are not streams. There are about as many as there are pieces that may run at once, however
//!   many streams and graphs a program makes.
//! - Once the host has waited for a piece, all later work comes after it, so it is forgotten. That
//!   holds for every host thread, since what they tell each other cannot be seen from here.

use std::collections::VecDeque;
use std::ops::Range;

/// For each lane, the number of the last piece that is known to have ended.
#[derive(Clone, Default)]
pub(crate) struct Clock(Vec<u64>);

impl Clock {
    pub const START: &Self = &Self(Vec::new());

    fn on(&self, lane: usize) -> u64 {
        self.0.get(lane).copied().unwrap_or(0)
    }

    fn advance(&mut self, lane: usize, number: u64) {
        self.0.resize(self.0.len().max(lane + 1), 0);
        self.0[lane] = self.0[lane].max(number);
    }

    pub fn join(&mut self, other: &Self) {
        other.0.iter().enumerate().for_each(|(lane, &number)| self.advance(lane, number));
    }
}

/// What a piece of work does with some bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Write,
    Read,
    StrongWrite,
    StrongRead,
    Allocate,
    Free,
}

impl Use {
    fn conflicts_with(self, other: Self) -> bool {
        let reads = |it| matches!(it, Self::Read | Self::StrongRead);
        let is_strong = |it| matches!(it, Self::StrongRead | Self::StrongWrite);
        !(reads(self) && reads(other) || is_strong(self) && is_strong(other))
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Write => "writes",
            Self::Read => "reads",
            Self::StrongWrite => "atomically writes",
            Self::StrongRead => "atomically reads",
            Self::Allocate => "allocates",
            Self::Free => "frees",
        }
    }
}

/// For each use, its ranges of addresses, sorted and apart.
#[derive(PartialEq, Eq)]
pub(crate) struct Accesses(Vec<(Use, Vec<Range<u64>>)>);

impl FromIterator<(Use, Range<u64>)> for Accesses {
    fn from_iter<I: IntoIterator<Item = (Use, Range<u64>)>>(all: I) -> Self {
        let mut all: Vec<_> = all.into_iter().filter(|(_, range)| !range.is_empty()).collect();
        all.sort_unstable_by_key(|(how, range)| (*how, range.start));
        let merge = |alike: &[(Use, Range<u64>)]| {
            let mut ranges: Vec<Range<u64>> = Vec::new();
            for (_, range) in alike {
                match ranges.last_mut() {
                    Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                    Some(_) | None => ranges.push(range.clone()),
                }
            }
            (alike[0].0, ranges)
        };
        Self(all.chunk_by(|a, b| a.0 == b.0).map(merge).collect())
    }
}

/// The first address that is in both.
fn overlap(ours: &[Range<u64>], theirs: &[Range<u64>]) -> Option<u64> {
    ours.iter().find_map(|own| {
        let other = theirs.get(theirs.partition_point(|other| other.end <= own.start))?;
        (other.start < own.end).then(|| own.start.max(other.start))
    })
}

impl Accesses {
    /// An address, with this one's use of it and the other's.
    fn conflict(&self, other: &Self) -> Option<(u64, Use, Use)> {
        self.0.iter().find_map(|(ours, own)| {
            let mut rivals = other.0.iter().filter(|(theirs, _)| ours.conflicts_with(*theirs));
            rivals.find_map(|(theirs, ranges)| Some((overlap(own, ranges)?, *ours, *theirs)))
        })
    }
}

pub(crate) struct Piece {
    number: u64,
    /// What a message calls it.
    pub name: String,
    accesses: Accesses,
    /// Whether its call has returned as if it had ended, which programs commonly rely on.
    pub seems_ended: bool,
}

pub(crate) struct Race<'a> {
    pub address: u64,
    pub later_use: Use,
    pub earlier_use: Use,
    pub earlier: &'a Piece,
}

/// The work that the host has not waited for.
#[derive(Default)]
pub(crate) struct Ledger {
    lanes: Vec<VecDeque<Piece>>,
    count: u64,
}

impl Ledger {
    /// How far back a piece looks for one that it repeats, so that a loop does not fill a lane.
    const LOOK_BACK: usize = 16;

    /// The races of work that comes after `clock`, with the latest of each lane first.
    pub fn races(&self, accesses: &Accesses, clock: &Clock) -> impl Iterator<Item = Race<'_>> {
        let unordered = self.lanes.iter().enumerate().flat_map(|(lane, pieces)| {
            let ended = clock.on(lane);
            pieces.iter().rev().take_while(move |piece| piece.number > ended)
        });
        unordered.filter_map(|earlier| {
            let (address, later_use, earlier_use) = accesses.conflict(&earlier.accesses)?;
            Some(Race { address, later_use, earlier_use, earlier })
        })
    }

    /// Adds work that comes after `clock`, moves the clock past it, and gives its number.
    pub fn add(&mut self, name: String, accesses: Accesses, clock: &mut Clock) -> u64 {
        let follows = |lane: &usize| {
            self.lanes[*lane].back().is_none_or(|last| last.number <= clock.on(*lane))
        };
        let latest = |lane: &usize| self.lanes[*lane].back().map(|last| last.number);
        let lane = (0..self.lanes.len()).filter(follows).max_by_key(latest).unwrap_or_else(|| {
            self.lanes.push(VecDeque::new());
            self.lanes.len() - 1
        });
        let pieces = &mut self.lanes[lane];
        // Whatever would race with the piece that it repeats races with this one too.
        let mut recent = (0..pieces.len()).rev().take(Self::LOOK_BACK);
        if let Some(repeated) = recent.find(|&index| pieces[index].accesses == accesses) {
            pieces.remove(repeated);
        }
        self.count += 1;
        pieces.push_back(Piece { number: self.count, name, accesses, seems_ended: false });
        clock.advance(lane, self.count);
        self.count
    }

    /// Says that the work that `clock` covers [seems to have ended](Piece::seems_ended).
    pub fn excuse(&mut self, clock: &Clock) {
        for (lane, pieces) in self.lanes.iter_mut().enumerate() {
            let covered = pieces.partition_point(|piece| piece.number <= clock.on(lane));
            let fresh = pieces.range_mut(..covered).rev().take_while(|piece| !piece.seems_ended);
            fresh.for_each(|piece| piece.seems_ended = true);
        }
    }

    /// Whether the host has waited for all that `clock` covers.
    pub fn is_retired(&self, clock: &Clock) -> bool {
        let mut lanes = self.lanes.iter().enumerate();
        lanes.all(|(lane, pieces)| pieces.front().is_none_or(|first| first.number > clock.on(lane)))
    }

    /// The host has waited for all that `clock` covers.
    pub fn retire(&mut self, clock: &Clock) {
        for (lane, pieces) in self.lanes.iter_mut().enumerate() {
            pieces.drain(..pieces.partition_point(|piece| piece.number <= clock.on(lane)));
        }
    }

    /// Drops the accesses to an allocation that is freed, since its addresses will be used again.
    pub fn forget(&mut self, allocation: &Range<u64>) {
        for pieces in &mut self.lanes {
            pieces.retain_mut(|Piece { accesses: Accesses(uses), .. }| {
                uses.retain_mut(|(_, ranges)| {
                    let first = ranges.partition_point(|range| range.end <= allocation.start);
                    let end = ranges.partition_point(|range| range.start < allocation.end);
                    ranges.drain(first..end.max(first));
                    !ranges.is_empty()
                });
                !uses.is_empty()
            });
        }
    }
}
