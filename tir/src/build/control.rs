//! Branches, loops and returns.

use std::marker::PhantomData;

use super::blocks::Owner;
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

/// Whether a closure holds any variable from outside.
fn captures<F>(closure: &F) -> bool {
    size_of_val(closure) > 0
}

impl Kernel {
    /// Runs what `then` writes where `condition` holds.
    #[track_caller]
    pub fn if_(&self, condition: impl Predicate, then: impl FnOnce()) {
        self.open_if(condition.parts());
        self.body(captures(&then), then);
        self.close();
    }

    /// Runs what `then` writes where `condition` holds, and what `otherwise` writes elsewhere.
    #[track_caller]
    pub fn if_else(
        &self,
        condition: impl Predicate,
        then: impl FnOnce(),
        otherwise: impl FnOnce(),
    ) {
        self.open_if(condition.parts());
        self.body(captures(&then), then);
        self.mark(Op::Else, None);
        self.body(captures(&otherwise), otherwise);
        self.close();
    }

    /// A counted loop. A register that gives its end or its step is read again on every turn, and
    /// `body` may write the variable. The loop also ends where the variable would wrap.
    #[track_caller]
    pub fn for_<T: Integer>(&self, range: impl Into<LoopRange<T>>, body: impl FnOnce(Reg<T>)) {
        let variable = self.open_for(range.into(), Owner::Author);
        self.body(captures(&body), || body(variable));
        self.close();
    }

    /// Opens a counted loop, and returns its variable.
    #[track_caller]
    pub(crate) fn open_for<T: Integer>(&self, range: LoopRange<T>, owner: Owner) -> Reg<T> {
        let LoopRange { start, end, step, unroll, ty: _ } = range;
        let variable = self.reg::<T>();
        self.open(Op::For(unroll), &[variable.as_source(), start, end, step], owner);
        variable
    }

    /// Repeats `body` for as long as `condition`, computed anew before each turn, holds.
    #[track_caller]
    pub fn while_<P: Predicate>(&self, condition: impl FnOnce() -> P, body: impl FnOnce()) {
        self.open(Op::Loop, &[], Owner::Author);
        let (handle, negated) = condition().parts();
        self.mark(Op::Break, Some((handle, !negated)));
        self.body(captures(&body), body);
        self.close();
    }

    /// Repeats `body` until it breaks or returns.
    #[track_caller]
    pub fn loop_(&self, body: impl FnOnce()) {
        self.open(Op::Loop, &[], Owner::Author);
        self.body(captures(&body), body);
        self.close();
    }

    /// Leaves the innermost loop.
    #[track_caller]
    pub fn break_(&self) {
        self.leave(Op::Break, None);
    }

    /// Leaves the innermost loop where `condition` holds.
    #[track_caller]
    pub fn break_if(&self, condition: impl Predicate) {
        self.leave(Op::Break, Some(condition.parts()));
    }

    /// Goes on to the innermost loop's next turn.
    #[track_caller]
    pub fn continue_(&self) {
        self.leave(Op::Continue, None);
    }

    /// Returns `results` from the function. In GPU scope it takes `()`, and ends the thread, or
    /// the innermost [virtual thread](Self::virtual_thread).
    #[track_caller]
    pub fn return_(&self, results: impl Variables) {
        self.draft().push_all(Op::Return, sources(results), Site::caller());
    }
}
