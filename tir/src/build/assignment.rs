//! Finds Rust's `=` in the body of a loop, where the author meant to write a register.
//!
//! In `k.for_(0..10, |i| s = s + i)` Rust runs the closure once. The sum goes to a new register,
//! which `s` names from then on, and every turn adds to the first `s` again. What shows in the IR is
//! a *result*: a register made in the loop from an *origin* of its type outside, and then read after
//! the loop, or never.
//!
//! A correct program can show the same, as `last = Some(base + i)` does. So it is a warning, and an
//! error only with the further evidence that [`Search::is_certain`] lists.

use std::cell::Cell;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::blocks::{LoopBody, Owner, SET_HELP, repeats};
use crate::ir::*;
use crate::{Finding, FindingKind};

/// How many registers may be followed back in all, for each statement. It keeps the search linear.
const STEPS_PER_STATEMENT: usize = 64;

/// `bodies` has an item for each loop of `function`, in order.
pub(super) fn find(function: &Function, bodies: &[LoopBody]) -> Vec<Finding> {
    if bodies.is_empty() {
        return Vec::new();
    }
    let search = Search::new(function);
    let ends = function.block_ends();
    let mut bodies = bodies.iter();
    let mut open: Vec<Loop> = Vec::new();
    let mut findings = Vec::new();
    for (at, statement) in function.statements.iter().enumerate() {
        open.pop_if(|it| it.statements.end == at);
        if let Some(it) = open.last().filter(|it| it.is_suspect) {
            let made_here = function.writes(statement).filter(|&register| {
                it.registers.contains(&register) && search.uses.writes(register)[0] == at
            });
            findings.extend(made_here.filter_map(|result| search.result(it, result)).take(1));
        }
        if repeats(statement.op)
            && let Some(LoopBody { owner, registers }) = bodies.next()
        {
            let operands = function.operands(statement);
            let turns = function.common_type(operands).and_then(|ty| trip_count(ty, operands));
            let it = Loop {
                statements: at..ends[at],
                registers: registers.clone(),
                variable: function.writes(statement).next(),
                is_suspect: *owner == Owner::Author && turns.is_none_or(|turns| turns > 1),
            };
            findings.extend(search.variable(&it));
            open.push(it);
        }
    }
    findings
}

struct Loop {
    /// From its opening up to its `End`.
    statements: Range<usize>,
    registers: Range<Register>,
    variable: Option<Register>,
    /// Whether it is the author's, and may take several turns.
    is_suspect: bool,
}

/// What a result is made from, within its loop.
#[derive(Default)]
struct Ancestry {
    /// The registers of its type from outside the loop.
    origins: Vec<Register>,
    /// Whether anything but copies made it.
    computes: bool,
    /// Whether it can differ from turn to turn.
    varies: bool,
}

struct Search<'a> {
    function: &'a Function,
    uses: Uses,
    /// The types of the variables that are never read. Such a one is what `=` replaced, if any is.
    unread: Vec<ValueType>,
    steps_left: Cell<usize>,
}

impl<'a> Search<'a> {
    fn new(function: &'a Function) -> Self {
        let steps_left = Cell::new(STEPS_PER_STATEMENT * function.statements.len());
        let mut search =
            Self { function, uses: Uses::new(function), unread: Vec::new(), steps_left };
        for (register, &ty) in (0..).map(Register).zip(&function.registers) {
            let is_unread = search.uses.reads(register).is_empty() && search.is_idle(register);
            if is_unread && !search.unread.contains(&ty) {
                search.unread.push(ty);
            }
        }
        search
    }

    /// Whether it was made by `k.var`, and yet is never written again.
    fn is_idle(&self, register: Register) -> bool {
        let &[at] = self.uses.writes(register) else { return false };
        let statement = &self.function.statements[at];
        let same_type = |source| self.function.type_of(source) == self.function.type_of(register);
        statement.op == Op::Compute(ScalarOp::Copy)
            && self.function.operands(statement)[1].register().is_none_or(same_type)
    }

    fn first_read_after(&self, register: Register, at: usize) -> Option<usize> {
        self.uses.first_read_in(register, at + 1..usize::MAX)
    }

    fn place(&self, at: usize) -> crate::Location {
        self.function.statements[at].site.locate("")
    }

    /// `last = i` leaves the variable itself outside, where it has stepped once more.
    fn variable(&self, it: &Loop) -> Option<Finding> {
        let read = self.first_read_after(it.variable?, it.statements.end)?;
        let message = "a loop's variable is read after the loop, where it is past its last turn";
        let finding = Finding::new(FindingKind::Assignment, self.place(read), message);
        let finding = finding.related(self.place(it.statements.start), "it is this loop's");
        Some(finding.help(SET_HELP).into_warning())
    }

    fn result(&self, it: &Loop, result: Register) -> Option<Finding> {
        let at = self.uses.writes(result)[0];
        let later_read = self.first_read_after(result, it.statements.end);
        // The library hands out copies, of which the author need not use all.
        let is_operator = matches!(
            self.function.statements[at].op,
            Op::Compute(op) if !matches!(op, ScalarOp::Copy | ScalarOp::Cast)
        );
        if later_read.is_none() && !(is_operator && self.uses.reads(result).is_empty()) {
            return None;
        }
        if later_read.is_none() && !self.looks_like_update(it, result) {
            return None;
        }
        let ancestry = self.ancestry(it, result, |op| !op.opens_block());
        if ancestry.origins.is_empty() || !ancestry.computes {
            return None;
        }
        // A walk that starts afresh on each turn, and is unrolled in Rust, ends on an unused step.
        let walked = self
            .function
            .operands(&self.function.statements[at])
            .get(1)
            .and_then(|it| it.register());
        let ends_walk = walked
            .is_some_and(|from| it.registers.contains(&from) && self.uses.reads(from).len() > 1);
        if later_read.is_none() && ends_walk && ancestry.varies {
            return None;
        }
        let fate = if later_read.is_some() { "is read after the loop" } else { "is never read" };
        let message = format!(
            "this result {fate}, and no turn of the loop sees what the one before computed"
        );
        let mut finding = Finding::new(FindingKind::Assignment, self.place(at), message);
        if let Some(read) = later_read {
            finding = finding.related(self.place(read), "it is read here");
        }
        finding = finding.help(SET_HELP);
        if self.is_certain(it, result) {
            return Some(finding);
        }
        let if_meant = match later_read {
            Some(_) => "if the last turn's value is meant, `set` a register from outside the loop",
            None => "if the result is not needed, do not compute it",
        };
        Some(finding.help(if_meant).into_warning())
    }

    /// Whether an origin is an operand of the result, or begins its expression, as in `x * 2 + 1`.
    /// An unused result of any other shape is only something that the author had no need of.
    fn looks_like_update(&self, it: &Loop, result: Register) -> bool {
        let sources = |register: Register| {
            let write =
                self.uses.writes(register).first().filter(|_| it.registers.contains(&register));
            write.into_iter().flat_map(|&at| self.function.reads(&self.function.statements[at]))
        };
        let first_operands = std::iter::successors(Some(result), |&register| {
            sources(register).next().filter(|&source| source < register)
        });
        let mut candidates = sources(result).chain(first_operands.take(STEPS_PER_STATEMENT));
        candidates.any(|register| self.is_origin(it, register, result))
    }

    fn is_origin(&self, it: &Loop, register: Register, result: Register) -> bool {
        register < it.registers.start
            && Some(register) != it.variable
            && self.function.type_of(register) == self.function.type_of(result)
    }

    /// Whether no correct program would look so. Operators make the result from an origin that is
    /// not read again, as if its name had gone to the result, and one of these holds:
    ///
    /// - The result is read after the loop, and the origin is a `k.var` that nothing writes.
    /// - The result is read after the loop, and is a pointer that is the same on every turn.
    /// - The result is a step from an origin that the loop has used, such as `p + 1`. It is never
    ///   read, and either ends the body or is a step from such a `k.var`.
    fn is_certain(&self, it: &Loop, result: Register) -> bool {
        let ancestry = self.ancestry(it, result, |op| matches!(op, Op::Compute(_)));
        let at = self.uses.writes(result)[0];
        let statement = &self.function.statements[at];
        let is_read = !self.uses.reads(result).is_empty();
        let is_step =
            matches!(statement.op, Op::Compute(ScalarOp::Add | ScalarOp::Sub | ScalarOp::Index));
        let is_evidence = |&origin: &Register| {
            if is_read {
                let has_rival = self.unread.contains(&self.function.type_of(result));
                let is_pointer = matches!(self.function.type_of(result), ValueType::Pointer(..));
                return !has_rival && (self.is_idle(origin) || (is_pointer && !ancestry.varies));
            }
            is_step
                && self.function.operands(statement)[1] == origin.into()
                && self.uses.first_read_in(origin, it.statements.start + 1..at).is_some()
                && (at + 1 == it.statements.end || self.is_idle(origin))
        };
        let is_dropped = |origin: &&Register| {
            self.first_read_after(**origin, at).is_none()
                && self.uses.first_write_in(**origin, it.statements.clone()).is_none()
        };
        ancestry.origins.iter().filter(is_dropped).any(is_evidence)
    }

    /// Follows `result` back through the statements that `follows` picks.
    fn ancestry(&self, it: &Loop, result: Register, follows: fn(Op) -> bool) -> Ancestry {
        let mut ancestry = Ancestry::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![result];
        while let Some(register) = pending.pop() {
            let Some(left) = self.steps_left.get().checked_sub(1) else {
                return Ancestry::default();
            };
            self.steps_left.set(left);
            if !seen.insert(register) {
                continue;
            }
            let write = self.uses.first_write_in(register, it.statements.clone());
            if write.is_none() || register < it.registers.start {
                ancestry.varies |= write.is_some();
                ancestry.origins.extend(self.is_origin(it, register, result).then_some(register));
                continue;
            }
            let writes = self.uses.writes(register);
            for &at in writes.iter().take_while(|&&at| at < it.statements.end) {
                let statement = &self.function.statements[at];
                ancestry.computes |= statement.op != Op::Compute(ScalarOp::Copy);
                ancestry.varies |= !follows(statement.op) || writes.len() > 1;
                if follows(statement.op) {
                    pending.extend(self.function.reads(statement));
                }
            }
        }
        ancestry
    }
}
