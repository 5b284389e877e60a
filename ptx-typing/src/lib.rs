//! A small evaluator that runs in the trait solver, for `ptx-stubs` and `ptx-asm`.
//!
//! Generated code describes rules and operand shapes as types (`term`). The impls here judge
//! operands against them (`judge`), turn a refusal into a sentence (`verdict`), and put that
//! sentence under the operand at fault (`report`). Trait bounds are used because `cargo check` does
//! not evaluate generic constants.
//!
//! Nothing here is for use outside those two crates.

#![no_std]
#![expect(missing_docs, reason = "only generated code names these items")]

mod judge;
mod report;
mod term;
mod verdict;

pub use judge::*;
pub use report::*;
pub use term::*;
pub use verdict::*;

ptx_macros::wants!();
