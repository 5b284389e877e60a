//! The kernels of `ptx-kernels`, called as a user calls them: built on this machine by the direct
//! back end, in the variant that is picked for this GPU.
//!
//! A small problem with tails runs on the simulator and then on the GPU, and all of its result is
//! checked. A large one is then timed. It may get another variant, so some of its rows are checked too.
//! All of it must be written, and must be the same after the timed launches.

mod attention;
mod gemm;
mod problem;
mod rows;
mod scaled;

use std::slice;

use problem::{Problem, Size, Work};
use ptx_kernels::Kernels;
use tir::runtime::{Device, Simulator};

use crate::case::compare;
use crate::cublas;
use crate::examples::Result;
use crate::timing::Timer;

/// So few that each block of a persistent kernel takes several tiles of a small problem.
const FEW_MULTIPROCESSORS: u32 = 2;

/// One way to call a kernel.
pub struct Ready {
    name: &'static str,
    /// The first architecture that has it.
    since: u32,
    prepare: fn(&Kernels, Size) -> Result<Problem>,
}

pub fn all() -> impl Iterator<Item = &'static Ready> {
    [gemm::CASES, scaled::CASES, attention::CASES, rows::CASES].into_iter().flatten()
}

/// Starts each line about a case.
pub fn label(name: &str) -> String {
    format!("{name:<23}")
}

impl Ready {
    const fn new(
        name: &'static str,
        since: u32,
        prepare: fn(&Kernels, Size) -> Result<Problem>,
    ) -> Self {
        Self { name, since, prepare }
    }

    pub fn name(&self) -> String {
        format!("ready/{}", self.name)
    }

    pub fn runs_on(&self, gpu: &Device) -> bool {
        Kernels::new(gpu).target().number() >= self.since
    }

    /// Prints the result of the check before the timing starts, since that may hang.
    pub fn run(&self, timer: Timer) -> Result<()> {
        let kernels = Kernels::new(timer.gpu);
        let target = kernels.target();
        let label = format!("{} {:<8}", label(&self.name()), target.name());
        let small = |device: &Device| {
            let kernels = Kernels::new(device).with_target(target);
            (self.prepare)(&kernels.with_multiprocessors(FEW_MULTIPROCESSORS), Size::Small)
        };
        // The simulator goes first, so that a kernel with a fault never reaches the GPU.
        let simulated = small(&Simulator::new().architecture(target).open())?.check(Size::Small);
        let simulated = simulated.map_err(|error| format!("on the simulator: {error}"))?;
        let mut problem = small(timer.gpu)?;
        let mut result = problem.check(Size::Small)?;
        println!("{label} ok, {}", compare(slice::from_ref(&result), &[simulated]));

        if !timer.quick {
            problem = (self.prepare)(&kernels, Size::Large)?;
            result = problem.check(Size::Large)?;
        }
        let seconds = timer.time(|| Ok(problem.calls.launch()?))?;
        problem.check_again(&result)?;
        let rate = |seconds: f64| match problem.work {
            Work::Operations(count) => format!("{:.1} TFLOP/s", count / seconds / 1e12),
            Work::Bytes(count) => format!("{:.0} GB/s", count / seconds / 1e9),
        };
        println!("{label} {} in {:.1} us, {}", problem.shape, seconds * 1e6, rate(seconds));
        // It is only a yardstick, so its failure is not the kernel's.
        match problem.yardstick.filter(|_| !timer.quick).map(|it| cublas::time(timer, it)) {
            Some(Ok(theirs)) => {
                println!(
                    "{label} cuBLAS: {}; ours is {:.2} times as fast",
                    rate(theirs),
                    theirs / seconds
                );
            }
            Some(Err(error)) => println!("{label} no cuBLAS: {error}"),
            None => {}
        }
        Ok(())
    }
}
