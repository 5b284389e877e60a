//! What a kernel author calls.

mod assignment;
mod blocks;
mod cast;
mod control;
mod debug;
mod emit;
mod entry;
mod extension;
mod kernel;
mod memory;
mod module;
mod operators;
mod pointer;
mod register;
mod scope;
mod scratch;
mod snapshot;
mod values;

pub(crate) use blocks::Owner;
pub use cast::CastFrom;
pub use control::{LoopRange, range};
pub use emit::Guarded;
pub(crate) use extension::constant;
pub use kernel::Kernel;
pub use module::{Func, ModuleBuilder};
pub use operators::{Bitwise, Integer, Number};
pub use pointer::{PointerIndex, Ptr, TensorMapPtr};
pub(crate) use register::Source;
pub use register::{Negated, Predicate, Reg, Value};
pub use scope::{Extents, Launch};
pub use values::{Variable, Variables};
