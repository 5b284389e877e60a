//! When the IR's loops run, and which threads go round.

use ptx_program::flow::{Formula, Turns};

use super::{Block, Path, Walk};
use crate::ir::*;

pub(super) struct Loop {
    /// The index of the statement that opens it.
    at: usize,
    /// `None` while its first turn is walked apart.
    turns: Option<Turns>,
    /// The threads that come to the turn at hand.
    entering: Formula,
    /// Where its condition lets a turn run at all.
    runs: Formula,
    outside: Path,
}

impl Walk<'_, '_> {
    pub(super) fn open_loop(&mut self) {
        let operands = self.body.steps[self.at].operands;
        let variable = operands.first().and_then(|operand| operand.term.register());
        let entering = self.flow.here;
        let mut runs = Formula::TRUE;
        if let (Some(variable), [_, start, end, _]) = (variable, operands) {
            let ty = self.body.registers[variable.index()];
            let is_below = self.flow.compare(ScalarOp::Lt, ty, start, end);
            runs = is_below.unwrap_or_else(|| self.flow.logic.unknown());
        }
        if self.flow.holds(entering, runs) {
            runs = Formula::TRUE;
        }
        let it = Loop { at: self.at, turns: None, entering, runs, outside: self.path };
        if !self.flow.takes_first_turn_apart(self.ends[self.at] - self.at) {
            return self.start_any_turn(it);
        }
        if let (Some(variable), [_, start, ..]) = (variable, operands) {
            self.flow.equate(variable, start);
        }
        self.enter_body(it, runs);
    }

    /// Goes to the top of the body, with the threads for which `takes_turn` holds.
    fn enter_body(&mut self, it: Loop, takes_turn: Formula) {
        self.at = it.at;
        let left = self.flow.logic.not(takes_turn);
        self.follow(Path { branch: it.entering, left, broken: left });
        self.open.push(Block::Loop(it));
    }

    /// After the first turn, the `repeating` threads meet what is in effect another loop.
    fn start_later_turns(&mut self, first: Loop, repeating: Formula) {
        let operands = self.function.operands(&self.function.statements[first.at]);
        let turns = self.function.common_type(operands).and_then(|ty| trip_count(ty, operands));
        let goes_on = operands.is_empty() || turns.is_some_and(|turns| turns > 1);
        let runs = if goes_on { Formula::TRUE } else { self.flow.logic.unknown() };
        self.start_any_turn(Loop { entering: repeating, runs, ..first });
    }

    fn start_any_turn(&mut self, it: Loop) {
        let turns = self.flow.enter_loop(it.at..self.ends[it.at], it.entering);
        self.start_turn(it, turns);
    }

    fn start_turn(&mut self, it: Loop, mut turns: Turns) {
        self.flow.start_turn(&mut turns);
        // Unless the loop is known to run, this may be the test that ends it.
        let logic = &mut self.flow.logic;
        let passes_test = if it.runs == Formula::TRUE { Formula::TRUE } else { logic.unknown() };
        let takes_turn = logic.and(passes_test, it.runs);
        self.enter_body(Loop { turns: Some(turns), ..it }, takes_turn);
    }

    pub(super) fn close_loop(&mut self, mut it: Loop) {
        let repeating = self.flow.logic.and_not(it.entering, self.path.broken);
        // A counted loop reads its bounds again here.
        self.flow.read_again(self.at, it.at, repeating);
        let Some(mut turns) = it.turns.take() else {
            return self.start_later_turns(it, repeating);
        };
        if self.flow.must_walk_again(&mut turns, repeating) {
            return self.start_turn(it, turns);
        }
        // The turn that was walked now stands for the last one. Only a counted loop that is known
        // to run can end without leaving it early.
        if self.function.statements[it.at].op == Op::Loop || it.runs != Formula::TRUE {
            self.flow.end(repeating);
        }
        self.follow(it.outside);
    }
}
