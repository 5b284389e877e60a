//! Devices and their streams.

use std::fmt;
use std::sync::Arc;

use ptx_table::Target;

use super::buffer::Allocation;
use super::driver::{Driver, Facts};
use super::{Buffer, BufferElement, Graph, Program, Result};
use crate::{Artifact, Backend, Compiled};

/// A GPU or the simulator. A clone is the same device, and `Display` says which it is.
#[derive(Clone)]
pub struct Device {
    stream: Stream,
}

/// A queue of work that runs in order. Work on different streams may overlap on a GPU; the
/// simulator runs everything in the order of submission.
#[derive(Clone)]
pub struct Stream(pub(super) Arc<dyn Driver>);

impl Device {
    pub(super) fn new(driver: Arc<dyn Driver>) -> Self {
        Self { stream: Stream(driver) }
    }

    fn facts(&self) -> &Facts {
        self.stream.0.facts()
    }

    /// A new simulated device, with every check on. [`Simulator`](super::Simulator) has the options.
    #[cfg(feature = "sim")]
    pub fn simulator() -> Self {
        super::Simulator::new().open()
    }

    /// Whether this is a GPU, and not the simulator.
    pub fn is_gpu(&self) -> bool {
        self.facts().is_gpu
    }

    /// Whether code compiled for `target` runs here.
    pub fn runs(&self, target: Target) -> bool {
        self.facts().runs(target)
    }

    /// The target that has the most of this device's instructions, such as `sm_90a` on an H100. A
    /// simulator with no chosen architecture runs every target, and has none.
    pub fn target(&self) -> Option<Target> {
        self.facts().capability?;
        let runnable = Target::ALL.iter().copied().filter(|&target| self.runs(target));
        runnable.max_by_key(|target| (target.number(), target.name().ends_with('a')))
    }

    /// How many multiprocessors the GPU has, which is what a persistent kernel sizes its grid by.
    /// The simulator has no such number.
    pub fn multiprocessors(&self) -> Option<u32> {
        self.facts().multiprocessors
    }

    /// Loads a module through one of the back ends. On the simulator it gets line information, so
    /// that a fault names the line of Rust.
    pub fn load(&self, compiled: &Compiled, backend: Backend) -> Result<Program> {
        self.load_variants([compiled], backend)
    }

    /// Loads several versions of a module, for different targets or with different preconditions.
    /// Each call goes to the first that runs on this device and whose guard passes.
    pub fn load_variants<'a>(
        &self,
        variants: impl IntoIterator<Item = &'a Compiled>,
        backend: Backend,
    ) -> Result<Program> {
        let variants = variants.into_iter().map(|compiled| (compiled.target(), compiled));
        Program::load(&self.stream, variants, |compiled| match backend {
            #[cfg(feature = "sim")]
            _ if self.stream.0.is_profiling() => {
                Artifact::new(&compiled.clone().with_line_info(), backend)
            }
            #[cfg(feature = "sim")]
            _ if !self.is_gpu() => Artifact::new(&compiled.clone().for_simulator(), backend),
            // Its PTX is at hand, and is assembled for the very GPU as it is loaded.
            Backend::Direct => Artifact::new(compiled, backend),
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => Artifact::assembled(compiled, backend),
        })
    }

    /// As [`load_variants`](Self::load_variants), for one or more modules compiled ahead of time.
    pub fn load_artifacts<'a>(
        &self,
        variants: impl IntoIterator<Item = &'a Artifact>,
    ) -> Result<Program> {
        let variants = variants.into_iter().map(|it| (it.compiled().target(), it));
        Program::load(&self.stream, variants, |artifact| Ok(artifact.clone()))
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: BufferElement>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(&self.stream.0, len)
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: BufferElement>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.zeros(values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// The stream that functions use unless [told otherwise](super::Function::on).
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Another stream.
    pub fn new_stream(&self) -> Result<Stream> {
        self.stream.0.new_stream().map(Stream)
    }

    /// An empty graph on the device's own stream.
    pub fn graph(&self) -> Graph {
        self.stream.graph()
    }

    /// Waits until every stream has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.stream.0.synchronize_all_streams()
    }

    /// What kernels have printed since the last call, on a simulator that
    /// [captures it](super::Simulator::capture_output).
    #[cfg(feature = "sim")]
    pub fn take_output(&self) -> String {
        self.stream.0.take_output()
    }

    /// What each launch since the last call cost, on a simulator that
    /// [profiles](super::Simulator::profile). If ptxas is found, it runs once for each module, and
    /// the profiles have registers and spills.
    #[cfg(feature = "sim")]
    pub fn take_profiles(&self) -> Vec<super::profile::Profile> {
        let mut profiles = self.stream.0.take_profiles();
        super::profile::add_usage(&mut profiles).ok();
        profiles
    }

    /// The timeline of the last launch, even if it faulted, on a simulator that
    /// [traces](super::Simulator::trace).
    #[cfg(feature = "sim")]
    pub fn take_trace(&self) -> Option<super::Trace> {
        self.stream.0.take_trace()
    }
}

impl Stream {
    /// Copies one buffer to another of the same length.
    pub fn copy<T: BufferElement>(&self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        let Some(copy) = from.copy_to(to, self.0.facts())? else { return Ok(()) };
        self.queue([&from.allocation, &to.allocation].into_iter(), || self.0.submit(&copy))
    }

    /// Runs `submit`, whose work uses `memory`, in order with what the memory's owners do.
    #[inline]
    pub(super) fn queue<'a>(
        &self,
        memory: impl Iterator<Item = &'a Arc<Allocation>> + Clone,
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut homes = memory.filter_map(|allocation| allocation.home.as_deref());
        homes.clone().try_for_each(|home| self.0.wait_for(home))?;
        let submitted = submit();
        // Part of the work may be queued even if the rest failed.
        submitted.and(homes.try_for_each(|home| home.wait_for(&*self.0)))
    }

    /// An empty graph that runs on this stream.
    pub fn graph(&self) -> Graph {
        Graph::new(self.clone())
    }

    /// Makes later work on this stream wait for all that `other` has been given so far.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        self.0.facts().require_own(other.0.facts().identity, "the stream to wait for")?;
        self.0.wait_for(&*other.0)
    }

    /// Waits until the stream has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.facts().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.facts().name).finish()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.0.facts().name).finish()
    }
}
