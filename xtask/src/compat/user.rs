//! A package outside the workspace that holds a release's programs, and depends on some tree's crates.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{entries, remove, unpack};
use crate::scratch::{cargo, output, root};

/// The features that the programs are built with. An older tree may lack some.
pub const FEATURES: &[&str] = &["default", "cli", "export", "half"];

/// The packages that hold something promised, and their libraries. An older tree may lack some.
pub const CRATES: [(&str, &str); 9] = [
    ("ptx-tir", "tir"),
    ("ptx-asm", "ptx_asm"),
    ("ptx-kernels", "ptx_kernels"),
    ("ptx-program", "ptx_program"),
    ("ptx-read", "ptx_read"),
    ("ptx-sim", "ptx_sim"),
    ("ptx-stubs", "ptx_stubs"),
    ("ptx-table", "ptx_table"),
    ("ptx-toolkit", "ptx_toolkit"),
];

/// The first of [`CRATES`] are promised whole, with their features.
pub const WHOLE: &[(&str, &str)] = CRATES.split_at(3).0;

/// A package's features, and what each turns on.
pub type FeatureTable = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    features: FeatureTable,
}

pub fn work_folder() -> PathBuf {
    root().join("target/compat")
}

fn target_folder() -> PathBuf {
    work_folder().join("target")
}

fn program(name: &str) -> PathBuf {
    target_folder().join("debug").join(format!("{name}{EXE_SUFFIX}"))
}

pub struct User {
    release: PathBuf,
    /// The workspace whose crates it depends on.
    tree: PathBuf,
    /// The members of `tree`.
    members: Vec<Package>,
    /// It stands where the release had `tir`, so that paths between the release's files hold.
    package: PathBuf,
}

impl User {
    pub fn new(release: &Path, tree: &Path) -> Result<Self> {
        let folder = work_folder().join(release.file_name().context("a release has no name")?);
        unpack(&release.join("source.tar.gz"), &folder)?;
        // `include!` takes a path from the environment and `mod` does not, so one leads to the other.
        fs::write(folder.join("tests/src/include.rs"), "mod examples;")?;
        let metadata = output(cargo(tree).args(["metadata", "--no-deps", "--format-version=1"]))?;
        let Metadata { packages: members } = serde_json::from_str(&metadata)?;
        let package = folder.join("tir");
        Ok(Self { release: release.to_owned(), tree: tree.to_owned(), members, package })
    }

    fn member(&self, package: &str) -> Option<&Package> {
        self.members.iter().find(|member| member.name == package)
    }

    /// The features of `package`, if the tree has it.
    pub fn features(&self, package: &str) -> Option<&FeatureTable> {
        self.member(package).map(|member| &member.features)
    }

    /// Cargo, in the package, which asks each of [`WHOLE`] for just those of `features` that it has.
    fn cargo(&self, features: &[&str]) -> Result<Command> {
        let dependency = |Package { name, manifest_path, features: own }: &Package| {
            let path = manifest_path.with_file_name("");
            let features = Vec::from_iter(features.iter().filter(|&&it| own.contains_key(it)));
            format!(
                "{name} = {{ path = {path:?}, default-features = false, features = {features:?} }}\n"
            )
        };
        let whole = WHOLE.iter().filter_map(|(package, _)| self.member(package));
        let whole = String::from_iter(whole.map(dependency));
        let [simulator, reader] = ["ptx-sim", "ptx-read"].map(|it| self.tree.join(it));
        let [write, open] = ["write.rs", "open.rs"].map(|file| self.release.join(file));
        let manifest = format!(
            r#"workspace = {{}}
            package = {{ name = "user", edition = "2024" }}
            lib = {{ path = "../tests/src/manual.rs" }}
            test = [{{ name = "write", path = {write:?} }}, {{ name = "open", path = {open:?} }}]

            [dependencies]
            {whole}
            ptx-sim = {{ path = {simulator:?}, features = ["launch-file"] }}
            ptx-read = {{ path = {reader:?} }}
            clap = {{ version = "4", features = ["derive"] }}
            fastrand = "2"
            tempfile = {{ version = "3", default-features = false }}

            [profile.dev]
            debug = false
            incremental = false
            package.ptx-sim.opt-level = 1
            "#
        );
        fs::write(self.package.join("Cargo.toml"), manifest)?;
        fs::copy(self.tree.join("Cargo.lock"), self.package.join("Cargo.lock"))?;
        let mut cargo = cargo(&self.package);
        cargo.arg("--quiet").env("CARGO_TARGET_DIR", target_folder());
        // Only rustdoc's JSON needs this, but a build script runs again whenever it changes.
        cargo.env("RUSTC_BOOTSTRAP", CRATES.map(|(_, library)| library).join(","));
        Ok(cargo)
    }

    /// The files in which rustdoc describes each of `crates` that the tree has.
    pub fn document(&self, crates: &[(&str, &str)], features: &[&str]) -> Result<Vec<PathBuf>> {
        let mut crates = crates.to_vec();
        crates.retain(|(package, _)| self.member(package).is_some());
        // Every set of features writes the same files, and an old one must not pass for new.
        let folder = target_folder().join("doc");
        remove(&folder)?;
        let mut cargo = self.cargo(features)?;
        // Some promised items lie in hidden modules, and are exported from there.
        let flags = "-Zunstable-options --output-format=json --document-hidden-items -Awarnings";
        cargo.env("RUSTDOCFLAGS", flags).args(["doc", "--lib", "--no-deps"]);
        output(cargo.args(crates.iter().flat_map(|(package, _)| ["--package", package])))?;
        let file = |(_, library): &(_, _)| folder.join(format!("{library}.json"));
        Ok(crates.iter().map(file).collect())
    }

    /// Builds the `tir` command, and says where it is.
    pub fn build_command(&self) -> Result<PathBuf> {
        output(self.cargo(FEATURES)?.args(["build", "--package", "ptx-tir", "--bin", "tir"]))?;
        Ok(program("tir"))
    }

    /// Runs each example from each back end, and counts the runs. An example checks its own result.
    pub fn run_examples(&self) -> Result<usize> {
        output(self.cargo(FEATURES)?.args(["build", "--examples"]))?;
        let mut runs = 0;
        for file in entries(&self.package.join("examples"))?.iter().filter(|it| it.is_file()) {
            let name = file.file_stem().unwrap_or_default().display();
            for backend in ["direct", "nvrtc"] {
                let mut example = Command::new(program(&format!("examples/{name}")));
                output(example.args(["--device", "sim", "--backend", backend]))?;
                runs += 1;
            }
        }
        ensure!(runs > 0, "the release has no example");
        Ok(runs)
    }

    /// Runs the tests that `selection` names, and counts them.
    pub fn test(&self, selection: &[&str]) -> Result<usize> {
        let mut cargo = self.cargo(FEATURES)?;
        cargo.env("RELEASE_EXAMPLES", self.package.join("../tests/src/include.rs"));
        cargo.env("STORED", self.release.join("stored")).env("TIR", program("tir"));
        let done = cargo.arg("test").args(selection).output().context("cannot run cargo")?;
        let [printed, errors] = [&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(done.status.success(), "\n{printed}{errors}");
        let totals = printed.lines().filter_map(|line| line.strip_prefix("test result: ok. "));
        let passed = totals.filter_map(|line| line.split(' ').next()?.parse::<usize>().ok()).sum();
        ensure!(passed > 0, "no test ran");
        Ok(passed)
    }
}
