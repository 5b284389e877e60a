//! Which operations on tensor memory are ordered (section 9.7.16.6 of the manual).
//!
//! A block keeps a [`Record`] of each area that an operation has read or written. A later operation
//! that overlaps it, where one of them writes, must follow it in one of these ways:
//!
//! ```text
//! earlier            same thread                another thread
//! ld, st             wait                       wait; before; (sync) after
//! mma, cp, shift     commit; (mbarrier) after   commit; (mbarrier) after
//! a pipelined pair   nothing                    before or commit; (sync) after
//! ```
//!
//! `before` and `after` are the two thread-sync fences, and a sync is anything that orders
//! execution. So an operation notes *when* its thread waited and fenced, an `after` keeps what its
//! thread knows, and the question is whether that knowledge has those moments.
//!
//! A record goes only when a later one stands for it: a write of its whole area, or the same
//! access by the same thread. So the verdict does not depend on the schedule.

use std::ops::Range;

use smallvec::SmallVec;

use super::Area;
use crate::prelude::*;
use crate::race::{Access, Claim, Clock, Grounds, Order};

/// What two multiplies must share in order to be pipelined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Signature {
    /// The lane and column of D.
    pub(super) accumulator: [usize; 2],
    pub(super) shape: [usize; 3],
    pub(super) kind: Modifier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Store,
    Copy {
        is_4x256b: bool,
    },
    Shift,
    Multiply(Signature),
    /// `dealloc`. It is synchronous, and so needs no fence.
    Free,
}

impl Kind {
    /// Whether the manual promises that `later` runs after it.
    fn is_pipelined_with(self, later: Self) -> bool {
        match self {
            Self::Multiply(_) => later == self || later == Self::Shift,
            Self::Copy { .. } => later.is_multiply(),
            Self::Shift => later.is_multiply() || later == Self::Copy { is_4x256b: true },
            Self::Load | Self::Store | Self::Free => false,
        }
    }

    fn is_multiply(self) -> bool {
        matches!(self, Self::Multiply(_))
    }

    fn opcode(self) -> &'static str {
        match self {
            Self::Load => "tcgen05.ld",
            Self::Store => "tcgen05.st",
            Self::Copy { .. } => "tcgen05.cp",
            Self::Shift => "tcgen05.shift",
            Self::Multiply(_) => "tcgen05.mma",
            Self::Free => "tcgen05.dealloc",
        }
    }
}

/// An operation's access to one area.
pub(in crate::units) struct Record {
    area: Area,
    kind: Kind,
    issue: Access,
    /// The moment that tells of its completion: its wait, or its place in its thread's stream.
    completion: Option<Access>,
    /// The time of the first `before_thread_sync` or commit after its issue, or after its wait.
    handover: Option<u32>,
    /// The kinds of the operations on its area that were pipelined after it.
    followers: SmallVec<[Kind; 2]>,
}

/// A warp's part in the order of operations.
#[derive(Default)]
pub(in crate::units) struct Fences {
    /// What lanes knew at their last `after_thread_sync`. No lane is in two entries.
    acquired: Vec<(Mask, Order)>,
    /// For each lane that has issued operations, those that its next commit reports.
    issued: Vec<(usize, Clock)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fence {
    Before,
    After,
    Both,
}

/// How an operation stands to an earlier one, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Ordered,
    /// It overwrites what a multiply reads, and counts on running in the order of issue.
    FollowsIssue,
    /// A release and an acquire order them.
    LacksFence(Fence),
    /// Only their execution is ordered.
    NeedsFence(Fence),
    Unordered,
}

impl Verdict {
    fn without(fence: Fence, grounds: Grounds) -> Self {
        match grounds {
            Grounds::Model | Grounds::Custom(_) => Self::LacksFence(fence),
            Grounds::Execution => Self::NeedsFence(fence),
        }
    }

    fn is_warning(self) -> bool {
        matches!(self, Self::FollowsIssue | Self::LacksFence(_))
    }
}

impl Record {
    fn is_of(&self, warp: u16, lanes: Mask) -> bool {
        self.issue.warp == warp && self.issue.lanes & lanes != 0
    }

    fn is_pipelined_with(&self, later: Kind) -> bool {
        self.followers.iter().chain([&self.kind]).any(|kind| kind.is_pipelined_with(later))
    }

    /// Whether the last thing to happen to its area is that a multiply reads it.
    fn feeds_multiply(&self) -> bool {
        match self.kind {
            Kind::Multiply(_) => !self.area.is_written,
            Kind::Copy { .. } | Kind::Shift => self.followers.iter().any(|kind| kind.is_multiply()),
            Kind::Load | Kind::Store | Kind::Free => false,
        }
    }
}

impl Warp<'_> {
    fn records(&self, rank: u8) -> &[Record] {
        &self.cluster.blocks[usize::from(rank)].units.tensor_records
    }

    /// Changes the records of the active lanes' operations.
    fn update_own_records(&mut self, update: impl Fn(&mut Record)) {
        let pair = usize::from(self.rank() & !1);
        let blocks = self.cluster.blocks[pair..].iter_mut().take(2);
        let records = blocks.flat_map(|block| &mut block.units.tensor_records);
        records.filter(|record| record.is_of(self.state.id, self.active)).for_each(update);
    }

    /// Whether the thread knew of `earlier` at its last `after_thread_sync`.
    fn has_acquired(&self, earlier: &Access) -> bool {
        let mut acquired = self.state.units.tensor_fences.acquired.iter();
        acquired.any(|(lanes, order)| self.followed(order, lanes & self.active, earlier).is_some())
    }

    /// Judges the way from a moment of a record's thread, through the fences, to this operation.
    fn judge_handover(&self, record: &Record, moment: &Access, later: Kind) -> Verdict {
        if record.is_of(self.state.id, self.active) {
            return Verdict::Ordered;
        }
        let Some(grounds) = self.follows(moment) else { return Verdict::Unordered };
        let handover = record.handover.map(|time| Access { time, ..*moment });
        let handover = handover.filter(|handover| self.follows(handover).is_some());
        match (handover.is_some(), self.has_acquired(&handover.unwrap_or(*moment))) {
            _ if later == Kind::Free => Verdict::Ordered,
            (true, true) => Verdict::Ordered,
            (true, false) => Verdict::without(Fence::After, grounds),
            (false, true) => Verdict::without(Fence::Before, grounds),
            (false, false) => Verdict::without(Fence::Both, grounds),
        }
    }

    fn judge(&self, record: &Record, later: Kind) -> Verdict {
        let Some(completion) = &record.completion else { return Verdict::Unordered };
        if matches!(record.kind, Kind::Load | Kind::Store) {
            return self.judge_handover(record, completion, later);
        }
        let by_completion = match self.follows(completion) {
            None => Verdict::Unordered,
            Some(_) if later == Kind::Free || self.has_acquired(completion) => Verdict::Ordered,
            Some(grounds) => Verdict::without(Fence::After, grounds),
        };
        let overwrites = matches!(later, Kind::Copy { .. } | Kind::Multiply(_));
        let pipeline = match record.is_pipelined_with(later) {
            true => Verdict::Ordered,
            false if overwrites && record.feeds_multiply() => Verdict::FollowsIssue,
            false => return by_completion,
        };
        by_completion.min(pipeline.max(self.judge_handover(record, &record.issue, later)))
    }

    /// Faults or warns unless an operation may access `area` after all that has a record.
    pub(super) fn check_tensor_access(&mut self, kind: Kind, area: &Area) -> Outcome {
        let records = self.records(area.rank).iter();
        let conflicts = records.filter(|record| record.area.conflicts_with(area));
        let verdicts = conflicts.map(|record| (self.judge(record, kind), record));
        let flaws = verdicts.filter(|(verdict, _)| *verdict != Verdict::Ordered);
        let Some((verdict, record)) = flaws.max_by_key(|(verdict, _)| *verdict) else {
            return Ok(());
        };
        match explain(verdict, record, kind, area) {
            None => Ok(()),
            Some(violation) if verdict.is_warning() => self.warn(violation),
            Some(violation) => Err(violation),
        }
    }

    /// Checks an operation's accesses, and keeps them. `place` is where one that a commit reports
    /// is in its thread's stream.
    pub(super) fn record_tensor_operation(
        &mut self,
        kind: Kind,
        areas: Vec<Area>,
        place: Option<Access>,
    ) -> Outcome {
        areas.iter().try_for_each(|area| self.check_tensor_access(kind, area))?;
        areas.into_iter().for_each(|area| self.record(kind, area, place));
        place.iter().for_each(|place| self.report_at_commit(place));
        Ok(())
    }

    fn record(&mut self, kind: Kind, area: Area, place: Option<Access>) {
        let issue = self.moment();
        let mut predecessors = SmallVec::<[Access; 4]>::new();
        let records = &mut self.units(area.rank).tensor_records;
        records.retain_mut(|record| {
            if record.area.conflicts_with(&area) && record.is_pipelined_with(kind) {
                predecessors.extend(record.completion);
                if !record.followers.contains(&kind) {
                    record.followers.push(kind);
                }
            }
            let is_repeated =
                record.is_of(issue.warp, issue.lanes) && record.kind == kind && record.area == area;
            !(is_repeated || area.is_written && area.contains(&record.area))
        });
        let followers = SmallVec::new();
        records.push(Record { area, kind, issue, completion: place, handover: None, followers });
        predecessors.iter().for_each(|earlier| self.report_at_commit(earlier));
    }

    /// Drops the records of columns that have been freed.
    pub(super) fn forget_tensor_accesses(&mut self, rank: u8, columns: &Range<usize>) {
        self.units(rank).tensor_records.retain(|record| !record.area.has_any_of(columns));
    }

    /// Has the thread's later commits say that the operation at this place in a stream is complete.
    fn report_at_commit(&mut self, place: &Access) {
        let lane = self.first_lane();
        let issued = &mut self.state.units.tensor_fences.issued;
        let clock = Clock::of(Claim::ORDERED, place.agent, FULL, place.time);
        match issued.iter_mut().find(|(issuer, _)| *issuer == lane) {
            Some((_, known)) => known.join(&clock),
            None => issued.push((lane, clock)),
        }
    }

    /// What a commit of the thread reports.
    pub(super) fn committed_operations(&mut self) -> Clock {
        self.fence_before_thread_sync();
        let mut issued = self.state.units.tensor_fences.issued.iter();
        let own = issued.find(|(issuer, _)| *issuer == self.first_lane());
        own.map(|(_, clock)| clock.clone()).unwrap_or_default()
    }

    pub(super) fn wait_for_tensor_transfers(&mut self, kind: Kind) {
        let now = self.moment();
        self.update_own_records(|record| {
            if record.kind == kind {
                record.completion.get_or_insert(now);
            }
        });
    }

    pub(super) fn fence_before_thread_sync(&mut self) {
        let now = self.state.order.time();
        self.update_own_records(|record| {
            if record.completion.is_some() {
                record.handover.get_or_insert(now);
            }
        });
    }

    pub(super) fn fence_after_thread_sync(&mut self) {
        let acquired = &mut self.state.units.tensor_fences.acquired;
        acquired.retain_mut(|(lanes, _)| {
            *lanes &= !self.active;
            *lanes != 0
        });
        acquired.push((self.active, self.state.order.clone()));
    }
}

/// What is wrong, if anything.
fn explain(verdict: Verdict, record: &Record, later: Kind, area: &Area) -> Option<Violation> {
    const BEFORE: &str = "`tcgen05.fence::before_thread_sync` belongs in the earlier thread, \
                          after its operation and any wait for it, and before it synchronises";
    const AFTER: &str = "`tcgen05.fence::after_thread_sync` belongs in this thread, between its \
                         wait or barrier and this operation";
    let completion = match record.kind {
        Kind::Load => "`tcgen05.wait::ld`",
        Kind::Store => "`tcgen05.wait::st`",
        Kind::Copy { .. } | Kind::Shift | Kind::Multiply(_) | Kind::Free => {
            "the mbarrier of a `tcgen05.commit` of its thread"
        }
    };
    let own = later.opcode();
    let earlier = record.kind.opcode();
    let place = record.area.first_common_cell(area);
    let (kind, message) = match verdict {
        Verdict::Ordered => return None,
        Verdict::FollowsIssue => (
            FaultKind::Race,
            format!(
                "this `{own}` overwrites {place}, which an earlier `tcgen05.mma` may still read: \
                 the manual does not say that the two run in order"
            ),
        ),
        Verdict::LacksFence(fence) | Verdict::NeedsFence(fence) => {
            let advice = match fence {
                Fence::Before => BEFORE.to_owned(),
                Fence::After => AFTER.to_owned(),
                Fence::Both => format!("{BEFORE}; and {AFTER}"),
            };
            let message =
                format!("this `{own}` follows a `{earlier}` of {place} with no fence: {advice}");
            (FaultKind::MissingFence, message)
        }
        Verdict::Unordered if later == Kind::Free => (
            FaultKind::TensorMemory,
            format!(
                "{place} was freed with nothing to say that a `{earlier}` has completed: \
                 {completion} must come first, and then the threads, or the blocks of a pair, must meet"
            ),
        ),
        Verdict::Unordered => (
            FaultKind::Race,
            format!(
                "nothing orders this `{own}` and an earlier `{earlier}`, at {place}: unless the two \
                 are pipelined, {completion} must come between them, and two threads must meet"
            ),
        ),
    };
    let mut violation = Violation::new(kind, message);
    violation.0.earlier = Some(record.issue);
    Some(violation)
}
