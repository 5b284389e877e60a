//! Where warnings go: to standard error, unless the caller takes them.

use std::cell::RefCell;

use crate::Finding;

thread_local! {
    /// The warnings of the innermost [`take_warnings`], if one is running.
    static TAKEN: RefCell<Option<Vec<Finding>>> = const { RefCell::new(None) };
}

/// Runs `body`, and returns with its result the warnings that tir issued on this thread meanwhile.
/// They are then not printed to standard error, where they otherwise go.
///
/// ```
/// # use tir::prelude::*;
/// let module = Module::build("early", |k| k.device_entry(Launch::new(1, 1).programmatic(), || {}))?;
/// let (compiled, warnings) = tir::take_warnings(|| module.compile(Target::Sm90));
/// for warning in warnings {
///     println!("{:?}: {}", warning.kind, warning.message);
/// }
/// # compiled?;
/// # Ok::<(), tir::Error>(())
/// ```
pub fn take_warnings<R>(body: impl FnOnce() -> R) -> (R, Vec<Finding>) {
    /// Gives the outer caller its list back, after a panic too.
    struct Outer(Option<Vec<Finding>>);
    impl Drop for Outer {
        fn drop(&mut self) {
            TAKEN.set(self.0.take());
        }
    }
    let _outer = Outer(TAKEN.replace(Some(Vec::new())));
    let result = body();
    (result, TAKEN.take().unwrap_or_default())
}

/// Issues `finding` as a warning.
pub(crate) fn warn(finding: Finding) {
    let warning = finding.into_warning();
    TAKEN.with_borrow_mut(|taken| match taken {
        Some(taken) => taken.push(warning),
        None => eprintln!("{warning}\n"),
    });
}
