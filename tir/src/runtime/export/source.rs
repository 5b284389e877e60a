//! What functions run on, such as a loaded module. It is made once for each device.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use ptx_table::Target;

use super::Result;
use super::place::{DeviceKey, Place, StreamKey};
use crate::runtime::{self, Device, Program, Stream};
use crate::{Backend, Compiled, Module};

/// What an exported Rust function takes first, such as a [`Program`]. Implement it for a type of
/// your own that holds several programs or some scratch memory.
///
/// One value is made for each device, and from that one for each stream that callers use. A stream's
/// value is lent to one call at a time.
pub trait PerStream: Sized + Send + 'static {
    /// A value whose launches go to `stream`, and which shares no scratch memory with this one.
    fn for_stream(&self, stream: &Stream) -> runtime::Result<Self>;
}

impl PerStream for Program {
    fn for_stream(&self, stream: &Stream) -> runtime::Result<Self> {
        self.on(stream)
    }
}

/// `Signature` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "functions cannot be exported from `{Self}`",
    note = "it must be a `fn() -> tir::Result<Module>`, a `fn(Target) -> tir::Result<Module>`, or a `fn(&Device)` that gives a `Program` or another `PerStream`"
)]
pub trait Source<Signature>: Send + Sync + 'static {
    type Loaded: PerStream;

    fn load(&self, device: &Device) -> runtime::Result<Self::Loaded>;
}

impl<F: Fn() -> crate::Result<Module> + Send + Sync + 'static> Source<fn()> for F {
    type Loaded = Program;

    fn load(&self, device: &Device) -> runtime::Result<Program> {
        let module = self()?;
        load_module(device, |_| Ok(module.clone()))
    }
}

impl<F: Fn(Target) -> crate::Result<Module> + Send + Sync + 'static> Source<fn(Target)> for F {
    type Loaded = Program;

    fn load(&self, device: &Device) -> runtime::Result<Program> {
        load_module(device, self)
    }
}

impl<F, T: PerStream> Source<fn(Device) -> T> for F
where
    F: Fn(&Device) -> T + Send + Sync + 'static,
{
    type Loaded = T;

    fn load(&self, device: &Device) -> runtime::Result<T> {
        Ok(self(device))
    }
}

impl<F, T: PerStream> Source<(fn(Device) -> T, runtime::Error)> for F
where
    F: Fn(&Device) -> runtime::Result<T> + Send + Sync + 'static,
{
    type Loaded = T;

    fn load(&self, device: &Device) -> runtime::Result<T> {
        self(device)
    }
}

/// Compiles for the device's target. A simulator with none takes the first from sm_80 that has the
/// module's instructions.
fn load_module(
    device: &Device,
    build: impl Fn(Target) -> crate::Result<Module>,
) -> runtime::Result<Program> {
    let compile = |target| build(target)?.compile(target);
    let compiled =
        device.target().map_or_else(|| Compiled::for_first(Target::Sm80, compile), compile);
    device.load(&compiled?, Backend::Direct)
}

type Load<T> = Box<dyn Fn(&Device) -> runtime::Result<T> + Send + Sync>;

/// What a source has given so far.
pub(super) struct Loaded<T> {
    load: Load<T>,
    devices: Mutex<HashMap<DeviceKey, OnDevice<T>>>,
}

struct OnDevice<T> {
    first: T,
    streams: HashMap<StreamKey, Arc<Mutex<T>>>,
}

impl<T: PerStream> Loaded<T> {
    pub fn new<Signature>(source: impl Source<Signature, Loaded = T>) -> Self {
        Self { load: Box::new(move |device| source.load(device)), devices: Mutex::default() }
    }

    /// Lends `body` the value of this place. Its launches may share scratch memory, so no other
    /// thread's launches may come between them.
    pub fn with<R>(&self, place: &Place, body: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        body(&self.of_stream(place)?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn of_stream(&self, place: &Place) -> Result<Arc<Mutex<T>>> {
        let mut devices = self.devices.lock().unwrap_or_else(PoisonError::into_inner);
        let OnDevice { first, streams } = match devices.entry(place.device_key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(OnDevice { first: (self.load)(&place.device)?, streams: HashMap::new() })
            }
        };
        Ok(match streams.entry(place.stream_key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                new.insert(Arc::new(Mutex::new(first.for_stream(&place.stream)?))).clone()
            }
        })
    }
}
