//! Allocations, copies and tensor maps.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{self, CUstream};
use ptx_sim::{Im2colMap, TensorMap, TensorMapError};

use crate::stream::Work;
use crate::{Gpu, Outcome, require};

/// The byte and the mask of the bit in a tensor map that faulty drivers set on Blackwell.
pub(crate) const BIT_85: (usize, u8) = (10, 0x20);

impl Gpu {
    /// Fails unless the bytes are in one allocation, whatever they hold.
    pub fn require_allocated(&self, address: u64, bytes: usize) -> Outcome<()> {
        let is_outside =
            matches!(self.machine.bytes(address, bytes), Err(ptx_sim::Error::Address(_)));
        require(!is_outside, CUDA_ERROR_INVALID_VALUE)
    }

    fn memory(&mut self, address: u64, bytes: usize) -> Outcome<&mut [u8]> {
        self.machine.bytes_mut(address, bytes).map_err(|_| CUDA_ERROR_INVALID_VALUE)
    }
}

/// Reads one of the driver's enums by its name, so that a wrong number comes out as a wrong value.
fn by_name<T: std::str::FromStr>(value: impl std::fmt::Debug, prefix: &str) -> Outcome<T> {
    let name = format!("{value:?}");
    name.split_once(prefix).and_then(|(_, name)| name.parse().ok()).ok_or(CUDA_ERROR_INVALID_VALUE)
}

/// The arguments that the three encoders share, as a map with no box.
///
/// # Safety
///
/// The arrays are as long as the driver's reference asks for this `rank`, which is at least 1.
unsafe fn tensor(
    data_type: sys::CUtensorMapDataType,
    rank: u32,
    [global_dim, global_strides]: [*const u64; 2],
    element_strides: *const u32,
    (interleave, swizzle): (sys::CUtensorMapInterleave, sys::CUtensorMapSwizzle),
    l2_promotion: sys::CUtensorMapL2promotion,
    oob_fill: sys::CUtensorMapFloatOOBfill,
) -> Outcome<TensorMap> {
    let rank = rank as usize;
    // SAFETY: the caller vouches for the lengths.
    unsafe {
        Ok(TensorMap {
            data_type: by_name(data_type, "DATA_TYPE_")?,
            global_dim: from_raw_parts(global_dim, rank).to_vec(),
            global_strides: from_raw_parts(global_strides, rank - 1).to_vec(),
            box_dim: Vec::new(),
            element_strides: from_raw_parts(element_strides, rank).to_vec(),
            interleave: by_name(interleave, "INTERLEAVE_")?,
            swizzle: by_name(swizzle, "SWIZZLE_")?,
            l2_promotion: by_name(l2_promotion, "PROMOTION_")?,
            oob_fill: by_name(oob_fill, "FILL_")?,
        })
    }
}

/// Notes a `map` in the journal, and gives its encoding the fault of some drivers.
fn as_the_driver_gives(
    map: &impl std::fmt::Debug,
    encoded: Result<[u8; TensorMap::BYTES], TensorMapError>,
) -> Outcome<[u8; TensorMap::BYTES]> {
    crate::note(format_args!("{map:?}"));
    let mut bytes = encoded.map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
    // The simulator ignores this bit, and a launch notes whether it is still set.
    bytes[BIT_85.0] |= BIT_85.1;
    Ok(bytes)
}

export! {
    fn cuMemAlloc_v2(state, address: *mut u64, bytes: usize) {
        require(bytes > 0, CUDA_ERROR_INVALID_VALUE)?;
        let gpu = state.gpu()?;
        *address = gpu.machine.allocate::<u8>(bytes).map_err(|_| CUDA_ERROR_OUT_OF_MEMORY)?.address();
        // New memory is not cleared. Only its start is dirtied, so that a huge buffer stays cheap.
        gpu.memory(*address, bytes.min(1 << 16)).map(|memory| memory.fill(0xa5))
    }

    fn cuMemFree_v2(state, address: u64) {
        state.gpu()?.machine.free(address).map_err(|_| CUDA_ERROR_INVALID_VALUE)
    }

    fn cuMemsetD8_v2(state, to: u64, value: u8, bytes: usize) {
        let gpu = state.gpu()?;
        gpu.require_allocated(to, bytes)?;
        gpu.queue(std::ptr::null_mut(), Work::Write(to, vec![value; bytes]))
    }

    fn cuMemcpyHtoD_v2(state, to: u64, from: *const u8, bytes: usize) {
        let gpu = state.gpu()?;
        gpu.require_allocated(to, bytes)?;
        gpu.queue(std::ptr::null_mut(), Work::Write(to, from_raw_parts(from, bytes).to_vec()))
    }

    fn cuMemcpyHtoDAsync_v2(state, to: u64, from: *const u8, bytes: usize, stream: CUstream) {
        state.gpu()?.queue(stream, Work::Write(to, from_raw_parts(from, bytes).to_vec()))
    }

    fn cuMemcpyDtoH_v2(state, to: *mut u8, from: u64, bytes: usize) {
        let gpu = state.gpu()?;
        gpu.finish(std::ptr::null_mut())?;
        gpu.memory(from, bytes).map(|memory| to.copy_from(memory.as_ptr(), bytes))
    }

    fn cuMemcpyDtoHAsync_v2(state, to: *mut u8, from: u64, bytes: usize, stream: CUstream) {
        let gpu = state.gpu()?;
        gpu.finish(stream)?;
        gpu.memory(from, bytes).map(|memory| to.copy_from(memory.as_ptr(), bytes))
    }

    fn cuMemcpyDtoDAsync_v2(state, to: u64, from: u64, bytes: usize, stream: CUstream) {
        state.gpu()?.queue(stream, Work::Copy { from, to, bytes })
    }

    fn cuTensorMapEncodeTiled(
        state,
        result: *mut [u8; TensorMap::BYTES],
        data_type: sys::CUtensorMapDataType,
        rank: u32,
        address: *mut c_void,
        global_dim: *const u64,
        global_strides: *const u64,
        box_dim: *const u32,
        element_strides: *const u32,
        interleave: sys::CUtensorMapInterleave,
        swizzle: sys::CUtensorMapSwizzle,
        l2_promotion: sys::CUtensorMapL2promotion,
        oob_fill: sys::CUtensorMapFloatOOBfill,
    ) {
        state.gpu()?;
        require(result.addr().is_multiple_of(64) && (1..=5).contains(&rank), CUDA_ERROR_INVALID_VALUE)?;
        let extents = [global_dim, global_strides];
        let layout = (interleave, swizzle);
        let tensor = tensor(data_type, rank, extents, element_strides, layout, l2_promotion, oob_fill)?;
        let map = TensorMap { box_dim: from_raw_parts(box_dim, rank as usize).to_vec(), ..tensor };
        *result = as_the_driver_gives(&map, map.encode(address.addr() as u64))?;
        Ok(())
    }

    fn cuTensorMapEncodeIm2col(
        state,
        result: *mut [u8; TensorMap::BYTES],
        data_type: sys::CUtensorMapDataType,
        rank: u32,
        address: *mut c_void,
        global_dim: *const u64,
        global_strides: *const u64,
        lower_corner: *const i32,
        upper_corner: *const i32,
        channels_per_pixel: u32,
        pixels_per_column: u32,
        element_strides: *const u32,
        interleave: sys::CUtensorMapInterleave,
        swizzle: sys::CUtensorMapSwizzle,
        l2_promotion: sys::CUtensorMapL2promotion,
        oob_fill: sys::CUtensorMapFloatOOBfill,
    ) {
        state.gpu()?;
        require(result.addr().is_multiple_of(64) && (3..=5).contains(&rank), CUDA_ERROR_INVALID_VALUE)?;
        let extents = [global_dim, global_strides];
        let layout = (interleave, swizzle);
        let tensor = tensor(data_type, rank, extents, element_strides, layout, l2_promotion, oob_fill)?;
        let mut map = Im2colMap::over(tensor, channels_per_pixel, pixels_per_column);
        map.lower_corner = from_raw_parts(lower_corner, rank as usize - 2).to_vec();
        map.upper_corner = from_raw_parts(upper_corner, rank as usize - 2).to_vec();
        *result = as_the_driver_gives(&map, map.encode(address.addr() as u64))?;
        Ok(())
    }

    fn cuTensorMapEncodeIm2colWide(
        state,
        result: *mut [u8; TensorMap::BYTES],
        data_type: sys::CUtensorMapDataType,
        rank: u32,
        address: *mut c_void,
        global_dim: *const u64,
        global_strides: *const u64,
        lower_corner: i32,
        upper_corner: i32,
        channels_per_pixel: u32,
        pixels_per_column: u32,
        element_strides: *const u32,
        interleave: sys::CUtensorMapInterleave,
        mode: sys::CUtensorMapIm2ColWideMode,
        swizzle: sys::CUtensorMapSwizzle,
        l2_promotion: sys::CUtensorMapL2promotion,
        oob_fill: sys::CUtensorMapFloatOOBfill,
    ) {
        state.gpu()?;
        require(result.addr().is_multiple_of(64) && (3..=5).contains(&rank), CUDA_ERROR_INVALID_VALUE)?;
        let extents = [global_dim, global_strides];
        let layout = (interleave, swizzle);
        let tensor = tensor(data_type, rank, extents, element_strides, layout, l2_promotion, oob_fill)?;
        let mut map = Im2colMap::over(tensor, channels_per_pixel, pixels_per_column);
        map.lower_corner = vec![lower_corner];
        map.upper_corner = vec![upper_corner];
        map.mode = by_name(mode, "WIDE_MODE_")?;
        *result = as_the_driver_gives(&map, map.encode(address.addr() as u64))?;
        Ok(())
    }
}
