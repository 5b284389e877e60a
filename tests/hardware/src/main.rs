//! Runs every example that the GPU supports, from both back ends: checks each against its reference
//! and against the simulator, and times it.

mod cublas;
#[path = "../../src/examples.rs"]
mod examples;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use cublas::Cublas;
use examples::{Example, Output, Result};
use tir::runtime::Device;
use tir::{Artifact, Backend, Target};

/// An example's artifact, from `build.rs`.
struct Embedded {
    example: &'static str,
    target: Target,
    backend: Backend,
    /// Whether it was built with the example's flags for timing.
    large: bool,
    bytes: &'static [u8],
}

static EMBEDDED: std::result::Result<&[Embedded], &str> =
    include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// Checks and times every example of tir on a GPU. It needs only NVIDIA's driver.
#[derive(Parser)]
struct Options {
    /// Only the examples whose names contain this.
    filter: Option<String>,
    /// Which GPU.
    #[arg(long, default_value_t)]
    gpu: usize,
    /// Time one launch of the small problems that are checked, with no large ones and no cuBLAS.
    #[arg(long)]
    quick: bool,
}

struct Suite {
    options: Options,
    gpu: Device,
    embedded: &'static [Embedded],
    cublas: Option<Cublas>,
}

/// How two runs differ. Both are within tolerance of the reference, so this is no failure, but it
/// shows where the simulator and the hardware round differently.
fn compare(gpu: &[Output], simulator: &[Output]) -> String {
    let pairs = gpu.iter().zip(simulator).flat_map(|(ours, theirs)| ours.iter().zip(theirs));
    let (all, different) = (pairs.clone().count(), pairs.filter(|(a, b)| a != b));
    let differences: Vec<f64> = different.map(|(a, b)| (a - b).abs() / b.abs().max(1.0)).collect();
    match differences.iter().copied().reduce(f64::max) {
        None => "equals the simulator".to_owned(),
        Some(most) => {
            format!("{} of {all} differ from the simulator, by up to {most:.1e}", differences.len())
        }
    }
}

impl Suite {
    /// The artifact for the latest target that the GPU runs.
    fn artifact(&self, example: &Example, backend: Backend, large: bool) -> Option<&Embedded> {
        let wanted = (example.name, backend, large);
        let own = self.embedded.iter().filter(|it| (it.example, it.backend, it.large) == wanted);
        own.filter(|it| self.gpu.runs(it.target)).max_by_key(|it| it.target.number())
    }

    /// The median time of one call, from batches that are long enough to hide the wait at their end.
    fn time(&self, call: impl Fn() -> Result<()>) -> Result<f64> {
        let batch = |calls: u32| -> Result<f64> {
            let start = Instant::now();
            (0..calls).try_for_each(|_| call())?;
            self.gpu.synchronize()?;
            Ok(start.elapsed().as_secs_f64() / f64::from(calls))
        };
        let first = batch(1)?;
        if self.options.quick {
            return Ok(first);
        }
        let calls = (Duration::from_millis(50).as_secs_f64() / batch(1)?).clamp(3.0, 1000.0) as u32;
        let mut times = (0..5).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2])
    }

    fn check(&self, example: &Example, embedded: &Embedded) -> Result<String> {
        let artifact = Artifact::from_bytes(embedded.bytes)?;
        let run =
            |device: &Device| (example.check)(device, &device.load_artifacts([&artifact])?, &[]);
        let (simulated, program) =
            (run(&Device::simulator())?, self.gpu.load_artifacts([&artifact])?);
        let check = || (example.check)(&self.gpu, &program, &[]);
        let agreement = compare(&check()?, &simulated);
        let timing = match self.time_workload(example, embedded)? {
            Some(timing) => timing,
            None => format!("{:.1} us for the whole check", self.time(|| check().map(drop))? * 1e6),
        };
        Ok(format!("{agreement}; {timing}"))
    }

    fn time_workload(&self, example: &Example, small: &Embedded) -> Result<Option<String>> {
        let large = self.artifact(example, small.backend, true).zip(example.timing_flags);
        let (embedded, flags) = large.filter(|_| !self.options.quick).unwrap_or((small, &[]));
        let program = self.gpu.load_artifacts([&Artifact::from_bytes(embedded.bytes)?])?;
        let Some(workload) = (example.workload)(&self.gpu, &program, flags)? else {
            return Ok(None);
        };
        let seconds = self.time(|| Ok(workload.call.launch()?))?;
        let Some(shape @ [m, n, k]) = workload.gemm else {
            let rate = workload.bytes as f64 / seconds / 1e9;
            return Ok(Some(format!("{:.1} us, {rate:.0} GB/s", seconds * 1e6)));
        };
        let rate =
            |seconds: f64| 2.0 * shape.map(f64::from).iter().product::<f64>() / seconds / 1e12;
        let mut text =
            format!("{m}x{n}x{k} in {:.1} us, {:.1} TFLOP/s", seconds * 1e6, rate(seconds));
        if let Some(cublas) = &self.cublas {
            let theirs = self.time(cublas.gemm(&self.gpu, shape)?)?;
            text += &format!(" (cuBLAS in bf16: {:.1})", rate(theirs));
        }
        Ok(Some(text))
    }

    fn run(&self) -> Result<()> {
        let (mut passed, mut failed) = (0, 0);
        let filter = self.options.filter.as_deref().unwrap_or_default();
        for example in examples::all().iter().filter(|example| example.name.contains(filter)) {
            for backend in [Backend::Direct, Backend::Nvrtc] {
                let label = format!("{:<15} {:<7}", example.name, backend.to_string());
                let Some(embedded) = self.artifact(example, backend, false) else {
                    println!("{label} no code for this GPU");
                    continue;
                };
                let outcome = self.check(example, embedded);
                *if outcome.is_ok() { &mut passed } else { &mut failed } += 1;
                match outcome {
                    Ok(text) => println!("{label} {:<8} ok, {text}", embedded.target),
                    Err(error) => println!("{label} {:<8} FAILED: {error}", embedded.target),
                }
            }
        }
        let summary = format!("{passed} passed, {failed} failed");
        if passed == 0 || failed > 0 {
            return Err(summary.into());
        }
        println!("{summary}");
        Ok(())
    }
}

#[expect(unsafe_code, reason = "a GPU runs kernels unchecked")]
fn run(options: Options) -> Result<()> {
    let embedded = EMBEDDED.map_err(|reason| format!("built with no kernels: {reason}"))?;
    // SAFETY: the examples' kernels stay within their buffers, as the simulator confirms first.
    let gpu = unsafe { Device::gpu(options.gpu) }?;
    println!("{gpu}");
    let load = || Cublas::load(&gpu).inspect_err(|error| println!("no cuBLAS: {error}")).ok();
    let cublas = if options.quick { None } else { load() };
    Suite { options, gpu, embedded, cublas }.run()
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}
