//! Finds the driver. cudarc panics on a missing library or symbol, so this comes before any call.

use std::sync::OnceLock;

use cudarc::driver::sys;
use ptx_toolkit::Release;

use super::call;
use crate::runtime::{Error, Result};

/// Every function that the runtime reaches, by itself or through cudarc. CUDA 12.0 has them all.
/// Those that encode im2col maps are looked for only when one is made.
const SYMBOLS: [&str; 41] = [
    "cuInit",
    "cuDriverGetVersion",
    "cuGetErrorString",
    "cuDeviceGet",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease_v2",
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cuCtxSynchronize",
    "cuStreamCreate",
    "cuStreamDestroy_v2",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
    "cuEventCreate",
    "cuEventRecord",
    "cuEventDestroy_v2",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemsetD8_v2",
    "cuMemcpyHtoD_v2",
    "cuMemcpyDtoH_v2",
    "cuMemcpyDtoDAsync_v2",
    "cuModuleLoadDataEx",
    "cuModuleUnload",
    "cuModuleGetFunction",
    "cuFuncGetAttribute",
    "cuFuncSetAttribute",
    "cuLaunchKernelEx",
    "cuTensorMapEncodeTiled",
    "cuGraphCreate",
    "cuGraphDestroy",
    "cuGraphAddKernelNode_v2",
    "cuGraphAddMemcpyNode",
    "cuGraphInstantiateWithFlags",
    "cuGraphExecKernelNodeSetParams_v2",
    "cuGraphExecMemcpyNodeSetParams",
    "cuGraphExecDestroy",
    "cuGraphLaunch",
];

/// Loads and starts the driver, and gives its release.
pub(super) fn start() -> Result<Release> {
    // Only success is kept, as the process may yet load a driver by its full path.
    static RELEASE: OnceLock<Release> = OnceLock::new();
    if let Some(&release) = RELEASE.get() {
        return Ok(release);
    }
    // SAFETY: loading the driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        let name = if cfg!(windows) { "nvcuda" } else { "cuda" };
        let tried = cudarc::get_lib_name_candidates(name).join(", ");
        return Err(Error::NoGpu(format!("cannot load the CUDA driver; tried {tried}")));
    }
    // SAFETY: the library is present, so cudarc does not panic; a symbol is only looked up.
    let lacks = |name: &&str| unsafe { sys::culib().get::<unsafe extern "C" fn()>(*name) }.is_err();
    if let Some(name) = SYMBOLS.into_iter().find(lacks) {
        return Err(Error::NoGpu(format!(
            "the CUDA driver lacks {name}; CUDA 12.0 or later has it"
        )));
    }
    let mut version = 0;
    // SAFETY: the symbols exist, and the pointer is to a live integer.
    unsafe { call!(cuInit(0)).and_then(|()| call!(cuDriverGetVersion(&raw mut version))) }
        .map_err(|error| Error::NoGpu(error.to_string()))?;
    // The driver says 12080 for CUDA 12.8.
    Ok(*RELEASE.get_or_init(|| Release::new((version / 1000) as u8, (version % 1000 / 10) as u8)))
}
