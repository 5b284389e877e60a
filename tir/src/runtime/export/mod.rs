//! Kernels for callers in C and Python. [`export!`](crate::export) in a `cdylib` does the work, and
//! this module has what an exported Rust function takes and returns.
//!
//! Each of the two ABIs only translates: its arguments become values, and an error becomes its kind
//! of error. The rest is one path. A call chooses its place, binds the values to the function's
//! signature, copies tensors of the host to the simulator, runs, and copies back what has changed.

mod c;
mod element;
mod error;
mod exposed;
mod header;
mod library;
mod macros;
mod number;
mod parameter;
mod place;
mod signature;
mod source;
mod staging;
mod tensor;
mod tvm;

pub use error::{Error, ErrorKind, Result};
pub use source::PerStream;
pub use tensor::TensorView;

/// What the macro names.
#[doc(hidden)]
pub mod expanded {
    pub use super::c::{CPlace, CValue, call_from_c, header_for_c, last_error};
    pub use super::exposed::Tile;
    pub use super::library::{Group, Library};
    pub use super::parameter::{Slot, results_of};
    pub use super::tvm::{Any, call_from_tvm, doc_for_tvm};
}
