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
    #[track_caller]
    fn emit(self, spelling: &Spelling, operands: &dyn Lower);
}

/// Whether an [`Emitter`] asks for `preserve_dst`.
pub mod mode {
    /// It does not.
    #[derive(Clone, Copy, Debug)]
    pub enum Plain {}

    /// It does, under a guard.
    #[derive(Clone, Copy, Debug)]
    pub enum Preserving {}

    /// It does, with no guard, which no instruction allows.
    #[derive(Clone, Copy, Debug)]
    pub enum PreservingUnguarded {}
}
