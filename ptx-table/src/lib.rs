//! The PTX instruction set as data.
//!
//! An [`Entry`] is one heading of the manual: its modifier slots, the rules between them, its
//! operand shapes, its effect, and where it runs. Filling the slots legally gives a [`Form`], and
//! matching operands against a form picks one of its [`Signature`]s.
//!
//! ```
//! use ptx_table::{Form, Target};
//!
//! let form = Form::parse("shfl.sync.b32.bfly")?;
//! assert_eq!(form.opcode(), "shfl.sync.bfly.b32");
//! assert!(form.availability().targets().contains(Target::Sm90a));
//! # Ok::<(), ptx_table::SpellingError>(())
//! ```

mod entry;
mod form;
mod isa;
mod vocabulary;

pub use entry::*;
pub use form::*;
pub use isa::{Family, Table, table};
pub use vocabulary::*;
