//! `tir run`.

use std::path::PathBuf;

use ptx_sim::Device;
use ptx_sim::launch_file::LaunchFile;

use crate::console;
use crate::report::{self, Failure};
use crate::simulate::Simulation;

/// Run a PTX kernel on the simulator, and report its faults; or run it on a GPU
///
/// The launch file names the PTX module, the grid and the parameters; its paths are relative to it.
/// A fault, such as a race or an access out of bounds, is shown as `error[KIND]` with its block,
/// thread and line. Something that the manual does not promise, but that NVIDIA's libraries or
/// Triton rely on, is shown as `warning[KIND]`, and the run goes on. What the kernel prints goes to
/// standard output.
#[derive(clap::Args)]
#[command(after_help = r#"A launch file:
  {
    "module": "scale.ptx",
    "grid": [4, 1, 1],
    "block": [256, 1, 1],
    "params": [
      {"kind": "buffer", "name": "x", "type": "f32", "bytes": 4096, "input": "x.bin"},
      {"kind": "scalar", "name": "factor", "type": "f32", "value": 2.5}
    ]
  }

Examples:
  tir run launch.json --out results
  tir run launch.json --seed 7
  tir run launch.json --trace trace.json --watch x+8 --watch thread:0/2"#)]
pub struct Run {
    /// The launch file, in JSON
    file: PathBuf,
    /// Write what each buffer holds at the end to DIR/NAME.bin, unless the run fails
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What runs the kernel
    #[arg(long, value_enum, default_value_t = Where::Sim)]
    device: Where,
    #[command(flatten)]
    simulation: Simulation,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Where {
    /// The simulator, on the CPU
    Sim,
    /// The first NVIDIA GPU, which reports no faults
    #[cfg(feature = "driver")]
    Gpu,
}

impl Run {
    pub fn run(self) -> Result<(), Failure> {
        let file = LaunchFile::open(&self.file).map_err(Failure::misuse)?;
        match self.device {
            Where::Sim => self.simulate(&file),
            #[cfg(feature = "driver")]
            Where::Gpu => self.run_on_gpu(&file),
        }
    }

    #[cfg(feature = "driver")]
    #[expect(unsafe_code, reason = "a GPU runs kernels unchecked")]
    fn run_on_gpu(&self, file: &LaunchFile) -> Result<(), Failure> {
        if self.simulation.looks_inside() {
            return Err(Failure::misuse("`--trace` and `--watch` need `--device sim`"));
        }
        // The simulator's reading of the module is what the parameters are checked against.
        let read = || {
            let module = Device::new().load(&file.ptx)?;
            Ok((module.target(), file.kernel(&module)?))
        };
        let (target, kernel) = read().map_err(|error| crate::simulate::failure(file, error))?;
        // SAFETY: the process does nothing but run the kernel that the user asked for.
        let gpu = unsafe { tir::runtime::Device::gpu(0) }.map_err(Failure::misuse)?;
        let contents = gpu.run_launch_file(file, target, &kernel).map_err(|error| match error {
            tir::runtime::Error::Device(message) => Failure::Finding(format!("error: {message}\n")),
            other => Failure::misuse(other),
        })?;
        let contents: Vec<&[u8]> = contents.iter().map(Vec::as_slice).collect();
        let write = |folder: &PathBuf| file.write_outputs(folder, &contents);
        self.out.iter().try_for_each(write).map_err(Failure::misuse)
    }

    fn simulate(&self, file: &LaunchFile) -> Result<(), Failure> {
        let mut device = Device::new();
        let outcome = self.simulation.run(file, &mut device, self.out.as_ref());
        // What a kernel printed before its fault helps to find the cause.
        report::all([console::print(device.take_output()), outcome].into_iter())
    }
}
