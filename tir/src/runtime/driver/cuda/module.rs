//! Gets a module's code onto a GPU.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute::*, CUjit_option::*};
use ptx_table::Version;
use ptx_table::limits::PORTABLE_CLUSTER_BLOCKS;
use ptx_toolkit::Release;

use super::{Gpu, call};
use crate::Cache;
use crate::assemble::declared_version;
use crate::runtime::driver::{Code, Driver, Entry, Kernel};
use crate::runtime::{Error, Result};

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

pub(super) fn load(gpu: &Gpu, code: &Code) -> Result<Vec<Result<Kernel>>> {
    let module = Arc::new(Module::best(gpu, code)?);
    Ok(code.entries.iter().map(|entry| module.kernel(entry)).collect())
}

/// What would let a driver of this release load a module that needs no later PTX than `needed`.
///
/// A driver loads cubins from the toolkits of its own major release, and maybe from no later one.
fn remedy(driver: Release, needed: Version) -> String {
    let toolkit = Release::first_to_read(needed.max(driver.latest_ptx())).max(driver);
    if toolkit.major() > driver.major() {
        return format!(
            "the kernels need PTX {needed}, so it takes a driver of CUDA {}.0 or later, \
             with the toolkit of CUDA {toolkit} or later",
            toolkit.major()
        );
    }
    let direct = if needed <= driver.latest_ptx() { ", as would `Backend::Direct`" } else { "" };
    format!(
        "the toolkit of CUDA {toolkit} would do{direct}. To choose a toolkit, set CUDA_PATH to it; \
         tools in tir's cache come first, so also set TIR_CACHE to a folder without them"
    )
}

impl Module {
    /// From the first that works of the code's own cubin, one that ptxas makes for this GPU, and
    /// the PTX. The driver comes last, because it is often older than the tools.
    fn best(gpu: &Gpu, code: &Code) -> Result<Self> {
        let mut failures = String::new();
        if let Some(cubin) = code.cubin.filter(|_| gpu.facts.loads_cubin(code.target)) {
            match Self::new(gpu, cubin) {
                Ok(module) => return Ok(module),
                Err(error) => failures += &format!("\nand as its own cubin: {error}"),
            }
        }
        match Self::through_ptxas(gpu, code) {
            Ok(module) => return Ok(module),
            Err(error) => failures += &format!("\nand as a cubin from ptxas: {error}"),
        }
        let latest = gpu.release.latest_ptx();
        match declared_version(code.ptx) {
            Some(declared) if declared > latest => Err(Error::Device(format!(
                "the module is PTX {declared}, but this driver reads only up to PTX {latest}, \
                 as it is of CUDA {}{failures}\nhelp: {}",
                gpu.release,
                remedy(gpu.release, code.needs.unwrap_or(declared)),
            ))),
            Some(_) | None => Self::new(gpu, code.ptx.as_bytes())
                .map_err(|error| Error::Device(format!("{error}{failures}"))),
        }
    }

    fn through_ptxas(gpu: &Gpu, &Code { target, ptx, .. }: &Code) -> Result<Self> {
        let native = gpu.facts.native(target);
        Self::new(gpu, &Cache::of_user().assemble_ptx(ptx, native, ptx.contains(".file"))?.cubin)
    }

    /// From a cubin, or from PTX.
    fn new(gpu: &Gpu, image: &[u8]) -> Result<Self> {
        gpu.bind()?;
        // Words align a cubin's headers, and the spare zeros end PTX text.
        let mut words = vec![0_u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let mut handle = ptr::null_mut();
        let mut log = vec![0_u8; 4096];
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
        let mut handle = ptr::null_mut();
        let name = CString::new(entry.symbol).unwrap_or_default();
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

#[test]
fn ptx_of_a_later_major_release_takes_a_later_driver() {
    let text = remedy(Release::new(12, 8), Version::new(9, 1));
    assert!(
        text.contains("a driver of CUDA 13.0 or later, with the toolkit of CUDA 13.1"),
        "{text}"
    );
}
