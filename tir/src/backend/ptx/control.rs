//! Blocks, as labels and branches. Unrolling is done here, by lowering a body again.

use ptx_program::Term;
use ptx_table::Type;

use super::{Lowering, Purpose};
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
    /// The label that `continue` goes to, in the copy of the body being lowered.
    next: u32,
    exit: u32,
    /// How many copies of the body are still to come.
    copies: u64,
    /// Whether the copies are all of its turns, so that none needs a test.
    whole: bool,
}

impl Lowering<'_, '_> {
    pub(super) fn label(&mut self) -> u32 {
        self.labels.push(0);
        self.labels.len() as u32 - 1
    }

    pub(super) fn define(&mut self, label: u32) {
        self.labels[label as usize] = self.lowered.statements.len() as u32;
    }

    /// Until [`resolve_labels`](Self::resolve_labels), its operand is the label's own number.
    pub(super) fn branch(&mut self, guard: Option<Guard>, label: u32) {
        self.jumps.push(self.lowered.operands.len());
        self.emit_under(guard, "bra", &[], [Term::Label(label).into()]);
    }

    pub(super) fn resolve_labels(&mut self) {
        for &at in &self.jumps {
            if let Term::Label(label) = &mut self.lowered.operands[at].term {
                *label = self.labels[*label as usize];
            }
        }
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

    /// Branches to `label` if a counted loop's variable and its end compare so.
    fn test(&mut self, comparison: ScalarOp, operands: &[Operand], label: u32) {
        let Some(ty) = self.function.common_type(operands) else { return };
        let &[variable, _, end, _] = operands else { return };
        let holds = self.add_register(Type::Pred);
        self.compare(comparison, ty, [holds.into(), variable, end].map(Into::into));
        self.branch(Some(holds.into()), label);
    }

    pub(super) fn open_loop(&mut self, at: usize, statement: &Statement) {
        let [head, next, exit] = [(); 3].map(|()| self.label());
        let mut it = Loop { at, head, next, exit, copies: 0, whole: false };
        if let Op::For(unroll) = statement.op {
            let operands = self.function.operands(statement);
            let turns = self.function.common_type(operands).and_then(|ty| trip_count(ty, operands));
            self.compute(ScalarOp::Copy, &operands[..2]);
            if turns.is_none_or(|turns| turns == 0) {
                self.test(ScalarOp::Ge, operands, exit);
            }
            match unroll {
                _ if self.shared.purpose == Purpose::Checking => {}
                Unroll::Auto | Unroll::Never => {}
                Unroll::By(copies) => it.copies = u64::from(copies) - 1,
                Unroll::Full => {
                    it = Loop { copies: turns.unwrap_or(1).max(1) - 1, whole: true, ..it }
                }
            }
        }
        self.define(head);
        if let Op::For(Unroll::Never | Unroll::By(_)) = statement.op {
            self.lowered.never_unrolled.push(self.lowered.statements.len() as u32);
        }
        self.open.push(Block::Loop(it));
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

    /// Closes the block that ends at `at`, and returns the index of the next statement to lower.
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
                        self.test(ScalarOp::Ge, operands, it.exit);
                    }
                    let next = self.label();
                    self.open.push(Block::Loop(Loop { next, copies: it.copies - 1, ..it }));
                    return it.at + 1;
                } else if operands.is_empty() {
                    self.branch(None, it.head);
                } else if !it.whole {
                    self.test(ScalarOp::Lt, operands, it.head);
                }
                self.define(it.exit);
            }
            None => {}
        }
        at + 1
    }
}
