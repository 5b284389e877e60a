//! The API's objects, and the calls on them.

pub(crate) mod code;
pub(crate) mod context;
pub(crate) mod device;
pub(crate) mod event;
pub(crate) mod graph;
pub(crate) mod launch;
pub(crate) mod memory;
mod occupancy;
pub(crate) mod stream;
mod tensor_map;
