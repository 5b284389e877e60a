//! The machinery behind the builders: a small evaluator that runs in the trait solver.
//!
//! Generated code describes an entry's rules and operand shapes as types (`term`). The impls
//! here judge a call against them (`judge`) and turn a refusal into a sentence (`verdict`).
//! Trait bounds are used because `cargo check` does not evaluate generic constants.

mod chain;
mod judge;
mod term;
mod verdict;

pub use std::marker::PhantomData;

pub use chain::Chain;
pub use judge::*;
pub use ptx_table::Modifier;
pub use term::*;
pub use verdict::*;
