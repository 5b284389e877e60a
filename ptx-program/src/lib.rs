//! A PTX module in memory, and every rule about whole programs.
//!
//! The reader makes a [`Module`] from text, and tir's direct back end makes one from its IR. The
//! checks, the printer and the simulator take it, and none of them knows who made it.
//!
//! This crate is a part of `ptx-tir`. It promises only what `ptx-read` documents of it.

mod call_graph;
mod check;
pub mod constants;
mod control_flow;
mod diagnostic;
pub mod flow;
mod model;
mod print;
mod step;

pub use call_graph::CallGraph;
pub use check::{BlockShape, Examination, SHARED_MEMORY_STEPS};
pub use control_flow::{Block, ControlFlow, Visit};
pub use diagnostic::{Diagnostic, Errors, Rule};
pub use model::*;
pub use print::printable_path;
pub use step::{Action, Body, Step};
