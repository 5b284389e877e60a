//! Runs compiled modules, on an NVIDIA GPU or on the simulator.
//!
//! ```
//! use tir::prelude::*;
//! use tir::runtime::Device;
//!
//! let module = Module::build("double", |k| {
//!     let data = k.param::<Ptr<f32>>("data");
//!     let n = k.param::<Reg<u32>>("n");
//!     k.device_entry(Launch::new(n.div_ceil(128), 128), || {
//!         let i = k.global_index();
//!         k.if_(i.lt(n.cast::<u64>()), || (data + i).store((data + i).load() * 2.0));
//!     });
//! })?;
//!
//! let device = Device::simulator();
//! let program = device.load(&module.compile(Target::Sm80)?, Backend::Direct)?;
//! let data = device.upload(&[1.0_f32, 2.0, 3.0])?;
//! program.call("double", (&data, 3_u32))?;
//! assert_eq!(data.read()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), tir::runtime::Error>(())
//! ```
//!
//! A call first runs the function's whole host part, which gives a list of launches. Direct calls,
//! [`Prepared`] ones and [`Graph`]s all get their list from that one place, so none can miss a guard,
//! and a call that is refused has launched nothing.

mod argument;
mod buffer;
mod device;
mod driver;
mod element;
mod error;
#[cfg(feature = "export")]
pub mod export;
mod extent;
mod foreign;
mod graph;
mod guard;
mod host;
#[cfg(feature = "cli")]
mod launch_file;
#[cfg(feature = "sim")]
pub mod profile;
mod program;
#[cfg(feature = "sim")]
mod slices;
mod span;
mod tuner;

pub use argument::{Argument, Arguments, Results};
pub use buffer::{Buffer, EncodedTensorMap};
#[cfg(feature = "driver")]
pub use cudarc;
pub use device::{Device, Stream};
#[cfg(feature = "sim")]
pub use driver::Simulator;
pub use element::BufferElement;
pub use error::{Error, Result};
pub use foreign::{Aggregate, Dimensions, Grid, PtxKernel, PtxModule};
pub use graph::{Graph, Recorder, Recording};
pub use program::{Function, Prepared, Program};
#[cfg(feature = "sim")]
pub use ptx_sim::{Fault, FaultKind, InvalidWatch, Place, SourceLine, Trace, Watch};
pub use ptx_table::Swizzle;
pub use ptx_table::tensor_map::{
    Im2colMap, Im2colMode, Interleave, L2Promotion, OobFill, TensorDataType, TensorMap,
    TensorMapError,
};
pub use span::{Array, ArrayMut, Span, SpanMap};
pub use tuner::{Basis, Trial, Tuned, Tuner};
