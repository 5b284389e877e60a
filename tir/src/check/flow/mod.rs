//! Walks `ptx_program::flow` through the IR's blocks, to find reads of what is unwritten, undefined
//! or in flight. The rules are there. Here is what only the IR knows: its loops and its two sides.
//!
//! - A host function is walked with its GPU scopes in place, so a kernel knows what the host knew.
//! - The threads that run a statement are those of the enclosing conditions, without those that have
//!   left this turn of the innermost loop. After a block, they are again what they were before it.

mod device;
mod loops;
mod report;

use ptx_program::Body;
use ptx_program::flow::{self, Flow, Formula, Rigor};

use super::Report;
use crate::ir::*;

/// Reports the function's faults, and says of each statement whether any thread may run it.
pub(super) fn flow(report: &mut Report, function: &Function, body: &Body) -> Vec<bool> {
    let ends = function.block_ends();
    let outcome = flow::follow(body, Rigor::Strict, |flow| {
        let path = Path { branch: Formula::TRUE, left: Formula::FALSE, broken: Formula::FALSE };
        let mut walk = Walk { flow, function, body, ends: &ends, at: 0, path, open: Vec::new() };
        while let Some(statement) = function.statements.get(walk.at) {
            walk.statement(statement);
            walk.at += 1;
        }
    });
    report::report(report, function, outcome.faults);
    outcome.reached
}

/// Which threads are where.
#[derive(Clone, Copy)]
struct Path {
    /// Those for which the conditions of the enclosing blocks hold.
    branch: Formula,
    /// Those that have left this turn of the innermost loop.
    left: Formula,
    /// Those that have left that loop for good.
    broken: Formula,
}

enum Block {
    If {
        outer: Formula,
        condition: Formula,
    },
    Loop(loops::Loop),
    /// A GPU scope: the index of its opening, and the host's threads that have not ended.
    Device {
        opening: usize,
        alive: Formula,
    },
}

struct Walk<'w, 'a> {
    flow: &'w mut Flow<'a>,
    function: &'w Function,
    body: &'w Body<'w>,
    /// For each block's opening, the index of its `End`.
    ends: &'w [usize],
    /// The index of the statement at hand.
    at: usize,
    path: Path,
    open: Vec<Block>,
}

impl Walk<'_, '_> {
    fn follow(&mut self, path: Path) {
        self.path = path;
        self.flow.here = self.flow.logic.and_not(path.branch, path.left);
    }

    fn statement(&mut self, statement: &Statement) {
        let here = self.flow.here;
        let condition = self.flow.step(self.at);
        let logic = &mut self.flow.logic;
        match statement.op {
            Op::If => {
                self.open.push(Block::If { outer: self.path.branch, condition });
                let branch = logic.and(self.path.branch, condition);
                self.follow(Path { branch, ..self.path });
            }
            Op::Else => {
                if let Some(&Block::If { outer, condition }) = self.open.last() {
                    let branch = logic.and_not(outer, condition);
                    self.follow(Path { branch, ..self.path });
                }
            }
            Op::Loop | Op::For(_) => self.open_loop(),
            Op::DeviceEntry(_) => {
                self.open.push(Block::Device { opening: self.at, alive: self.flow.alive });
            }
            Op::End => match self.open.pop() {
                Some(Block::If { outer, .. }) => self.follow(Path { branch: outer, ..self.path }),
                Some(Block::Loop(it)) => self.close_loop(it),
                Some(Block::Device { opening, alive }) => self.close_device(opening, alive),
                None => {}
            },
            Op::Break | Op::Continue => {
                let leaving = logic.and(here, condition);
                let mut path = Path { left: logic.or(leaving, self.path.left), ..self.path };
                if statement.op == Op::Break {
                    path.broken = logic.or(leaving, path.broken);
                }
                self.follow(path);
            }
            Op::Return => {
                let returning = logic.and(here, condition);
                self.flow.end(returning);
            }
            Op::Debug(Debug::Assert | Debug::Require, _) => {
                let failing = logic.and_not(here, condition);
                self.flow.end(failing);
            }
            Op::Instruction { .. }
            | one_value!()
            | Op::ThreadExtent(_)
            | Op::ThreadLoop(_)
            | Op::VirtualThread
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(Debug::Printf, _)
            | Op::AssumeDefined => {}
        }
    }
}
