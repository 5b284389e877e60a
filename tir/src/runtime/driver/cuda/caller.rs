//! The context and the streams of a program that calls an exported function.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, sys};

use super::{Doing, Gpu, call, open};
use crate::runtime::{Device, Error, Result, Stream};

/// A context that is current on this thread for as long as the value lives.
pub struct CallersContext {
    ordinal: usize,
    device: sys::CUdevice,
    context: sys::CUcontext,
    /// The CUDA runtime takes its current device from the current context, so that is put back.
    before: sys::CUcontext,
}

impl CallersContext {
    /// The thread's current context if that is of this GPU, or else the GPU's primary context.
    pub fn enter(ordinal: i32) -> Result<Self> {
        let negative = |_| Error::NoGpu(format!("GPU {ordinal} was asked for"));
        let ordinal = usize::try_from(ordinal).map_err(negative)?;
        open::require_gpu(ordinal)?;
        let mut before = ptr::null_mut();
        let mut device = 0;
        let mut current_device = 0;
        // SAFETY: the driver has started, and the pointers are to live values.
        unsafe {
            call!(cuDeviceGet(&raw mut device, ordinal as i32))?;
            call!(cuCtxGetCurrent(&raw mut before))?;
            if !before.is_null() {
                call!(cuCtxGetDevice(&raw mut current_device))?;
            }
        }
        let mut entered = Self { ordinal, device, context: before, before };
        if before.is_null() || current_device != device {
            let primary = primary(ordinal)?;
            entered.context = primary.cu_ctx();
            primary.bind_to_thread().doing("making the context current")?;
        }
        Ok(entered)
    }

    /// A number that no other context of the process has or will have.
    pub fn id(&self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the context is current, and the pointer is to a live integer.
        unsafe { call!(cuCtxGetId(self.context, &raw mut id)) }.map(|()| id)
    }

    /// A device in this context.
    ///
    /// # Safety
    ///
    /// As for [`Device::gpu`]. The device is used only while a context of this [`id`](Self::id) is
    /// entered.
    pub unsafe fn open(&self) -> Result<Device> {
        // SAFETY: the context is live and is this device's. cudarc would destroy it when dropped, so
        // one reference never is.
        let context =
            unsafe { CudaContext::from_raw_context(self.ordinal, self.device, self.context) };
        let context = context.doing("taking the caller's context")?;
        std::mem::forget(context.clone());
        // SAFETY: the caller has made the same promise.
        unsafe { Device::from_cudarc(context.default_stream()) }
    }

    /// A stream of `device`, which came from [`open`](Self::open).
    ///
    /// # Safety
    ///
    /// `handle` is a stream of this context whenever the result is used.
    pub unsafe fn stream(&self, device: &Device, handle: *mut c_void) -> Stream {
        let gpu = Gpu::of(&*device.stream().0).expect("a context opens as a GPU");
        // SAFETY: the caller vouches for the handle, and cudarc does not destroy a borrowed stream.
        let stream = unsafe { gpu.stream.context().wrap_borrowed_stream(handle.cast()) };
        Stream(Arc::new(Gpu { stream, ..gpu.clone() }))
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        if self.context != self.before {
            // SAFETY: this was the thread's context, or null, when the call began.
            unsafe { call!(cuCtxSetCurrent(self.before)) }.ok();
        }
    }
}

/// The GPU's primary context, which is retained once and for good.
fn primary(ordinal: usize) -> Result<Arc<CudaContext>> {
    static RETAINED: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());
    let mut retained = RETAINED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = retained.iter().find(|context| context.ordinal() == ordinal) {
        return Ok(known.clone());
    }
    let context = CudaContext::new(ordinal).doing("making a context")?;
    retained.push(context.clone());
    Ok(context)
}
