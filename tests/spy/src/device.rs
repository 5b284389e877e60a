//! The GPUs, and the driver's version.

use std::env;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::CUresult::{self, CUDA_SUCCESS};

use crate::settings;

/// How many multiprocessors each GPU claims, so that persistent kernels loop on small problems.
pub const MULTIPROCESSORS: u32 = 6;

/// Each GPU's compute capability times ten.
const GPUS: [u32; 4] = [86, 90, 100, 120];

/// The environment is safe to change only before `main`, so this runs then: in a test that links
/// this crate, and in a child that preloads it.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = choose_gpus;

extern "C" fn choose_gpus() {
    let behind = |gpu: u32| env::var(settings::ARITHMETIC).unwrap_or(gpu.to_string());
    let list = GPUS.map(|gpu| format!("sm_{}", behind(gpu))).join(",");
    if env::var(ptx_sim::exec::GPUS).as_ref() != Ok(&list) {
        // SAFETY: there is only one thread. When a test later loads the library, it is already set.
        unsafe { env::set_var(ptx_sim::exec::GPUS, list) };
    }
}

export! {
    fn cuDriverGetVersion(version: *mut i32) {
        *version = settings::cuda_version();
        CUDA_SUCCESS
    }

    fn cuDeviceGetAttribute(value: *mut u32, attribute: CUdevice_attribute, device: i32) {
        let code = real!(cuDeviceGetAttribute(value, attribute, device));
        let Some(capability) = GPUS.get(device as usize) else { return code };
        *value = match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => capability / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => capability % 10,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => MULTIPROCESSORS,
            _ => *value,
        };
        code
    }
}
