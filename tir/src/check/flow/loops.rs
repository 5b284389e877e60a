//! Loops. The body is walked once for "any turn", from an assumption about each register that the
//! loop writes. An assumption that the end of the body does not restore is dropped, and the body is
//! walked again. Assumptions only weaken, so what an earlier walk found still stands.

use ptx_table::{Role, Traits};

use super::logic::Formula;
use super::{Block, Cause, Definedness, Flow, State};
use crate::ir::*;

/// How many statements may be walked again in one function. Past it, loops keep their assumptions.
pub(super) fn patience(function: &Function) -> usize {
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
    cause: Cause,
}

pub(super) struct Loop {
    /// The index of the statement that opens it.
    at: usize,
    /// Whether its condition is known to let the first turn run.
    runs_once: bool,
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
        let (mut written, mut depth) = (Vec::new(), 0);
        for statement in &self.function.statements[self.at..] {
            let assumed = statement.op == Op::AssumeDefined;
            let accesses = self
                .function
                .accesses(statement)
                .filter(|(_, role)| assumed || *role != Role::Source);
            written.extend(accesses.map(|(register, _)| register));
            match statement.op {
                Op::Instruction { form, .. } if form.traits().contains(Traits::WRITES_CARRY) => {
                    written.push(self.carry())
                }
                Op::End if depth == 1 => break,
                Op::End => depth -= 1,
                op => depth += usize::from(op.opens_block()),
            }
        }
        written.sort_unstable();
        written.dedup();
        written
    }

    fn guard_of(&self, cause: Cause) -> Option<Guard> {
        self.function.statements[cause? as usize].guard
    }

    pub(super) fn open_loop(&mut self, statement: &Statement) {
        let operands = self.function.operands(statement);
        let turns = self.function.common_type(operands).and_then(|ty| trip_count(ty, operands));
        let carried = self.written_in_block().into_iter().map(|register| {
            let entry = self.states[register.index()];
            let guards =
                self.guard_of(entry.cause).map(|guard| (guard, true)).into_iter().collect();
            Carried { register, entry, as_on_entry: true, guards, cause: entry.cause }
        });
        self.start_turn(Loop {
            at: self.at,
            runs_once: statement.op == Op::Loop || turns.is_some_and(|turns| turns > 0),
            carried: carried.collect(),
            saw_flights: false,
            alive: self.alive,
            branch: self.branch,
            left: self.left,
            broken: self.broken,
            here: self.here,
        });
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
        self.left = if it.runs_once { Formula::FALSE } else { self.logic.unknown() };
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
        if let Some(patience) = self.patience.checked_sub(self.at - it.at).filter(|_| unsettled) {
            self.patience = patience;
            return self.start_turn(it);
        }
        // The turn that was walked now stands for the last one. Only a counted loop that is known
        // to run can end without leaving it early.
        if opening.op == Op::Loop || !it.runs_once {
            self.end(repeating);
        }
        (self.left, self.broken) = (it.left, it.broken);
        self.enter(it.branch);
    }
}
