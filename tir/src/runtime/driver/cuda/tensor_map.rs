//! Has the driver encode a tensor map, and corrects what some drivers get wrong.

use std::ops::RangeInclusive;

use cudarc::driver::sys::{self, CUresult};
use ptx_table::tensor_map::{Im2colMap, Im2colMode, TensorMap};
use ptx_toolkit::Release;

use super::{Doing, Gpu};
use crate::runtime::driver::TensorMapBytes;
use crate::runtime::{Error, Result};

const ENCODE: &str = "cuTensorMapEncodeTiled";
const ENCODE_IM2COL: &str = "cuTensorMapEncodeIm2col";
const ENCODE_IM2COL_WIDE: &str = "cuTensorMapEncodeIm2colWide";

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

type EncodeIm2col = unsafe extern "C" fn(
    result: *mut TensorMapBytes,
    data_type: u32,
    rank: u32,
    address: usize,
    global_dim: *const u64,
    global_strides: *const u64,
    lower_corner: *const i32,
    upper_corner: *const i32,
    channels_per_pixel: u32,
    pixels_per_column: u32,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    l2_promotion: u32,
    oob_fill: u32,
) -> CUresult;

type EncodeIm2colWide = unsafe extern "C" fn(
    result: *mut TensorMapBytes,
    data_type: u32,
    rank: u32,
    address: usize,
    global_dim: *const u64,
    global_strides: *const u64,
    lower_corner: i32,
    upper_corner: i32,
    channels_per_pixel: u32,
    pixels_per_column: u32,
    element_strides: *const u32,
    interleave: u32,
    mode: u32,
    swizzle: u32,
    l2_promotion: u32,
    oob_fill: u32,
) -> CUresult;

/// A function of the driver, with the context made current for it.
///
/// # Safety
///
/// `F` is the function's type in the driver's header, where an enum is 32 bits.
pub(super) unsafe fn function<F: Copy>(gpu: &Gpu, name: &str) -> Result<F> {
    gpu.bind()?;
    // SAFETY: the driver is loaded and stays so, and the caller vouches for the type.
    let found = unsafe { sys::culib().get::<F>(name) };
    let lacks = |_| Error::Device(format!("the driver of CUDA {} lacks {name}", gpu.release));
    found.map(|function| *function).map_err(lacks)
}

pub(super) fn encode(gpu: &Gpu, map: &TensorMap, address: u64) -> Result<TensorMapBytes> {
    // SAFETY: the type is that of the header.
    let function = unsafe { function::<Encode>(gpu, ENCODE) }?;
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
    correct_small_tensor(gpu, map.extent(), &mut encoded);
    Ok(encoded)
}

pub(super) fn encode_im2col(gpu: &Gpu, map: &Im2colMap, address: u64) -> Result<TensorMapBytes> {
    let mut encoded = TensorMapBytes([0; TensorMap::BYTES]);
    if map.mode == Im2colMode::Spatial {
        // SAFETY: the type is that of the header. The result has the size and alignment of a
        // `CUtensorMap`, and each array was validated against the rank.
        let status = unsafe {
            function::<EncodeIm2col>(gpu, ENCODE_IM2COL)?(
                &raw mut encoded,
                map.data_type as u32,
                map.global_dim.len() as u32,
                address as usize,
                map.global_dim.as_ptr(),
                map.global_strides.as_ptr(),
                map.lower_corner.as_ptr(),
                map.upper_corner.as_ptr(),
                map.channels_per_pixel,
                map.pixels(),
                map.element_strides.as_ptr(),
                map.interleave as u32,
                map.swizzle as u32,
                map.l2_promotion as u32,
                map.oob_fill as u32,
            )
        };
        status.result().doing(ENCODE_IM2COL)?;
    } else {
        // SAFETY: as above.
        let status = unsafe {
            function::<EncodeIm2colWide>(gpu, ENCODE_IM2COL_WIDE)?(
                &raw mut encoded,
                map.data_type as u32,
                map.global_dim.len() as u32,
                address as usize,
                map.global_dim.as_ptr(),
                map.global_strides.as_ptr(),
                map.lower_corner[0],
                map.upper_corner[0],
                map.channels_per_pixel,
                map.pixels(),
                map.element_strides.as_ptr(),
                map.interleave as u32,
                u32::from(map.mode == Im2colMode::W128),
                map.swizzle as u32,
                map.l2_promotion as u32,
                map.oob_fill as u32,
            )
        };
        status.result().doing(ENCODE_IM2COL_WIDE)?;
    }
    correct_small_tensor(gpu, map.extent(), &mut encoded);
    Ok(encoded)
}

/// On Blackwell, drivers up to CUDA 13.3 may set a bit in the map of a tensor under 128 KiB that
/// makes copies fault now and then. NVIDIA's notes on driver 595.71.05 say to clear it, and that
/// the bit's place holds only for Blackwell. See also triton-lang/triton#10442 and #11011.
fn correct_small_tensor(gpu: &Gpu, extent: u64, encoded: &mut TensorMapBytes) {
    const BLACKWELL: RangeInclusive<u32> = 100..=129;
    const LAST_FAULTY: Release = Release::new(13, 3);
    const SMALL_BYTES: u64 = 128 * 1024;
    const BIT: usize = 85;
    let is_blackwell = gpu.facts.capability.is_some_and(|it| BLACKWELL.contains(&it));
    if is_blackwell && gpu.release <= LAST_FAULTY && extent < SMALL_BYTES {
        encoded.0[BIT / 8] &= !(1 << (BIT % 8));
    }
}
