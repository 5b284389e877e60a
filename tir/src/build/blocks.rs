//! The blocks that are open while a function is written.

use std::ops::Range;

use super::Kernel;
use super::kernel::Draft;
use super::register::{Handle, Source};
use crate::ir::{Op, Register, Site};
use crate::{Finding, FindingKind};

/// Who wrote a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Author,
    /// The library routine of this name, which may run the author's closure inside.
    Library(&'static str),
}

pub(super) struct OpenBlock {
    pub op: Op,
    owner: Owner,
    /// Its place in [`Draft::loops`], if it repeats.
    loop_index: Option<usize>,
}

/// A block whose body Rust runs once, and the kernel many times.
pub(super) struct LoopBody {
    pub owner: Owner,
    /// The registers that were made while it was open.
    pub registers: Range<Register>,
}

pub(super) fn repeats(op: Op) -> bool {
    op.is_loop() || op == Op::VirtualThread
}

pub(super) const SET_HELP: &str =
    "Rust's `=` only renames; write the register with `x.set(…)`, or with `+=` and the like";

impl Draft {
    fn next_register(&self) -> Register {
        Register(self.function.registers.len() as u32)
    }

    /// Notes that the last statement opened a block.
    fn enter(&mut self, op: Op, owner: Owner) {
        let loop_index = repeats(op).then(|| {
            let registers = self.next_register()..self.next_register();
            self.loops.push(LoopBody { owner, registers });
            self.loops.len() - 1
        });
        self.open.push(OpenBlock { op, owner, loop_index });
    }
}

impl Kernel {
    /// Appends a statement that has no operand.
    #[track_caller]
    pub(crate) fn mark(&self, op: Op, condition: Option<(Handle, bool)>) {
        let site = Site::caller();
        let mut draft = self.draft();
        let guard = condition.map(|condition| draft.guard(condition, site));
        draft.function.push(op, guard, &[], site);
    }

    #[track_caller]
    pub(crate) fn open(&self, op: Op, operands: &[Source], owner: Owner) {
        let mut draft = self.draft();
        draft.push_all(op, operands.to_vec(), Site::caller());
        draft.enter(op, owner);
    }

    #[track_caller]
    pub(crate) fn open_if(&self, condition: (Handle, bool)) {
        self.mark(Op::If, Some(condition));
        self.draft().enter(Op::If, Owner::Author);
    }

    #[track_caller]
    pub(crate) fn close(&self) {
        self.mark(Op::End, None);
        let mut draft = self.draft();
        if let Some(index) = draft.open.pop().and_then(|block| block.loop_index) {
            draft.loops[index].registers.end = draft.next_register();
        }
    }

    /// Runs the author's `body`. One that captures variables and yet writes no statement has most
    /// likely assigned to them, as `|| x = y` does.
    #[track_caller]
    pub(super) fn body(&self, captures: bool, body: impl FnOnce()) {
        let before = self.draft().function.statements.len();
        body();
        let mut draft = self.draft();
        if captures && draft.function.statements.len() == before {
            let message = "this body writes no statement, so it does nothing when the kernel runs";
            let finding = Finding::new(FindingKind::Assignment, Site::caller().locate(""), message);
            draft.findings.push(finding.help(SET_HELP).into_warning());
        }
    }

    /// The author's `break` or `continue`, which must not end up in a loop of the library's.
    #[track_caller]
    pub(super) fn leave(&self, op: Op, condition: Option<(Handle, bool)>) {
        let innermost =
            self.draft().open.iter().rfind(|block| block.op.is_loop()).map(|it| it.owner);
        let Some(Owner::Library(routine)) = innermost else { return self.mark(op, condition) };
        let message = format!("`break_` and `continue_` cannot leave the closure of {routine}");
        let finding = Finding::new(FindingKind::Structure, Site::caller().locate(""), message);
        let help = "set a predicate in the closure, and leave the loop after the call";
        self.draft().findings.push(finding.help(help));
    }
}
