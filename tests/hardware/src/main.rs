//! Runs every example that the GPU supports, from both back ends: checks each against its reference
//! and against the simulator, and times it. Then does the same for the ready kernels. Or runs a folder
//! of PTX programs, and compares their bits with the simulator's.
//!
//! Each case has a process of its own and a deadline, and each result is printed as it comes. So a
//! fault or a hang costs only its own case, and a run that is cut short keeps what it has.

mod case;
mod cublas;
mod difference;
mod embedded;
#[path = "../../src/examples.rs"]
mod examples;
mod folder;
mod process;
mod ready;
mod timing;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use case::{Case, label};
use clap::Parser;
use examples::{Example, Result};
use folder::Program;
use process::Verdict;
use timing::Timer;
use tir::runtime::Device;
use tir::{Backend, Target};

/// Checks and times every example of tir and every ready kernel on a GPU. It needs only NVIDIA's driver.
#[derive(Parser)]
struct Options {
    /// Only the cases whose names contain one of these. Those of the ready kernels start with `ready/`.
    filters: Vec<String>,
    /// In place of the examples, run each PTX program in this folder, and compare its bits with the
    /// simulator's.
    #[arg(long, value_name = "FOLDER")]
    cases: Option<PathBuf>,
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
    /// Run only this case of the ready kernels, in this process.
    #[arg(long, hide = true)]
    ready: Option<String>,
    /// Run only this program of the folder, in this process.
    #[arg(long, hide = true, requires = "cases")]
    program: Option<String>,
}

impl Options {
    #[expect(unsafe_code, reason = "a GPU runs kernels unchecked")]
    fn open_gpu(&self) -> Result<Device> {
        // SAFETY: the kernels stay within their buffers, as the simulator confirms first.
        Ok(unsafe { Device::gpu(self.gpu) }?)
    }

    fn chooses(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|part| name.contains(part))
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

/// The newest target that the GPU runs, whose arithmetic the simulator is to have.
fn architecture(gpu: &Device) -> Option<Target> {
    Target::ALL.iter().copied().filter(|&target| gpu.runs(target)).max_by_key(|it| it.number())
}

/// A case to run in a process of its own.
struct Job {
    label: String,
    /// The further arguments that choose it.
    arguments: Vec<String>,
}

fn plan_examples(options: &Options, gpu: &Device) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for example in examples::all().iter().filter(|example| options.chooses(example.name)) {
        for backend in [Backend::Direct, Backend::Nvrtc] {
            let label = label(example.name, backend);
            let arguments = vec!["--case".to_owned(), example.name.to_owned(), backend.to_string()];
            match options.case(gpu, example, backend)? {
                Some(_) => jobs.push(Job { label, arguments }),
                None => println!("{label} no code for this GPU"),
            }
        }
    }
    Ok(jobs)
}

fn plan_ready(options: &Options, gpu: &Device) -> Vec<Job> {
    let mut jobs = Vec::new();
    for case in ready::all().filter(|case| options.chooses(&case.name())) {
        let label = ready::label(&case.name());
        match case.runs_on(gpu) {
            true => jobs.push(Job { label, arguments: vec![format!("--ready={}", case.name())] }),
            false => println!("{label} not run: it needs later tensor cores"),
        }
    }
    jobs
}

fn plan_programs(options: &Options, gpu: &Device, cases: &Path) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for name in folder::names(cases)?.into_iter().filter(|name| options.chooses(name)) {
        let label = folder::label(&name);
        match Program::open(&cases.join(&name))?.obstacle(gpu)? {
            Some(obstacle) => println!("{label} not run: {obstacle}"),
            None => jobs.push(Job { label, arguments: vec![format!("--program={name}")] }),
        }
    }
    Ok(jobs)
}

/// The cases to run. It closes the GPU again, which may take only one process at a time.
fn plan(options: &Options) -> Result<Vec<Job>> {
    let gpu = options.open_gpu()?;
    match gpu.multiprocessors() {
        Some(count) => println!("{gpu}, {count} multiprocessors"),
        None => println!("{gpu}"),
    }
    match &options.cases {
        Some(cases) => plan_programs(options, &gpu, cases),
        None => {
            Ok(plan_examples(options, &gpu)?.into_iter().chain(plan_ready(options, &gpu)).collect())
        }
    }
}

/// Prints an error as the failure of the case that has this label.
fn reported(label: &str, outcome: Result<Verdict>) -> Verdict {
    outcome.inspect_err(|error| println!("{label} FAILED: {error}")).unwrap_or(Verdict::Failed)
}

fn run_suite(options: &Options) -> Result<Verdict> {
    let deadline = Duration::from_secs(options.deadline.into());
    let run = |job: &Job| reported(&job.label, process::run_again(&job.arguments, deadline));
    let verdicts: Vec<Verdict> = plan(options)?.iter().map(run).collect();
    let [passed, near, failed] = [Verdict::Passed, Verdict::WithinTolerance, Verdict::Failed]
        .map(|verdict| verdicts.iter().filter(|&&own| own == verdict).count());
    match near {
        0 => println!("{passed} passed, {failed} failed"),
        _ => println!("{passed} passed, {near} within tolerance, {failed} failed"),
    }
    Ok(if failed == 0 && !verdicts.is_empty() { Verdict::Passed } else { Verdict::Failed })
}

fn run_case(options: &Options, name: &str, backend: &str) -> Result<Verdict> {
    let gpu = options.open_gpu()?;
    let example = examples::all().into_iter().find(|example| example.name == name);
    let example = example.ok_or("there is no such example")?;
    options.case(&gpu, &example, backend.parse()?)?.ok_or("no code for this GPU")?.run()?;
    Ok(Verdict::Passed)
}

fn run_ready(options: &Options, name: &str) -> Result<Verdict> {
    let case = ready::all().find(|case| case.name() == name).ok_or("there is no such case")?;
    case.run(Timer { gpu: &options.open_gpu()?, quick: options.quick })?;
    Ok(Verdict::Passed)
}

fn run_program(options: &Options, cases: &Path, name: &str) -> Result<Verdict> {
    Program::open(&cases.join(name))?.run(name, &options.open_gpu()?)
}

fn main() -> ExitCode {
    let options = Options::parse();
    let verdict = if let Some([name, backend]) = options.case.as_deref() {
        process::end_with_parent();
        reported(&label(name, backend), run_case(&options, name, backend))
    } else if let Some(name) = &options.ready {
        process::end_with_parent();
        reported(&ready::label(name), run_ready(&options, name))
    } else if let (Some(cases), Some(name)) = (&options.cases, &options.program) {
        process::end_with_parent();
        reported(&folder::label(name), run_program(&options, cases, name))
    } else {
        run_suite(&options).inspect_err(|error| eprintln!("{error}")).unwrap_or(Verdict::Failed)
    };
    ExitCode::from(verdict as u8)
}
