//! `cargo xtask compat`: the release gate, which `docs/releases.md` describes.
//!
//! All that a release is held to lies in its folder under `releases`, so a check needs no history.
//! Only `--record` reads the release's commit.

mod api;
mod command;
mod features;
mod link;
mod promises;
mod user;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::scratch::{output, root};
use promises::Facts;
use user::User;

/// What `source.tar.gz` keeps of a release: its examples and its manual, with the list of each.
const SOURCES: [&str; 5] =
    ["tir/examples", "tests/src/examples.rs", "README.md", "docs", "tests/src/manual.rs"];

#[derive(clap::Args)]
pub struct Options {
    /// Check nothing, and fill `releases/COMMIT` from that commit.
    #[arg(long, value_name = "COMMIT")]
    record: Option<String>,
}

pub fn run(options: &Options) -> Result<()> {
    ptx_toolkit::install()?;
    match &options.record {
        Some(commit) => record(commit),
        None => check(),
    }
}

/// What the crates that `user` depends on offer, by the file that records it.
fn survey(user: &User) -> Result<[(&'static str, Facts); 3]> {
    Ok([
        ("api.txt", api::whole(user)?),
        ("features.txt", features::facts(user)?),
        ("command.txt", command::facts(&user.build_command()?)?),
    ])
}

fn check() -> Result<()> {
    let releases = entries(&root().join("releases"))?;
    ensure!(!releases.is_empty(), "`releases` holds no release");
    let mut failures = 0;
    for release in &releases {
        let name = release.file_name().unwrap_or_default().to_string_lossy();
        let mut report = |what: &str, outcome: Result<usize>| match outcome {
            Ok(count) => println!("{name}: {what}: all {count} hold"),
            Err(error) => {
                println!("{name}: {what}: FAILED: {error:#}");
                failures += 1;
            }
        };
        let user = User::new(release, root())?;
        let accepted = read(&release.join("accepted.txt"))?;
        for (file, offered) in survey(&user)? {
            fs::write(user::work_folder().join(file), promises::text(&offered))?;
            report(file, promises::check(&read(&release.join(file))?, &offered, &accepted));
        }
        report("runs of the examples", user.run_examples());
        report("programs of the manual", user.test(&["--doc"]));
        report("tests of stored files", user.test(&["--test", "open"]));
    }
    ensure!(failures == 0, "a promise is broken; docs/releases.md says what to do");
    Ok(())
}

fn record(commit: &str) -> Result<()> {
    let release = root().join("releases").join(commit);
    ensure!(
        release.join("write.rs").is_file(),
        "first write `write.rs` and `open.rs` in {}, as docs/releases.md describes",
        release.display()
    );
    let archive = |file: &Path, paths: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(root()).args(["archive", "--output"]).arg(file).arg(commit).args(paths);
        output(&mut git).with_context(|| format!("this clone cannot give the commit {commit}"))
    };
    let tree = user::work_folder().join(format!("tree-{commit}"));
    let whole = tree.with_extension("tar.gz");
    fs::create_dir_all(user::work_folder())?;
    archive(&whole, &[])?;
    unpack(&whole, &tree)?;
    archive(&release.join("source.tar.gz"), &SOURCES)?;

    let user = User::new(&release, &tree)?;
    for (file, facts) in survey(&user)? {
        fs::write(release.join(file), promises::text(&facts))?;
    }
    // What a release has stored is never written again.
    if !release.join("stored").exists() {
        user.test(&["--test", "write"])?;
    }
    Ok(())
}

/// Makes `folder` hold the archive's files and nothing else.
fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    remove(folder)?;
    fs::create_dir_all(folder)?;
    output(Command::new("tar").arg("xzf").arg(archive).current_dir(folder)).map(drop)
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing =
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = listing.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
