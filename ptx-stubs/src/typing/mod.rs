//! The machinery behind the builders and `ptx!`. The evaluator itself is `ptx-typing`.

mod builder;
mod chain;
pub mod statement;

pub use builder::*;
pub use chain::Chain;
pub use ptx_table::Modifier;
pub use ptx_typing::*;

pub use std::marker::PhantomData;
