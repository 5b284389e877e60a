//! Lanes of a warp that are at the same point.

use std::cmp::Ordering;

use crate::machine::{Frame, Mask};
use crate::memory::Location;
use crate::program::Program;

/// Why a strand does not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum State {
    Ready,
    /// It is spinning, so the warp's other strands go first.
    Yielded,
    /// At an aligned instruction, for all other lanes to come to the same one.
    Converging,
    /// At a collective, for the other members.
    Exchanging,
    /// At a barrier, for the other lanes and then for other warps.
    Meeting,
}

/// A call that has yet to return.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Caller {
    pub(super) pc: u32,
    pub(super) frame: Frame,
    /// The routine that it called.
    pub(super) callee: usize,
}

/// What a strand's last laps of a loop have polled.
#[derive(Clone, Copy, Default)]
pub(super) struct Spin {
    pub(super) digest: u64,
    /// The world's count of changes at the time.
    pub(super) changes: u64,
    /// The laps that have polled since it last yielded.
    pub(super) laps: u32,
    /// What it was polling when it yielded, and at which operation; gone once it runs again.
    pub(super) watched: Option<(Location, u32)>,
}

#[derive(Clone)]
pub(super) struct Strand {
    pub(super) lanes: Mask,
    pub(super) pc: u32,
    pub(super) frame: Frame,
    pub(super) callers: Vec<Caller>,
    pub(super) state: State,
    /// Whether it waits at a loop's head for the other lanes to end their lap.
    pub(super) is_lapping: bool,
    pub(super) spin: Spin,
}

impl Strand {
    pub(super) fn new(lanes: Mask, pc: u32, frame: Frame) -> Self {
        let (callers, spin) = Default::default();
        Self { lanes, pc, frame, callers, state: State::Ready, is_lapping: false, spin }
    }

    /// Takes `lanes` out into a strand of their own, which may leave this one empty.
    #[inline]
    pub(super) fn split_off(&mut self, lanes: Mask) -> Self {
        self.lanes &= !lanes;
        Self { lanes, ..self.clone() }
    }

    /// Moves on to `target`, which may be round a loop.
    pub(super) fn go_to(&mut self, target: u32, program: &Program) {
        let rank = |pc: u32| program.ops[pc as usize].rank.own;
        self.is_lapping = rank(target) <= rank(self.pc);
        (self.pc, self.state) = (target, State::Ready);
    }

    pub(super) fn step(&mut self, program: &Program) {
        self.go_to(self.pc + 1, program);
    }

    pub(super) fn rank(&self, program: &Program) -> u32 {
        let rank = program.ops[self.pc as usize].rank;
        if self.is_lapping { rank.lap } else { rank.own }
    }

    /// Which of two strands is further behind.
    pub(super) fn compare(&self, other: &Self, program: &Program) -> Ordering {
        match self.callers.is_empty() && other.callers.is_empty() {
            true => self.rank(program).cmp(&other.rank(program)),
            false => self.path(program).cmp(other.path(program)),
        }
    }

    fn path(&self, program: &Program) -> impl Iterator<Item = u32> {
        let calls = self.callers.iter().map(|caller| program.ops[caller.pc as usize].rank.own);
        calls.chain([self.rank(program)])
    }

    /// Where it is in the kernel itself: at its own operation, or at a call.
    pub(super) fn kernel_pc(&self) -> u32 {
        self.callers.first().map_or(self.pc, |caller| caller.pc)
    }

    pub(super) fn is_in_call_of(&self, other: &Self) -> bool {
        self.callers == other.callers && self.frame.local == other.frame.local
    }

    /// Takes in `other` if it is at the same point, for the same reason.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        let is_alike =
            (self.pc, self.state) == (other.pc, other.state) && self.is_in_call_of(other);
        if is_alike {
            self.lanes |= other.lanes;
            self.frame.local_end = self.frame.local_end.max(other.frame.local_end);
        }
        is_alike
    }
}
