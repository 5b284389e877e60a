//! The uses of undefined values that compilers make on purpose, which [`Rigor::Lenient`] forgives.

use ptx_table::{Effect, Space, Traits};

use super::{Fault, Flow, Formula, Rigor};
use crate::Step;

impl Flow<'_> {
    /// Whether the source at `at` may be undefined without harm to the step or to its results.
    #[inline]
    pub(super) fn forgives(&mut self, step: &Step, at: usize, threads: Formula) -> bool {
        let Some(form) = step.form().filter(|_| self.rigor == Rigor::Lenient) else { return false };
        let Some(register) = step.operands[at].term.register() else { return false };
        let state = self.states[register.index()];
        let leaves = step.leaves();
        if state.defined == Formula::TRUE || leaves[at].is_address {
            return false;
        }
        let is_nowhere = state.defined == Formula::FALSE;
        // A value that no thread has, beside others in one word or vector, is a struct's padding.
        let is_padding = is_nowhere && self.has_defined_sibling(step, at);
        let traits = form.traits();
        match form.effect() {
            Effect::Pure if traits.contains(Traits::BITWISE) => is_nowhere,
            Effect::Pure if traits.contains(Traits::MOVES) => is_padding,
            Effect::Pure if traits.contains(Traits::SELECTS) => false,
            Effect::Pure | Effect::Volatile => {
                // To add to a register that nothing has written is no copy, whatever becomes of it.
                let starts_from_nothing = state.written == Formula::FALSE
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
                // A spill or an argument stays in the thread.
                let is_private = |space| matches!(space, Space::Local | Space::Param);
                leaves.iter().any(|leaf| leaf.is_address && leaf.space.is_some_and(is_private))
                    || is_padding
            }
            Effect::Control => false,
        }
    }

    /// Whether the operand at `at` is an element of a vector, another of which some thread has.
    fn has_defined_sibling(&self, step: &Step, at: usize) -> bool {
        let leaves = step.leaves();
        let mut elements =
            leaves.iter().zip(step.operands).filter(|it| it.0.name == leaves[at].name);
        elements.any(|(_, operand)| {
            let register = operand.term.register();
            register.is_none_or(|it| self.states[it.index()].defined != Formula::FALSE)
        })
    }

    /// Whether an undefined source merely makes the step's results undefined.
    #[inline]
    pub(super) fn passes_undefined_on(&self, step: &Step) -> bool {
        let exchanges = step.form().is_some_and(|form| form.effect() == Effect::Collective);
        step.only_computes() || (exchanges && self.rigor == Rigor::Lenient)
    }
}
