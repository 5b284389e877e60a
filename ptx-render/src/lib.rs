//! Renders a form with its guard as one PTX statement, or as one CUDA inline-asm helper.
//!
//! Nothing here names an instruction: constraints, carriers and clobbers all follow from the
//! roles, types and effect that the table gives.

mod cuda_type;
mod helper;
mod inline_asm;
mod predication;
mod reference;
pub mod rust;
mod statement;

pub use cuda_type::{CUDA_PRELUDE, CudaType};
pub use helper::{Binding, Helper, Place};
pub use predication::{Predication, PredicationError};
pub use reference::reference;
pub use statement::write_statement;
