//! What a library of kernel pieces needs beyond what a kernel's author does.

use ptx_stubs::Data;

use super::register::Source;
use super::{Kernel, Value};
use crate::FindingKind;
use crate::ir::{Axis, LAUNCH_OPERANDS, Op, Operand, ScopeTracker, Site};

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

    /// Where the operands of the open `device_entry` start in the arena.
    fn open_launch(&self) -> Option<usize> {
        let statements = &self.draft().function.statements;
        let at = statements.iter().rposition(|it| matches!(it.op, Op::DeviceEntry(_)))?;
        let mut tracker = ScopeTracker::default();
        let is_open = statements[at..].iter().all(|it| tracker.step(it.op) && tracker.is_open());
        is_open.then_some(statements[at].start as usize)
    }

    /// The threads in a block of the open `device_entry`, if they are a constant.
    pub(crate) fn block_threads(&self) -> Option<u64> {
        let first = self.open_launch()? + Axis::ThreadX as usize;
        let extents = &self.draft().function.arena[first..first + 3];
        extents.iter().try_fold(1_u64, |all, one| Some(all.saturating_mul(one.bits()?)))
    }

    /// Grows the dynamic shared memory of the open `device_entry`, and returns where the new bytes
    /// start in it. `None` if there is no such scope, or if the host computes its size.
    pub(crate) fn grow_dynamic_shared(&self, bytes: u64, align: u32) -> Option<u32> {
        let at = self.open_launch()? + LAUNCH_OPERANDS - 1;
        let size = &mut self.draft().function.arena[at];
        // No target has this much, so a saturated size is refused with the kernel.
        let saturated = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        let start = size.bits()?.next_multiple_of(align.into());
        *size = Operand::Integer(saturated(start.saturating_add(bytes)).into());
        Some(saturated(start))
    }
}

/// The bits of `value`, unless it is a register.
pub(crate) fn constant<T: Data>(value: impl Value<T>) -> Option<u64> {
    match value.source() {
        Source::Constant(_, bits) => Some(bits),
        Source::Register(..) | Source::Negated(_) => None,
    }
}
