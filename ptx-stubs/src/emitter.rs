//! Where builders send their instructions.

use ptx_table::Spelling;

use crate::Lower;

/// Takes instructions: a kernel, or a kernel under a guard.
#[diagnostic::on_unimplemented(
    message = "an instruction is emitted into `&Kernel` or `kernel.when(p)`, not `{Self}`"
)]
pub trait Emitter {
    /// One of the types in [`mode`].
    type Mode;

    /// Adds one instruction, or records why it cannot be added.
    #[doc(hidden)]
    #[track_caller]
    fn emit(self, spelling: &Spelling, operands: &dyn Lower);
}

/// Whether an [`Emitter`] asks for `preserve_dst`.
pub mod mode {
    /// Where a guard is false, destinations are undefined.
    #[derive(Clone, Copy, Debug)]
    pub enum Plain {}

    /// Where the guard is false, destinations keep their old values.
    #[derive(Clone, Copy, Debug)]
    pub enum Preserving {}

    /// `preserve_dst` with no guard, which no instruction allows.
    #[derive(Clone, Copy, Debug)]
    #[doc(hidden)]
    pub enum PreservingUnguarded {}
}
