//! Follows values through a function, to find reads of what is unwritten, undefined or in flight.
//!
//! The walk goes through the statements in order, as if every branch were turned into guards. Each
//! register has a formula for where it has been written and one for where it is defined, over the
//! values of the function's predicates. A read is sound if the path to it implies the formula.
//!
//! A host function is walked with its GPU scopes in place, so a kernel knows what the host knew.

mod device;
mod flight;
mod logic;
mod loops;
mod numbers;
mod predicates;
mod report;

use logic::{Formula, Logic};
use numbers::{Number, Numbers};
use ptx_table::{Effect, Role, Traits, Type};
use report::{Fault, Faults};

use super::Report;
use crate::ir::*;

/// Why a register that has been written has no value, with the index of the statement at fault.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    /// Its guard may have been false.
    Guarded(u32),
    /// It has the register as two destinations.
    Repeated(u32),
    /// It wrote a copy that ended with its kernel.
    OnDevice(u32),
}

#[derive(Clone, Copy)]
struct State {
    written: Formula,
    defined: Formula,
    /// A predicate's value.
    value: Formula,
    /// Changes with every write, so that two reads of one version see one value.
    version: Number,
    /// What the last write computed, and the threads that ran it.
    last: (Number, Formula),
    cause: Option<Cause>,
}

impl State {
    /// After a write by every thread, of a value about which nothing is known.
    fn of_version(version: Number) -> Self {
        Self {
            written: Formula::TRUE,
            defined: Formula::TRUE,
            value: Formula::FALSE,
            version,
            last: (version, Formula::TRUE),
            cause: None,
        }
    }
}

/// Where a value being computed is defined, and why it is not elsewhere.
#[derive(Clone, Copy)]
struct Definedness(Formula, Option<Cause>);

impl Definedness {
    const EVERYWHERE: Self = Self(Formula::TRUE, None);
}

enum Block {
    If {
        outer: Formula,
        condition: Formula,
    },
    Loop(loops::Loop),
    /// A GPU scope: the index of its opening, and the host's `alive`.
    Device {
        opening: usize,
        alive: Formula,
    },
}

struct Flow<'a> {
    function: &'a Function,
    logic: Logic,
    /// One for each register, then one for the carry flag.
    states: Vec<State>,
    numbers: Numbers,
    comparisons: predicates::Comparisons,
    flights: flight::Flights,
    /// The index of the statement at hand.
    at: usize,
    /// The threads that have not returned.
    alive: Formula,
    /// The conditions of the enclosing blocks.
    branch: Formula,
    /// The threads that have left this turn of the innermost loop, and those that have left it for good.
    left: Formula,
    broken: Formula,
    /// `branch` without `left`: the threads that run the statement at hand.
    here: Formula,
    open: Vec<Block>,
    /// How many more statements may be walked again, to settle loops.
    rewalk_budget: usize,
    /// Whether this is the second walk, which tells paths apart that the first does not.
    is_thorough: bool,
    /// How many more statements may be walked as part of a loop's first turn.
    first_turns: usize,
    /// For each block's opening, the index of its `End`.
    ends: Vec<usize>,
    reached: Vec<bool>,
    faults: Faults,
}

/// Reports the function's faults, and says of each statement whether any thread may run it.
pub(super) fn flow(report: &mut Report, function: &Function) -> Vec<bool> {
    let mut flow = Flow::walk(function, false);
    // Telling each loop's first turn from the others doubles the work at every level of nesting,
    // and can only clear a value. So it is done where one needs clearing.
    if flow.faults.lacks_a_value() {
        flow = Flow::walk(function, true);
    }
    flow.faults.report(report, function);
    flow.reached
}

impl<'a> Flow<'a> {
    fn walk(function: &'a Function, is_thorough: bool) -> Self {
        let mut numbers = Numbers::new(function);
        let unwritten = State {
            written: Formula::FALSE,
            defined: Formula::FALSE,
            ..State::of_version(numbers.fresh())
        };
        let mut flow = Flow {
            function,
            logic: Logic::new(),
            states: vec![unwritten; function.registers.len() + 1],
            numbers,
            comparisons: Default::default(),
            flights: Default::default(),
            at: 0,
            alive: Formula::TRUE,
            branch: Formula::TRUE,
            left: Formula::FALSE,
            broken: Formula::FALSE,
            here: Formula::TRUE,
            open: Vec::new(),
            rewalk_budget: loops::walk_budget(function),
            is_thorough,
            first_turns: if is_thorough { loops::walk_budget(function) } else { 0 },
            ends: function.block_ends(),
            reached: vec![false; function.statements.len()],
            faults: Faults::default(),
        };
        for parameter in &function.parameters {
            flow.write(parameter.register, Formula::TRUE, Definedness::EVERYWHERE, None);
        }
        while let Some(statement) = function.statements.get(flow.at) {
            flow.statement(statement);
            flow.at += 1;
        }
        flow
    }
}

impl Flow<'_> {
    fn carry(&self) -> Register {
        Register(self.function.registers.len() as u32)
    }

    #[inline]
    fn is_predicate(&self, register: Register) -> bool {
        self.function.registers.get(register.index()) == Some(&ValueType::Scalar(Type::Pred))
    }

    /// Whether `fact` holds for every live thread among `threads`.
    #[inline]
    fn holds(&mut self, threads: Formula, fact: Formula) -> bool {
        fact == Formula::TRUE || fact == threads || self.logic.implies(threads, fact) || {
            let live = self.logic.and(threads, self.alive);
            self.logic.implies(live, fact)
        }
    }

    /// `threads` read a register, which may be undefined but must have been written.
    #[inline]
    fn read(&mut self, register: Register, threads: Formula) -> Definedness {
        let State { written, defined, cause, .. } = self.states[register.index()];
        if !self.holds(threads, written) {
            self.faults.add(
                self.at,
                register,
                Fault::Unwritten { never: written == Formula::FALSE },
            );
            return Definedness::EVERYWHERE;
        }
        if self.holds(threads, defined) {
            return Definedness::EVERYWHERE;
        }
        if let Some(Cause::OnDevice(write)) = cause {
            self.read_after_kernel(register, write);
            return Definedness::EVERYWHERE;
        }
        Definedness(defined, cause)
    }

    /// `threads` read a register that must be defined.
    #[inline]
    fn consume(&mut self, register: Register, threads: Formula) {
        if let Definedness(_, Some(cause)) = self.read(register, threads) {
            self.faults.add(self.at, register, Fault::Undefined { cause });
        }
    }

    /// `threads` write a register; a predicate gets `value`, if that is known.
    #[inline]
    fn write(
        &mut self,
        register: Register,
        threads: Formula,
        Definedness(defined, cause): Definedness,
        value: Option<Formula>,
    ) {
        let old = self.states[register.index()];
        let mut new = State { defined, cause, ..State::of_version(self.numbers.fresh()) };
        if threads != Formula::TRUE {
            new.written = self.logic.or(threads, old.written);
            new.defined = self.logic.choose(threads, defined, old.defined);
            new.cause = cause.or(old.cause);
        }
        if self.is_predicate(register) {
            let value = value.unwrap_or_else(|| self.logic.unknown());
            let merged = if old.written == Formula::FALSE {
                value
            } else {
                self.logic.choose(threads, value, old.value)
            };
            new.value = if merged == Formula::TOO_BIG { self.logic.unknown() } else { merged };
        }
        self.states[register.index()] = new;
    }

    fn truth(&mut self, guard: Guard) -> Formula {
        let value = self.states[guard.register.index()].value;
        if guard.negated { self.logic.not(value) } else { value }
    }

    fn enter(&mut self, branch: Formula) {
        self.branch = branch;
        self.here = self.logic.and_not(branch, self.left);
    }

    /// `threads` go no further.
    fn end(&mut self, threads: Formula) {
        let alive = self.logic.and_not(self.alive, threads);
        self.alive = if alive == Formula::TOO_BIG { self.alive } else { alive };
    }

    fn statement(&mut self, statement: &Statement) {
        let condition = statement.guard.map_or(Formula::TRUE, |guard| self.truth(guard));
        let threads = self.logic.and(self.here, condition);
        self.reached[self.at] |= self.logic.and(threads, self.alive) != Formula::FALSE;
        if let Some(guard) = statement.guard {
            self.consume(guard.register, self.here);
        }
        match statement.op {
            Op::Instruction { .. } | Op::Compute(_) | Op::Confine(_) => {
                return self.compute(statement, condition, threads);
            }
            Op::AssumeDefined => return self.assume_defined(statement),
            _ => self.opaque(statement),
        }
        match statement.op {
            Op::If => {
                self.open.push(Block::If { outer: self.branch, condition });
                let branch = self.logic.and(self.branch, condition);
                self.enter(branch);
            }
            Op::Else => {
                if let Some(&Block::If { outer, condition }) = self.open.last() {
                    let branch = self.logic.and_not(outer, condition);
                    self.enter(branch);
                }
            }
            Op::Loop | Op::For(_) => self.open_loop(statement),
            Op::DeviceEntry(_) => {
                self.open.push(Block::Device { opening: self.at, alive: self.alive })
            }
            Op::End => match self.open.pop() {
                Some(Block::If { outer, .. }) => self.enter(outer),
                Some(Block::Loop(it)) => self.close_loop(it),
                Some(Block::Device { opening, alive }) => self.close_device(opening, alive),
                None => {}
            },
            Op::Break | Op::Continue => {
                self.left = self.logic.or(threads, self.left);
                if statement.op == Op::Break {
                    self.broken = self.logic.or(threads, self.broken);
                }
                self.enter(self.branch);
            }
            Op::Return => self.end(threads),
            Op::Debug(Debug::Assert | Debug::Require, _) => {
                let failing = self.logic.and_not(self.here, condition);
                self.end(failing);
            }
            Op::Call { .. } => {
                let carry = self.carry().index();
                self.states[carry].written =
                    self.logic.and_not(self.states[carry].written, threads);
            }
            _ => {}
        }
    }

    /// A statement whose operands must all be defined, and whose results then are.
    fn opaque(&mut self, statement: &Statement) {
        self.touch(statement, self.here);
        let accesses = self.function.accesses(statement);
        for (register, _) in accesses.clone().filter(|(_, role)| *role == Role::Source) {
            self.consume(register, self.here);
        }
        for (register, _) in accesses.filter(|(_, role)| *role != Role::Source) {
            self.write(register, self.here, Definedness::EVERYWHERE, None);
        }
    }

    fn assume_defined(&mut self, statement: &Statement) {
        for (register, _) in self.function.accesses(statement) {
            let state = self.states[register.index()];
            let value = self.holds(self.here, state.written).then_some(state.value);
            self.write(register, self.here, Definedness::EVERYWHERE, value);
        }
    }

    /// An instruction or an operator, run by `threads`: those here for which `condition` holds.
    #[inline]
    fn compute(&mut self, statement: &Statement, condition: Formula, threads: Formula) {
        let (traits, effect, keep) = match statement.op {
            Op::Instruction { form, keep, .. } => (form.traits(), form.effect(), keep),
            _ => (Traits::empty(), Effect::Pure, false),
        };
        self.touch(statement, threads);
        // An undefined value may flow through arithmetic, but not out of the thread.
        let flows = matches!(effect, Effect::Pure)
            || traits.intersects(Traits::READS_CARRY | Traits::WRITES_CARRY);
        let (mut result, mut writes, mut writes_predicate) =
            (Definedness::EVERYWHERE, false, false);
        for (register, role) in self.function.accesses(statement) {
            match role {
                Role::Source if flows => self.absorb(&mut result, register, threads),
                Role::Source => self.consume(register, threads),
                Role::Accumulator if self.reads_accumulator(statement, threads) => {
                    self.consume(register, threads)
                }
                Role::Destination if keep => {
                    let others = self.logic.and_not(self.here, condition);
                    self.read(register, others);
                }
                Role::Accumulator | Role::Destination => {}
            }
            writes |= role != Role::Source;
            writes_predicate |= role != Role::Source && self.is_predicate(register);
        }
        if traits.contains(Traits::READS_CARRY) {
            self.absorb(&mut result, self.carry(), threads);
        }
        if result.0 != Formula::TRUE {
            result = self.short_circuit(statement, threads).unwrap_or(result);
        }
        if traits.contains(Traits::WRITES_CARRY) {
            self.write(self.carry(), threads, result, None);
        }
        if traits.contains(Traits::TERMINATES) {
            self.end(threads);
        }
        if !writes {
            return;
        }
        let values = if writes_predicate { self.values(statement) } else { [None; 2] };
        let number = self.number_of_result(statement);
        let first_version = self.numbers.fresh();
        let (leaves, operands) = (statement.op.leaves(), self.function.operands(statement));
        for (at, operand) in operands.iter().enumerate().take(leaves.len().max(1)) {
            let role = leaves.get(at).map_or(Role::Destination, |leaf| leaf.role);
            let Some(register) = operand.register().filter(|_| role != Role::Source) else {
                continue;
            };
            let value = values.get(at).copied().flatten();
            let old = self.states[register.index()];
            if old.version > first_version {
                let neither = Definedness(Formula::FALSE, Some(Cause::Repeated(self.at as u32)));
                self.write(register, threads, neither, None);
            } else if statement.guard.is_some() && !keep && role == Role::Destination {
                let partial = Definedness(
                    self.logic.and(condition, result.0),
                    result.1.or(Some(Cause::Guarded(self.at as u32))),
                );
                self.write(register, self.here, partial, value);
            } else {
                self.write(register, threads, result, value);
            }
            if let Some(number) = number {
                self.name_value(register, number, threads, old.written);
            }
        }
    }

    #[inline]
    fn absorb(&mut self, result: &mut Definedness, register: Register, threads: Formula) {
        let Definedness(defined, cause) = self.read(register, threads);
        if defined != Formula::TRUE {
            *result = Definedness(self.logic.and(result.0, defined), result.1.or(cause));
        }
    }

    /// False unless the instruction is certain to use its accumulator's old value: a predicate that
    /// the author computes, such as "not the first turn", is taken to be false when it matters.
    fn reads_accumulator(&mut self, statement: &Statement, threads: Formula) -> bool {
        let mut places = statement.op.leaves().iter().zip(self.function.operands(statement)).rev();
        places.find(|(leaf, _)| leaf.enables_accumulator).is_none_or(|(_, &enable)| {
            let enabled = self.predicate(enable);
            self.holds(threads, enabled)
        })
    }
}
