//! The ways onto a GPU.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};
use cudarc::driver::{CudaContext, CudaStream};

use super::{Doing, Gpu, identity, library};
use crate::runtime::driver::Facts;
use crate::runtime::{Device, Error, Result, Stream};

fn count() -> Result<usize> {
    library::start()?;
    Ok(CudaContext::device_count().doing("counting GPUs")?.try_into().unwrap_or_default())
}

/// Starts the driver, and refuses a GPU that it does not have.
pub(super) fn require_gpu(ordinal: usize) -> Result<()> {
    let count = count()?;
    if ordinal >= count {
        return Err(Error::NoGpu(format!("GPU {ordinal} was asked for, and there are {count}")));
    }
    Ok(())
}

impl Device {
    /// The first GPU that runs `target`, or else the simulator. `Display` says which it is.
    ///
    /// # Safety
    ///
    /// As for [`gpu`](Self::gpu).
    #[cfg(feature = "sim")]
    pub unsafe fn for_target(target: crate::Target) -> Self {
        // SAFETY: the caller has made the same promise.
        let open = |ordinal| unsafe { Self::gpu(ordinal) }.ok();
        let mut gpus = (0..count().unwrap_or_default()).filter_map(open);
        gpus.find(|gpu| gpu.runs(target)).unwrap_or_else(Self::simulator)
    }

    /// The GPU of this number, with a new stream in its primary context.
    ///
    /// # Safety
    ///
    /// A GPU runs kernels unchecked, and on some systems can reach all of the process's memory.
    /// Every kernel that is launched through this device must keep within the buffers that it is
    /// given, and must not write to a `CudaSlice` that it is given by `&`. The simulator reports
    /// an access out of bounds, so run a kernel there first.
    pub unsafe fn gpu(ordinal: usize) -> Result<Self> {
        require_gpu(ordinal)?;
        let context = CudaContext::new(ordinal).doing("making a context")?;
        // SAFETY: the caller has made the same promise.
        unsafe { Self::from_cudarc(context.new_stream().doing("making a stream")?) }
    }

    /// The GPU behind a stream of your own, which becomes the device's [stream](Self::stream).
    /// Slices and views in the same context are then [arguments](crate::runtime::Argument), with no copy.
    ///
    /// # Safety
    ///
    /// As for [`gpu`](Self::gpu).
    pub unsafe fn from_cudarc(stream: Arc<CudaStream>) -> Result<Self> {
        let release = library::start()?;
        let context = stream.context();
        let (major, minor) = context.compute_capability().doing("asking for the architecture")?;
        let shared = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let multiprocessors = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        let multiprocessors = multiprocessors.doing("counting the multiprocessors")?;
        let name = context.name().doing("asking for the GPU's name")?;
        let facts = Facts {
            identity: identity(context),
            name: format!("{name} (GPU {}, sm_{major}{minor})", context.ordinal()),
            is_gpu: true,
            capability: Some((major * 10 + minor).cast_unsigned()),
            multiprocessors: Some(multiprocessors.cast_unsigned()),
            shared_bytes: Some(shared.doing("asking for the shared memory")?.cast_unsigned()),
        };
        Ok(Self::new(Arc::new(Gpu { stream, facts, release, _finisher: None })))
    }
}

impl Stream {
    /// cudarc's stream, if this is a GPU's.
    pub fn as_cudarc(&self) -> Option<&Arc<CudaStream>> {
        Gpu::of(&*self.0).map(|gpu| &gpu.stream)
    }
}
