//! `cargo xtask installable`: tir works outside this folder, from its packages and from git.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::scratch::{cargo, git_url, output, package, root};

const COUNT_GPUS: &str = "\
import ctypes
driver = ctypes.CDLL('libcuda.so.1')
count = ctypes.c_int()
driver.cuInit(0)
driver.cuDeviceGetCount(ctypes.byref(count))
print(count.value)";

/// Both routes see only what is committed.
pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path();
    let version = env!("CARGO_PKG_VERSION");
    let readme = fs::read_to_string(root().join("README.md"))?;
    let kernel = readme
        .split("```rust\n")
        .nth(1)
        .and_then(|rest| rest.split("```").next())
        .context("the README has no kernel")?;

    // A fresh target folder keeps cargo from packaging against a stale copy of a sibling.
    let arguments = ["package", "--quiet", "--package", "ptx-*", "--no-verify", "--target-dir"];
    output(cargo(root()).args(arguments).arg(scratch))?;
    let registry = scratch.join("package");
    let mut patches = String::from("[patch.crates-io]\n");
    for found in fs::read_dir(&registry)? {
        let file = found?.file_name().to_string_lossy().into_owned();
        let Some(name) = file.strip_suffix(&format!("-{version}.crate")) else { continue };
        output(Command::new("tar").args(["xzf", &file]).current_dir(&registry))?;
        patches +=
            &format!("{name} = {{ path = {:?} }}\n", registry.join(format!("{name}-{version}")));
    }
    // This stands in for a registry, for every cargo that starts under the folder.
    fs::create_dir(registry.join(".cargo"))?;
    let config = registry.join(".cargo/config.toml");
    fs::write(&config, patches)?;

    let unpacked = registry.join(format!("ptx-tir-{version}")).display().to_string();
    let url = git_url();
    let config = ["--config".to_owned(), config.display().to_string()];
    let routes = [
        ("packages", format!("version = {version:?}"), &config[..], vec!["--path", &unpacked]),
        ("git", format!("git = {url:?}"), &[], vec!["--git", &url, "ptx-tir"]),
    ];
    for (name, source, config, origin) in routes {
        let user = package(scratch, &format!("from_{name}"), &source, kernel)?;
        let cargo = || {
            let mut cargo = cargo(&user);
            cargo.args(config).arg("--quiet").env("CARGO_TARGET_DIR", scratch.join("target"));
            cargo
        };
        output(cargo().arg("run"))?;
        output(
            cargo()
                .args(["install", "--debug", "--features", "cli", "--root"])
                .arg(&user)
                .args(origin),
        )?;
        let tir = user.join("bin").join("tir");
        let explained = output(Command::new(&tir).args(["explain", "add.s32"]))?;
        ensure!(
            explained.contains("add().s32()"),
            "the installed `tir` does not explain `add.s32`"
        );
        if cfg!(target_os = "linux") {
            // An install from a path keeps cargo's folder, and one from git does not.
            if name == "git" {
                fs::remove_file(scratch.join("target/debug/deps/libptx_driver.so"))?;
            }
            check_exec(&tir, &user.join("cache"))?;
        }
        println!("from {name}: the README's kernel runs, and the installed `tir` works");
    }
    Ok(())
}

/// The installed `tir exec` copies or builds its library on the first run, and needs no cargo after.
fn check_exec(tir: &Path, cache: &Path) -> Result<()> {
    let exec = || {
        let mut exec = Command::new(tir);
        exec.args(["exec", "--gpu", "sm_80,sm_90,sm_100", "--"]).env("TIR_CACHE", cache);
        exec
    };
    let python = output(exec().args(["python3", "-c", "import sys; print(sys.executable)"]))?;
    let count = output(exec().args([python.trim_end(), "-c", COUNT_GPUS]).env("PATH", ""))?;
    ensure!(count == "3\n", "under the installed `tir exec`, a program does not see its 3 GPUs");
    Ok(())
}
