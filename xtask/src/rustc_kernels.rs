//! `cargo xtask rustc-kernels`: runs the tests in `tests/tests/rustc`, with what they need.
//!
//! No `core` is shipped for the GPU with a stable toolchain, so cargo builds it from its source.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::scratch::{cargo, output, root};

/// Where a toolchain, or a conda environment, has the source.
const LIBRARY: &str = "lib/rustlib/src/rust/library";

pub fn run(arguments: &[String]) -> Result<()> {
    ptx_toolkit::install()?;
    let library = rust_source()?;
    eprintln!("Building `core` from {}", library.display());
    let mut cargo = cargo(root());
    cargo.args(["test", "--workspace", "--all-features", "--test", "rustc"]).args(arguments);
    cargo.env("TIR_RUST_SOURCE", library);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the tests failed");
    Ok(())
}

fn rustc(arguments: &[&str]) -> Result<String> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    Ok(output(rustc.args(arguments).current_dir(root()))?.trim().to_owned())
}

fn library_in(prefix: &Path) -> Option<PathBuf> {
    Some(prefix.join(LIBRARY)).filter(|library| library.join("core").is_dir())
}

/// Runs an installer, and says why if it fails.
fn attempt(command: &mut Command) -> Result<(), String> {
    let name = command.get_program().display().to_string();
    let done = command.output().map_err(|error| format!("{name}: {error}"))?;
    let said = String::from_utf8_lossy(&done.stderr);
    let last = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it failed");
    if done.status.success() { Ok(()) } else { Err(format!("{name}: {last}")) }
}

/// The toolchain's own source, or else conda-forge's of the same version, which is kept in the cache.
fn rust_source() -> Result<PathBuf> {
    let sysroot = PathBuf::from(rustc(&["--print", "sysroot"])?);
    let version = rustc(&["--version"])?;
    let version = version.split(' ').nth(1).context("rustc does not say its version")?;
    let cache = ptx_toolkit::cache_folder().context("there is no cache folder; set TIR_CACHE")?;
    let kept = cache.join(format!("rust-src-{version}"));
    if let Some(library) = library_in(&sysroot).or_else(|| library_in(&kept)) {
        return Ok(library);
    }

    eprintln!("Getting rust-src {version}");
    // It is renamed into place, so that an installation is whole or absent.
    fs::create_dir_all(&cache)?;
    let staging = tempfile::tempdir_in(&cache)?;
    let prefix = staging.path().join("environment");
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--yes", "--quiet", "--no-deps", "--override-channels"]);
    micromamba.args(["--channel", "conda-forge", "--prefix"]).arg(&prefix);
    let Err(first) = attempt(micromamba.arg(format!("rust-src={version}"))) else {
        fs::rename(&prefix, &kept)?;
        return library_in(&kept).with_context(|| format!("{} has no {LIBRARY}", kept.display()));
    };
    // This comes last, since it changes the user's toolchain.
    let added = attempt(Command::new("rustup").args(["component", "add", "rust-src"]));
    library_in(&sysroot).with_context(|| {
        let second = added.err().unwrap_or("rustup: it manages another toolchain".to_owned());
        format!("cannot get rust-src {version} from micromamba or rustup\n  {first}\n  {second}")
    })
}
