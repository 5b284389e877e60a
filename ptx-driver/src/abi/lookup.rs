//! Finds a function by its base name and a version of CUDA, among the library's own exports.

use std::ffi::CString;
use std::ptr;

use ptx_sim::exec::Settings;
use sys::CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
use sys::CUdriverProcAddressQueryResult::{self, *};

use crate::engine::log_fault;
use crate::prelude::*;

/// A symbol with one of these takes the null stream for the thread's own default stream.
pub(super) const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptsz", "_ptds"];

/// Each release, and the symbols that took over their base name in it.
#[rustfmt::skip]
const REVISIONS: &[(i32, &str)] = &[
    (3020, "cuArray3DCreate_v2 cuArray3DGetDescriptor_v2 cuArrayCreate_v2 \
            cuArrayGetDescriptor_v2 cuCtxCreate_v2 cuDeviceTotalMem_v2 \
            cuGraphicsResourceGetMappedPointer_v2 cuMemAllocHost_v2 cuMemAllocPitch_v2 \
            cuMemAlloc_v2 cuMemFree_v2 cuMemGetAddressRange_v2 cuMemGetInfo_v2 \
            cuMemHostGetDevicePointer_v2 cuMemcpy2DAsync_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2D_v2 \
            cuMemcpy3DAsync_v2 cuMemcpy3D_v2 cuMemcpyAtoA_v2 cuMemcpyAtoD_v2 \
            cuMemcpyAtoHAsync_v2 cuMemcpyAtoH_v2 cuMemcpyDtoA_v2 cuMemcpyDtoDAsync_v2 \
            cuMemcpyDtoD_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoH_v2 cuMemcpyHtoAAsync_v2 \
            cuMemcpyHtoA_v2 cuMemcpyHtoDAsync_v2 cuMemcpyHtoD_v2 cuMemsetD16_v2 cuMemsetD2D16_v2 \
            cuMemsetD2D32_v2 cuMemsetD2D8_v2 cuMemsetD32_v2 cuMemsetD8_v2 cuModuleGetGlobal_v2 \
            cuTexRefGetAddress_v2 cuTexRefSetAddress2D_v2 cuTexRefSetAddress_v2"),
    (4000, "cuCtxDestroy_v2 cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuEventDestroy_v2 \
            cuStreamDestroy_v2"),
    (4010, "cuTexRefSetAddress2D_v3"),
    (6050, "cuGraphicsResourceSetMapFlags_v2 cuLinkAddData_v2 cuLinkAddFile_v2 cuLinkCreate_v2 \
            cuMemHostRegister_v2"),
    (10010, "cuStreamBeginCapture_v2"),
    (11000, "cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset_v2 \
            cuDevicePrimaryCtxSetFlags_v2 cuGraphInstantiate_v2 cuIpcOpenMemHandle_v2"),
    (11030, "cuStreamGetCaptureInfo_v2"),
    (11040, "cuCtxCreate_v3 cuDeviceGetUuid_v2"),
    (11070, "cuStreamBatchMemOp_v2 cuStreamWaitValue32_v2 cuStreamWaitValue64_v2 \
            cuStreamWriteValue32_v2 cuStreamWriteValue64_v2"),
    (12000, "cuGetProcAddress_v2 cuGraphAddKernelNode_v2 cuGraphExecKernelNodeSetParams_v2 \
            cuGraphExecUpdate_v2 cuGraphKernelNodeGetParams_v2 cuGraphKernelNodeSetParams_v2"),
    (12020, "cuMemAdvise_v2 cuMemPrefetchAsync_v2"),
    (12030, "cuGraphAddDependencies_v2 cuGraphAddNode_v2 cuGraphGetEdges_v2 \
            cuGraphNodeGetDependencies_v2 cuGraphNodeGetDependentNodes_v2 \
            cuGraphRemoveDependencies_v2 cuStreamGetCaptureInfo_v3 \
            cuStreamUpdateCaptureDependencies_v2"),
    (12050, "cuCtxCreate_v4 cuStreamGetCtx_v2"),
    (12080, "cuEventElapsedTime_v2"),
    (13000, "cuCtxGetDevice_v2 cuCtxSynchronize_v2 cuMemcpy3DBatchAsync_v2 cuMemcpyBatchAsync_v2"),
    (13010, "cuLaunchHostFunc_v2 cuMulticastBindAddr_v2 cuMulticastBindMem_v2"),
    (13040, "cuGraphAddNode_v3 cuGraphNodeSetParams_v2"),
];

/// The table of private functions that the CUDA runtime asks for once it has started the driver.
const RUNTIME_TABLE: u128 = 0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9;

/// The symbol that `name` stands for in a program that was built for this version.
fn revision(name: &str, version: i32) -> &str {
    let known = REVISIONS.iter().filter(|(since, _)| *since <= version);
    let mut symbols = known.flat_map(|(_, symbols)| symbols.split(' '));
    let latest = symbols.rfind(|it| it.rsplit_once('_').is_some_and(|(base, _)| base == name));
    latest.unwrap_or(name)
}

fn exported(symbol: String) -> Option<*mut c_void> {
    // The search goes on into the C library, which has names such as `cuserid`.
    symbol.strip_prefix("cu")?.strip_prefix(char::is_uppercase)?;
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: `dladdr` fills in the path of this library, which is loaded and stays so.
    let function = unsafe {
        let mut own: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(exported as *const c_void, &raw mut own);
        let library = libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlsym(library, symbol.as_ptr())
    };
    (!function.is_null()).then_some(function)
}

fn find(name: &str, version: i32, flags: u64) -> Option<*mut c_void> {
    let symbol = revision(name, version);
    let is_per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM as u64 != 0;
    let suffixes = PER_THREAD_SUFFIXES.into_iter().filter(|_| is_per_thread);
    suffixes.chain([""]).find_map(|suffix| exported(format!("{symbol}{suffix}")))
}

export! {
    fn cuGetProcAddress((), name: Text, function: Out<*mut c_void>, version: i32, flags: u64) {
        let found = find(&name.get()?, version, flags);
        function.set(found.unwrap_or(ptr::null_mut()))?;
        require(found.is_some(), CUDA_ERROR_NOT_FOUND)
    }

    fn cuGetProcAddress_v2(
        (),
        name: Text,
        function: Out<*mut c_void>,
        version: i32,
        flags: u64,
        status: Out<CUdriverProcAddressQueryResult>,
    ) {
        let found = find(&name.get()?, version, flags);
        status.offer(
            found.map_or(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, |_| CU_GET_PROC_ADDRESS_SUCCESS),
        );
        function.set(found.unwrap_or(ptr::null_mut()))
    }

    fn cuGetExportTable((), table: Out<*const c_void>, id: In<[u8; 16]>) {
        table.set(ptr::null())?;
        // NVRTC asks for another table, and does well without it.
        require(u128::from_be_bytes(id.get()?) == RUNTIME_TABLE, CUDA_ERROR_NOT_SUPPORTED)?;
        // Such a program often ignores its errors, and must not seem to have passed.
        log_fault(&Settings::from_environment().unwrap_or_default(), "runtime_api");
        Err(CUDA_ERROR_NOT_SUPPORTED.because(
            "this program uses the CUDA runtime API (libcudart), which cannot run on the simulator, \
             as it needs private functions of NVIDIA's driver\n\
             help: programs that use the driver API can run, such as those of Triton, cudarc and \
             cuda-bindings; or compile the kernel with `nvcc -ptx`, and give it to `tir run`",
        ))
    }
}
