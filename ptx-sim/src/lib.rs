//! Runs PTX kernels on the CPU, and reports their faults.
//!
//! It takes PTX text, as a driver does. Accesses out of bounds, races, deadlocks and undefined
//! values stop a launch with a [`Fault`], and the same launch always gives the same result.
//!
//! ```
//! use ptx_sim::{Device, FaultKind, LaunchConfig};
//!
//! let mut device = Device::new();
//! let module = device.load(
//!     ".version 8.0
//!      .target sm_80
//!      .address_size 64
//!      .entry add(.param .u64 values, .param .u32 amount) {
//!          .reg .b32 %r<2>;
//!          .reg .b64 %rd;
//!          ld.param.u64 %rd, [values];
//!          ld.param.u32 %r0, [amount];
//!          mov.u32 %r1, %tid.x;
//!          mad.wide.u32 %rd, %r1, 4, %rd;
//!          red.global.add.u32 [%rd], %r0;
//!      }",
//! )?;
//! let add = module.kernel("add")?;
//! let values = device.upload(&[1_u32, 2, 3])?;
//! device.launch(&add, LaunchConfig::new(1, 3), &[&values, &10_u32])?;
//! assert_eq!(device.read(values)?, [11, 12, 13]);
//!
//! let error = device.launch(&add, LaunchConfig::new(1, 4), &[&values, &10_u32]).unwrap_err();
//! let fault = error.fault().unwrap();
//! assert_eq!((fault.kind, fault.place.thread), (FaultKind::OutOfBounds, [3, 0, 0]));
//! # Ok::<(), ptx_sim::Error>(())
//! ```

mod device;
mod error;
#[cfg(feature = "launch-file")]
#[doc(hidden)]
pub mod exec;
mod fault;
mod inspect;
mod instructions;
#[cfg(feature = "launch-file")]
#[doc(hidden)]
pub mod launch_file;
pub mod limits;
mod machine;
mod matrix;
mod memory;
mod numeric;
mod pointers;
mod prelude;
mod program;
mod race;
mod schedule;
mod units;

pub use device::{
    Argument, Buffer, Device, Extent, Kernel, LaunchConfig, Module, Options, Parameter, Progress,
    Statistics,
};
pub use error::Error;
pub use fault::{Fault, FaultKind, Place, SourceLine};
pub use inspect::{
    BankConflict, Counts, InvalidWatch, Line, Occupancy, Profile, Resource, Trace, Usage, Watch,
};
#[doc(hidden)]
pub use memory::Accessed;
pub use pointers::Slice;
pub use ptx_table::Swizzle;
pub use ptx_table::tensor_map::{
    Im2colMap, Im2colMode, Interleave, L2Promotion, OobFill, TensorDataType, TensorMap,
    TensorMapError,
};
