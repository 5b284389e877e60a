//! `tir exec`.

#[cfg(target_os = "linux")]
mod linux;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use ptx_table::Target;

use crate::report::Failure;
use crate::simulate::Checking;

#[cfg(target_os = "linux")]
pub use linux::ptxas;

/// Run any CUDA program with the simulator in place of NVIDIA's driver, and report its faults
///
/// The program, and every process that it starts, finds the simulator as `libcuda.so.1`. It must use
/// the driver API and bring PTX, as Triton, cudarc and cuda-bindings do. A fault goes to standard
/// error with its kind and its source line, and the program's next wait fails as it would on a GPU.
/// The exit status is the program's, or 1 if it ignored a fault. This needs Linux.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir exec -- python softmax.py
  tir exec --gpu sm_100 --strict -- pytest tests
  tir exec --save-faults faults -- cargo run")]
pub struct Exec {
    /// The GPU to play; repeat it for a machine with several
    #[arg(long = "gpu", value_name = "TARGET", default_value = "sm_90", value_delimiter = ',')]
    gpus: Vec<Target>,
    #[command(flatten)]
    checking: Checking,
    /// After each launch, print what its lines cost on standard error, as `tir profile` does
    #[arg(long)]
    profile: bool,
    /// Save each launch that faults in a new folder under DIR, as a launch file for `tir run`
    #[arg(long, value_name = "DIR")]
    save_faults: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Exec {
    #[cfg(target_os = "linux")]
    pub fn run(self) -> Result<ExitCode, Failure> {
        linux::run(self)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn run(self) -> Result<ExitCode, Failure> {
        let help = "`tir run` runs a kernel from a launch file on any system";
        Err(Failure::misuse_with_help("`tir exec` works only on Linux", help))
    }
}
