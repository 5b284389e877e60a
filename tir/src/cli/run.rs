//! `tir run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use ptx_sim::launch_file::{self, LaunchFile};
use ptx_sim::{Device, Options, Progress};

use crate::console;
use crate::diagnostics::Diagnostics;
use crate::report::{self, Failure, Source};

/// A run that ends sooner shows no progress.
const QUIET_TIME: Duration = Duration::from_millis(500);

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
  tir run launch.json --seed 7"#)]
pub struct Run {
    /// The launch file, in JSON
    file: PathBuf,
    /// Write what each buffer holds at the end to DIR/NAME.bin, unless the run fails
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What runs the kernel
    #[arg(long, value_enum, default_value_t = Where::Sim)]
    device: Where,
    /// Pick another schedule; the same seed gives the same run
    #[arg(long, default_value_t = Options::default().seed)]
    seed: u64,
    /// Make the simulator's warnings errors
    #[arg(long)]
    strict: bool,
    /// Do not look for races and undefined values, and so run faster
    #[arg(long)]
    no_checks: bool,
    /// Stop when the warps of one cluster have executed this many instructions
    #[arg(long, value_name = "COUNT", default_value_t = Options::default().step_limit)]
    step_limit: u64,
    /// Use this many host threads; 0 is one for each core
    #[arg(long, value_name = "COUNT", default_value_t = Options::default().threads)]
    threads: usize,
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
        // The simulator's reading of the module is what the parameters are checked against.
        let read = || {
            let module = Device::new().load(&file.ptx)?;
            Ok((module.target(), file.kernel(&module)?))
        };
        let (target, kernel) = read().map_err(|error| failure(file, error))?;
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
        device.options.seed = self.seed;
        device.options.checks = !self.no_checks;
        device.options.strict = self.strict;
        // They are shown once the bar is gone.
        device.options.capture_warnings = true;
        device.options.step_limit = self.step_limit;
        device.options.threads = self.threads;
        let bar = show_progress(&mut device.options);
        let contents = file.run(&mut device);
        bar.finish_and_clear();
        let outcome = contents.and_then(|contents| match &self.out {
            Some(folder) => file.write_outputs(folder, &contents),
            None => Ok(()),
        });
        for warning in device.take_warnings() {
            console::complain(&format!("{warning}\n\n"));
        }
        // What a kernel printed before its fault helps to find the cause.
        let printed = console::print(device.take_output());
        report::all([printed, outcome.map_err(|error| failure(file, error))].into_iter())
    }
}

/// Draws a bar on standard error, if that is a terminal.
fn show_progress(options: &mut Options) -> ProgressBar {
    let style = ProgressStyle::with_template("{elapsed} {wide_bar} {pos}/{len} blocks, {msg}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is well formed"));
    if !bar.is_hidden() {
        let bar = bar.clone();
        options.progress = Some(Arc::new(move |progress: Progress| {
            if bar.elapsed() > QUIET_TIME {
                bar.set_length(progress.blocks);
                bar.set_position(progress.blocks_done);
                bar.set_message(format!("{} instructions", HumanCount(progress.instructions)));
            }
        }));
    }
    bar
}

/// What is wrong with the kernel is a finding; a launch that cannot be made is misuse.
fn failure(file: &LaunchFile, error: launch_file::Error) -> Failure {
    match error {
        launch_file::Error::Simulator(ptx_sim::Error::Fault(fault)) => {
            Failure::Finding(format!("{fault}\n"))
        }
        launch_file::Error::Simulator(ptx_sim::Error::Ptx(errors)) => {
            let source = Source { name: &file.module.to_string_lossy(), text: &file.ptx };
            let list = errors.diagnostics();
            Failure::Finding(Diagnostics { source: &source, module: None, list }.in_full())
        }
        other => Failure::misuse(other),
    }
}
