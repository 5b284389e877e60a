//! What a library of kernel pieces needs beyond what a kernel's author does.

use ptx_stubs::{Data, StateSpace};

use super::register::Source;
use super::{Kernel, Ptr, Reg, Value, Variable};
use crate::FindingKind;
use crate::check::no_such;
use crate::ir::{Op, Site};

impl Kernel {
    /// Attributes what `body` writes, and its mistakes, to the caller's line. `#[track_caller]`
    /// does not reach into closures, so a library function with control flow wraps it in this.
    #[track_caller]
    pub fn attributed<R>(&self, body: impl FnOnce() -> R) -> R {
        let site = Site::caller();
        let (statements, findings) = {
            let draft = self.draft();
            (draft.function.statements.len(), draft.findings.len())
        };
        let result = body();
        let mut draft = self.draft();
        for statement in &mut draft.function.statements[statements..] {
            statement.site = site;
        }
        for finding in &mut draft.findings[findings..] {
            finding.location = Some(site.locate(""));
        }
        result
    }

    /// Reports `message` as a value out of range unless `holds`, which it returns.
    #[track_caller]
    pub(crate) fn ensure(&self, holds: bool, message: std::fmt::Arguments) -> bool {
        if !holds {
            self.report(FindingKind::Range, message);
        }
        holds
    }

    /// `pointer`, which is where number `index` of `count` things is; `what` names one of them.
    #[track_caller]
    pub(crate) fn confine<T: Data, S: StateSpace>(
        &self,
        pointer: Ptr<T, S>,
        what: &str,
        index: impl Value<u32>,
        count: u32,
    ) -> Ptr<T, S> {
        // Only the checks can tell whether a conditional one is ever reached.
        let is_conditional = self.draft().open.iter().any(|block| block.op == Op::If);
        if let Some(index) = constant(index).filter(|_| !is_conditional)
            && !self.ensure(index < count.into(), format_args!("{}", no_such(what, index, count)))
        {
            return pointer;
        }
        let confined: Ptr<T, S> = self.declare();
        let op = Op::Confine(self.draft().function.add_text(what.to_owned()));
        let operands = [confined.as_source(), pointer.as_source(), index.source(), count.source()];
        self.draft().push(op, operands, Site::caller());
        confined
    }

    /// Whether the target's number is at least `number`. An `if_else` on it is decided by compiling,
    /// so each branch needs only its own targets.
    #[track_caller]
    pub(crate) fn target_from(&self, number: u16) -> Reg<bool> {
        let result = self.reg::<bool>();
        self.draft().push(Op::TargetFrom(number), [result.as_source()], Site::caller());
        result
    }
}

/// The bits of `value`, unless it is a register.
pub(crate) fn constant<T: Data>(value: impl Value<T>) -> Option<u64> {
    match value.source() {
        Source::Constant(_, bits) => Some(bits),
        Source::Register(..) | Source::Negated(_) => None,
    }
}
