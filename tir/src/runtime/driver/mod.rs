//! What the runtime needs of a device. All checking is done above this line, once for both kinds.

#[cfg(feature = "driver")]
mod cuda;
#[cfg(feature = "sim")]
mod simulator;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

#[cfg(all(feature = "export", feature = "driver"))]
pub use cuda::CallersContext;
use ptx_table::tensor_map::{Im2colMap, TensorMap};
use ptx_table::{Target, Version};
#[cfg(feature = "sim")]
pub use simulator::Simulator;

use super::{Error, Result};
use crate::Artifact;
use crate::ir::Attributes;

/// One stream of one device.
pub trait Driver: Any + Send + Sync {
    fn facts(&self) -> &Facts;

    /// The same for devices that are equally fast, whatever their number in the machine.
    fn model(&self) -> Result<String> {
        Ok(self.facts().name.clone())
    }

    /// How long the stream takes over what `work` queues on it, which this waits for.
    fn time(&self, _work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        Err(Error::NoGpu(format!("{} has no clock", self.facts().name)))
    }

    /// For each of the code's entries, a kernel or why the device cannot run that one.
    fn load(&self, code: &Code) -> Result<Vec<Result<Kernel>>>;

    /// Memory that holds zeros.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// Frees memory that no stream uses any longer.
    fn free(&self, address: u64);

    /// Reads once every stream has finished.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()>;

    /// Writes once every stream has finished.
    fn write(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Tells faults what to call the memory at `address`.
    fn label(&self, _address: u64, _name: &str) {}

    /// Whether these bytes are only a part of their allocation, and kernels can be held to them.
    #[cfg(feature = "sim")]
    fn checks_as_slice(&self, _addresses: std::ops::Range<u64>) -> bool {
        false
    }

    /// Encodes a map that has been validated.
    fn encode(&self, map: &TensorMap, address: u64) -> Result<TensorMapBytes>;

    /// Encodes a map that has been validated.
    fn encode_im2col(&self, map: &Im2colMap, address: u64) -> Result<TensorMapBytes>;

    fn submit(&self, command: &Command) -> Result<()>;

    /// A graph that runs `commands` one after another, on this stream.
    fn instantiate(&self, commands: &[&Command]) -> Result<Box<dyn Executable>>;

    fn new_stream(&self) -> Result<Arc<dyn Driver>>;

    /// Puts later work on this stream after what `other`, of the same device, has now.
    fn wait_for(&self, other: &dyn Driver) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    fn synchronize_all_streams(&self) -> Result<()>;

    #[cfg(feature = "sim")]
    fn take_output(&self) -> String {
        String::new()
    }

    /// Whether it counts what launches cost.
    #[cfg(feature = "sim")]
    fn is_profiling(&self) -> bool {
        false
    }

    #[cfg(feature = "sim")]
    fn take_profiles(&self) -> Vec<ptx_sim::Profile> {
        Vec::new()
    }

    #[cfg(feature = "sim")]
    fn take_trace(&self) -> Option<ptx_sim::Trace> {
        None
    }
}

/// A graph, ready to run.
pub trait Executable: Send {
    /// Replaces a command with one that [has its shape](Command::has_shape_of).
    fn update(&mut self, index: usize, command: &Command) -> Result<()>;

    fn launch(&mut self) -> Result<()>;
}

/// What the guards need to know about a device.
#[derive(Clone, Debug)]
pub struct Facts {
    /// The same for all streams of a device, and for no other device.
    pub identity: usize,
    pub name: String,
    pub is_gpu: bool,
    /// The compute capability times ten. A simulator with none runs every target.
    pub capability: Option<u32>,
    pub multiprocessors: Option<u32>,
    /// The most shared memory of a block. Without it, the limit is that of the code's target.
    pub shared_bytes: Option<u32>,
}

impl Facts {
    pub fn runs(&self, target: Target) -> bool {
        self.capability.is_none_or(|own| target.runs_on(own))
    }

    pub fn require_runs(&self, target: Target) -> Result<(), String> {
        let refusal = || format!("code for {target} does not run on {}", self.name);
        if self.runs(target) { Ok(()) } else { Err(refusal()) }
    }

    /// Whether a cubin for `target` loads here as it is.
    #[cfg(any(feature = "driver", feature = "nvrtc"))]
    pub fn loads_cubin(&self, target: Target) -> bool {
        self.capability.is_some_and(|own| target.has_in_family(own))
    }

    /// What PTX for `target` is assembled for, to run here.
    pub fn native(&self, target: Target) -> Target {
        let own = Target::ALL.iter().copied().find(|it| Some(it.number()) == self.capability);
        if target.is_specific() { target } else { own.unwrap_or(target) }
    }

    pub fn shared_limit(&self, target: Target) -> u32 {
        self.shared_bytes.unwrap_or(target.max_shared_bytes())
    }

    pub fn require_own(&self, identity: usize, what: impl std::fmt::Display) -> Result<()> {
        match identity == self.identity {
            true => Ok(()),
            false => Err(Error::Argument(format!("{what} belongs to another device"))),
        }
    }
}

/// A module to load.
pub struct Code<'a> {
    pub target: Target,
    pub ptx: &'a str,
    /// The lowest PTX version that has its instructions, if known. NVRTC declares a later one.
    pub needs: Option<Version>,
    pub cubin: Option<&'a [u8]>,
    pub entries: Vec<Entry<'a>>,
}

/// A kernel to look up in a module.
pub struct Entry<'a> {
    pub symbol: &'a str,
    pub(crate) attributes: Attributes,
    /// The offset and size of each parameter.
    pub layout: Vec<(u32, u32)>,
}

impl<'a> Code<'a> {
    /// With an entry for each kernel, in the order of the module's functions.
    pub fn of(artifact: &'a Artifact) -> Self {
        let compiled = artifact.compiled();
        let named = compiled.module.functions.iter().zip(&compiled.symbols);
        let entries = named.filter_map(|(function, symbol)| {
            let layout = function.parameter_layout().collect();
            Some(Entry { symbol, attributes: function.kernel?, layout })
        });
        let ptx = artifact.ptx();
        let cubin = artifact.cubin();
        let needs = Some(compiled.version());
        Self { target: compiled.target(), ptx, needs, cubin, entries: entries.collect() }
    }
}

/// A loaded kernel.
#[derive(Clone)]
pub struct Kernel {
    /// The driver's own handle, which keeps the code loaded.
    handle: Arc<dyn Any + Send + Sync>,
    pub(crate) attributes: Attributes,
    /// The offset and size of each parameter.
    pub layout: Vec<(u32, u32)>,
    pub static_shared_bytes: u32,
    /// The most threads in a block, which its registers may limit.
    pub max_threads: u32,
}

impl Kernel {
    fn new(entry: &Entry, handle: impl Any + Send + Sync, static_shared_bytes: u32) -> Self {
        let attributes = entry.attributes;
        Self {
            handle: Arc::new(handle),
            attributes,
            layout: entry.layout.clone(),
            static_shared_bytes,
            max_threads: attributes.launch_bound().unwrap_or(Target::MAX_BLOCK_THREADS),
        }
    }

    fn handle<T: Any>(&self) -> &T {
        self.handle.downcast_ref().expect("a kernel is only launched on the device that loaded it")
    }
}

/// A tensor map as a kernel receives it.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(128))]
pub struct TensorMapBytes(pub [u8; TensorMap::BYTES]);

/// Everything about one launch. It refers to nothing that its caller could change or free.
#[derive(Clone)]
pub struct KernelLaunch {
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// Packed as [`Kernel::layout`] says.
    pub parameters: Vec<u8>,
    /// Empty unless the device [checks them](Driver::checks_as_slice).
    #[cfg(feature = "sim")]
    pub slices: Vec<ptx_sim::Slice>,
}

/// One piece of work for a stream.
#[derive(Clone)]
pub enum Command {
    Launch(KernelLaunch),
    Copy { from: u64, to: u64, bytes: usize },
}

impl Command {
    /// Whether a graph's node can change from one to the other in place.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Launch(own), Self::Launch(other)) => Arc::ptr_eq(&own.kernel, &other.kernel),
            (Self::Copy { .. }, Self::Copy { .. }) => true,
            (Self::Launch(_), Self::Copy { .. }) | (Self::Copy { .. }, Self::Launch(_)) => false,
        }
    }
}
