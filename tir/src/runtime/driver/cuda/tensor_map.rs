//! Has the driver encode a tensor map, and corrects what some drivers get wrong.

use std::ops::RangeInclusive;

use cudarc::driver::sys::{self, CUresult};
use ptx_table::tensor_map::{Im2colMap, Im2colMode, TensorMap};
use ptx_toolkit::Release;

use super::{Doing, Gpu};
use crate::runtime::driver::TensorMapBytes;
use crate::runtime::{Error, Result};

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

/// Calls the encoder called `$name`. All three start and end with the same arguments, which come
/// from `$tensor`. Each has its own for the `shape` of a copy, and one has a `mode`.
///
/// Enums are passed as numbers. cudarc's have only the values of the version of CUDA that it is
/// built for, and before 12.8 they lack some of ours.
macro_rules! encode {
    (
        $gpu:expr, $name:literal, $tensor:expr, $address:expr,
        shape($($shape:expr => $shape_type:ty),*) $(, mode($mode:expr => $mode_type:ty))?
    ) => {{
        type Encode = unsafe extern "C" fn(
            *mut TensorMapBytes, u32, u32, usize, *const u64, *const u64, $($shape_type,)*
            *const u32, u32, $($mode_type,)? u32, u32, u32,
        ) -> CUresult;
        let tensor: &TensorMap = $tensor;
        let mut encoded = TensorMapBytes([0; TensorMap::BYTES]);
        // The driver wants an array of strides even where the rank is 1, and there are none.
        let strides = [&tensor.global_strides[..], &[0]].concat();
        // SAFETY: the type is that of the header. The result has the size and alignment of a
        // `CUtensorMap`, and each array was validated against the rank.
        let status = unsafe {
            function::<Encode>($gpu, $name)?(
                &raw mut encoded,
                tensor.data_type as u32,
                tensor.global_dim.len() as u32,
                $address as usize,
                tensor.global_dim.as_ptr(),
                strides.as_ptr(),
                $($shape,)*
                tensor.element_strides.as_ptr(),
                tensor.interleave as u32,
                $($mode,)?
                tensor.swizzle as u32,
                tensor.l2_promotion as u32,
                tensor.oob_fill as u32,
            )
        };
        status.result().doing($name)?;
        correct_small_tensor($gpu, tensor.extent(), &mut encoded);
        Ok(encoded)
    }};
}

pub(super) fn encode(gpu: &Gpu, map: &TensorMap, address: u64) -> Result<TensorMapBytes> {
    encode!(gpu, "cuTensorMapEncodeTiled", map, address, shape(map.box_dim.as_ptr() => *const u32))
}

pub(super) fn encode_im2col(gpu: &Gpu, map: &Im2colMap, address: u64) -> Result<TensorMapBytes> {
    let Im2colMap { lower_corner, upper_corner, channels_per_pixel, mode, .. } = map;
    if *mode == Im2colMode::Spatial {
        return encode!(
            gpu, "cuTensorMapEncodeIm2col", &map.pixel(), address,
            shape(
                lower_corner.as_ptr() => *const i32,
                upper_corner.as_ptr() => *const i32,
                *channels_per_pixel => u32,
                map.pixels() => u32
            )
        );
    }
    encode!(
        gpu, "cuTensorMapEncodeIm2colWide", &map.pixel(), address,
        shape(
            lower_corner[0] => i32,
            upper_corner[0] => i32,
            *channels_per_pixel => u32,
            map.pixels() => u32
        ),
        mode(u32::from(*mode == Im2colMode::W128) => u32)
    )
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
