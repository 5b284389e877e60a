//! What threads do with a [guess](Cause::Guess) before a compare-and-swap proves it right.
//!
//! - A thread may store it, as a lock-free push does. The stored bytes become defined when the swap
//!   succeeds. A guess that is still in global memory when the launch ends was used.
//! - A thread may branch on it, as a loop does that finds its swap needless. If the branch leads to
//!   a write before the thread has tried a swap, the guess was used.
//! - A thread may also branch on it to spare an update of the same bytes that would change nothing, as
//!   in `if (*p < x) atomicMax(p, x)`. A loop that waits for those bytes to change does more than that.
//! - An update whose result nothing reads is *blind*. It tells the thread nothing, so a write after
//!   it still rests on the guess.
//!
//! Each guess is known by its *load*, the operation that gave it.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Hole, Holes, Location, Region};
use crate::fault::Site;
use crate::machine::{Cause, Mask, lanes_of};
use crate::program::Program;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Thread {
    cluster: u32,
    warp: u16,
    lane: usize,
}

impl Thread {
    pub(super) fn new(site: Site, lane: usize) -> Self {
        Self { cluster: site.cluster, warp: site.warp, lane }
    }

    /// The byte that it means by `at`.
    fn byte(self, at: Location) -> Byte {
        match at.region {
            Region::Global | Region::Parameters => Byte::Global(at),
            Region::Shared(_) | Region::Tensor(_) => Byte::Shared(self.cluster, at),
            Region::Local => Byte::Local(self, at),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Byte {
    Global(Location),
    Shared(u32, Location),
    Local(Thread, Location),
}

/// The part of a guess that one byte of memory holds.
struct Stored {
    bits: u8,
    thread: Thread,
    load: u32,
}

/// The guesses that a thread has got since it last saw the result of an update.
#[derive(Default)]
struct Untried {
    /// Each load, with a byte that it has guessed.
    bytes: FxHashSet<(u32, Location)>,
    /// Each guard that a guess has decided, and the load of that guess.
    guards: BTreeSet<(u32, u32)>,
    /// The operations that have made a blind update.
    blind: FxHashSet<u32>,
}

/// The guesses of one pass.
#[derive(Default)]
pub(super) struct Guesses {
    /// Memory itself takes these bytes for defined.
    stored: FxHashMap<Byte, Stored>,
    /// Where each thread has stored the guess of a load. Some may have been overwritten since.
    places: FxHashMap<(Thread, u32), FxHashSet<Byte>>,
    untried: FxHashMap<Thread, Untried>,
    /// For each guard that a guess has decided, the operations that it decides.
    decided: FxHashMap<u32, FxHashSet<u32>>,
    /// For each such guard and its load, whether the two [poll](Program::polls).
    polls: FxHashMap<(u32, u32), bool>,
}

impl Guesses {
    /// Roughly what a stored byte takes of the host's memory.
    pub(super) const COST: usize = 2 * size_of::<(Byte, Stored, Byte)>();

    pub(super) fn note_load(&mut self, thread: Thread, load: u32, at: Location) {
        self.untried.entry(thread).or_default().bytes.insert((load, at));
    }

    /// Notes a swap at `at`, or another update that may be needless, by the operation at `pc`. It
    /// returns the loads whose guess of those bytes has only decided that the update is made.
    pub(super) fn note_update(&mut self, thread: Thread, pc: u32, at: Location) -> Vec<u32> {
        let Some(Untried { bytes, guards, blind }) = self.untried.get_mut(&thread) else {
            return Vec::new();
        };
        blind.insert(pc);
        let polls = |load: u32| guards.iter().any(|pair| pair.1 == load && self.polls[pair]);
        let deciding = guards.iter().filter(|(guard, _)| self.decided[guard].contains(&pc));
        let loads = deciding.map(|(_, load)| *load);
        loads.filter(|&load| bytes.contains(&(load, at)) && !polls(load)).collect()
    }

    /// Notes that the update which was just noted is not blind.
    pub(super) fn note_result(&mut self, thread: Thread) {
        self.untried.remove(&thread);
    }

    /// Notes that the guess of `load` decides the guard at `site`, in `lanes`.
    pub(super) fn note_guard(&mut self, site: Site, lanes: Mask, load: u32, program: &Program) {
        for lane in lanes_of(lanes) {
            if let Some(untried) = self.untried.get_mut(&Thread::new(site, lane)) {
                untried.guards.insert((site.pc, load));
                let decided = self
                    .decided
                    .entry(site.pc)
                    .or_insert_with(|| program.decided_by_guard(site.pc));
                self.polls
                    .entry((site.pc, load))
                    .or_insert_with(|| program.polls(load, site.pc, decided));
            }
        }
    }

    /// The load whose guess has led one of `lanes` to `site`, before that lane saw an update's result.
    pub(super) fn load_leading_to(&self, site: Site, lanes: Mask) -> Option<u32> {
        let threads = lanes_of(lanes).filter_map(|lane| self.untried.get(&Thread::new(site, lane)));
        let threads = threads.filter(|untried| !untried.blind.contains(&site.pc));
        let mut guards = threads.flat_map(|untried| &untried.guards);
        guards.find(|(guard, _)| self.decided[guard].contains(&site.pc)).map(|(_, load)| *load)
    }

    /// Follows a write of `length` bytes, whose guessed bits are from `load`. It returns the other
    /// undefined bits, which are for memory to keep.
    pub(super) fn write(
        &mut self,
        thread: Thread,
        at: Location,
        length: usize,
        holes: &Holes,
        load: Option<u32>,
    ) -> Holes {
        let mut others = Holes::NONE;
        others.origin = holes.origin;
        for index in 0..length {
            let byte = thread.byte(at.plus(index as u64));
            self.stored.remove(&byte);
            match (holes.get(index), load) {
                (Some(Hole { bits, cause: Cause::Guess }), Some(load)) => {
                    self.stored.insert(byte, Stored { bits, thread, load });
                    self.places.entry((thread, load)).or_default().insert(byte);
                }
                (Some(hole), _) => others.set(index, hole),
                (None, _) => {}
            }
        }
        others
    }

    /// Adds the guessed bits among the `length` bytes at `at` to `holes`.
    pub(super) fn read(&self, thread: Thread, at: Location, length: usize, holes: &mut Holes) {
        for index in 0..length {
            if let Some(stored) = self.stored.get(&thread.byte(at.plus(index as u64))) {
                // No swap of another thread can prove it right.
                let cause = if stored.thread == thread { Cause::Guess } else { Cause::Raced };
                holes.set(index, Hole { bits: stored.bits, cause });
                holes.origin = Some(stored.load);
            }
        }
    }

    /// Makes what `thread` has stored of the guess of `load` defined.
    pub(super) fn confirm(&mut self, thread: Thread, load: u32) {
        let is_own = |stored: &Stored| stored.thread == thread && stored.load == load;
        for byte in self.places.remove(&(thread, load)).into_iter().flatten() {
            if self.stored.get(&byte).is_some_and(is_own) {
                self.stored.remove(&byte);
            }
        }
    }

    /// The first load that has a guess in global memory.
    pub(super) fn load_left_in_global(&self) -> Option<u32> {
        let global = self.stored.iter().filter(|(byte, _)| matches!(byte, Byte::Global(_)));
        global.map(|(_, stored)| stored.load).min()
    }
}
