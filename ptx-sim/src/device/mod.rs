//! The simulator as the host sees it.

mod buffer;
mod launch;
mod module;
mod options;

use std::io::Write;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicU64, Ordering};

pub use buffer::Buffer;
pub use launch::{Argument, Extent, LaunchConfig, Statistics};
pub use module::{Kernel, Module, Parameter};
pub use options::{Options, Progress};

use crate::machine::WarningKey;
use crate::memory::{Accessed, Footprint, Heap, Pool};
use crate::{Fault, Profile, Trace};

/// A simulated GPU: its memory, and the modules loaded into it.
pub struct Device {
    /// How later launches run.
    pub options: Options,
    /// Tells its modules from those of other devices.
    id: u64,
    heap: Heap,
    /// Where the variables of the next module go, by name, if a launch file says.
    pub(crate) places: Vec<(String, u64)>,
    /// What kernels have from `malloc`.
    pool: Pool,
    launches: u64,
    last_launch: Option<Footprint>,
    output: String,
    warnings: Vec<Fault>,
    profiles: Vec<Profile>,
    trace: Option<Trace>,
}

impl Device {
    /// A device with no buffers and the default options.
    pub fn new() -> Self {
        Self::with_options(Options::default())
    }

    /// A device with no buffers.
    pub fn with_options(options: Options) -> Self {
        static DEVICES: AtomicU64 = AtomicU64::new(0);
        let id = DEVICES.fetch_add(1, Ordering::Relaxed);
        Self {
            options,
            id,
            heap: Heap::default(),
            places: Vec::new(),
            pool: Pool::default(),
            launches: 0,
            last_launch: None,
            output: String::new(),
            warnings: Vec::new(),
            profiles: Vec::new(),
            trace: None,
        }
    }

    /// What kernels have printed since the last call, each launch's in the order of its clusters.
    pub fn take_output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }

    /// The warnings since the last call, if [`Options::capture_warnings`] is set. Each place in a
    /// loaded module gives one at most, however often it is launched.
    pub fn take_warnings(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.warnings)
    }

    /// The profile of each launch since the last call, if [`Options::profile`] is set. A launch
    /// that faults has none.
    pub fn take_profiles(&mut self) -> Vec<Profile> {
        std::mem::take(&mut self.profiles)
    }

    /// The timeline of the last launch, even if it faulted, if [`Options::trace`] is set.
    pub fn take_trace(&mut self) -> Option<Trace> {
        self.trace.take()
    }

    /// What the last launch did to global memory, even if it faulted.
    #[doc(hidden)]
    pub fn last_accesses(&self) -> Vec<Accessed> {
        self.last_launch.as_ref().map(Footprint::accesses).unwrap_or_default()
    }

    /// Reports those of a launch's warnings that `module` has not had before.
    fn report_warnings(&mut self, module: &Module, warnings: Vec<(WarningKey, Fault)>) {
        let mut reported = module.warned.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, warning) in warnings.into_iter().filter(|(key, _)| reported.insert(*key)) {
            if self.options.capture_warnings {
                self.warnings.push(warning);
            } else {
                // There is nowhere to report that this failed.
                writeln!(std::io::stderr(), "{warning}\n").ok();
            }
        }
    }
}

impl Default for Device {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut device = f.debug_struct("Device");
        device.field("options", &self.options).field("bytes", &self.heap.used);
        device.finish_non_exhaustive()
    }
}
