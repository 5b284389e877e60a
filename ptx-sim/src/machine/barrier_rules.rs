//! Which threads may meet at one of a block's barriers, and at which instructions.
//!
//! - An aligned barrier with no thread count, such as `bar.sync 0`, is one instruction for the
//!   whole block. With a count, or to arrive without waiting, a warp may have its own.
//! - A barrier opens for whichever warps fill its count. So each arrival must come after all those of
//!   the barrier's last turn, or luck decides who meets whom.
//! - A reduction meets only other reductions.
//! - Threads that have exited count as arrived. But those that branched round an aligned barrier
//!   have skipped it, which is a warning, unless they left at once by an end of their own.
//! - Two turns with different counts may not be open together. If one of them fills, two groups
//!   share the barrier, as above. If neither does, one group disagrees with itself.

use rustc_hash::FxHashSet;

use super::{Arrival, Warp};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::program::{Barrier, BarrierAction};
use crate::race::Access;

/// The barriers that PTX can name.
pub(crate) const NAMED_BARRIERS: u32 = 16;

/// The instruction at which a warp has arrived.
#[derive(Clone, Copy)]
struct Entrance {
    pc: u32,
    warp: u8,
    wants: Arrival,
    /// Whether the whole block must execute this very instruction.
    is_exclusive: bool,
    reduces: bool,
    waits: bool,
}

/// An unguarded `ret` or `exit` of the kernel, and the threads that ended there.
struct Ending {
    pc: u32,
    /// One bit for each warp that has some of them.
    warps: u32,
}

/// A barrier's arrivals, since it last opened and the time before.
#[derive(Default)]
struct Turns {
    /// The first warp to wait there since it opened, or else any arrival.
    first: Option<Entrance>,
    current: Vec<Access>,
    previous: Vec<Access>,
    /// One bit for each warp that waited in the previous turn, and so follows all of it.
    waited: u32,
    waiting: u32,
}

/// Two arrivals at one barrier that give different counts, with no opening between them.
#[derive(Clone, Copy)]
struct Dispute {
    number: u32,
    earlier: Access,
    later: Access,
}

impl Dispute {
    fn violation(self, kind: FaultKind, message: String) -> Violation {
        let mut violation = Violation::new(kind, message).at(self.later.site(), self.later.lanes);
        violation.0.earlier = Some(self.earlier);
        violation
    }
}

fn out_of_turn(number: u32) -> String {
    format!(
        "nothing orders this arrival at barrier {number} after the end of its last turn, so it may \
         open for the wrong warps; a group needs a barrier of its own, and no warp may run a turn ahead"
    )
}

/// What a block remembers in order to judge its barriers.
#[derive(Default)]
pub(super) struct BarrierRules {
    /// By the barrier's number; only as long as the kernel needs.
    turns: Vec<Turns>,
    endings: Vec<Ending>,
    /// Each barrier and ending that have been compared.
    compared: FxHashSet<[u32; 2]>,
    dispute: Option<Dispute>,
}

impl BarrierRules {
    pub(super) fn note_opening(&mut self, number: u32) -> Outcome {
        if let Some(dispute) = self.dispute.filter(|dispute| dispute.number == number) {
            return Err(dispute.violation(FaultKind::Race, out_of_turn(number)));
        }
        if let Some(turns) = self.turns.get_mut(number as usize) {
            turns.first = None;
            turns.waited = std::mem::take(&mut turns.waiting);
            std::mem::swap(&mut turns.previous, &mut turns.current);
            turns.current.clear();
        }
        Ok(())
    }

    pub(super) fn note_dispute(&mut self, number: u32, earlier: Access, later: Access) {
        self.dispute.get_or_insert(Dispute { number, earlier, later });
    }

    /// Faults if warps gave a barrier different counts. It is for when no more can arrive.
    pub(super) fn require_agreement(&self) -> Outcome {
        let Some(dispute) = self.dispute else { return Ok(()) };
        let message =
            format!("warps disagree on how many threads barrier {} waits for", dispute.number);
        Err(dispute.violation(FaultKind::DivergentBarrier, message))
    }

    /// Whether a warp has arrived at any barrier.
    pub(super) fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    fn turns(&mut self, number: u32) -> &mut Turns {
        let number = number as usize;
        self.turns.resize_with(self.turns.len().max(number + 1), Turns::default);
        &mut self.turns[number]
    }
}

impl Warp<'_> {
    fn rules(&mut self) -> &mut BarrierRules {
        &mut self.cluster.blocks[usize::from(self.state.rank)].barriers.rules
    }

    fn is_aligned(&self) -> bool {
        self.launch.program.ops[self.pc as usize].is_aligned
    }

    /// Notes that the active lanes end at an unguarded `ret` or `exit` of the kernel.
    pub(crate) fn note_ending(&mut self) {
        let pc = self.pc;
        let own = 1 << self.state.index;
        let endings = &mut self.rules().endings;
        match endings.iter_mut().find(|ending| ending.pc == pc) {
            Some(ending) => ending.warps |= own,
            None => endings.push(Ending { pc, warps: own }),
        }
    }

    /// Precedes the active lanes' arrival. `kernel_pc` is the barrier, or the call that it is in.
    pub(crate) fn check_arrival(
        &mut self,
        (number, wants): (u32, Arrival),
        barrier: &Barrier,
        kernel_pc: u32,
    ) -> Outcome {
        let own = Entrance {
            pc: self.pc,
            warp: self.state.index,
            wants,
            is_exclusive: self.is_aligned() && barrier.threads.is_none(),
            reduces: matches!(barrier.action, BarrierAction::Reduce { .. }),
            waits: barrier.action != BarrierAction::Arrive,
        };
        let kept = self.rules().turns(number).first.get_or_insert(own);
        // An arrival with another count is in another turn.
        let first = if kept.wants == wants { *kept } else { own };
        if !first.waits {
            *kept = own;
        }
        let refuse = |rule: &str| {
            let message = format!(
                "warp {} is at barrier {number} by another instruction ({}), but {rule}",
                first.warp,
                self.launch.program.describe_line(first.pc),
            );
            Err(Violation::new(FaultKind::DivergentBarrier, message))
        };
        if first.pc != own.pc
            && first.waits
            && own.waits
            && (first.is_exclusive || own.is_exclusive)
        {
            return refuse(
                "the whole block must execute the same aligned barrier; `barrier.sync` has no such rule",
            );
        }
        if first.reduces != own.reduces {
            return refuse("a reduction can meet only other reductions");
        }
        self.check_skipped(kernel_pc, 1 << own.warp)
    }

    /// Follows [`check_arrival`](Self::check_arrival), once the warp's lanes are together. Faults
    /// unless the warp arrives after the barrier's last turn, and only once in this one.
    pub(crate) fn check_turn(&mut self, number: u32, waits: bool) -> Outcome {
        if !self.launch.checks {
            return Ok(());
        }
        let own = Access { is_collective: true, ..self.moment() };
        let bit = 1 << self.state.index;
        let turns =
            &self.cluster.blocks[usize::from(self.rank())].barriers.rules.turns[number as usize];
        let repeated = turns.current.iter().find(|earlier| earlier.warp == own.warp);
        let unordered = || turns.previous.iter().find(|earlier| self.follows(earlier).is_none());
        let Some(&rival) = repeated.or_else(|| (turns.waited & bit == 0).then(unordered)?) else {
            let turns = self.rules().turns(number);
            turns.current.push(own);
            turns.waiting |= if waits { bit } else { 0 };
            return Ok(());
        };
        let mut violation = Violation::new(FaultKind::Race, out_of_turn(number));
        violation.0.earlier = Some(rival);
        Err(violation)
    }

    /// Follows the opening of a barrier for the whole block, at which these warps `arrived`.
    pub(crate) fn check_passage(&mut self, kernel_pc: u32, arrived: u32) -> Outcome {
        self.check_skipped(kernel_pc, !arrived)
    }

    /// Warns if the barrier is aligned, and threads of `warps` have gone round it to their end.
    pub(super) fn check_skipped(&mut self, kernel_pc: u32, warps: u32) -> Outcome {
        if !self.is_aligned() {
            return Ok(());
        }
        let program = self.launch.program;
        for at in 0..self.rules().endings.len() {
            let rules = self.rules();
            let Ending { pc, warps: ended } = rules.endings[at];
            if ended & warps != 0
                && rules.compared.insert([kernel_pc, pc])
                && program.goes_round(kernel_pc, pc)
            {
                let message = format!(
                    "threads of warp {} skip this aligned barrier, and end without it ({})",
                    (ended & warps).trailing_zeros(),
                    program.describe_line(pc),
                );
                self.warn(Violation::new(FaultKind::DivergentBarrier, message))?;
            }
        }
        Ok(())
    }
}
