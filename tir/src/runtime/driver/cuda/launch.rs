//! One launch, in the driver's terms.

use std::ffi::c_void;

use cudarc::driver::sys::{self, CUlaunchAttributeID::*};
use smallvec::SmallVec;

use super::call;
use super::module::Function;
use crate::runtime::Result;
use crate::runtime::driver::KernelLaunch;

/// A pointer to each parameter; up to this many need no allocation.
pub(super) type Pointers = SmallVec<[*mut c_void; 64]>;

/// The driver places each parameter itself, so nothing depends on where a cubin's start.
#[inline]
pub(super) fn pointers(launch: &KernelLaunch) -> Pointers {
    let pointer = |&(offset, _): &(u32, u32)| launch.parameters[offset as usize..].as_ptr();
    launch.kernel.layout.iter().map(|place| pointer(place).cast_mut().cast()).collect()
}

fn attribute(
    id: sys::CUlaunchAttributeID,
    fill: impl FnOnce(&mut sys::CUlaunchAttributeValue),
) -> sys::CUlaunchAttribute {
    let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
    fill(&mut value);
    sys::CUlaunchAttribute { id, pad: [0; 4], value }
}

pub(super) fn launch(launch: &KernelLaunch, stream: sys::CUstream) -> Result<()> {
    let KernelLaunch { ref kernel, grid, block, dynamic_shared_bytes, .. } = *launch;
    let mut attributes = SmallVec::<[_; 2]>::new();
    if let Some([x, y, z]) = kernel.attributes.cluster {
        attributes.push(attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, |value| {
            value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
        }));
    }
    if kernel.attributes.programmatic {
        attributes.push(attribute(
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            |value| {
                value.programmaticStreamSerializationAllowed = 1;
            },
        ));
    }
    let config = sys::CUlaunchConfig {
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: dynamic_shared_bytes,
        hStream: stream,
        numAttrs: attributes.len() as u32,
        attrs: attributes.as_mut_ptr(),
    };
    let entry = kernel.handle::<Function>();
    let mut pointers = pointers(launch);
    // SAFETY: there is a pointer to enough bytes for each of the kernel's parameters, which the
    // driver only reads, before it returns. Whoever opened the GPU vouched for what the kernel does.
    unsafe {
        call!(cuLaunchKernelEx(
            &raw const config,
            entry.handle,
            pointers.as_mut_ptr(),
            std::ptr::null_mut()
        ))
    }
}
