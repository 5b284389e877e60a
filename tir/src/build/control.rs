//! Branches, loops and returns.

use std::marker::PhantomData;

use super::register::Source;
use super::values::sources;
use super::{Integer, Kernel, Predicate, Reg, Value, Variable, Variables};
use crate::ir::{Op, Site, Unroll};

/// The turns of a counted loop. Make one with [`range`], or from `a..b`.
#[derive(Clone, Copy, Debug)]
pub struct LoopRange<T> {
    pub(super) start: Source,
    pub(super) end: Source,
    step: Source,
    unroll: Unroll,
    ty: PhantomData<T>,
}

/// From `start` up to but not including `end`; either may be a register.
pub fn range<T: Integer>(start: impl Value<T>, end: impl Value<T>) -> LoopRange<T> {
    LoopRange {
        start: start.source(),
        end: end.source(),
        step: T::ONE.source(),
        unroll: Unroll::Auto,
        ty: PhantomData,
    }
}

impl<T: Integer> LoopRange<T> {
    /// Goes up by `step`, which must be positive.
    #[must_use]
    pub fn step(self, step: impl Value<T>) -> Self {
        Self { step: step.source(), ..self }
    }

    /// Says how far to unroll the loop.
    #[must_use]
    pub fn unroll(self, unroll: Unroll) -> Self {
        Self { unroll, ..self }
    }
}

impl<T: Integer, V: Value<T>> From<std::ops::Range<V>> for LoopRange<T> {
    fn from(bounds: std::ops::Range<V>) -> Self {
        range(bounds.start, bounds.end)
    }
}

impl Kernel {
    #[track_caller]
    pub(crate) fn mark(&self, op: Op) {
        self.draft().push(op, [], Site::caller());
    }

    #[track_caller]
    pub(crate) fn mark_if(&self, op: Op, (handle, negated): (super::register::Handle, bool)) {
        let (mut draft, site) = (self.draft(), Site::caller());
        let guard = draft.guard((handle, negated), site);
        draft.function.push(op, Some(guard), &[], site);
    }

    /// Runs what `then` writes where `condition` holds.
    #[track_caller]
    pub fn if_(&self, condition: impl Predicate, then: impl FnOnce()) {
        self.mark_if(Op::If, condition.parts());
        then();
        self.mark(Op::End);
    }

    /// Runs what `then` writes where `condition` holds, and what `otherwise` writes elsewhere.
    #[track_caller]
    pub fn if_else(
        &self,
        condition: impl Predicate,
        then: impl FnOnce(),
        otherwise: impl FnOnce(),
    ) {
        self.mark_if(Op::If, condition.parts());
        then();
        self.mark(Op::Else);
        otherwise();
        self.mark(Op::End);
    }

    /// A counted loop. A register that gives its end or its step is read again on every turn.
    /// The variable wraps like any integer, so the end plus the step must fit its type.
    #[track_caller]
    pub fn for_<T: Integer>(&self, range: impl Into<LoopRange<T>>, body: impl FnOnce(Reg<T>)) {
        let (LoopRange { start, end, step, unroll, .. }, variable) =
            (range.into(), self.reg::<T>());
        self.draft().push(
            Op::For(unroll),
            [variable.as_source(), start, end, step],
            Site::caller(),
        );
        body(variable);
        self.mark(Op::End);
    }

    /// Repeats `body` for as long as `condition`, computed anew before each turn, holds.
    #[track_caller]
    pub fn while_<P: Predicate>(&self, condition: impl FnOnce() -> P, body: impl FnOnce()) {
        self.mark(Op::Loop);
        let (handle, negated) = condition().parts();
        self.mark_if(Op::Break, (handle, !negated));
        body();
        self.mark(Op::End);
    }

    /// Repeats `body` until it breaks or returns.
    #[track_caller]
    pub fn loop_(&self, body: impl FnOnce()) {
        self.mark(Op::Loop);
        body();
        self.mark(Op::End);
    }

    /// Leaves the innermost loop.
    #[track_caller]
    pub fn break_(&self) {
        self.mark(Op::Break);
    }

    /// Leaves the innermost loop where `condition` holds.
    #[track_caller]
    pub fn break_if(&self, condition: impl Predicate) {
        self.mark_if(Op::Break, condition.parts());
    }

    /// Goes on to the innermost loop's next turn.
    #[track_caller]
    pub fn continue_(&self) {
        self.mark(Op::Continue);
    }

    /// Returns `results` from the function. In GPU scope it takes `()`, and ends the thread.
    #[track_caller]
    pub fn return_(&self, results: impl Variables) {
        self.draft().push_all(Op::Return, sources(results), Site::caller());
    }
}
