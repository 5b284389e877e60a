//! Printing, assertions and preconditions.

use super::values::sources;
use super::{Kernel, Predicate, Variables};
use crate::ir::{Debug, Op, Site};

impl Kernel {
    fn with_text(&self, kind: Debug, text: &str) -> Op {
        Op::Debug(kind, self.draft().function.add_text(text.to_owned()))
    }

    /// Prints from the device, as C's `printf` does. Each conversion is checked against its
    /// argument: `%d`, `%u` or `%x` for up to 32 bits, `%lld` and the like for 64, `%f`, `%e` or
    /// `%g` for `f32` and `f64`, and `%p` for a 64-bit pointer.
    #[track_caller]
    pub fn printf(&self, format: &str, arguments: impl Variables) {
        let op = self.with_text(Debug::Printf, format);
        self.draft().push_all(op, sources(arguments), Site::caller());
    }

    /// Aborts with `message` and this line unless `condition` holds.
    #[track_caller]
    pub fn assert(&self, condition: impl Predicate, message: &str) {
        self.mark(self.with_text(Debug::Assert, message), Some(condition.parts()));
    }

    /// Declares a precondition in the host part: a call for which `condition` is false is refused
    /// with `message`.
    #[track_caller]
    pub fn require(&self, condition: impl Predicate, message: &str) {
        self.mark(self.with_text(Debug::Require, message), Some(condition.parts()));
    }
}
