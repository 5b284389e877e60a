//! Runs every example that the GPU supports, from both back ends: checks each against its reference
//! and against the simulator, and times it.
//!
//! Each case has a process of its own and a deadline, and each result is printed as it comes. So a
//! fault or a hang costs only its own case, and a run that is cut short keeps what it has.

mod case;
mod cublas;
mod embedded;
#[path = "../../src/examples.rs"]
mod examples;
mod process;

use std::process::ExitCode;
use std::time::Duration;

use case::{Case, label};
use clap::Parser;
use examples::{Example, Result};
use tir::Backend;
use tir::runtime::Device;

/// Checks and times every example of tir on a GPU. It needs only NVIDIA's driver.
#[derive(Parser)]
struct Options {
    /// Only the examples whose names contain one of these.
    filters: Vec<String>,
    /// Which GPU.
    #[arg(long, default_value_t)]
    gpu: usize,
    /// Time one launch of the small problems that are checked, with no large ones and no cuBLAS.
    #[arg(long)]
    quick: bool,
    /// Stop a case that takes longer than this, and go on to the next.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    deadline: u32,
    /// Run only this example and back end, in this process.
    #[arg(long, hide = true, num_args = 2)]
    case: Option<Vec<String>>,
}

impl Options {
    #[expect(unsafe_code, reason = "a GPU runs kernels unchecked")]
    fn open_gpu(&self) -> Result<Device> {
        // SAFETY: the examples' kernels stay within their buffers, as the simulator confirms first.
        Ok(unsafe { Device::gpu(self.gpu) }?)
    }

    fn chooses(&self, example: &Example) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|part| example.name.contains(part))
    }

    /// The case, if there is code for this GPU.
    fn case<'a>(
        &self,
        gpu: &'a Device,
        example: &'a Example,
        backend: Backend,
    ) -> Result<Option<Case<'a>>> {
        let small = embedded::find(gpu, example.name, backend, false)?;
        Ok(small.map(|small| Case { gpu, example, backend, small, quick: self.quick }))
    }
}

/// The example and the back end of each case to run. It closes the GPU again, which may take only
/// one process at a time.
fn plan(options: &Options) -> Result<Vec<(&'static str, Backend)>> {
    let gpu = options.open_gpu()?;
    match gpu.multiprocessors() {
        Some(count) => println!("{gpu}, {count} multiprocessors"),
        None => println!("{gpu}"),
    }
    let mut cases = Vec::new();
    for example in examples::all().iter().filter(|example| options.chooses(example)) {
        for backend in [Backend::Direct, Backend::Nvrtc] {
            match options.case(&gpu, example, backend)? {
                Some(_) => cases.push((example.name, backend)),
                None => println!("{} no code for this GPU", label(example.name, backend)),
            }
        }
    }
    Ok(cases)
}

fn run_suite(options: &Options) -> Result<bool> {
    let deadline = Duration::from_secs(options.deadline.into());
    let (mut passed, mut failed) = (0, 0);
    for (name, backend) in plan(options)? {
        let outcome = process::run_again(&["--case", name, &backend.to_string()], deadline);
        match outcome.inspect_err(|error| println!("{} FAILED: {error}", label(name, backend))) {
            Ok(true) => passed += 1,
            Ok(false) | Err(_) => failed += 1,
        }
    }
    println!("{passed} passed, {failed} failed");
    Ok(passed > 0 && failed == 0)
}

fn run_case(options: &Options, name: &str, backend: &str) -> Result<()> {
    let gpu = options.open_gpu()?;
    let example = examples::all().into_iter().find(|example| example.name == name);
    let example = example.ok_or("there is no such example")?;
    options.case(&gpu, &example, backend.parse()?)?.ok_or("no code for this GPU")?.run()
}

fn main() -> ExitCode {
    let options = Options::parse();
    let succeeded = if let Some([name, backend]) = options.case.as_deref() {
        process::end_with_parent();
        let report = |error: &_| println!("{} FAILED: {error}", label(name, backend));
        run_case(&options, name, backend).inspect_err(report).is_ok()
    } else {
        run_suite(&options).inspect_err(|error| eprintln!("{error}")).unwrap_or(false)
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
