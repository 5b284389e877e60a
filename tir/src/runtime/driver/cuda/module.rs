//! Gets a module's code onto a GPU.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute::*, CUjit_option::*};
use ptx_table::{Target, Version};

use super::{Gpu, call, library};
use crate::Cache;
use crate::runtime::driver::{Code, Driver, Entry, Kernel, in_family};
use crate::runtime::{Error, Result};

/// Larger clusters need an opt-in.
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

struct Module {
    handle: sys::CUmodule,
    gpu: Gpu,
}

/// A kernel's handle, which is valid while its module is loaded.
pub(super) struct Function {
    pub handle: sys::CUfunction,
    _module: Arc<Module>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Module {}
// SAFETY: as above; the driver does its own locking.
unsafe impl Sync for Module {}
// SAFETY: as for its module.
unsafe impl Send for Function {}
// SAFETY: as for its module.
unsafe impl Sync for Function {}

impl Drop for Module {
    fn drop(&mut self) {
        self.gpu.synchronize_all_streams().ok();
        // SAFETY: the handle is live, none of its kernels is running, and it is not used again.
        unsafe { call!(cuModuleUnload(self.handle)) }.ok();
    }
}

pub(super) fn load(gpu: &Gpu, code: &Code) -> Result<Vec<Kernel>> {
    let module = Arc::new(Module::best(gpu, code)?);
    code.entries.iter().map(|entry| module.kernel(entry)).collect()
}

/// The version that PTX text declares.
fn declared_version(ptx: &str) -> Option<Version> {
    ptx.lines().find_map(|line| line.strip_prefix(".version")?.trim().parse().ok())
}

impl Module {
    /// From the first that works of the code's own cubin, one that ptxas makes for this GPU, and
    /// the PTX. The driver comes last, because it is often older than the tools.
    fn best(gpu: &Gpu, code: &Code) -> Result<Self> {
        let (&Code { target, ptx, .. }, capability) =
            (code, gpu.facts.capability.unwrap_or_default());
        let own = || Target::ALL.iter().copied().find(|it| it.number() == capability);
        let cubin = match code.cubin {
            Some(cubin) if in_family(target, capability) => Self::new(gpu, cubin),
            Some(_) | None => {
                let native = if target.is_specific() { target } else { own().unwrap_or(target) };
                let assembled = Cache::of_user().assemble_ptx(ptx, native, ptx.contains(".file"));
                assembled.map_err(Error::from).and_then(|(_, cubin)| Self::new(gpu, &cubin))
            }
        };
        cubin.or_else(|no_cubin| {
            let latest = library::latest_ptx(gpu.driver_version);
            let loaded = match declared_version(ptx) {
                Some(needed) if needed > latest => Err(Error::Device(format!(
                    "the module is PTX {needed}, but this driver reads only up to PTX {latest}"
                ))),
                Some(_) | None => Self::new(gpu, ptx.as_bytes()),
            };
            loaded.map_err(|error| Error::Device(format!("{error}\nand as a cubin: {no_cubin}")))
        })
    }

    /// From a cubin, or from PTX.
    fn new(gpu: &Gpu, image: &[u8]) -> Result<Self> {
        gpu.bind()?;
        // Words align a cubin's headers, and the spare zeros end PTX text.
        let mut words = vec![0_u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let (mut handle, mut log) = (ptr::null_mut(), vec![0_u8; 4096]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        // SAFETY: the image is whole, as NVIDIA's tools or our back end made it, and the log has
        // the size that is given.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &raw mut handle,
                words.as_ptr().cast(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            ))
        };
        let log = String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or_default());
        loaded.map_err(|error| Error::Device(format!("{error}\n{log}").trim_end().to_owned()))?;
        Ok(Self { handle, gpu: gpu.clone() })
    }

    fn kernel(self: &Arc<Self>, entry: &Entry) -> Result<Kernel> {
        let (mut handle, name) = (ptr::null_mut(), CString::new(entry.symbol).unwrap_or_default());
        // SAFETY: the module is loaded, and the name ends in a NUL.
        unsafe { call!(cuModuleGetFunction(&raw mut handle, self.handle, name.as_ptr())) }?;
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the kernel is loaded, and the pointer is to a live integer.
            unsafe { call!(cuFuncGetAttribute(&raw mut value, attribute, handle)) }
                .map(|()| value.cast_unsigned())
        };
        // SAFETY: the kernel is loaded.
        let set = |attribute, value: u32| unsafe {
            call!(cuFuncSetAttribute(handle, attribute, value.cast_signed()))
        };
        let function = Function { handle, _module: self.clone() };
        let mut kernel = Kernel::new(entry, function, get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        kernel.max_threads = kernel.max_threads.min(get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?);
        // Opting into all that the static arrays leave, once, keeps it off the path of a launch.
        if kernel.attributes.shared_bytes != Some(0) {
            let limit = self.gpu.facts.shared_bytes.unwrap_or_default();
            let room = limit.saturating_sub(kernel.static_shared_bytes);
            set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, room)?;
        }
        let cluster = kernel.attributes.cluster.unwrap_or([1; 3]);
        if cluster.iter().product::<u32>() > PORTABLE_CLUSTER_BLOCKS {
            set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        Ok(kernel)
    }
}
