//! One example from one back end, in the process that runs it.

use tir::runtime::{Device, Simulator};
use tir::{Artifact, Backend};

use crate::cublas;
use crate::embedded::{self, Embedded};
use crate::examples::{Example, Flags, Output, Result};
use crate::timing::Timer;

/// So few blocks that each takes several tiles of the small problem.
const FEW_BLOCKS: Flags = &["--blocks=2"];

pub struct Case<'a> {
    pub gpu: &'a Device,
    pub example: &'a Example,
    pub backend: Backend,
    /// The code for the problem that is checked.
    pub small: &'static Embedded,
    pub quick: bool,
}

/// Starts each line about a case.
pub fn label(example: &str, backend: impl ToString) -> String {
    format!("{example:<15} {:<7}", backend.to_string())
}

/// How two runs differ. Both are within tolerance of the reference, so this is no failure, but it
/// shows where the simulator and the hardware round differently.
pub fn compare(gpu: &[Output], simulator: &[Output]) -> String {
    let pairs = gpu.iter().zip(simulator).flat_map(|(ours, theirs)| ours.iter().zip(theirs));
    let all = pairs.clone().count();
    let different = pairs.filter(|(a, b)| a != b);
    let differences: Vec<f64> = different.map(|(a, b)| (a - b).abs() / b.abs().max(1.0)).collect();
    match differences.iter().copied().reduce(f64::max) {
        None => "equals the simulator".to_owned(),
        Some(most) => {
            format!("{} of {all} differ from the simulator, by up to {most:.1e}", differences.len())
        }
    }
}

impl Case<'_> {
    /// Prints the result of the check before the timing starts, since that may hang.
    pub fn run(&self) -> Result<()> {
        let label =
            format!("{} {:<8}", label(self.example.name, self.backend), self.small.target.name());
        let artifact = Artifact::from_bytes(self.small.bytes)?;
        let flags = if self.example.is_persistent { FEW_BLOCKS } else { &[] };
        let architecture = crate::architecture(self.gpu).unwrap_or(self.small.target);
        let simulator = Simulator::new().architecture(architecture).open();
        let simulated =
            (self.example.check)(&simulator, &simulator.load_artifacts([&artifact])?, flags)?;
        let program = self.gpu.load_artifacts([&artifact])?;
        let check = || (self.example.check)(self.gpu, &program, flags);
        println!("{label} ok, {}", compare(&check()?, &simulated));
        if self.example.timing_flags.is_none() {
            let seconds = self.timer().time(|| check().map(drop))?;
            println!("{label} {:.1} us for the whole check", seconds * 1e6);
            return Ok(());
        }
        self.time_workload(&label)
    }

    fn timer(&self) -> Timer<'_> {
        Timer { gpu: self.gpu, quick: self.quick }
    }

    fn time_workload(&self, label: &str) -> Result<()> {
        let large = embedded::find(self.gpu, self.example.name, self.backend, true)?;
        let large = large.zip(self.example.timing_flags).filter(|_| !self.quick);
        let (embedded, flags) = large.unwrap_or((self.small, &[]));
        let program = self.gpu.load_artifacts([&Artifact::from_bytes(embedded.bytes)?])?;
        let workload = (self.example.workload)(self.gpu, &program, flags)?;
        let workload = workload.ok_or("the example has no workload")?;
        let seconds = self.timer().time(|| Ok(workload.call.launch()?))?;
        let Some(shape @ [m, n, k]) = workload.gemm else {
            let rate = workload.bytes as f64 / seconds / 1e9;
            println!("{label} {:.1} us, {rate:.0} GB/s", seconds * 1e6);
            return Ok(());
        };
        let rate =
            |seconds: f64| 2.0 * shape.map(f64::from).iter().product::<f64>() / seconds / 1e12;
        println!("{label} {m}x{n}x{k} in {:.1} us, {:.1} TFLOP/s", seconds * 1e6, rate(seconds));
        if !self.quick {
            // It is only a yardstick, so its failure is not the example's.
            match cublas::time_bf16(self.timer(), shape) {
                Ok(seconds) => println!("{label} cuBLAS in bf16: {:.1} TFLOP/s", rate(seconds)),
                Err(error) => println!("{label} no cuBLAS: {error}"),
            }
        }
        Ok(())
    }
}
