//! What every kernel is called through: a device, a stream, and the variants built so far.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use tir::runtime::{
    Arguments, Array, Buffer, BufferElement, Device, Error, Prepared, Program, Result, Span, Stream,
};
use tir::{Backend, Compiled, Module, Target};

/// Few enough that a small problem has a persistent kernel go round its loop.
const SIMULATED_MULTIPROCESSORS: u32 = 4;

/// The kernels of one device, on one stream.
///
/// A variant is built and loaded the first time that a call needs it, so keep this value. For
/// another stream or thread, make another with [`on`](Self::on), which shares what was built.
pub struct Kernels {
    device: Device,
    stream: Stream,
    target: Target,
    backend: Backend,
    multiprocessors: u32,
    variants: Arc<Variants>,
    /// Scratch memory by name. The calls of one stream run in order, so they can share it.
    workspaces: RefCell<HashMap<&'static str, Buffer<u8>>>,
    /// Workspaces that became too small, if a caller's CUDA graph may still use them.
    outgrown: Option<RefCell<Vec<Buffer<u8>>>>,
    /// Where launches go in place of the stream, within [`prepare`](Self::prepare).
    recording: Option<RefCell<Calls>>,
}

/// For each type of key, a `HashMap<(Target, Backend, Key), Variant>`.
type Variants = Mutex<HashMap<TypeId, Box<dyn Any + Send>>>;

#[derive(Clone)]
struct Variant {
    compiled: Arc<Compiled>,
    program: Program,
}

impl Kernels {
    /// The kernels of `device`, on its own stream, for its [most specific target](Device::target).
    /// On a simulator with no chosen architecture, the target is `sm_80`.
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            stream: device.stream().clone(),
            target: device.target().unwrap_or(Target::Sm80),
            backend: Backend::Direct,
            multiprocessors: device.multiprocessors().unwrap_or(SIMULATED_MULTIPROCESSORS),
            variants: Arc::default(),
            workspaces: RefCell::default(),
            outgrown: None,
            recording: None,
        }
    }

    /// Uses the variants for `target`. A call is refused if the device does not run it.
    #[must_use]
    pub fn with_target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Compiles through `backend`, in place of the direct one.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Sizes grids for `count` multiprocessors, which leaves the others to other streams. A kernel
    /// that takes its work from cluster launch control uses any that are free.
    #[must_use]
    pub fn with_multiprocessors(self, count: u32) -> Self {
        Self { multiprocessors: count.max(1), ..self }
    }

    /// The same kernels on another stream of the device.
    #[must_use]
    pub fn on(&self, stream: &Stream) -> Self {
        Self {
            device: self.device.clone(),
            stream: stream.clone(),
            variants: self.variants.clone(),
            workspaces: RefCell::default(),
            outgrown: None,
            recording: None,
            ..*self
        }
    }

    /// The device that they run on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The target that they are built for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// How many multiprocessors their grids are sized for.
    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    /// Does all the work of the calls that `calls` makes but the launching, which can then be done
    /// many times. The arrays must be [`Buffer`]s, which the result keeps alive.
    pub fn prepare(&self, calls: impl FnOnce(&Self) -> Result<()>) -> Result<Calls> {
        let recorder = Self { recording: Some(RefCell::default()), ..self.on(&self.stream) };
        calls(&recorder)?;
        Ok(recorder.recording.unwrap_or_default().into_inner())
    }

    /// Borrows one of the caller's arrays. `name` is for the error.
    pub(crate) fn span<'a, T: BufferElement>(
        &self,
        name: &str,
        array: impl Array<T> + 'a,
    ) -> Result<Span<'a, T>> {
        self.stream.span(array).map_err(|error| Error::Argument(format!("`{name}`: {error}")))
    }

    /// Scratch memory of `len` elements. It holds zeros when it is new or has grown, and otherwise
    /// what the last call left in the workspace of this name.
    pub(crate) fn workspace<T: BufferElement>(
        &self,
        name: &'static str,
        len: usize,
    ) -> Result<Buffer<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        let mut workspaces = self.workspaces.borrow_mut();
        if workspaces.get(name).is_none_or(|workspace| workspace.len() < bytes) {
            if let Some(outgrown) = &self.outgrown {
                // With doubling, all that is kept is less than what is in use.
                let room = bytes.checked_next_power_of_two().unwrap_or(bytes);
                outgrown.borrow_mut().extend(workspaces.insert(name, self.device.zeros(room)?));
            } else {
                workspaces.insert(name, self.device.zeros(bytes)?);
            }
        }
        workspaces[name].slice(..bytes)?.cast()
    }

    /// Calls `function` of the module that `build` gives. `key` must determine that module, for a
    /// given target.
    pub(crate) fn launch<Key: Hash + Eq + Send + 'static>(
        &self,
        key: Key,
        build: impl FnOnce() -> tir::Result<Module>,
        function: &str,
        arguments: impl Arguments,
    ) -> Result<()> {
        let Variant { compiled, program } = self.variant(key, build)?;
        let function = program.function(function)?.on(&self.stream)?;
        let Some(recording) = &self.recording else { return function.call(arguments).map(drop) };
        recording.borrow_mut().0.push((compiled, function.prepare(arguments)?));
        Ok(())
    }

    fn variant<Key: Hash + Eq + Send + 'static>(
        &self,
        key: Key,
        build: impl FnOnce() -> tir::Result<Module>,
    ) -> Result<Variant> {
        let key = (self.target, self.backend, key);
        let find = |variants: &mut HashMap<(Target, Backend, Key), _>| variants.get(&key).cloned();
        if let Some(known) = self.with_variants(find) {
            return Ok(known);
        }
        // The lock is not held here, so that other threads can call what is already built.
        let compiled = Arc::new(build()?.compile(self.target)?);
        let program = self.device.load(&compiled, self.backend)?;
        let built = Variant { compiled, program };
        Ok(self.with_variants(|variants| variants.entry(key).or_insert(built).clone()))
    }

    fn with_variants<Key: Send + 'static, R>(
        &self,
        use_them: impl FnOnce(&mut HashMap<Key, Variant>) -> R,
    ) -> R {
        let mut all = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        let of_type = all.entry(TypeId::of::<Key>());
        let of_type = of_type.or_insert_with(|| Box::new(HashMap::<Key, Variant>::new()));
        use_them(of_type.downcast_mut().expect("a map is stored under the type of its keys"))
    }
}

#[cfg(feature = "export")]
impl tir::runtime::export::PerStream for Kernels {
    fn for_stream(&self, stream: &Stream) -> Result<Self> {
        Ok(Self { outgrown: Some(RefCell::default()), ..self.on(stream) })
    }
}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernels({} on {})", self.target, self.device)
    }
}

/// Calls that have passed their checks and have their parameters packed; see [`Kernels::prepare`].
#[derive(Default)]
pub struct Calls(Vec<(Arc<Compiled>, Prepared)>);

impl Calls {
    /// Queues them, in order.
    pub fn launch(&self) -> Result<()> {
        self.0.iter().try_for_each(|(_, call)| call.launch())
    }

    /// The module of each, from which its PTX and its machine code can be had.
    pub fn modules(&self) -> impl Iterator<Item = &Compiled> {
        self.0.iter().map(|(compiled, _)| &**compiled)
    }
}

impl fmt::Debug for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.modules().flat_map(Compiled::kernels)).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tir::prelude::*;

    use super::*;

    /// Adds `step` to each element, and counts how often its module is built.
    fn add(kernels: &Kernels, step: u32, data: &Buffer<u32>, builds: &Cell<u32>) -> Result<()> {
        let build = || {
            builds.set(builds.get() + 1);
            Module::build("add", |k| {
                let data = k.param::<Ptr<u32>>("data");
                k.device_entry(Launch::new(1, 2), || {
                    let mine = data + k.thread_index();
                    mine.store(mine.load() + step);
                });
            })
        };
        kernels.launch(step, build, "add", &kernels.span("data", data)?)
    }

    #[test]
    fn a_variant_is_built_once_for_each_key_and_target() {
        let device = Device::simulator();
        let kernels = Kernels::new(&device);
        let data = device.upload(&[1, 2]).unwrap();
        let builds = Cell::new(0);
        add(&kernels, 10, &data, &builds).unwrap();
        add(&kernels.on(&device.new_stream().unwrap()), 10, &data, &builds).unwrap();
        assert_eq!(builds.get(), 1);
        add(&kernels, 100, &data, &builds).unwrap();
        add(&kernels.with_target(Target::Sm90), 100, &data, &builds).unwrap();
        assert_eq!(builds.get(), 3);
        assert_eq!(data.read().unwrap(), [221, 222]);
    }

    #[test]
    fn prepared_calls_run_only_when_they_are_launched() {
        let device = Device::simulator();
        let data = device.upload(&[1, 2]).unwrap();
        let calls = Kernels::new(&device).prepare(|it| add(it, 5, &data, &Cell::new(0))).unwrap();
        assert_eq!(data.read().unwrap(), [1, 2]);
        calls.launch().unwrap();
        calls.launch().unwrap();
        assert_eq!(data.read().unwrap(), [11, 12]);
    }

    #[test]
    fn an_array_of_another_device_is_named() {
        let data = Device::simulator().upload(&[1, 2]).unwrap();
        let error = add(&Kernels::new(&Device::simulator()), 1, &data, &Cell::new(0)).unwrap_err();
        assert_eq!(error.to_string(), "`data`: the array belongs to another device");
    }

    #[test]
    fn a_workspace_is_reused_until_it_must_grow() {
        let kernels = Kernels::new(&Device::simulator());
        let first = kernels.workspace::<f32>("sums", 8).unwrap();
        let address = |name, len| kernels.workspace::<f32>(name, len).unwrap().address();
        assert_eq!(address("sums", 4), first.address());
        assert_ne!(address("counts", 4), first.address());
        assert_ne!(address("sums", 9), first.address());
    }
}
