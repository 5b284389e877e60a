//! The registers of asynchronous instructions: their accumulators, and their vectors of sources.
//!
//! Such a register is *in flight* from the instruction until the wait that covers its group. Only
//! another instruction of the same queue may use it then, and in the same role. Once anything else
//! has touched it, it is *unfenced*, and no such instruction may take it until there is a fence.

use ptx_table::{Asynchrony, Punctuation, Queue, Role, ScalarOp, Traits, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fault, Flow, Formula, Rigor};
use crate::step::Meaning;
use crate::{Body, RegisterId, Step};

/// Something that a step did to a register, and the threads for which it still counts.
#[derive(Clone, Copy)]
struct Mark {
    /// The index of the step.
    at: u32,
    /// Rises as the walk goes on.
    time: u64,
    threads: Formula,
}

#[derive(Clone, Copy)]
struct Flight {
    issue: Mark,
    queue: Queue,
    /// How many groups had been committed when it was issued.
    group: u64,
    /// What the instruction does with the register; `None` for a mere copy of its register.
    role: Option<Role>,
}

pub(super) struct Flights {
    /// The registers that asynchronous instructions take, and those that are copied to them.
    watched: FxHashSet<RegisterId>,
    in_flight: FxHashMap<RegisterId, Flight>,
    unfenced: FxHashMap<RegisterId, Mark>,
    groups: u64,
    pub time: u64,
}

impl Flights {
    pub fn new(body: &Body) -> Self {
        let mut watched = FxHashSet::default();
        for step in body.steps.iter().rev() {
            watched.extend(held_registers(step).map(|(register, _)| register));
            if !watched.is_empty() {
                let copy = copied(step).filter(|(to, _)| watched.contains(to));
                watched.extend(copy.and_then(|(_, from)| from));
            }
        }
        let in_flight = FxHashMap::default();
        Self { watched, in_flight, unfenced: FxHashMap::default(), groups: 0, time: 0 }
    }
}

/// The registers that a step goes on using after it is issued. The hardware itself orders a use of
/// a plain destination after its write, and reads a lone source at once.
fn held_registers<'a>(step: &Step<'a>) -> impl Iterator<Item = (RegisterId, Role)> + use<'a> {
    let issues = matches!(step.asynchrony(), Some(Asynchrony::Issues(_)));
    let leaves = if issues { step.leaves() } else { &[] };
    let mut in_vector = false;
    leaves.iter().zip(step.operands).filter_map(move |(leaf, operand)| {
        in_vector |= leaf.punctuation.contains(Punctuation::OPENS_BRACE);
        let is_held = leaf.role == Role::Accumulator || (leaf.role == Role::Source && in_vector);
        in_vector &= !leaf.punctuation.contains(Punctuation::CLOSES_BRACE);
        Some((operand.term.register().filter(|_| is_held)?, leaf.role))
    })
}

/// The destination of a plain copy, and its source unless that is a constant.
fn copied(step: &Step) -> Option<(RegisterId, Option<RegisterId>)> {
    let [to, from] = step.operands else { return None };
    let to = to.term.register().filter(|_| step.traits().contains(Traits::MOVES))?;
    Some((to, from.term.register()))
}

impl Flow<'_> {
    /// Checks a step's registers against those in flight, then lets it issue, commit, wait or fence.
    #[inline]
    pub(super) fn touch(&mut self, step: &Step, threads: Formula) {
        if self.flights.watched.is_empty() {
            return;
        }
        self.flights.time += 1;
        let mark = Mark { at: self.at as u32, time: self.flights.time, threads };
        match (step.asynchrony(), copied(step).filter(|_| self.rigor == Rigor::Lenient)) {
            (None, Some((to, from))) => self.copy(to, from, threads),
            (None, None) => self.access(step, mark),
            (Some(Asynchrony::Issues(queue)), _) => self.issue(step, queue, mark),
            (Some(Asynchrony::Commits(_)), _) => self.flights.groups += 1,
            (Some(Asynchrony::Waits(queue)), _) => self.wait(step, queue, threads),
            (Some(Asynchrony::Fences(_)), _) => self.flights.unfenced.retain(|_, touch| {
                touch.threads = self.logic.and_not(touch.threads, threads);
                counts(touch)
            }),
        }
    }

    /// Whether a mark may count for one of `threads`.
    fn meets(&mut self, threads: Formula, mark: Mark) -> bool {
        let others = self.logic.not(mark.threads);
        !self.holds(threads, others)
    }

    fn require_landed(&mut self, register: RegisterId, threads: Formula) {
        if let Some(&Flight { issue, .. }) = self.flights.in_flight.get(&register)
            && self.meets(threads, issue)
        {
            self.faults.add(self.at, register, Fault::InFlight(issue.at));
        }
    }

    /// An ordinary use of the step's registers.
    fn access(&mut self, step: &Step, mark: Mark) {
        for (at, register) in step.registers() {
            if step.role(at) == Role::Destination {
                self.drop_copy(register);
            }
            self.require_landed(register, mark.threads);
            if self.flights.watched.contains(&register) {
                let earlier = self.flights.unfenced.get(&register);
                let earlier = earlier.map_or(Formula::FALSE, |touch| touch.threads);
                let threads = self.logic.or(mark.threads, earlier);
                self.flights.unfenced.insert(register, Mark { threads, ..mark });
            }
        }
    }

    /// A copy of a register in flight may be overwritten at any time.
    fn drop_copy(&mut self, register: RegisterId) {
        if self.flights.in_flight.get(&register).is_some_and(|flight| flight.role.is_none()) {
            self.flights.in_flight.remove(&register);
        }
    }

    /// A compiler's copy, which ptxas removes: the destination is another name for the source.
    fn copy(&mut self, to: RegisterId, from: Option<RegisterId>, threads: Formula) {
        match from.and_then(|from| self.flights.in_flight.get(&from).copied()) {
            Some(flight) => _ = self.flights.in_flight.insert(to, Flight { role: None, ..flight }),
            None => {
                self.drop_copy(to);
                self.require_landed(to, threads);
            }
        }
        match from.and_then(|from| self.flights.unfenced.get(&from).copied()) {
            Some(touch) => self.flights.unfenced.insert(to, touch),
            None => self.flights.unfenced.remove(&to),
        };
    }

    fn issue(&mut self, step: &Step, queue: Queue, mark: Mark) {
        let held: FxHashMap<_, _> = held_registers(step).collect();
        for (_, register) in step.registers() {
            let earlier = self.flights.in_flight.get(&register).copied();
            let role = held.get(&register).copied();
            let is_chained = role.is_some()
                && earlier.is_some_and(|it| it.queue == queue && it.role.or(role) == role);
            if !is_chained {
                self.require_landed(register, mark.threads);
            }
            if role.is_none() {
                continue;
            }
            // To touch a register in flight has been reported, and is not reported again.
            if let Some(&touch) = self.flights.unfenced.get(&register)
                && earlier.is_none()
                && self.meets(mark.threads, touch)
            {
                let meaning = self.body.steps[touch.at as usize].meaning(&self.body.registers);
                let fills = meaning.is_some_and(|Meaning { op, sources: [source, ..], .. }| {
                    op == ScalarOp::Copy && source.term.constant().is_some()
                });
                let fault = if fills { Fault::FilledLate } else { Fault::Unfenced };
                self.faults.add(self.at, register, fault(touch.at));
            }
            let earlier = earlier.map_or(Formula::FALSE, |flight| flight.issue.threads);
            let issue = Mark { threads: self.logic.or(mark.threads, earlier), ..mark };
            let group = self.flights.groups;
            self.flights.in_flight.insert(register, Flight { issue, queue, group, role });
        }
    }

    fn wait(&mut self, step: &Step, queue: Queue, threads: Formula) {
        let pending = step.operands.first().and_then(|operand| operand.term.constant());
        let pending = pending.map(|groups| groups.bits(Type::U64));
        let groups = self.flights.groups;
        self.flights.in_flight.retain(|_, flight| {
            if flight.queue == queue && pending.is_none_or(|it| groups - flight.group > it) {
                flight.issue.threads = self.logic.and_not(flight.issue.threads, threads);
            }
            counts(&flight.issue)
        });
    }

    /// A called function may fence. A compiler's may also wait.
    pub(super) fn pass_through_call(&mut self) {
        self.flights.unfenced.clear();
        if self.rigor == Rigor::Lenient {
            self.flights.in_flight.clear();
        }
    }

    /// Forgets every asynchronous instruction, as when the threads that issued them have ended.
    pub fn land_all(&mut self) {
        self.flights.in_flight.clear();
        self.flights.unfenced.clear();
    }

    /// Takes the marks that a loop has made since `time`, and that count for a `repeating` thread,
    /// round to its top, where any of those `entering` may meet them. True if there are any.
    pub(super) fn carry_marks_round(
        &mut self,
        time: u64,
        repeating: Formula,
        entering: Formula,
    ) -> bool {
        let mut in_flight = std::mem::take(&mut self.flights.in_flight);
        let mut unfenced = std::mem::take(&mut self.flights.unfenced);
        let issues = in_flight.values_mut().map(|flight| &mut flight.issue);
        let mut any = false;
        for mark in issues.chain(unfenced.values_mut()).filter(|mark| mark.time > time) {
            if self.meets(repeating, *mark) {
                mark.threads = self.logic.or(entering, mark.threads);
                any = true;
            }
        }
        self.flights.in_flight = in_flight;
        self.flights.unfenced = unfenced;
        any
    }
}

fn counts(mark: &Mark) -> bool {
    !matches!(mark.threads, Formula::FALSE | Formula::TOO_BIG)
}
