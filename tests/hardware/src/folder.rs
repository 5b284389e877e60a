//! A folder of PTX programs, each run on the GPU and on the simulator, whose bits must agree.
//!
//! `NAME/` holds `kernel.ptx`, the input files and `case.json`. That has the keys of a launch file,
//! and `target`, `expect_fault` and each buffer's `tolerance`. Expected results are not read, since
//! they may be those of another architecture.

use std::fs;
use std::path::{Path, PathBuf};

use ptx_sim::launch_file::LaunchFile;
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use tir::Target;
use tir::runtime::Device;

use crate::difference::{Comparison, Difference};
use crate::examples::Result;
use crate::process::Verdict;

const LAUNCH_KEYS: [&str; 6] =
    ["entry", "grid", "block", "cluster", "dynamic_shared_bytes", "params"];

#[derive(Deserialize)]
pub struct Program {
    target: String,
    expect_fault: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Json>,
    #[serde(skip)]
    folder: PathBuf,
}

/// Starts each line about a program.
pub fn label(name: &str) -> String {
    format!("{name:<31}")
}

/// The names of the programs in `folder`, in order.
pub fn names(folder: &Path) -> Result<Vec<String>> {
    let unreadable = |error| format!("cannot read {}: {error}", folder.display());
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if entry.path().join("case.json").exists() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

impl Program {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("case.json");
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        let program = read().map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Self { folder: std::path::absolute(folder)?, ..program })
    }

    /// Why it is not for this GPU, if it is not.
    pub fn obstacle(&self, gpu: &Device) -> Result<Option<String>> {
        let target: Target = self.target.parse()?;
        Ok(match &self.expect_fault {
            // A GPU would not report it, and might hang.
            Some(fault) => Some(format!("it has the fault `{fault}`")),
            None if !gpu.runs(target) => Some(format!("it is for {target}")),
            None => None,
        })
    }

    /// Its launch, and how to compare each of the launch's buffers.
    fn launch(self) -> Result<(LaunchFile, Vec<Comparison>)> {
        let mut launch = self.rest;
        launch.retain(|key, _| LAUNCH_KEYS.contains(&key.as_str()));
        let mut comparisons = Vec::new();
        let parameters = launch.get_mut("params").and_then(Json::as_array_mut);
        for parameter in parameters.into_iter().flatten() {
            let buffer = match parameter["kind"] == "buffer" {
                true => Some(parameter),
                false => parameter.get_mut("buffer"),
            };
            let Some(Json::Object(buffer)) = buffer else { continue };
            comparisons.push(Comparison::deserialize(&*buffer)?);
            buffer.retain(|key, _| key != "expected" && key != "tolerance");
            if let Some(Json::String(input)) = buffer.get("input") {
                buffer["input"] = serde_json::to_value(self.folder.join(input))?;
            }
        }
        launch.insert("module".to_owned(), serde_json::to_value(self.folder.join("kernel.ptx"))?);
        let file = tempfile::NamedTempFile::new()?;
        serde_json::to_writer(&file, &launch)?;
        Ok((LaunchFile::open(file.path())?, comparisons))
    }

    /// Runs it on both, and prints how they differ.
    pub fn run(self, name: &str, gpu: &Device) -> Result<Verdict> {
        let (launch, comparisons) = self.launch()?;
        let mut options = ptx_sim::Options::default();
        options.architecture = crate::architecture(gpu);
        let mut simulator = ptx_sim::Device::with_options(options);
        let module = simulator.load(&launch.ptx)?;
        let kernel = launch.kernel(&module)?;
        // The simulator goes first, so that a kernel with a fault never reaches the GPU.
        let simulated =
            launch.run(&mut simulator).map_err(|error| format!("on the simulator: {error}"))?;
        let real = gpu.run_launch_file(&launch, module.target(), &kernel)?;
        let pairs = comparisons.iter().zip(real.iter().zip(simulated));
        let differences: Vec<Difference> = pairs
            .filter_map(|(buffer, (real, simulated))| buffer.compare(real, simulated))
            .collect();
        let label = label(name);
        for difference in &differences {
            let prefix = if difference.is_tolerated { "within tolerance" } else { "FAILED" };
            println!("{label} {prefix}: {difference}");
        }
        Ok(if differences.is_empty() {
            println!("{label} equals the simulator");
            Verdict::Passed
        } else if differences.iter().all(|difference| difference.is_tolerated) {
            Verdict::WithinTolerance
        } else {
            Verdict::Failed
        })
    }
}
