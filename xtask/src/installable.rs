//! `cargo xtask installable`: tir works outside this folder, from its packages and from git.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::scratch::{cargo, git_url, output, package, root};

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
    let mut patches = String::from("[patch.crates-io]\n");
    for found in fs::read_dir(scratch.join("package"))? {
        let file = found?.file_name().to_string_lossy().into_owned();
        let Some(name) = file.strip_suffix(&format!("-{version}.crate")) else { continue };
        output(
            Command::new("tar")
                .arg("xzf")
                .arg(Path::new("package").join(&file))
                .current_dir(scratch),
        )?;
        patches +=
            &format!("{name} = {{ path = {:?} }}\n", scratch.join(format!("{name}-{version}")));
    }
    let config = scratch.join("packages.toml");
    fs::write(&config, patches)?;

    let unpacked = scratch.join(format!("ptx-tir-{version}")).display().to_string();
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
        let explained =
            output(Command::new(user.join("bin").join("tir")).args(["explain", "add.s32"]))?;
        ensure!(
            explained.contains("add().s32()"),
            "the installed `tir` does not explain `add.s32`"
        );
        println!("from {name}: the README's kernel runs, and the installed `tir` works");
    }
    Ok(())
}
