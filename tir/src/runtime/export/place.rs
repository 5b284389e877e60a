//! Where a call runs: on the simulator, or on a stream of the caller's.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::str::FromStr;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread::ThreadId;
use std::{env, fmt};

use ptx_table::Target;

use super::{Error, Result};
#[cfg(feature = "driver")]
use crate::runtime::driver::CallersContext;
use crate::runtime::{self, Device, Simulator, Stream};

/// Where a tensor's memory is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Location {
    Host,
    Gpu(i32),
    /// With DLPack's number for the type of device.
    Other(u32),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the CPU"),
            Self::Gpu(ordinal) => write!(f, "cuda:{ordinal}"),
            Self::Other(kind) => write!(f, "a device of DLPack's type {kind}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DeviceKey {
    Simulator {
        gpu: Option<Target>,
        strict: bool,
        seed: u64,
    },
    /// By the driver's number, which unlike a handle is never used again.
    #[cfg(feature = "driver")]
    Context(u64),
}

/// A stream's handle, and the thread if that handle means another stream on each thread.
pub(super) type StreamKey = (usize, Option<ThreadId>);

pub(super) struct Place {
    pub location: Location,
    pub device: Device,
    pub device_key: DeviceKey,
    pub stream: Stream,
    pub stream_key: StreamKey,
    #[cfg(feature = "driver")]
    _context: Option<CallersContext>,
}

impl Place {
    /// The simulator, with the options that the environment has now.
    pub fn simulator() -> Result<Self> {
        let gpu = setting("TIR_SIMULATOR_GPU", "a target such as sm_90a")?;
        let strict = setting("TIR_SIMULATOR_STRICT", "true or false")?.unwrap_or_default();
        let seed = setting("TIR_SIMULATOR_SEED", "a whole number")?.unwrap_or_default();
        let device_key = DeviceKey::Simulator { gpu, strict, seed };
        let device = device(device_key, || {
            let simulator = Simulator::new().strict(strict).seed(seed);
            Ok(gpu.into_iter().fold(simulator, Simulator::architecture).open())
        })?;
        let stream = device.stream().clone();
        Ok(Self {
            location: Location::Host,
            device,
            device_key,
            stream,
            stream_key: (0, None),
            #[cfg(feature = "driver")]
            _context: None,
        })
    }

    /// # Safety
    ///
    /// `handle` is a stream of that GPU. Kernels keep to the rule of [`Device::gpu`].
    #[cfg(feature = "driver")]
    #[expect(unsafe_code, reason = "the stream is the caller's")]
    pub unsafe fn gpu(ordinal: i32, handle: *mut c_void) -> Result<Self> {
        /// `CU_STREAM_PER_THREAD`.
        const PER_THREAD_STREAM: usize = 2;

        let context = CallersContext::enter(ordinal)?;
        let device_key = DeviceKey::Context(context.id()?);
        // SAFETY: the caller vouches for the kernels, and the device is used only under this key.
        let device = device(device_key, || unsafe { context.open() })?;
        // SAFETY: the caller vouches for the handle.
        let stream = unsafe { context.stream(&device, handle) };
        let thread = (handle.addr() == PER_THREAD_STREAM).then(|| std::thread::current().id());
        let stream_key = (handle.addr(), thread);
        let location = Location::Gpu(ordinal);
        Ok(Self { location, device, device_key, stream, stream_key, _context: Some(context) })
    }

    #[cfg(not(feature = "driver"))]
    #[expect(unsafe_code, reason = "it stands for the function above")]
    pub unsafe fn gpu(ordinal: i32, _: *mut c_void) -> Result<Self> {
        Err(Error::of_runtime(format!(
            "cannot run on {}: the library was built without the feature `cuda` of `ptx-tir`",
            Location::Gpu(ordinal)
        )))
    }
}

/// A device is opened once and never closed, since a caller has no way to say that it is done.
fn device(key: DeviceKey, open: impl FnOnce() -> runtime::Result<Device>) -> Result<Device> {
    static OPEN: LazyLock<Mutex<HashMap<DeviceKey, Device>>> = LazyLock::new(Mutex::default);
    Ok(match OPEN.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => new.insert(open()?).clone(),
    })
}

fn setting<T: FromStr>(variable: &str, wanted: &str) -> Result<Option<T>> {
    let Some(text) = env::var_os(variable).filter(|text| !text.is_empty()) else { return Ok(None) };
    let text = text.to_string_lossy();
    let refusal = |_| Error::of_runtime(format!("{variable} must be {wanted}, not `{text}`"));
    text.parse().map(Some).map_err(refusal)
}
