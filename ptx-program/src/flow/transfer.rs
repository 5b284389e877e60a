//! What one step does to what is known.

use ptx_table::{Role, Traits};

use super::{Cause, Definedness, Flow, Formula, Rigor};
use crate::{Action, Step};

impl Flow<'_> {
    /// The threads here run the step at `at`. Returns where its guard holds.
    pub fn step(&mut self, at: usize) -> Formula {
        self.at = at;
        let step = &self.body.steps[at];
        let condition = step.guard.map_or(Formula::TRUE, |guard| self.truth(guard));
        let threads = self.logic.and(self.here, condition);
        self.reached[at] |= self.logic.and(threads, self.alive) != Formula::FALSE;
        if let Some(guard) = step.guard {
            self.consume(guard.register, self.here);
        }
        match step.action {
            Action::Instruction { keeps, .. } => self.compute(step, condition, threads, keeps),
            Action::Operator { .. } => self.compute(step, condition, threads, false),
            Action::Call { returns: false, .. } => self.end(threads),
            Action::Call { returns: true, .. } => {
                self.opaque(step, threads);
                self.pass_through_call();
                let carry = self.carry().index();
                self.states[carry].written =
                    self.logic.and_not(self.states[carry].written, threads);
            }
            Action::Other { .. } => self.opaque(step, self.here),
            Action::Assume => self.assume_defined(step),
        }
        condition
    }

    /// `threads` read the operands of the step at `read` once more, on reaching the one at `at`.
    pub fn read_again(&mut self, at: usize, read: usize, threads: Formula) {
        self.at = at;
        for (_, register) in self.body.steps[read].registers() {
            self.consume(register, threads);
        }
    }

    fn opaque(&mut self, step: &Step, threads: Formula) {
        self.touch(step, threads);
        if self.rigor == Rigor::Strict {
            step.sources().for_each(|register| self.consume(register, threads));
        }
        for register in step.writes() {
            self.write(register, threads, Definedness::EVERYWHERE, None);
        }
    }

    fn assume_defined(&mut self, step: &Step) {
        for (_, register) in step.registers() {
            let state = self.states[register.index()];
            let value = self.holds(self.here, state.written).then_some(state.value);
            self.write(register, self.here, Definedness::EVERYWHERE, value);
        }
    }

    /// An instruction or an operator, run by `threads`: those here for which `condition` holds.
    fn compute(&mut self, step: &Step, condition: Formula, threads: Formula, keeps: bool) {
        self.touch(step, threads);
        if keeps && self.rigor == Rigor::Strict {
            let others = self.logic.and_not(self.here, condition);
            for (_, register) in step.registers().filter(|it| step.role(it.0) == Role::Destination)
            {
                self.read(register, others);
            }
        }
        let result = self.read_sources(step, threads);
        if step.traits().contains(Traits::WRITES_CARRY) {
            self.write(self.carry(), threads, result, None);
        }
        if step.traits().contains(Traits::TERMINATES) {
            self.end(threads);
        }
        if step.written() > 0 {
            self.write_results(step, condition, threads, keeps, result);
        }
    }

    /// Reads what the step uses, and says where its results are defined. An undefined value may
    /// flow through arithmetic, but not out of the thread.
    fn read_sources(&mut self, step: &Step, threads: Formula) -> Definedness {
        let mut result = Definedness::EVERYWHERE;
        for (at, register) in step.registers() {
            if self.states[register.index()].is_whole() {
                continue;
            }
            match step.role(at) {
                Role::Destination => {}
                Role::Source if self.forgives(step, at, threads) => {}
                Role::Source if self.passes_undefined_on(step) => {
                    self.absorb(&mut result, register, threads);
                }
                Role::Source => self.consume(register, threads),
                Role::Accumulator if self.reads_accumulator(step, threads) => {
                    self.consume(register, threads);
                }
                Role::Accumulator => {}
            }
        }
        if step.traits().contains(Traits::READS_CARRY) {
            self.absorb(&mut result, self.carry(), threads);
        }
        if result.threads == Formula::TRUE {
            return result;
        }
        self.short_circuit(step, threads).unwrap_or(result)
    }

    fn write_results(
        &mut self,
        step: &Step,
        condition: Formula,
        threads: Formula,
        keeps: bool,
        result: Definedness,
    ) {
        let writes_predicate = step.writes().any(|register| self.is_predicate(register));
        let values = if writes_predicate { self.predicate_results(step) } else { [None; 2] };
        let number = self.number_of_result(step);
        let before_step = self.numbers.fresh();
        let guarded = result.cause.or(Some(Cause::Guarded(self.at as u32)));
        for (at, operand) in step.operands[..step.written()].iter().enumerate() {
            let Some(register) = operand.term.register() else { continue };
            let value = values.get(at).copied().flatten();
            let old = self.states[register.index()];
            let is_guarded = step.guard.is_some() && step.role(at) == Role::Destination;
            if old.version > before_step {
                let neither = Definedness::nowhere(Cause::Repeated(self.at as u32));
                self.write(register, threads, neither, None);
            } else if is_guarded && !keeps {
                let threads = self.logic.and(condition, result.threads);
                self.write(register, self.here, Definedness { threads, cause: guarded }, value);
            } else if is_guarded && matches!(old.cause, Some(Cause::Unwritten(_))) {
                self.write(register, threads, Definedness { cause: guarded, ..result }, value);
            } else {
                self.write(register, threads, result, value);
            }
            if let Some(number) = number {
                self.name_value(register, number, threads, old);
            }
        }
    }

    /// False unless the instruction is certain to use its accumulator's old value: a predicate that
    /// the author computes, such as "not the first turn", is taken to be false when it matters.
    fn reads_accumulator(&mut self, step: &Step, threads: Formula) -> bool {
        let mut places = step.leaves().iter().zip(step.operands).rev();
        places.find(|(leaf, _)| leaf.enables_accumulator).is_none_or(|(_, enable)| {
            let enabled = self.predicate(enable);
            self.holds(threads, enabled)
        })
    }
}
