//! Devices and their primary contexts.

use std::ffi::{c_char, c_int, c_uint};
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdevice_attribute, CUresult};

use crate::{CURRENT, GPUS, MULTIPROCESSORS, Outcome, require, settings};

fn ordinal(device: CUdevice) -> Outcome<usize> {
    usize::try_from(device).ok().filter(|&it| it < GPUS.len()).ok_or(CUDA_ERROR_INVALID_DEVICE)
}

pub(crate) fn handle(ordinal: usize) -> CUcontext {
    ptr::without_provenance_mut(ordinal + 1)
}

/// A simulator with the arithmetic of a GPU of this capability.
fn machine(capability: u32) -> ptx_sim::Device {
    let mut options = ptx_sim::Options::default();
    options.architecture = format!("sm_{}", settings::arithmetic(capability)).parse().ok();
    ptx_sim::Device::with_options(options)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(_: CUresult, text: *mut *const c_char) -> CUresult {
    // SAFETY: the caller gives room for a pointer.
    unsafe { *text = c"the stand-in driver says so".as_ptr() };
    CUDA_SUCCESS
}

/// Every launch asks this, so it takes no lock and leaves no line in the journal.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuCtxGetCurrent(context: *mut CUcontext) -> CUresult {
    // SAFETY: the caller gives room for a handle.
    unsafe { *context = CURRENT.get().map_or(ptr::null_mut(), handle) };
    CUDA_SUCCESS
}

export! {
    fn cuInit(state, flags: c_uint) {
        state.started = true;
        require(flags == 0, CUDA_ERROR_INVALID_VALUE)
    }

    fn cuDriverGetVersion(_, version: *mut c_int) {
        *version = settings::cuda_version();
        Ok(())
    }

    fn cuDeviceGetCount(_, count: *mut c_int) {
        *count = GPUS.len() as c_int;
        Ok(())
    }

    fn cuDeviceGet(_, device: *mut CUdevice, number: c_int) {
        *device = ordinal(number)? as CUdevice;
        Ok(())
    }

    fn cuDeviceGetName(_, name: *mut c_char, room: c_int, _device: CUdevice) {
        let text = c"Stand-in".to_bytes_with_nul();
        require(room as usize >= text.len(), CUDA_ERROR_INVALID_VALUE)?;
        name.copy_from(text.as_ptr().cast(), text.len());
        Ok(())
    }

    fn cuDeviceGetAttribute(_, value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice) {
        let (capability, shared_kib) = GPUS[ordinal(device)?];
        *value = match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => capability / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => capability % 10,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => shared_kib * 1024,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => MULTIPROCESSORS,
            CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => 0,
            _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
        } as c_int;
        Ok(())
    }

    fn cuDevicePrimaryCtxRetain(state, context: *mut CUcontext, device: CUdevice) {
        let gpu = &mut state.gpus[ordinal(device)?];
        if gpu.retains == 0 {
            gpu.machine = machine(GPUS[ordinal(device)?].0);
        }
        gpu.retains += 1;
        *context = handle(ordinal(device)?);
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(state, device: CUdevice) {
        let gpu = &mut state.gpus[ordinal(device)?];
        gpu.retains = gpu.retains.checked_sub(1).ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        if gpu.retains == 0 {
            *gpu = Default::default();
        }
        Ok(())
    }

    fn cuCtxSetCurrent(_, context: CUcontext) {
        require(context.addr() <= GPUS.len(), CUDA_ERROR_INVALID_CONTEXT)?;
        CURRENT.set(context.addr().checked_sub(1));
        Ok(())
    }

    fn cuCtxSynchronize(state) {
        state.gpu()?.finish_all()
    }
}
