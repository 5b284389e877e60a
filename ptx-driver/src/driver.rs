//! All that the driver knows.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

use ptx_sim::exec::Settings;

use crate::calls::code::{Function, Kernel, Library, Linker, Module};
use crate::calls::context::{Context, Thread};
use crate::calls::device::Gpu;
use crate::calls::event::Event;
use crate::calls::graph::{Capture, Executable, Graph, Node};
use crate::calls::memory::{Memory, Pool};
use crate::calls::stream::Stream;
use crate::engine::Ledger;
use crate::prelude::*;

/// What the caller takes for a pointer to an object. It is a number that is never used again, so a
/// stale handle, or one of another kind, is an error and not a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn fresh() -> Self {
        // Small numbers name the default streams.
        static NEXT: AtomicUsize = AtomicUsize::new(0x100);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The objects of one kind.
pub(crate) struct Objects<T>(pub BTreeMap<Handle, T>);

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Objects<T> {
    pub fn add(&mut self, object: T) -> Handle {
        let handle = Handle::fresh();
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&self, handle: Handle) -> Outcome<&T> {
        Ok(self.0.get(&handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Outcome<&mut T> {
        Ok(self.0.get_mut(&handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    pub fn remove(&mut self, handle: Handle) -> Outcome<T> {
        Ok(self.0.remove(&handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    pub fn matching(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<Handle> {
        self.0.iter().filter(|(_, object)| is_wanted(object)).map(|(&handle, _)| handle).collect()
    }
}

/// Who makes the call in progress.
#[derive(Clone, Copy, Default)]
pub(crate) struct Caller {
    pub thread: Handle,
    /// Whether the null stream is the thread's own default stream, and not the legacy one.
    pub is_per_thread: bool,
}

#[derive(Default)]
pub(crate) struct Driver {
    pub settings: Settings,
    /// One simulator plays every GPU, so that all share one address space.
    pub machine: ptx_sim::Device,
    pub ledger: Ledger,
    /// The number in the ledger of the simulator's last launch, until the host waits.
    pub last_launch: Option<u64>,
    pub memory: Memory,
    pub gpus: Vec<Gpu>,
    pub caller: Caller,
    /// What the call in progress does last, once it has let go of the lock.
    pub callback: Option<Box<dyn FnOnce() + Send>>,
    pub threads: HashMap<Handle, Thread>,
    pub contexts: Objects<Context>,
    pub streams: Objects<Stream>,
    pub events: Objects<Event>,
    pub pools: Objects<Pool>,
    pub modules: Objects<Module>,
    pub functions: Objects<Function>,
    pub libraries: Objects<Library>,
    pub kernels: Objects<Kernel>,
    pub linkers: Objects<Linker>,
    pub graphs: Objects<Graph>,
    pub nodes: Objects<Node>,
    pub executables: Objects<Executable>,
    pub captures: Objects<Capture>,
}

impl Driver {
    pub fn start() -> Outcome<Self> {
        let settings =
            Settings::from_environment().map_err(|why| CUDA_ERROR_NO_DEVICE.because(why))?;
        let mut machine = ptx_sim::Device::with_options(settings.options());
        let memory = Memory::new(&mut machine)?;
        let mut pools = Objects::default();
        let gpus = settings.gpus.iter().enumerate();
        let gpus = gpus.map(|(ordinal, &target)| Gpu::new(target, pools.add(Pool::new(ordinal))));
        let gpus = gpus.collect();
        Ok(Self { settings, machine, memory, gpus, pools, ..Self::default() })
    }
}
