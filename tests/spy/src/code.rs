//! Modules, kernels and launches.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use cudarc::driver::sys::CUlaunchAttributeID::*;
use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUfunction, CUfunction_attribute, CUlaunchConfig,
};
use ptx_table::tensor_map::TensorMap;

use crate::note;
use crate::settings::{self, CRASHES, FAULTS, HANGS, IDLES};
use crate::tensor_map::BIT_85;

/// Notes what an image is, and says whether a driver of the chosen version would take it. One of
/// CUDA 12 is free to decline the cubins of CUDA 13.
///
/// # Safety
///
/// `image` is a whole cubin, or text that ends in a NUL.
unsafe fn note_image(image: *const u8) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if *image != 0x7f {
            let ptx = CStr::from_ptr(image.cast()).to_string_lossy();
            let directive =
                |name| ptx.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("?");
            note(format_args!("PTX {} for {}", directive(".version "), directive(".target ")));
            return true;
        }
        // CUDA 13 writes version 8 of ELF's ABI for every target, and CUDA 12 only for Blackwell.
        let is_new = *image.add(8) >= 8;
        let built_for = *image.add(48 + usize::from(is_new));
        note(format_args!("cubin for sm_{built_for}"));
        !(is_new && built_for < 100) || settings::cuda_version() >= 13000
    }
}

/// # Safety
///
/// `pointers` has a pointer to the bytes of each of the function's parameters.
unsafe fn note_launch(
    function: CUfunction,
    [grid, block]: [[u32; 3]; 2],
    shared: u32,
    pointers: *mut *mut c_void,
) {
    let mut name = c"?".as_ptr();
    let mut offset = 0_usize;
    let mut size = 0_usize;
    // SAFETY: the caller's promise, and the other pointers are to live variables.
    unsafe {
        real!(cuFuncGetName(&raw mut name, function));
        let name = CStr::from_ptr(name).to_string_lossy();
        note(format_args!("{name} {grid:?} {block:?} shared {shared}"));
        misbehave(&name);
        for at in 0.. {
            if real!(cuFuncGetParamInfo(function, at, &raw mut offset, &raw mut size))
                != CUDA_SUCCESS
            {
                break;
            }
            if size == TensorMap::BYTES {
                let byte = *(*pointers.add(at)).cast::<u8>().add(BIT_85.0);
                note(if byte & BIT_85.1 == 0 { "bit 85 clear" } else { "bit 85 set" });
            }
        }
    }
}

fn misbehave(kernel: &str) {
    if settings::names(HANGS, kernel) {
        eprintln!("spy: `{kernel}` hangs, as asked");
        loop {
            std::thread::park();
        }
    }
    if settings::names(CRASHES, kernel) {
        std::process::exit(70);
    }
}

/// The module that takes the place of a kernel's own, if that is to fault or to idle.
fn impostor(kernel: &str) -> Option<CString> {
    let mut bodies = [(FAULTS, "trap"), (IDLES, "ret")].into_iter();
    let (_, body) = bodies.find(|(variable, _)| settings::names(variable, kernel))?;
    let header = ".version 8.0\n.target sm_75\n.address_size 64";
    CString::new(format!("{header}\n.entry {kernel}() {{ {body}; }}")).ok()
}

export! {
    fn cuModuleLoadDataEx(
        module: usize,
        image: *const u8,
        count: u32,
        options: usize,
        values: usize,
    ) {
        match note_image(image) {
            true => real!(cuModuleLoadDataEx(module, image, count, options, values)),
            false => CUDA_ERROR_INVALID_IMAGE,
        }
    }

    fn cuModuleGetFunction(function: usize, own: *mut c_void, name: *const c_char) {
        let mut module = ptr::null_mut();
        match impostor(&CStr::from_ptr(name).to_string_lossy()) {
            Some(ptx) => _ = real!(cuModuleLoadData(&raw mut module, ptx.as_ptr())),
            None => module = own,
        }
        real!(cuModuleGetFunction(function, module, name))
    }

    fn cuFuncSetAttribute(function: usize, attribute: CUfunction_attribute, value: i32) {
        note(format_args!("{attribute:?} = {value}"));
        real!(cuFuncSetAttribute(function, attribute, value))
    }

    fn cuLaunchKernelEx(
        config: *const CUlaunchConfig,
        function: CUfunction,
        pointers: *mut *mut c_void,
        extra: usize,
    ) {
        let given = *config;
        for attribute in (0..given.numAttrs as usize).map(|at| *given.attrs.add(at)) {
            match attribute.id {
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    let shape = attribute.value.clusterDim;
                    note(format_args!("cluster {:?}", [shape.x, shape.y, shape.z]));
                }
                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => {
                    note(format_args!(
                        "programmatic {}",
                        attribute.value.programmaticStreamSerializationAllowed
                    ));
                }
                other => note(format_args!("{other:?}")),
            }
        }
        let grid = [given.gridDimX, given.gridDimY, given.gridDimZ];
        let block = [given.blockDimX, given.blockDimY, given.blockDimZ];
        note_launch(function, [grid, block], given.sharedMemBytes, pointers);
        real!(cuLaunchKernelEx(config, function, pointers, extra))
    }

    fn cuGraphExecKernelNodeSetParams_v2(
        graph: usize,
        node: usize,
        kernel: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        let given = *kernel;
        let grid = [given.gridDimX, given.gridDimY, given.gridDimZ];
        let block = [given.blockDimX, given.blockDimY, given.blockDimZ];
        note_launch(given.func, [grid, block], given.sharedMemBytes, given.kernelParams);
        real!(cuGraphExecKernelNodeSetParams_v2(graph, node, kernel))
    }
}
