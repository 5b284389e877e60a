//! Reads PTX text into a [`Module`] whose statements are forms of the table.
//!
//! There is no grammar per instruction: operands are read as a flat list and matched against the
//! signatures that [`ptx_table`] gives for the opcode. Reading goes on after an error, and takes
//! time and memory in proportion to the text, within limits far above what compilers write.
//!
//! [`read`] finds what is wrong on every target. [`Module::check`] adds what depends on the target,
//! on `.version`, or on a whole kernel. [`check`] does both, and reports all that they find;
//! [`verdict`] reports the same, and says where a module with no error runs. [`Module::warnings`]
//! finds the mistakes that ptxas accepts.
//!
//! ```
//! use ptx_table::Target;
//!
//! let text = "
//!     .version 8.0
//!     .target sm_90
//!     .address_size 64
//!     .visible .entry rank() {
//!         .reg .b32 %r<2>;
//!         mov.u32 %r1, %cluster_ctarank;
//!     }";
//! let module = ptx_read::read(text)?;
//! assert_eq!(module.availability().to_string(), "sm_90 and later, from PTX 7.8");
//!
//! let errors = module.check(Target::Sm80).unwrap_err();
//! assert_eq!(errors.diagnostics()[0].span.line, 7);
//! # Ok::<(), ptx_read::Errors>(())
//! ```

mod decode;
#[doc(hidden)]
pub mod limits;
mod parse;

#[doc(hidden)]
pub use decode::{DecodeError, decode};
// What a module holds changes with the simulator's and the checks' needs, and is not promised.
#[doc(hidden)]
pub use ptx_program::{
    Call, Callee, Constant, Function, FunctionId, FunctionKind, Guard, Linkage, Location, Opaque,
    Operand, Operation, Parameter, Register, RegisterId, Relocation, Statement, Symbol, Term,
    Tuning, Variable, VariableId,
};
pub use ptx_program::{Diagnostic, Errors, Module, Span};
use ptx_table::{Availability, Target};

/// Reads a module.
pub fn read(text: &str) -> Result<Module, Errors> {
    let (module, found) = parse::module(text);
    Errors::unless_empty(found).map(|()| module)
}

/// Reads a module and checks it for `target`, or else for its own `.target`.
///
/// The statements that could be read are checked even if others could not.
pub fn check(text: &str, target: Option<Target>) -> Result<Module, Errors> {
    let (module, found) = examine(text, target);
    Errors::unless_empty(found).map(|()| module)
}

/// As much of the module as could be read, and the errors that [`check`] gives.
#[doc(hidden)]
pub fn examine(text: &str, target: Option<Target>) -> (Module, Vec<Diagnostic>) {
    let (module, mut found) = parse::module(text);
    let stated = module.target_directive.map(|_| module.target);
    if let Some(target) = target.or(stated) {
        found.extend(module.examine(target).errors);
    }
    Diagnostic::sort(&mut found);
    (module, found)
}

/// What [`verdict`] says of a module with no error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The target that it was checked for.
    pub target: Target,
    /// Its [`Module::availability`].
    pub availability: Availability,
}

/// Finds the same errors as [`check`], and otherwise says where the module runs.
pub fn verdict(text: &str, target: Option<Target>) -> Result<Verdict, Errors> {
    let module = check(text, target)?;
    Ok(Verdict { target: target.unwrap_or(module.target), availability: module.availability() })
}
