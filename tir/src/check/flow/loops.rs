//! Loops. The body is walked once for "any turn", from an assumption about each register that the
//! loop writes. An assumption that the end of the body does not restore is dropped, and the body is
//! walked again. Assumptions only weaken, so what an earlier walk found still stands.
//!
//! "Any turn" knows nothing of the loop's variable, so it cannot see that `if i == 0 { x = … }` comes
//! before every read of `x`. While [`Flow::first_turns`] lasts, the body is therefore walked for the
//! first turn alone, with the values on entry, and then for any later turn.

use ptx_table::{Role, Traits};

use super::logic::Formula;
use super::{Block, Cause, Definedness, Flow, State};
use crate::ir::*;

/// How many statements may be walked again in one function. Past it, loops keep their assumptions.
pub(super) fn walk_budget(function: &Function) -> usize {
    100_000 + 8 * function.statements.len()
}

/// A register that the loop writes.
struct Carried {
    register: Register,
    entry: State,
    /// Whether it is still assumed to be defined wherever it was on entry.
    as_on_entry: bool,
    /// Guards under which it is assumed to be defined, as a prefetched value is; false once refuted.
    guards: Vec<(Guard, bool)>,
    cause: Option<Cause>,
}

pub(super) struct Loop {
    /// The index of the statement that opens it.
    at: usize,
    /// Whether only its first turn is being walked.
    is_first_turn: bool,
    /// Where its condition lets a turn run at all.
    runs: Formula,
    carried: Vec<Carried>,
    /// Whether the body has been walked with what the previous turn leaves in flight.
    saw_flights: bool,
    // The walk's state on entry.
    alive: Formula,
    branch: Formula,
    left: Formula,
    broken: Formula,
    here: Formula,
}

impl Flow<'_> {
    /// The registers written by the block that the statement at hand opens.
    fn written_in_block(&self) -> Vec<Register> {
        let mut written = Vec::new();
        for statement in &self.function.statements[self.at..self.ends[self.at]] {
            let assumed = statement.op == Op::AssumeDefined;
            let accesses = self
                .function
                .accesses(statement)
                .filter(|(_, role)| assumed || *role != Role::Source);
            written.extend(accesses.map(|(register, _)| register));
            written
                .extend(statement.op.traits().contains(Traits::WRITES_CARRY).then(|| self.carry()));
        }
        written.sort_unstable();
        written.dedup();
        written
    }

    fn guard_of(&self, cause: Option<Cause>) -> Option<Guard> {
        let Some(Cause::Guarded(at)) = cause else { return None };
        self.function.statements[at as usize].guard
    }

    pub(super) fn open_loop(&mut self, statement: &Statement) {
        let operands = self.function.operands(statement);
        let ty = self.function.common_type(operands);
        let mut runs = Formula::TRUE;
        if let (Some(ty), &[_, start, end, _]) = (ty, operands) {
            runs =
                self.compare(ScalarOp::Lt, ty, start, end).unwrap_or_else(|| self.logic.unknown());
        }
        let it = Loop {
            at: self.at,
            is_first_turn: false,
            runs: if self.holds(self.here, runs) { Formula::TRUE } else { runs },
            carried: Vec::new(),
            saw_flights: false,
            alive: self.alive,
            branch: self.branch,
            left: self.left,
            broken: self.broken,
            here: self.here,
        };
        let Some(room) = self.first_turns.checked_sub(self.ends[self.at] - self.at) else {
            return self.start_any_turn(it);
        };
        self.first_turns = room;
        if let (Some(ty), &[Operand::Register { register, .. }, start, ..]) = (ty, operands)
            && let Some(number) = self.number(start, ty)
        {
            self.states[register.index()].last = (number, self.here);
        }
        self.left = self.logic.not(it.runs);
        self.broken = self.left;
        self.enter(it.here);
        self.open.push(Block::Loop(Loop { is_first_turn: true, ..it }));
    }

    /// After the first turn, the `repeating` threads meet what is in effect another loop.
    fn start_later_turns(&mut self, first: Loop, repeating: Formula) {
        self.at = first.at;
        let operands = self.function.operands(&self.function.statements[first.at]);
        let turns = self.function.common_type(operands).and_then(|ty| trip_count(ty, operands));
        let goes_on = operands.is_empty() || turns.is_some_and(|turns| turns > 1);
        let runs = if goes_on { Formula::TRUE } else { self.logic.unknown() };
        self.start_any_turn(Loop {
            is_first_turn: false,
            runs,
            alive: self.alive,
            here: repeating,
            ..first
        });
    }

    fn start_any_turn(&mut self, it: Loop) {
        let carried = self.written_in_block().into_iter().map(|register| {
            let entry = self.states[register.index()];
            let guards =
                self.guard_of(entry.cause).map(|guard| (guard, true)).into_iter().collect();
            Carried { register, entry, as_on_entry: true, guards, cause: entry.cause }
        });
        self.start_turn(Loop { carried: carried.collect(), ..it });
    }

    fn start_turn(&mut self, mut it: Loop) {
        (self.at, self.alive) = (it.at, it.alive);
        for carried in &it.carried {
            self.states[carried.register.index()] = carried.entry;
        }
        for carried in &mut it.carried {
            self.refute_guards(carried, it.here);
        }
        for carried in &it.carried {
            self.write(carried.register, it.here, Definedness::EVERYWHERE, None);
        }
        for carried in &it.carried {
            let mut assumed =
                if carried.as_on_entry { carried.entry.defined } else { Formula::FALSE };
            for &(guard, _) in carried.guards.iter().filter(|(_, standing)| *standing) {
                let truth = self.truth(guard);
                assumed = self.logic.or(truth, assumed);
            }
            let defined = self.logic.choose(it.here, assumed, carried.entry.defined);
            let state = &mut self.states[carried.register.index()];
            // The first turn sees only what was written before the loop.
            *state =
                State { written: carried.entry.written, defined, cause: carried.cause, ..*state };
        }
        // Unless the loop is known to run, this may be the test that ends it.
        let takes_turn =
            if it.runs == Formula::TRUE { Formula::TRUE } else { self.logic.unknown() };
        let takes_turn = self.logic.and(takes_turn, it.runs);
        self.left = self.logic.not(takes_turn);
        self.broken = self.left;
        self.enter(it.here);
        self.open.push(Block::Loop(it));
    }

    /// Drops each guard that does not now make the register defined for `threads`; true if any.
    fn refute_guards(&mut self, carried: &mut Carried, threads: Formula) -> bool {
        let mut refuted = false;
        for (guard, standing) in carried.guards.iter_mut().filter(|(_, standing)| *standing) {
            let truth = self.truth(*guard);
            let guarded = self.logic.and(threads, truth);
            *standing = self.holds(guarded, self.states[carried.register.index()].defined);
            refuted |= !*standing;
        }
        refuted
    }

    pub(super) fn close_loop(&mut self, mut it: Loop) {
        let repeating = self.logic.and_not(it.here, self.broken);
        let opening = &self.function.statements[it.at];
        // A counted loop reads its bounds again here.
        for (register, _) in self.function.accesses(opening) {
            self.consume(register, repeating);
        }
        if it.is_first_turn {
            return self.start_later_turns(it, repeating);
        }
        let mut unsettled = !it.saw_flights && self.carry_flights_round(it.at, repeating, it.here);
        it.saw_flights = true;
        for carried in &mut it.carried {
            let State { defined, cause, .. } = self.states[carried.register.index()];
            let mut weakened = self.refute_guards(carried, repeating);
            if carried.as_on_entry && defined != carried.entry.defined {
                let as_on_entry = self.logic.and(repeating, carried.entry.defined);
                carried.as_on_entry = self.holds(as_on_entry, defined);
                weakened |= !carried.as_on_entry;
            }
            if weakened {
                carried.cause = cause.or(carried.cause);
                let untried = self
                    .guard_of(cause)
                    .filter(|guard| carried.guards.iter().all(|(tried, _)| tried != guard));
                carried.guards.extend(untried.map(|guard| (guard, true)));
            }
            unsettled |= weakened;
        }
        if let Some(rewalk_budget) =
            self.rewalk_budget.checked_sub(self.at - it.at).filter(|_| unsettled)
        {
            self.rewalk_budget = rewalk_budget;
            return self.start_turn(it);
        }
        // The turn that was walked now stands for the last one. Only a counted loop that is known
        // to run can end without leaving it early.
        if opening.op == Op::Loop || it.runs != Formula::TRUE {
            self.end(repeating);
        }
        (self.left, self.broken) = (it.left, it.broken);
        self.enter(it.branch);
    }
}
