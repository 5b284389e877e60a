//! Finds the driver. cudarc panics on a missing library or symbol, so this comes before any call.

use std::sync::OnceLock;

use cudarc::driver::sys;
use ptx_table::Version;

use super::call;
use crate::runtime::{Error, Result};

/// Every function that the runtime reaches, by itself or through cudarc. CUDA 12.0 has them all.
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

/// Loads and starts the driver, and gives its version.
pub(super) fn start() -> Result<i32> {
    // Only success is kept, as the process may yet load a driver by its full path.
    static VERSION: OnceLock<i32> = OnceLock::new();
    if let Some(&version) = VERSION.get() {
        return Ok(version);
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
    Ok(*VERSION.get_or_init(|| version))
}

/// The latest PTX that a driver of this version reads.
pub(super) fn latest_ptx(driver_version: i32) -> Version {
    let (major, minor) = ((driver_version / 1000) as u8, (driver_version % 1000 / 10) as u8);
    // CUDA 12.6 brought no new PTX, so the rest of that series is one behind.
    let skipped = u8::from(major == 12 && minor >= 6);
    Version::new(major.clamp(12, 20) - 4, (minor - skipped).min(9))
}

#[test]
fn drivers_read_the_ptx_of_their_release() {
    let latest = [12000, 12050, 12060, 12080, 12090, 13000, 13020].map(latest_ptx);
    assert_eq!(latest.map(|it| it.to_string()), ["8.0", "8.5", "8.5", "8.7", "8.8", "9.0", "9.2"]);
}
