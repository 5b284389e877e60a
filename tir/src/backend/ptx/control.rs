//! Blocks, as labels and branches. Unrolling is done here, by writing a body again.

use super::{Writer, put};
use crate::ir::*;

pub(super) enum Block {
    /// The label that the block's end defines.
    If(u32),
    Loop(Loop),
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    /// The index of the statement that opened it.
    at: usize,
    head: u32,
    /// The label that `continue` goes to, in the copy of the body being written.
    next: u32,
    exit: u32,
    /// How many copies of the body are still to come.
    copies: u64,
    /// Whether the copies are all of its turns, so that none needs a test.
    whole: bool,
}

impl Writer<'_, '_> {
    pub(super) fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    pub(super) fn define(&mut self, label: u32) {
        put!(self.out, "$L", label, ":\n");
    }

    pub(super) fn branch(&mut self, guard: Option<Guard>, label: u32) {
        self.start(guard);
        put!(self.out, "bra $L", label, ";\n");
    }

    pub(super) fn open_if(&mut self, condition: Option<Guard>) {
        let skip = self.label();
        self.branch(condition.map(|condition| !condition), skip);
        self.open.push(Block::If(skip));
    }

    pub(super) fn open_else(&mut self) {
        let end = self.label();
        self.branch(None, end);
        if let Some(Block::If(otherwise)) = self.open.pop() {
            self.define(otherwise);
        }
        self.open.push(Block::If(end));
    }

    /// Branches to `label` if `variable` and `end` compare so.
    fn test(&mut self, comparison: &str, operands: &[Operand], label: u32) {
        let ty: &str = self.function.common_type(operands).map_or("", Into::into);
        put!(self.out, "\tsetp.", comparison, ".", ty, " %test, ");
        self.registers.write(&mut self.out, &operands[0]);
        self.out.push_str(", ");
        self.registers.write(&mut self.out, &operands[2]);
        put!(self.out, ";\n\t@%test bra $L", label, ";\n");
    }

    pub(super) fn open_loop(&mut self, at: usize, statement: &Statement) {
        let (head, next, exit) = (self.label(), self.label(), self.label());
        let (mut copies, mut whole) = (1, false);
        if let Op::For(unroll) = statement.op {
            let operands = self.function.operands(statement);
            let turns = self.function.common_type(operands).and_then(|ty| trip_count(ty, operands));
            self.compute(ScalarOp::Copy, &operands[..2]);
            if turns.is_none_or(|turns| turns == 0) {
                self.test("ge", operands, exit);
            }
            (copies, whole) = match unroll {
                Unroll::Auto | Unroll::Never => (1, false),
                Unroll::By(copies) => (copies.into(), false),
                Unroll::Full => (turns.unwrap_or(1).max(1), true),
            };
        }
        self.define(head);
        if let Op::For(Unroll::Never | Unroll::By(_)) = statement.op {
            self.out.push_str("\t.pragma \"nounroll\";\n");
        }
        self.open.push(Block::Loop(Loop { at, head, next, exit, copies: copies - 1, whole }));
    }

    pub(super) fn leave(&mut self, statement: &Statement) {
        let innermost = self
            .open
            .iter()
            .rev()
            .find_map(|block| if let Block::Loop(it) = block { Some(*it) } else { None });
        if let Some(Loop { next, exit, .. }) = innermost {
            self.branch(statement.guard, if statement.op == Op::Break { exit } else { next });
        }
    }

    /// Closes the block that ends at `at`, and returns the index of the next statement to write.
    pub(super) fn close(&mut self, at: usize) -> usize {
        match self.open.pop() {
            Some(Block::If(end)) => self.define(end),
            Some(Block::Loop(it)) => {
                self.define(it.next);
                let operands = self.function.operands(&self.function.statements[it.at]);
                if let &[variable, _, _, step] = operands {
                    self.compute(ScalarOp::Add, &[variable, variable, step]);
                }
                if it.copies > 0 {
                    if !it.whole {
                        self.test("ge", operands, it.exit);
                    }
                    let next = self.label();
                    self.open.push(Block::Loop(Loop { next, copies: it.copies - 1, ..it }));
                    return it.at + 1;
                } else if operands.is_empty() {
                    self.branch(None, it.head);
                } else if !it.whole {
                    self.test("lt", operands, it.head);
                }
                self.define(it.exit);
            }
            None => {}
        }
        at + 1
    }
}
