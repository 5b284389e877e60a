//! Renders a form with its guard as one PTX statement, or as inline asm in CUDA C++ or Rust.
//!
//! Nothing here names an instruction: constraints, carriers and clobbers all follow from the
//! roles, types and effect that the table gives.

mod cuda_asm;
mod cuda_type;
mod helper;
mod plan;
mod predication;
mod reference;
pub mod rust;
#[cfg(feature = "rust-asm")]
mod rust_asm;
mod statement;

pub use cuda_type::{CUDA_PRELUDE, CudaType};
pub use helper::{Binding, Helper, Place};
pub use plan::{Crossing, Direction, Freedom, Part, Plan};
pub use predication::{Predication, PredicationError};
pub use reference::reference;
pub use statement::write_statement;
