//! `cargo xtask bench`: runs the benchmarks, and gathers their figures.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wait4::Wait4;

use crate::scratch::{cargo, git_url, output, package, root};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Suite {
    /// From an empty builder to text, beside the Rust peers, and from a fresh process.
    Build,
    /// What rustc takes over tir, and over a kernel.
    Rustc,
    /// The simulator: beside plain Rust, and on everyday kernels at two sizes.
    Simulator,
    /// Our own cost for a launch.
    Launch,
    /// The two back ends' machine code.
    Sass,
    /// The GEMMs' main loops, beside CUTLASS's.
    Cutlass,
}

#[derive(clap::Args)]
pub struct Options {
    /// The suites to run; all of them by default, and with --json only `build`.
    suites: Vec<Suite>,
    /// Also install and time the Python peers, TVM and pyptx.
    #[arg(long)]
    python: bool,
    /// Print the figures of `build`, `rustc` and the Python peers as one JSON object.
    #[arg(long)]
    json: bool,
}

const PYTHON_PEERS: &[&str] = &[
    "apache-tvm==0.27.0.post1",
    "pyptx==0.1.1",
    "cuda-bindings",
    "nvidia-cuda-runtime",
    "nvidia-cuda-cccl",
    "nvidia-cuda-crt",
    "nvidia-cuda-nvrtc==13.5.37",
];

fn bench(package: &str, name: &str) -> Result<String> {
    output(cargo(root()).args(["bench", "--quiet", "--package", package, "--bench", name]))
}

/// Adds the figures of each workload in the JSON object on the last line of `printed`.
fn merge(figures: &mut Value, printed: &str) -> Result<()> {
    let line = printed.lines().last().context("a benchmark printed nothing")?;
    for (workload, own) in serde_json::from_str::<Value>(line)?.as_object().into_iter().flatten() {
        for (name, figure) in own.as_object().into_iter().flatten() {
            figures[workload][name] = figure.clone();
        }
    }
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let wanted = |suite| match options.suites[..] {
        [] => !options.json || suite == Suite::Build,
        _ => options.suites.contains(&suite),
    };
    let mut figures = json!({});
    if wanted(Suite::Build) {
        merge(&mut figures, &bench("tests", "build")?)?;
        merge(&mut figures, &bench("tests", "memory")?)?;
        cold(&mut figures["gamma"])?;
    }
    if wanted(Suite::Rustc) {
        figures["rustc"] = rustc()?;
    }
    if options.python {
        python(&mut figures)?;
    }
    if options.json {
        println!("{figures}");
        return Ok(());
    }
    for (workload, own) in figures.as_object().into_iter().flatten() {
        println!("{workload}");
        for (name, figure) in own.as_object().into_iter().flatten() {
            println!("  {name:<28}{:>12.3}", figure.as_f64().unwrap_or(f64::NAN));
        }
    }
    let others = [
        (Suite::Simulator, "ptx-sim", "simulator"),
        (Suite::Simulator, "tests", "workloads"),
        (Suite::Launch, "tests", "launch"),
        (Suite::Sass, "tests", "sass"),
        (Suite::Cutlass, "tests", "cutlass"),
    ];
    for (_, package, name) in others.into_iter().filter(|(suite, ..)| wanted(*suite)) {
        println!("\n{}", bench(package, name)?);
    }
    Ok(())
}

/// Adds the millions of machine instructions in the whole process `gamma --emit ptx`, which pays
/// for all that the warm figures leave out.
fn cold(figures: &mut Value) -> Result<()> {
    if Command::new("valgrind").arg("--version").output().is_err() {
        eprintln!("warning: the cold figure is left out, because valgrind is not installed");
        return Ok(());
    }
    let build = ["build", "--quiet", "--release", "--package", "ptx-tir", "--example", "gamma"];
    let messages = output(cargo(root()).args(build).arg("--message-format=json"))?;
    let executable = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(str::to_owned)
    };
    let gamma = messages.lines().find_map(executable).context("cargo built no `gamma`")?;
    let scratch = tempfile::tempdir()?;
    output(
        Command::new("valgrind")
            .args(["--quiet", "--tool=callgrind", "--callgrind-out-file=profile"])
            .args([&gamma, "--emit", "ptx"])
            // Cargo sets this for xtask, and the loader's search of it would be counted.
            .env_remove("LD_LIBRARY_PATH")
            .current_dir(scratch.path()),
    )?;
    let profile = fs::read_to_string(scratch.path().join("profile"))?;
    let total = profile.lines().find_map(|line| line.strip_prefix("summary: "));
    let instructions: f64 = total.context("callgrind wrote no total")?.parse()?;
    figures["cold_million_instructions"] = json!(instructions / 1e6);
    Ok(())
}

/// The seconds that `command` takes: of CPU, its children's included, and on the clock.
fn seconds(command: &mut Command) -> Result<(f64, f64)> {
    let start = Instant::now();
    let done = command.spawn()?.wait4()?;
    ensure!(done.status.success(), "{command:?} failed");
    Ok(((done.rusage.utime + done.rusage.stime).as_secs_f64(), start.elapsed().as_secs_f64()))
}

fn rustc() -> Result<Value> {
    let group = |i: u32| {
        format!(
            "ptx!(k, {{ ld.global.f32 x, [input + {0}]; fma.rn.f32 acc, x, x, acc; shfl.sync.bfly.b32 x, acc, 1, 31, -1;
                cvt.rn.f16.f32 half, x; @p st.global.b16 [input + {0}], half; }});\n",
            128 * i
        )
    };
    let kernel = |first: u32| {
        let head = "use tir::prelude::*;\nfn main() {}\npub fn kernel(k: &Kernel, input: Ptr<f32>, p: Reg<bool>, [x, acc]: [Reg<f32>; 2], half: Reg<f16>) {\n";
        format!("{head}{}}}", (first..first + 100).map(group).collect::<String>())
    };
    let scratch = tempfile::tempdir()?;
    // One job at a time, since two that share a core each count the whole time.
    let run = |user: &Path, task| {
        let arguments = [task, "--quiet", "--jobs", "1"];
        seconds(cargo(user).args(arguments).env("CARGO_TARGET_DIR", user.join("target")))
    };
    let mut figures = json!({});
    // Cargo builds a git dependency, as it does a published one, with no incremental state. Git
    // shows only what is committed.
    let git = format!("git = {:?}", git_url());
    let path = format!("path = {:?}", root().join("tir"));
    for (name, source, features) in
        [("git", &git, true), ("path", &path, true), ("text_only", &git, false)]
    {
        let source = format!("{source}, default-features = {features}");
        let user = package(scratch.path(), name, &source, &kernel(0))?;
        fs::copy(root().join("Cargo.lock"), user.join("Cargo.lock"))?;
        output(cargo(&user).args(["fetch", "--quiet"]))?;
        figures[format!("clean_build_{name}_cpu_s")] = json!(run(&user, "build")?.0);
    }
    let user = scratch.path().join("text_only");
    run(&user, "check")?;
    fs::write(user.join("src/main.rs"), kernel(1))?;
    figures["recheck_500_instructions_s"] = json!(run(&user, "check")?.1);
    Ok(figures)
}

/// Adds the Python peers' times to `figures`, and how many times ours they are.
fn python(figures: &mut Value) -> Result<()> {
    let packages = root().join("target").join("python-peers");
    let python = || Command::new(if cfg!(windows) { "python" } else { "python3" });
    if !packages.join("tvm").exists() {
        output(
            python()
                .args(["-m", "pip", "install", "--quiet", "--upgrade", "--target"])
                .arg(&packages)
                .args(PYTHON_PEERS),
        )?;
    }
    let script = root().join(Path::new("tests").join("benches").join("peers.py"));
    let printed = output(
        python()
            .arg(script)
            .env("PYTHONPATH", &packages)
            .env("CUDA_PATH", packages.join("nvidia").join("cu13")),
    )?;
    merge(figures, &printed)?;
    for own in figures.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        for (theirs, ours, ratio) in [
            ("tvm_cuda_ms", "tir_cuda_ms", "tvm_over_tir_cuda"),
            ("tvm_nvrtc_ms", "tir_nvrtc_ms", "tvm_over_tir_nvrtc"),
        ] {
            if let Some((theirs, ours)) = own[theirs].as_f64().zip(own[ours].as_f64()) {
                own[ratio] = json!(theirs / ours);
            }
        }
    }
    Ok(())
}
