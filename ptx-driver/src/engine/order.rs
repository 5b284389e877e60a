//! Finds races between whole pieces of work, with vector clocks.
//!
//! - Each piece has a number, and numbers rise. It goes on a lane whose last piece comes before it,
//!   so each lane is in order, and a clock needs one number for each lane.
//! - Lanes are not streams. There are about as many as there are pieces that may run at once, however
//!   many streams and graphs a program makes.
//! - A lane keeps only the last piece that used each byte in each way, since whatever races with an
//!   earlier one races with that too. So the history grows with memory, and not with time.
//! - Once the host has waited for a piece, all later work comes after it, so it is forgotten. That
//!   holds for every host thread, since what they tell each other cannot be seen from here.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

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

/// Each range of addresses that a piece uses. None is empty.
pub(crate) type Accesses = Vec<(Use, Range<u64>)>;

#[derive(PartialEq, Eq)]
struct Piece {
    number: u64,
    /// What a message calls it.
    name: String,
}

pub(crate) struct Race<'a> {
    pub address: u64,
    pub later_use: Use,
    pub earlier_use: Use,
    /// The name of the earlier piece.
    pub earlier: &'a str,
    /// Whether its call has returned as if it had ended, which programs commonly rely on.
    pub seems_ended: bool,
}

#[derive(Default)]
struct Lane {
    /// The number of its last piece.
    last: u64,
    /// The host has waited for the pieces up to this number.
    retired: u64,
    /// Those up to this number [seem to have ended](Race::seems_ended).
    excused: u64,
    /// If it is empty, the lane is free for any work.
    history: BTreeMap<Use, RangeMap<u64, Arc<Piece>>>,
}

impl Lane {
    /// The races of an access with the pieces whose numbers are above `ended`.
    fn races(&self, access: &(Use, Range<u64>), ended: u64) -> impl Iterator<Item = Race<'_>> {
        let (later_use, own) = access;
        let rivals = self.history.iter().filter(|(theirs, _)| later_use.conflicts_with(**theirs));
        rivals.flat_map(move |(&earlier_use, pieces)| {
            let unordered = pieces.overlapping(own).filter(move |(_, piece)| piece.number > ended);
            unordered.map(move |(theirs, piece)| Race {
                address: own.start.max(theirs.start),
                later_use: *later_use,
                earlier_use,
                earlier: &piece.name,
                seems_ended: piece.number <= self.excused,
            })
        })
    }

    /// Whether all of it is known to have ended, given that the pieces up to `ended` have.
    fn is_over(&self, ended: u64) -> bool {
        self.history.is_empty() || self.last <= ended
    }
}

/// The work that the host has not waited for.
#[derive(Default)]
pub(crate) struct Ledger {
    lanes: Vec<Lane>,
    count: u64,
}

impl Ledger {
    /// The races of work that comes after `clock`.
    pub fn races(&self, accesses: &Accesses, clock: &Clock) -> impl Iterator<Item = Race<'_>> {
        let lanes = self.lanes.iter().enumerate();
        let lanes = lanes.map(|(index, lane)| (lane, clock.on(index).max(lane.retired)));
        let running = lanes.filter(|(lane, ended)| !lane.is_over(*ended));
        running.flat_map(|(lane, ended)| accesses.iter().flat_map(move |it| lane.races(it, ended)))
    }

    /// Adds work that comes after `clock`, moves the clock past it, and gives its number.
    pub fn add(&mut self, name: String, accesses: Accesses, clock: &mut Clock) -> u64 {
        let lanes = self.lanes.iter().enumerate();
        let followed = lanes.filter(|(index, lane)| lane.is_over(clock.on(*index)));
        // A free lane is left for work that follows nothing.
        let best = followed.max_by_key(|(_, lane)| (!lane.history.is_empty(), lane.last));
        let index = best.map(|(index, _)| index).unwrap_or_else(|| {
            self.lanes.push(Lane::default());
            self.lanes.len() - 1
        });
        self.count += 1;
        let piece = Arc::new(Piece { number: self.count, name });
        let lane = &mut self.lanes[index];
        for (how, range) in accesses {
            lane.history.entry(how).or_default().insert(range, piece.clone());
        }
        lane.last = self.count;
        clock.advance(index, self.count);
        self.count
    }

    /// Says that the work that `clock` covers [seems to have ended](Race::seems_ended).
    pub fn excuse(&mut self, clock: &Clock) {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            lane.excused = lane.excused.max(clock.on(index));
        }
    }

    /// Whether the host has waited for all that `clock` covers.
    pub fn is_retired(&self, clock: &Clock) -> bool {
        self.lanes.iter().enumerate().all(|(index, lane)| clock.on(index) <= lane.retired)
    }

    /// The host has waited for all that `clock` covers.
    pub fn retire(&mut self, clock: &Clock) {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            lane.retired = lane.retired.max(clock.on(index));
            if lane.is_over(lane.retired) {
                lane.history.clear();
            }
        }
    }

    /// Drops the accesses to an allocation that is freed, since its addresses will be used again.
    pub fn forget(&mut self, allocation: &Range<u64>) {
        for lane in self.lanes.iter_mut().filter(|_| !allocation.is_empty()) {
            lane.history.retain(|_, pieces| {
                pieces.remove(allocation.clone());
                !pieces.is_empty()
            });
        }
    }
}

#[test]
fn a_long_loop_leaves_no_more_history_than_its_last_round() {
    let mut ledger = Ledger::default();
    let mut clock = Clock::default();
    for round in 0..50 {
        for step in 0..40 {
            let accesses = vec![(Use::Write, step * 8..step * 8 + 4)];
            ledger.add(format!("round {round}"), accesses, &mut clock);
        }
    }
    let kept = ledger.lanes.iter().flat_map(|lane| lane.history.values()).map(RangeMap::len);
    assert_eq!(kept.sum::<usize>(), 40);
    let read = vec![(Use::Read, 4..10)];
    let races = ledger.races(&read, Clock::START).map(|race| (race.address, race.earlier));
    assert_eq!(Vec::from_iter(races), [(8, "round 49")]);
    assert_eq!(ledger.races(&read, &clock).count(), 0);
}
