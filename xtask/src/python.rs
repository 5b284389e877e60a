//! `cargo xtask python`: the tests that need Python packages, in `tests/python`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::scratch::{cargo, output, root};

/// What the tests run or load.
const TARGETS: &[[&str; 2]] = &[["--bin", "tir"], ["--example", "cudarc_saxpy"]];

pub fn run(arguments: &[String]) -> Result<()> {
    let tests = root().join("tests/python");
    let toolkit = ptx_toolkit::install()?;
    let python = environment(&tests.join("requirements.txt"))?;
    let built = build()?;
    let mut pytest = Command::new(python);
    pytest.args(["-m", "pytest", "-p", "no:cacheprovider"]).args(arguments).current_dir(tests);
    pytest.env("TIR_BUILT", &built).env("CUDA_PATH", toolkit).env("NO_COLOR", "1");
    pytest.env("PYTHONPYCACHEPREFIX", built.join("pycache"));
    ensure!(pytest.status().context("cannot run pytest")?.success(), "the tests failed");
    Ok(())
}

/// The Python of a virtual environment that has exactly `requirements`. It is kept in the cache.
fn environment(requirements: &Path) -> Result<PathBuf> {
    let cache = ptx_toolkit::cache_folder().context("there is no cache folder; set TIR_CACHE")?;
    let folder = cache.join("python");
    let python = folder.join("bin/python");
    let wanted = fs::read(requirements)?;
    // This is written last, so an installation that was interrupted is made again.
    let record = folder.join("requirements.txt");

    let lock = File::create(cache.join("python.lock"))?;
    lock.lock()?;
    if python.exists() && fs::read(&record).is_ok_and(|installed| installed == wanted) {
        return Ok(python);
    }
    eprintln!("Getting the Python packages");
    output(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))?;
    let mut pip = Command::new(&python);
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    pip.args(["--no-deps", "--no-compile", "--only-binary=:all:", "--requirement"]);
    output(pip.arg(requirements))?;
    fs::write(record, wanted)?;
    Ok(python)
}

/// Builds [`TARGETS`] with the features of `cargo xtask test`, and returns the folder of `tir`.
fn build() -> Result<PathBuf> {
    let mut cargo = cargo(root());
    cargo.args(["build", "--workspace", "--all-features"]).args(TARGETS.as_flattened());
    // The libraries that export kernels.
    cargo.arg("--lib");
    let messages = output(cargo.arg("--message-format=json-render-diagnostics"))?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == "tir")
        .find_map(|message| Some(Path::new(message["executable"].as_str()?).parent()?.to_owned()))
        .context("cargo did not build `tir`")
}
