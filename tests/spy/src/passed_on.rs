//! The other calls that tir and cudarc make. Only their names go in the journal.

use cudarc::driver::sys::CUresult;

macro_rules! pass_on {
    ($($name:ident($($argument:ident)*);)*) => {
        export! { $(fn $name($($argument: usize),*) { real!($name($($argument),*)) })* }
    };
}

pass_on! {
    cuInit(flags);
    cuGetErrorString(code text);
    cuDeviceGet(device ordinal);
    cuDeviceGetCount(count);
    cuDeviceGetName(name length device);
    cuDevicePrimaryCtxRetain(context device);
    cuDevicePrimaryCtxRelease_v2(device);
    cuCtxSetCurrent(context);
    cuCtxGetDevice(device);
    cuCtxGetId(context id);
    cuCtxSynchronize();
    cuStreamCreate(stream flags);
    cuStreamDestroy_v2(stream);
    cuStreamSynchronize(stream);
    cuStreamWaitEvent(stream event flags);
    cuEventCreate(event flags);
    cuEventRecord(event stream);
    cuEventElapsedTime(milliseconds start end);
    cuEventDestroy_v2(event);
    cuMemAlloc_v2(address bytes);
    cuMemAllocAsync(address bytes stream);
    cuMemFree_v2(address);
    cuMemFreeAsync(address stream);
    cuMemsetD8_v2(to value bytes);
    cuMemcpyHtoD_v2(to from bytes);
    cuMemcpyHtoDAsync_v2(to from bytes stream);
    cuMemcpyDtoH_v2(to from bytes);
    cuMemcpyDtoHAsync_v2(to from bytes stream);
    cuMemcpyDtoDAsync_v2(to from bytes stream);
    cuModuleUnload(module);
    cuFuncGetAttribute(value attribute function);
    cuGraphCreate(graph flags);
    cuGraphDestroy(graph);
    cuGraphAddKernelNode_v2(node graph after count kernel);
    cuGraphAddMemcpyNode(node graph after count copy context);
    cuGraphInstantiateWithFlags(executable graph flags);
    cuGraphExecMemcpyNodeSetParams(executable node copy context);
    cuGraphExecDestroy(executable);
    cuGraphLaunch(executable stream);
}
