//! Launches, which copy their parameters when they are made.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use cudarc::driver::sys::CUlaunchAttributeID::*;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUfunction, CUlaunchConfig};
use ptx_sim::{LaunchConfig, TensorMap};

use crate::memory::BIT_85;
use crate::stream::Work;
use crate::{Gpu, Outcome, note, require};

const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

#[derive(Clone)]
pub(crate) struct Launch {
    pub function: usize,
    pub config: LaunchConfig,
    pub parameters: Vec<u8>,
}

impl Gpu {
    /// # Safety
    ///
    /// `pointers` has a pointer to the bytes of each of the kernel's parameters.
    pub unsafe fn launch(
        &mut self,
        handle: CUfunction,
        config: LaunchConfig,
        (pointers, extra): (*mut *mut c_void, *mut *mut c_void),
    ) -> Outcome<Work> {
        let function = self.functions.get(handle)?;
        let kernel = &function.kernel;
        let LaunchConfig { grid, block, dynamic_shared_bytes, .. } = config;
        note(format_args!("{} {grid:?} {block:?} shared {dynamic_shared_bytes}", kernel.name()));
        require(extra.is_null(), CUDA_ERROR_NOT_SUPPORTED)?;
        require(dynamic_shared_bytes <= function.max_dynamic_bytes, CUDA_ERROR_INVALID_VALUE)?;
        let blocks: u32 = config.cluster.unwrap_or([1; 3]).iter().product();
        let fits = blocks <= PORTABLE_CLUSTER_BLOCKS || function.allows_large_clusters;
        require(fits, CUDA_ERROR_INVALID_CLUSTER_SIZE)?;
        kernel.check(config).map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
        let values = kernel.parameters().iter().enumerate().map(|(at, parameter)| {
            // SAFETY: the caller's promise.
            unsafe { from_raw_parts((*pointers.add(at)).cast::<u8>(), parameter.size) }
        });
        for map in values.clone().filter(|value| value.len() == TensorMap::BYTES) {
            note(if map[BIT_85.0] & BIT_85.1 == 0 { "bit 85 clear" } else { "bit 85 set" });
        }
        let parameters = kernel.pack(values).map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
        Ok(Work::Launch(Launch { function: handle.addr(), config, parameters }))
    }
}

export! {
    fn cuLaunchKernelEx(
        state,
        given: *const CUlaunchConfig,
        function: CUfunction,
        pointers: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        let gpu = state.gpu()?;
        let given = *given;
        let grid = [given.gridDimX, given.gridDimY, given.gridDimZ];
        let block = [given.blockDimX, given.blockDimY, given.blockDimZ];
        let mut config = LaunchConfig::new(grid, block).with_dynamic_shared_bytes(given.sharedMemBytes);
        for attribute in (0..given.numAttrs as usize).map(|at| *given.attrs.add(at)) {
            match attribute.id {
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    let shape = attribute.value.clusterDim;
                    config.cluster = Some([shape.x, shape.y, shape.z]);
                    note(format_args!("cluster {:?}", [shape.x, shape.y, shape.z]));
                }
                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => {
                    note(format_args!("programmatic {}", attribute.value.programmaticStreamSerializationAllowed));
                }
                _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
            }
        }
        let work = gpu.launch(function, config, (pointers, extra))?;
        gpu.queue(given.hStream, work)
    }
}
