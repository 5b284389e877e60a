//! Finds, installs and runs NVIDIA's ptxas, nvdisasm and NVRTC. None of them needs a GPU.
//!
//! Each tool is looked for in the [cache](cache_folder) that [`install`] fills, then under
//! `CUDA_PATH`, then on `PATH`.
//!
//! ```
//! use ptx_table::Target;
//! use ptx_toolkit::{Nvdisasm, Ptxas};
//!
//! ptx_toolkit::install()?;
//! let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry idle() { ret; }";
//! let assembly = Ptxas::find()?.assemble(ptx, Target::Sm90)?;
//! assert_eq!(assembly.kernels[0].name, "idle");
//! assert!(Nvdisasm::find()?.disassemble(&assembly.cubin)?.contains("EXIT"));
//! # Ok::<(), ptx_toolkit::Error>(())
//! ```

mod error;
mod install;
mod log;
mod nvdisasm;
#[cfg(feature = "nvrtc")]
mod nvrtc;
mod program;
mod ptxas;
mod release;
mod search;

pub use error::Error;
pub use install::{PINNED_VERSION, cache_folder, install, install_ptxas};
pub use log::{Diagnostic, KernelReport, Log, Severity};
pub use nvdisasm::Nvdisasm;
#[cfg(feature = "nvrtc")]
pub use nvrtc::{Compilation, Nvrtc};
pub use ptxas::{Assembly, Ptxas};
pub use release::Release;
