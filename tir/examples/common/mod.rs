//! What every example shares: its command line, and how it checks itself.

#![allow(dead_code, reason = "each example, and each test that includes one, uses only a part")]

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use tir::runtime::{self, Device, Prepared, Program, Simulator, Watch};
use tir::{Backend, Compiled, Module, Target};

/// Any failure of an example.
pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Runs an example's program, given the example's flags.
pub type Step<F, T> = fn(&Device, &Program, &F) -> runtime::Result<T>;

/// An example, whose own command-line flags are `F`.
pub struct Example<F = NoFlags> {
    pub name: &'static str,
    /// The target, unless `--target` names another.
    pub target: Target,
    pub module: fn(Target, &F) -> tir::Result<Module>,
    /// Runs the module, and gives each result with that of a plain Rust reference.
    pub run: Step<F, Vec<Output>>,
    /// Flags for a problem that is large enough to time on a GPU, and how to set that up.
    pub timing: Option<(&'static [&'static str], Step<F, Workload>)>,
}

/// For an example with no flags of its own.
#[derive(Args)]
pub struct NoFlags {}

/// A call to time.
pub struct Workload {
    pub call: Prepared,
    /// What it reads and writes of global memory.
    pub bytes: u64,
    /// M, N and K, if it is a matrix product.
    pub gemm: Option<[u32; 3]>,
}

/// What a kernel computed, and what it should have.
pub struct Output {
    pub name: &'static str,
    pub actual: Vec<f64>,
    pub expected: Vec<f64>,
    /// The error allowed, relative to the expected value; near 0, relative to 1.
    pub tolerance: f64,
}

impl Output {
    pub fn exact(
        name: &'static str,
        actual: impl IntoIterator<Item: Into<f64>>,
        expected: impl IntoIterator<Item: Into<f64>>,
    ) -> Self {
        let actual = actual.into_iter().map(Into::into).collect();
        let expected = expected.into_iter().map(Into::into).collect();
        Self { name, actual, expected, tolerance: 0.0 }
    }

    pub fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub fn check(&self) -> Result<()> {
        let Self { name, actual, expected, tolerance } = self;
        if actual.len() != expected.len() {
            return Err(
                format!("`{name}` has {} values, not {}", actual.len(), expected.len()).into()
            );
        }
        let close = |a: f64, e: f64| a == e || (a - e).abs() <= tolerance * e.abs().max(1.0);
        let mut wrong = (0..actual.len()).filter(|&at| !close(actual[at], expected[at]));
        let Some(at) = wrong.next() else { return Ok(()) };
        let actual = actual[at];
        let expected = expected[at];
        let others = wrong.count();
        Err(format!("`{name}[{at}]` is {actual}, not {expected}; {others} more are wrong").into())
    }
}

/// `len` numbers between -1 and 1, the same for the same `seed`.
pub fn random(seed: u64, len: usize) -> Vec<f32> {
    let mut generator = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| generator.f32() * 2.0 - 1.0).collect()
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    Ir,
    Cuda,
    Ptx,
    Sass,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// A GPU that runs the target, or else the simulator.
    Auto,
    Gpu,
    Sim,
}

/// Builds a kernel, runs it, and checks the result against plain Rust.
#[derive(Parser)]
pub struct Options<F: Args> {
    /// The GPU to compile for, such as sm_90a.
    #[arg(long)]
    pub target: Option<Target>,
    /// The way to PTX: direct or nvrtc.
    #[arg(long, default_value_t)]
    pub backend: Backend,
    /// Where to run.
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
    /// The simulator's schedule.
    #[arg(long, default_value_t)]
    seed: u64,
    /// Make the simulator's warnings errors.
    #[arg(long)]
    strict: bool,
    /// Run on the simulator, and print what each launch costs.
    #[arg(long)]
    profile: bool,
    /// Run on the simulator, and write a timeline of the last launch for ui.perfetto.dev.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Run on the simulator, and print the writes of `thread:BLOCK/THREAD`, or to `NAME+BYTE`.
    #[arg(long, value_name = "WHAT")]
    watch: Vec<Watch>,
    /// Print the module in this form, and run nothing.
    #[arg(long, value_enum)]
    pub emit: Option<Emit>,
    #[command(flatten)]
    pub flags: F,
}

impl<F: Args> Example<F> {
    /// The example's own flags, from words such as `["--rows", "3"]`.
    pub fn flags(&self, words: &[&str]) -> Result<F> {
        Ok(Options::try_parse_from([self.name].iter().chain(words))?.flags)
    }

    pub fn compile(&self, target: Target, flags: &F) -> tir::Result<Compiled> {
        (self.module)(target, flags)?.compile(target)
    }

    /// Runs a loaded module, and fails unless every output matches its reference.
    pub fn check(&self, device: &Device, program: &Program, flags: &F) -> Result<Vec<Output>> {
        let outputs = (self.run)(device, program, flags)?;
        outputs.iter().try_for_each(Output::check)?;
        Ok(outputs)
    }

    /// What to print: the module, or the verdict on a run.
    fn report(&self, options: &Options<F>) -> Result<String> {
        let target = options.target.unwrap_or(self.target);
        let compiled = self.compile(target, &options.flags)?;
        if let Some(emit) = options.emit {
            return emit.text(&compiled, options.backend);
        }
        let device = options.device(target)?;
        let program = device.load(&compiled, options.backend)?;
        let outputs = (self.run)(&device, &program, &options.flags);
        options.verdict(self.name, target, &device, outputs)
    }

    pub fn main(&self) -> ExitCode {
        finish(self.report(&Options::parse()))
    }
}

impl Emit {
    pub fn text(self, compiled: &Compiled, backend: Backend) -> Result<String> {
        Ok(match self {
            Self::Ir => compiled.ir().to_string(),
            Self::Cuda => compiled.cuda(),
            Self::Ptx => compiled.ptx_from(backend)?,
            Self::Sass => compiled.assemble(backend)?.sass()?,
        })
    }
}

impl<F: Args> Options<F> {
    /// The device to run on.
    pub fn device(&self, target: Target) -> runtime::Result<Device> {
        let simulator = Simulator::new().seed(self.seed).strict(self.strict);
        let simulator = simulator.profile(self.profile).trace(self.trace.is_some());
        let simulator = self.watch.iter().cloned().fold(simulator, Simulator::watch);
        let looks_inside = self.profile || self.trace.is_some() || !self.watch.is_empty();
        match (self.device, looks_inside) {
            (choice, false) => open(choice, target, simulator),
            (Choice::Auto | Choice::Sim, true) => Ok(simulator.open()),
            (Choice::Gpu, true) => {
                let message = "`--profile`, `--trace` and `--watch` need the simulator";
                Err(runtime::Error::Argument(message.to_owned()))
            }
        }
    }

    /// Fails unless every output matches its reference, and otherwise says that they do, after any
    /// profiles. A trace is written even if the run failed.
    pub fn verdict(
        &self,
        name: &str,
        target: Target,
        device: &Device,
        outputs: runtime::Result<Vec<Output>>,
    ) -> Result<String> {
        if let Some((path, trace)) = self.trace.as_ref().zip(device.take_trace()) {
            let written = std::fs::write(path, trace.to_string());
            written.map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
        }
        let outputs = outputs?;
        outputs.iter().try_for_each(Output::check)?;
        let count: usize = outputs.iter().map(|output| output.actual.len()).sum();
        let run = format!("{name} for {target}, {} back end, on {device}", self.backend);
        let profiles = String::from_iter(device.take_profiles().iter().map(|it| format!("{it}\n")));
        Ok(format!("{profiles}{run}: all {count} values match the reference\n"))
    }
}

/// Prints an example's report, or why there is none.
pub fn finish(report: Result<String>) -> ExitCode {
    let printed = report.and_then(|text| match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        Ok(()) | Err(_) => Ok(()),
    });
    let Err(error) = printed else { return ExitCode::SUCCESS };
    writeln!(io::stderr(), "{error}").ok();
    ExitCode::FAILURE
}

#[expect(unsafe_code, reason = "a GPU runs kernels unchecked")]
fn open(choice: Choice, target: Target, simulator: Simulator) -> runtime::Result<Device> {
    // SAFETY: the examples' kernels stay within their buffers, as the simulator confirms.
    let device = unsafe {
        match choice {
            Choice::Auto => Device::for_target(target),
            Choice::Gpu => Device::gpu(0)?,
            Choice::Sim => Device::simulator(),
        }
    };
    Ok(if device.is_gpu() { device } else { simulator.open() })
}
