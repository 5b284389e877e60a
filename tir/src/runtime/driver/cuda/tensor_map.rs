//! Has the driver encode a tensor map, and corrects what some drivers get wrong.

use std::ops::RangeInclusive;

use cudarc::driver::sys::{self, CUresult};
use ptx_sim::TensorMap;
use ptx_toolkit::Release;

use super::{Doing, Gpu};
use crate::runtime::driver::TensorMapBytes;
use crate::runtime::{Error, Result};

const ENCODE: &str = "cuTensorMapEncodeTiled";

/// The driver's function, with numbers for its enums. cudarc's enums have only the values of the
/// version of CUDA that it is built for, and before 12.8 they lack some of ours.
type Encode = unsafe extern "C" fn(
    result: *mut TensorMapBytes,
    data_type: u32,
    rank: u32,
    address: usize,
    global_dim: *const u64,
    global_strides: *const u64,
    box_dim: *const u32,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    l2_promotion: u32,
    oob_fill: u32,
) -> CUresult;

pub(super) fn encode(gpu: &Gpu, map: &TensorMap, address: u64) -> Result<TensorMapBytes> {
    gpu.bind()?;
    // SAFETY: the driver is loaded, and the type is that of its header, where an enum is 32 bits.
    let function = unsafe { sys::culib().get::<Encode>(ENCODE) };
    let function = function.map_err(|error| Error::Device(error.to_string()))?;
    let mut encoded = TensorMapBytes([0; TensorMap::BYTES]);
    // The driver wants an array of strides even where the rank is 1, and there are none.
    let strides = [&map.global_strides[..], &[0]].concat();
    // SAFETY: the result has the size and alignment of a `CUtensorMap`, and each array was
    // validated against the rank.
    let status = unsafe {
        function(
            &raw mut encoded,
            map.data_type as u32,
            map.global_dim.len() as u32,
            address as usize,
            map.global_dim.as_ptr(),
            strides.as_ptr(),
            map.box_dim.as_ptr(),
            map.element_strides.as_ptr(),
            map.interleave as u32,
            map.swizzle as u32,
            map.l2_promotion as u32,
            map.oob_fill as u32,
        )
    };
    status.result().doing(ENCODE)?;
    correct_small_tensor(gpu, map, &mut encoded);
    Ok(encoded)
}

/// On Blackwell, drivers up to CUDA 13.3 may set a bit in the map of a tensor under 128 KiB that
/// makes copies fault now and then. NVIDIA's notes on driver 595.71.05 say to clear it, and that
/// the bit's place holds only for Blackwell. See also triton-lang/triton#10442 and #11011.
fn correct_small_tensor(gpu: &Gpu, map: &TensorMap, encoded: &mut TensorMapBytes) {
    const BLACKWELL: RangeInclusive<u32> = 100..=129;
    const LAST_FAULTY: Release = Release::new(13, 3);
    const SMALL_BYTES: u64 = 128 * 1024;
    const BIT: usize = 85;
    let is_blackwell = gpu.facts.capability.is_some_and(|it| BLACKWELL.contains(&it));
    if is_blackwell && gpu.release <= LAST_FAULTY && map.extent() < SMALL_BYTES {
        encoded.0[BIT / 8] &= !(1 << (BIT % 8));
    }
}
