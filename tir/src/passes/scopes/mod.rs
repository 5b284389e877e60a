//! Lowers `thread_extent`, `thread_loop` and `virtual_thread`, so that `device_entry` is the only
//! GPU scope left.
//!
//! A launch has one extent along each axis, and all of its threads run all of the kernel. The scopes
//! on an axis are therefore right only if:
//!
//! - they all have the launch's extent, in called functions too;
//! - none is inside another;
//! - what is outside them has no effect, or sees to it that only some threads have the effect.
//!
//! [`extents`] holds a kernel to that, from the [`summary`] of each function that it calls, and
//! works out its launch. [`lower`] then rewrites the statements.

mod exposure;
mod extents;
mod lower;
mod summary;

use crate::Finding;
use crate::check::call_graph;
use crate::ir::*;

/// Lowers the scopes of a bound module.
pub(crate) fn lower_scopes(module: &mut Module, findings: &mut Vec<Finding>) {
    let is_lowered = |op: Op| op.opens_gpu_scope() && !matches!(op, Op::DeviceEntry(_));
    let has_scopes = |function: &Function| function.statements.iter().any(|it| is_lowered(it.op));
    if !module.functions.iter().any(has_scopes) {
        return;
    }
    for function in module.functions.iter_mut().filter(|function| !function.is_device()) {
        add_entries(function);
    }
    let callees_first = call_graph(module).bottom_up();
    let summaries = summary::summarize(module, &callees_first, findings);
    // For each function, the axes along which its callers' launches are known only at run time.
    let mut unproven = vec![Axes::default(); module.functions.len()];
    let mut plan = |function: &Function| match function.is_device() {
        true => Vec::new(),
        false => extents::plan(module, function, &summaries, &mut unproven, findings),
    };
    let plans: Vec<_> = module.functions.iter().map(&mut plan).collect();
    for &caller in callees_first.iter().rev() {
        for (_, callee) in module.functions[caller].callees() {
            unproven[callee.index()] = unproven[callee.index()].with(unproven[caller]);
        }
    }
    for ((function, launches), unproven) in module.functions.iter_mut().zip(plans).zip(unproven) {
        lower::lower(function, launches, unproven);
    }
}

/// Puts each outermost scope that is not a `device_entry` into one of a single thread.
fn add_entries(function: &mut Function) {
    const ONE_THREAD: [i64; LAUNCH_OPERANDS] = [1, 1, 1, 1, 1, 1, 0];
    let mut tracker = ScopeTracker::default();
    let mut is_added = false;
    for statement in std::mem::take(&mut function.statements) {
        let Statement { op, site, .. } = statement;
        if !tracker.is_open() && op.opens_gpu_scope() && !matches!(op, Op::DeviceEntry(_)) {
            let entry = Op::DeviceEntry(function.add_attributes(Attributes::default()));
            function.push(entry, None, &ONE_THREAD.map(Operand::Integer), site);
            is_added = true;
        }
        tracker.step(op);
        function.statements.push(statement);
        if !tracker.is_open() && std::mem::take(&mut is_added) {
            function.push(Op::End, None, &[], site);
        }
    }
}

/// How many turns a scope has, or how many threads or blocks a launch has along an axis.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Constant(u32),
    /// From a start up to an end, of which one at least is a register.
    Between(Operand, Operand),
}

impl Extent {
    const ONE: Self = Self::Constant(1);

    fn between(start: Operand, end: Operand) -> Self {
        match start.bits().zip(end.bits()) {
            Some((start, end)) => Self::Constant(end.saturating_sub(start) as u32),
            None => Self::Between(start, end),
        }
    }

    fn up_to(end: Operand) -> Self {
        Self::between(Operand::Integer(0), end)
    }

    /// The axis and the extent of the scope that `statement` opens, if it is on an axis.
    fn of_scope(function: &Function, statement: &Statement) -> Option<(Axis, Self)> {
        match (statement.op, function.operands(statement)) {
            (Op::ThreadExtent(axis), &[_, end]) => Some((axis, Self::up_to(end))),
            (Op::ThreadLoop(axis), &[_, start, end]) => Some((axis, Self::between(start, end))),
            (
                Op::Instruction { .. }
                | Op::Call { .. }
                | Op::Launch(_)
                | Op::Debug(..)
                | Op::AssumeDefined
                | one_value!()
                | control_flow!()
                | gpu_scope!(),
                _,
            ) => None,
        }
    }

    fn constant(self) -> Option<u32> {
        if let Self::Constant(extent) = self { Some(extent) } else { None }
    }
}

/// A set of axes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Axes(u8);

impl Axes {
    const ALL: Self = Self(0b111_111);
    const THREADS: Self = Self(0b111 << Axis::ThreadX as u8);

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn of(axis: Axis) -> Self {
        Self(1 << axis as u8)
    }

    fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn has(self, axis: Axis) -> bool {
        self.0 & Self::of(axis).0 != 0
    }
}
