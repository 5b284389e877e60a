//! The uses of undefined values that compilers make on purpose, which [`Rigor::Lenient`] forgives.

use std::ops::Range;

use ptx_table::{Effect, Form, ScalarOp, Space, Traits};
use rustc_hash::FxHashSet;

use super::{Cause, Fault, Flow, Formula, Rigor, Turns};
use crate::{Body, RegisterId, Step};

/// Whether no one can see this space once the block has ended.
fn is_scratch(space: Space) -> bool {
    !matches!(space, Space::Generic | Space::Global)
}

/// The registers that may hold a generic address in such a space.
pub(super) fn scratch_pointers(body: &Body) -> FxHashSet<RegisterId> {
    let mut pointers = FxHashSet::default();
    for step in body.steps.iter().filter(|step| step.only_computes()) {
        let converts = step.leaves().iter().any(|leaf| leaf.space.is_some_and(is_scratch));
        if converts || (!pointers.is_empty() && step.sources().any(|it| pointers.contains(&it))) {
            pointers.extend(step.writes());
        }
    }
    pointers
}

/// Whether the step may leave out bits of a source, as it does to fill a bit-field.
fn takes_some_bits(step: &Step) -> bool {
    let has_constant = step.operands.iter().any(|operand| operand.term.constant().is_some());
    let operator = step.form().and_then(Form::operator);
    step.traits().contains(Traits::BITWISE)
        && operator.is_none_or(|operator| operator == ScalarOp::And && has_constant)
}

impl Flow<'_> {
    /// After a loop's first turn, takes every register that may have a value to have one. Whether a
    /// later turn reads only what an earlier one wrote is mostly a matter of arithmetic.
    pub(super) fn trust_later_turns(&mut self, turns: &mut Turns) {
        let entering = turns.entering();
        for state in turns.states_on_entry() {
            if self.logic.and(entering, state.defined) != Formula::FALSE {
                state.defined = self.logic.or(entering, state.defined);
            }
        }
    }

    /// Takes what a loop defines for all of its threads to be defined for those that skip it too. A
    /// compiler splits a loop into an unrolled one and a remainder, of which at least one runs.
    pub(super) fn trust_loop_to_run(&mut self, turns: &Turns, entered: Formula) {
        for register in turns.registers() {
            if entered != Formula::FALSE
                && self.holds(entered, self.states[register.index()].defined)
            {
                self.states[register.index()].defined = Formula::TRUE;
            }
        }
    }

    /// After a loop, takes what one of its blocks writes to be defined, if that block also sets a flag.
    /// The flag says whether the block has run, and no formula can say that of all the turns.
    pub(super) fn trust_flagged_writes(&mut self, block: Range<usize>) {
        let steps = &self.body.steps[block];
        let sets_flag = |step: &Step| {
            let [flag, value] = step.operands else { return false };
            step.traits().contains(Traits::MOVES)
                && value.term.constant().is_some()
                && flag.term.register().is_some_and(|flag| self.numbers.leads_to_predicate(flag))
        };
        if steps.iter().any(sets_flag) {
            for register in steps.iter().flat_map(Step::writes) {
                let state = &mut self.states[register.index()];
                if matches!(state.cause, Some(Cause::Unwritten(unwritten)) if unwritten == register)
                {
                    state.defined = Formula::TRUE;
                }
            }
        }
    }

    /// Whether the source at `at` may be undefined without harm to the step or to its results.
    pub(super) fn forgives(&mut self, step: &Step, at: usize, threads: Formula) -> bool {
        let Some(form) = step.form().filter(|_| self.rigor == Rigor::Lenient) else { return false };
        let Some(register) = step.operands[at].term.register() else { return false };
        let state = self.states[register.index()];
        let leaves = step.leaves();
        if leaves[at].is_address {
            return false;
        }
        let is_nowhere = self.logic.and(threads, state.defined) == Formula::FALSE;
        // A value that no thread has, beside others in one word or vector, is a struct's padding.
        let is_padding = is_nowhere && self.has_defined_sibling(step, at, threads);
        let traits = form.traits();
        match form.effect() {
            Effect::Pure if is_nowhere && takes_some_bits(step) && !self.is_predicate(register) => {
                true
            }
            Effect::Pure if traits.contains(Traits::MOVES) => is_padding,
            Effect::Pure if traits.contains(Traits::SELECTS) => false,
            Effect::Pure | Effect::Volatile => {
                // To add to a register that nothing has written is no copy, whatever becomes of it.
                let starts_from_nothing = self.logic.and(threads, state.written) == Formula::FALSE
                    && step.writes().any(|written| written == register)
                    && !self.holds(threads, Formula::FALSE);
                if starts_from_nothing {
                    self.faults.add(self.at, register, Fault::Unwritten { never: true });
                }
                starts_from_nothing
            }
            // Which lanes of an exchange are used, this walk cannot tell.
            Effect::Collective => !is_nowhere || is_padding,
            Effect::Memory => {
                // Such a store only puts the value aside, and whoever loads it may not use it.
                let puts_aside = traits.contains(Traits::IDEMPOTENT)
                    && step.written() == 0
                    && leaves.iter().zip(step.operands).any(|(leaf, operand)| {
                        let base = operand.term.register();
                        leaf.is_address
                            && (leaf.space.is_some_and(is_scratch)
                                || base.is_some_and(|it| self.scratch_pointers.contains(&it)))
                    });
                puts_aside || is_padding
            }
            Effect::Control => false,
        }
    }

    /// Whether the operand at `at` is an element of a vector, another of which one of `threads` has.
    fn has_defined_sibling(&mut self, step: &Step, at: usize, threads: Formula) -> bool {
        let leaves = step.leaves();
        let mut elements =
            leaves.iter().zip(step.operands).filter(|it| it.0.name == leaves[at].name);
        elements.any(|(_, operand)| {
            let register = operand.term.register();
            register.is_none_or(|it| {
                self.logic.and(threads, self.states[it.index()].defined) != Formula::FALSE
            })
        })
    }

    /// Whether an undefined source merely makes the step's results undefined.
    #[inline]
    pub(super) fn passes_undefined_on(&self, step: &Step) -> bool {
        let exchanges = step.form().is_some_and(|form| form.effect() == Effect::Collective);
        step.only_computes() || (exchanges && self.rigor == Rigor::Lenient)
    }
}
