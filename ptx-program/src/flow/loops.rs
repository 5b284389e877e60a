//! Loops. A body is walked once for "any turn", from an assumption about each register that the
//! loop writes. An assumption that the end of the body does not restore is dropped, and the body is
//! walked again. Assumptions only weaken, so what an earlier walk found still stands.
//!
//! "Any turn" knows nothing of the loop's variable, so it cannot see that `if i == 0 { x = 1 }` comes
//! before every read of `x`. Where [`Flow::takes_first_turn_apart`] says so, a walker therefore walks
//! the body for the first turn alone, with the values on entry, and then for any later turn.

use ptx_table::Traits;

use super::{Cause, Definedness, Flow, Formula, State};
use crate::{Action, Body, Guard, RegisterId};

/// How many more steps may be walked again. Past that, loops keep their assumptions.
pub(super) struct Budget {
    to_settle: usize,
    for_first_turns: usize,
}

impl Budget {
    pub fn new(body: &Body, is_thorough: bool) -> Self {
        let steps = 100_000 + 8 * body.steps.len();
        Self { to_settle: steps, for_first_turns: if is_thorough { steps } else { 0 } }
    }
}

/// Takes `steps` from `budget`, if it has that many.
fn spend(budget: &mut usize, steps: usize) -> bool {
    budget.checked_sub(steps).map(|rest| *budget = rest).is_some()
}

/// A register that the loop writes.
struct Carried {
    register: RegisterId,
    on_entry: State,
    /// Whether it is still assumed to be defined wherever it was on entry.
    is_as_on_entry: bool,
    /// Guards under which it may be defined at the top of each turn, as a prefetched value is.
    guards: Vec<Assumption>,
    cause: Option<Cause>,
}

struct Assumption {
    guard: Guard,
    /// False once it is refuted.
    stands: bool,
}

/// What is assumed at the top of any turn of one loop.
pub struct Turns {
    carried: Vec<Carried>,
    /// How many steps a turn has.
    length: usize,
    entering: Formula,
    alive_on_entry: Formula,
    /// When the loop was entered, until what a turn leaves in flight has been taken round.
    flights_since: Option<u64>,
}

impl Turns {
    /// The threads that take such a turn.
    pub fn entering(&self) -> Formula {
        self.entering
    }

    /// The registers that the loop writes.
    pub(super) fn registers(&self) -> impl Iterator<Item = RegisterId> {
        self.carried.iter().map(|carried| carried.register)
    }

    pub(super) fn states_on_entry(&mut self) -> impl Iterator<Item = &mut State> {
        self.carried.iter_mut().map(|carried| &mut carried.on_entry)
    }
}

impl Flow<'_> {
    /// Whether to walk the first turn of a loop of `length` steps apart from the others.
    pub fn takes_first_turn_apart(&mut self, length: usize) -> bool {
        spend(&mut self.budget.for_first_turns, length)
    }

    /// The `entering` threads come to a loop that has the steps at these indices.
    pub fn enter_loop(&mut self, steps: impl Iterator<Item = usize>, entering: Formula) -> Turns {
        let mut written = Vec::new();
        let mut length = 0;
        for step in steps.map(|at| &self.body.steps[at]) {
            length += 1;
            written.extend(step.writes());
            if matches!(step.action, Action::Assume) {
                written.extend(step.sources());
            }
            written.extend(step.traits().contains(Traits::WRITES_CARRY).then(|| self.carry()));
        }
        written.sort_unstable();
        written.dedup();
        let carried = written.into_iter().map(|register| {
            let on_entry = self.states[register.index()];
            let guards = self.assumption(on_entry.cause).into_iter().collect();
            Carried { register, on_entry, is_as_on_entry: true, guards, cause: on_entry.cause }
        });
        Turns {
            carried: carried.collect(),
            length,
            entering,
            alive_on_entry: self.alive,
            flights_since: Some(self.flights.time),
        }
    }

    fn assumption(&self, cause: Option<Cause>) -> Option<Assumption> {
        let Some(Cause::Guarded(at)) = cause else { return None };
        Some(Assumption { guard: self.body.steps[at as usize].guard?, stands: true })
    }

    /// Goes to the top of any turn, where only the assumptions are known of what the loop writes.
    pub fn start_turn(&mut self, turns: &mut Turns) {
        let entering = turns.entering;
        self.alive = turns.alive_on_entry;
        for carried in &turns.carried {
            self.states[carried.register.index()] = carried.on_entry;
        }
        for carried in &mut turns.carried {
            self.refute_guards(carried, entering);
        }
        for carried in &turns.carried {
            self.write(carried.register, entering, Definedness::EVERYWHERE, None);
        }
        for Carried { register, on_entry, is_as_on_entry, guards, cause } in &turns.carried {
            let mut assumed = if *is_as_on_entry { on_entry.defined } else { Formula::FALSE };
            for assumption in guards.iter().filter(|assumption| assumption.stands) {
                let truth = self.truth(assumption.guard);
                assumed = self.logic.or(truth, assumed);
            }
            let defined = self.logic.choose(entering, assumed, on_entry.defined);
            let state = &mut self.states[register.index()];
            // The first turn sees only what was written before the loop.
            *state = State { written: on_entry.written, defined, cause: *cause, ..*state };
        }
    }

    /// Drops each guard that does not now make the register defined for `threads`; true if any.
    fn refute_guards(&mut self, carried: &mut Carried, threads: Formula) -> bool {
        let mut refuted = false;
        for assumption in carried.guards.iter_mut().filter(|assumption| assumption.stands) {
            let truth = self.truth(assumption.guard);
            let guarded = self.logic.and(threads, truth);
            assumption.stands = self.holds(guarded, self.states[carried.register.index()].defined);
            refuted |= !assumption.stands;
        }
        refuted
    }

    /// The `repeating` threads have come to the end of a turn, and go round. Returns whether the
    /// walker must start the turn again, because it did not leave all as it was assumed to be.
    pub fn must_walk_again(&mut self, turns: &mut Turns, repeating: Formula) -> bool {
        let since = turns.flights_since.take();
        let mut has_changed =
            since.is_some_and(|time| self.carry_marks_round(time, repeating, turns.entering));
        for carried in &mut turns.carried {
            has_changed |= self.weaken(carried, repeating);
        }
        has_changed && spend(&mut self.budget.to_settle, turns.length)
    }

    /// Drops what is assumed of a register and does not hold for the `repeating` threads; true if
    /// there is any such thing.
    fn weaken(&mut self, carried: &mut Carried, repeating: Formula) -> bool {
        let State { defined, cause, .. } = self.states[carried.register.index()];
        let mut is_weaker = self.refute_guards(carried, repeating);
        if carried.is_as_on_entry && defined != carried.on_entry.defined {
            let defined_on_entry = self.logic.and(repeating, carried.on_entry.defined);
            carried.is_as_on_entry = self.holds(defined_on_entry, defined);
            is_weaker |= !carried.is_as_on_entry;
        }
        if is_weaker {
            carried.cause = cause.or(carried.cause);
            let is_untried =
                |new: &Assumption| carried.guards.iter().all(|it| it.guard != new.guard);
            let untried = self.assumption(cause).filter(is_untried);
            carried.guards.extend(untried);
        }
        is_weaker
    }
}
