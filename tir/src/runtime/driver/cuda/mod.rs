//! An NVIDIA GPU as a device, through cudarc.

#![expect(unsafe_code, reason = "the CUDA driver is a C library")]

#[cfg(feature = "export")]
mod caller;
mod graph;
mod launch;
mod library;
mod module;
mod open;
mod slices;
mod tensor_map;
mod timer;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "export")]
pub use caller::CallersContext;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use ptx_table::tensor_map::{Im2colMap, TensorMap};
use ptx_toolkit::Release;

use super::{Code, Command, Driver, Executable, Facts, Kernel, TensorMapBytes};
use crate::runtime::{Error, Result};

/// Calls a function of the driver, and names it in the error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::runtime::driver::cuda::Doing::doing(
            cudarc::driver::sys::$function($($argument),*).result(),
            stringify!($function),
        )
    };
}

use call;

/// Says what was being done when the driver failed.
trait Doing<T> {
    fn doing(self, action: &str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    #[inline]
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|error| {
            let meaning = error.error_string().map(|text| text.to_string_lossy());
            Error::Device(format!("{action} gave {:?}: {}", error.0, meaning.unwrap_or_default()))
        })
    }
}

#[derive(Clone)]
struct Gpu {
    stream: Arc<CudaStream>,
    facts: Facts,
    /// The release of CUDA that the driver belongs to.
    release: Release,
    _finisher: Option<Arc<Finisher>>,
}

/// Waits for a stream before it goes. cudarc stops ordering the uses of slices when a context is
/// left with only its default stream, so it would overlook work that was still queued.
struct Finisher(Arc<CudaStream>);

impl Drop for Finisher {
    fn drop(&mut self) {
        // An error here is sticky, and the next call reports it.
        self.0.synchronize().ok();
    }
}

/// The same for every value that stands for this context.
fn identity(context: &CudaContext) -> usize {
    context.cu_ctx().addr()
}

impl Gpu {
    fn of(driver: &dyn Driver) -> Option<&Self> {
        (driver as &dyn Any).downcast_ref()
    }

    /// Makes the context current on this thread, as nearly every call needs.
    #[inline]
    fn bind(&self) -> Result<()> {
        self.stream.context().bind_to_thread().doing("making the context current")
    }
}

impl Driver for Gpu {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn model(&self) -> Result<String> {
        let context = self.stream.context();
        let name = context.name().doing("asking for the GPU's name")?;
        let capability = self.facts.capability.unwrap_or_default();
        let count = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        let count = count.doing("counting multiprocessors")?;
        Ok(format!("{name}, sm_{capability}, {count} multiprocessors, CUDA {}", self.release))
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        timer::time(self, work)
    }

    fn load(&self, code: &Code) -> Result<Vec<Result<Kernel>>> {
        module::load(self, code)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.bind()?;
        // The driver refuses an allocation of no bytes.
        let mut address = 0;
        let bytes = bytes.max(1);
        // SAFETY: the pointer is to a live integer.
        unsafe { call!(cuMemAlloc_v2(&raw mut address, bytes)) }?;
        // SAFETY: these are the bytes just allocated.
        let zeroed = unsafe { call!(cuMemsetD8_v2(address, 0, bytes)) };
        // That ran on the null stream, which other streams need not wait for.
        zeroed.and_then(|()| self.synchronize_all_streams()).inspect_err(|_| self.free(address))?;
        Ok(address)
    }

    fn free(&self, address: u64) {
        // SAFETY: the address is from `allocate`, and nothing uses it any longer.
        self.bind().and_then(|()| unsafe { call!(cuMemFree_v2(address)) }).ok();
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.synchronize_all_streams()?;
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: a live buffer has these bytes, and the copy is over when the call returns.
        unsafe { call!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, bytes.len())) }
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.synchronize_all_streams()?;
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: a live buffer has these bytes, and the slice outlives the wait below.
        unsafe { call!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len())) }?;
        // From pageable memory, the call may return before the device has the bytes.
        self.synchronize_all_streams()
    }

    fn encode(&self, map: &TensorMap, address: u64) -> Result<TensorMapBytes> {
        tensor_map::encode(self, map, address)
    }

    fn encode_im2col(&self, map: &Im2colMap, address: u64) -> Result<TensorMapBytes> {
        tensor_map::encode_im2col(self, map, address)
    }

    fn submit(&self, command: &Command) -> Result<()> {
        self.bind()?;
        let stream = self.stream.cu_stream();
        match *command {
            Command::Launch(ref launch) => launch::launch(launch, stream),
            // SAFETY: both ranges are within buffers, which wait for the device before they go.
            Command::Copy { from, to, bytes } => unsafe {
                call!(cuMemcpyDtoDAsync_v2(to, from, bytes, stream))
            },
        }
    }

    fn instantiate(&self, commands: &[&Command]) -> Result<Box<dyn Executable>> {
        Ok(Box::new(graph::Graph::new(self.clone(), commands)?))
    }

    fn new_stream(&self) -> Result<Arc<dyn Driver>> {
        let stream = self.stream.context().new_stream().doing("making a stream")?;
        let finisher = Arc::new(Finisher(stream.clone()));
        Ok(Arc::new(Self { stream, _finisher: Some(finisher), ..self.clone() }))
    }

    fn wait_for(&self, other: &dyn Driver) -> Result<()> {
        let join = |other: &Self| self.stream.join(&other.stream).doing("joining streams");
        Self::of(other).map_or(Ok(()), join)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().doing("waiting for a stream")
    }

    fn synchronize_all_streams(&self) -> Result<()> {
        self.stream.context().synchronize().doing("waiting for the device")
    }
}
