//! Packages outside the workspace, as a user of `ptx-tir` would make them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// The workspace, as a git dependency names it.
pub fn git_url() -> String {
    let path = root().display().to_string().replace('\\', "/");
    format!("file:///{}", path.trim_start_matches('/'))
}

pub fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder);
    cargo
}

/// Runs `command`, which must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(done.status.success(), "{command:?} failed");
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}

/// Makes a package in `parent` whose one dependency is `ptx-tir = { SOURCE }`.
pub fn package(parent: &Path, name: &str, source: &str, program: &str) -> Result<PathBuf> {
    let folder = parent.join(name);
    fs::create_dir_all(folder.join("src"))?;
    let manifest = format!(
        "[workspace]\n[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\nptx-tir = {{ {source} }}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("src/main.rs"), program)?;
    Ok(folder)
}
