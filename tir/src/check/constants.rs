//! Holds a function's constants to the rules of `ptx-program`, and to the two that only the IR has:
//! a loop's step is positive, and an index into a tile is in range.

use std::fmt::Display;

use ptx_program::constants::{self, Constants, Mistake};
use ptx_program::flow::Rigor;
use ptx_program::{Body, Step, VariableId};

use super::Report;
use crate::FindingKind;
use crate::ir::*;

/// Says that an index is out of range; `what` names one of the `count` things.
pub(crate) fn no_such(what: &str, index: u64, count: impl Display) -> String {
    format!("there is no {what} {index} among {count}")
}

struct Walk<'a, 'm> {
    report: &'a mut Report<'m>,
    function: &'a Function,
    constants: Constants<'a>,
    /// The size of the dynamic shared memory, if it is a constant.
    dynamic_bytes: Option<u32>,
}

/// `reached` says of each statement whether any thread may run it.
pub(super) fn constants(report: &mut Report, function: &Function, body: &Body, reached: &[bool]) {
    let constants = Constants::new(body, Rigor::Strict);
    let dynamic_bytes = function.kernel.and_then(|attributes| attributes.shared_bytes);
    let mut walk = Walk { report, function, constants, dynamic_bytes };
    for (at, step) in body.steps.iter().enumerate() {
        if reached[at] {
            walk.check(at, step);
        }
        walk.constants.learn(step);
        if walk.stray_index(at).is_some() {
            let pointers = function.writes(&function.statements[at]);
            pointers.for_each(|pointer| walk.constants.forbid(pointer, at));
        }
    }
}

impl Walk<'_, '_> {
    fn check(&mut self, at: usize, step: &Step) {
        let statement = &self.function.statements[at];
        let operands = self.function.operands(statement);
        if let (Op::DeviceEntry(_), [.., bytes]) = (statement.op, operands) {
            self.dynamic_bytes = bytes.bits().map(|it| it as u32);
        }
        if let Op::For(_) = statement.op {
            self.loop_step(statement, step);
        }
        // A register's index is a mistake only once it is used, since the use may be guarded.
        if let (Op::Confine(_), [_, _, Operand::Integer(_), _]) = (statement.op, operands) {
            self.index(at);
        }
        let mut mistakes = Vec::new();
        let arrays = |id| array(self.function, id, self.dynamic_bytes);
        self.constants.check(step, arrays, |mistake| mistakes.push(mistake));
        for mistake in mistakes {
            match mistake {
                Mistake::Broken(rule, why) => {
                    self.report.add(super::kind_of(rule), statement.site, why)
                }
                Mistake::Forbidden(at) => self.index(at),
            }
        }
    }

    fn loop_step(&mut self, statement: &Statement, step: &Step) {
        let ty = self.function.common_type(self.function.operands(statement));
        let bits = step.operands.last().and_then(|operand| self.constants.value(operand));
        if let Some(value @ ..=0) = ty.zip(bits).map(|(ty, bits)| to_integer(ty, bits)) {
            let message = format!("a loop's step must be positive, not {value}");
            let finding = self.report.finding(FindingKind::Range, statement.site, message);
            let help = "count up, and subtract the variable from the start";
            self.report.findings.push(finding.help(help));
        }
    }

    /// What is wrong, if the statement at `at` confines a pointer whose index is out of range.
    #[inline]
    fn stray_index(&self, at: usize) -> Option<String> {
        let statement = &self.function.statements[at];
        let (Op::Confine(what), &[_, _, index, count]) =
            (statement.op, self.function.operands(statement))
        else {
            return None;
        };
        let index = self.constants.value(&index.into())?;
        let count = count.bits().filter(|&count| index >= count)?;
        Some(no_such(&self.function.texts[what.index()], index, count))
    }

    fn index(&mut self, at: usize) {
        if let Some(message) = self.stray_index(at) {
            self.report.add(FindingKind::Range, self.function.statements[at].site, message);
        }
    }
}

fn array(function: &Function, id: VariableId, dynamic_bytes: Option<u32>) -> constants::Array<'_> {
    let array = &function.arrays[id.index()];
    let part = array.part.clone().or(dynamic_bytes.map(|bytes| 0..bytes));
    let part = part.filter(|_| array.length.is_none());
    constants::Array {
        name: &array.name,
        space: array.space,
        align: array.align,
        start: part.as_ref().map_or(0, |part| part.start.into()),
        bytes: array.bytes().or(part.map(|part| part.len() as u64)),
    }
}
