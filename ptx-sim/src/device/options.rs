//! How launches run.

use std::fmt;
use std::sync::Arc;

use ptx_table::Target;

use crate::Watch;

/// How far a launch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The blocks that have ended. It falls if the launch starts again, as it does to
    /// report a fault.
    pub blocks_done: u64,
    /// The blocks of the grid.
    pub blocks: u64,
    /// The instructions that warps have executed.
    pub instructions: u64,
}

/// How launches run.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Whether to look for races and undefined values; on by default. All other faults are always
    /// reported.
    pub checks: bool,
    /// Whether warnings are errors; off by default. A warning is for something that the manual does
    /// not promise, but that NVIDIA's own libraries or Triton rely on.
    pub strict: bool,
    /// Whether warnings are kept for [`Device::take_warnings`](crate::Device::take_warnings). By
    /// default they go to standard error.
    pub capture_warnings: bool,
    /// Picks the schedule. Under 0, the default, warps take long turns in order; any other seed
    /// interleaves warps and clusters finely.
    pub seed: u64,
    /// How many instructions the warps of one cluster may execute; 500 million by default.
    pub step_limit: u64,
    /// How many host threads to use; 0, the default, is one for each core. No result depends on it.
    pub threads: usize,
    /// What every 32 bits of an undefined register, or of fresh shared, local or tensor memory,
    /// hold. The default is a NaN in every float format of 16 bits or more.
    pub undefined_value: u32,
    /// The GPU whose tensor cores are modelled. By default it is that of each module's target.
    pub architecture: Option<Target>,
    /// Called now and then during a launch, on any of its host threads, and when each has ended.
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// Whether to count what each launch costs, for
    /// [`Device::take_profiles`](crate::Device::take_profiles).
    pub profile: bool,
    /// Whether to keep a timeline of the last launch, for
    /// [`Device::take_trace`](crate::Device::take_trace). Launches then use one host thread.
    pub trace: bool,
    /// The threads and the memory whose writes are printed, after what the kernel itself prints.
    /// With any, launches use one host thread.
    pub watches: Vec<Watch>,
    /// Whether a launch is first tried on the assumption that its accesses are simple. No result
    /// depends on it, which tests show by turning it off.
    #[doc(hidden)]
    pub assumes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checks: true,
            strict: false,
            capture_warnings: false,
            seed: 0,
            step_limit: 500_000_000,
            threads: 0,
            undefined_value: 0x7ffd_7ffd,
            architecture: None,
            progress: None,
            profile: false,
            trace: false,
            watches: Vec::new(),
            assumes: true,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            checks,
            strict,
            capture_warnings,
            seed,
            step_limit,
            threads,
            undefined_value,
            architecture,
            progress,
            profile,
            trace,
            watches,
            assumes: _,
        } = self;
        f.debug_struct("Options")
            .field("checks", checks)
            .field("strict", strict)
            .field("capture_warnings", capture_warnings)
            .field("seed", seed)
            .field("step_limit", step_limit)
            .field("threads", threads)
            .field("undefined_value", undefined_value)
            .field("architecture", architecture)
            .field("progress", &progress.is_some())
            .field("profile", profile)
            .field("trace", trace)
            .field("watches", watches)
            .finish()
    }
}
