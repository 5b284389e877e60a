//! Tensor maps, in the simulator's own encoding. That leaves bit 85 unused, which loaders clear.

use ptx_table::Swizzle;
use ptx_table::tensor_map::{self as table, DecodedMap, Im2colMap, Im2colMode, TensorMap};
use table::{Interleave, L2Promotion, OobFill, TensorDataType, TensorMapError};

use crate::prelude::*;

type Encoded = [u8; TensorMap::BYTES];

/// The variant of `$ty` that has this number. The table gives each the driver's.
macro_rules! numbered {
    ($number:expr, $ty:ident: $($variant:ident)*) => {
        [$($ty::$variant),*].into_iter().find(|&it| it as u32 == $number).ok_or_else(|| {
            CUDA_ERROR_INVALID_VALUE.because(format!("{} is no {}", $number, stringify!($ty)))
        })?
    };
}

/// The arguments that the three encoders share.
struct Tensor {
    data_type: u32,
    rank: u32,
    dimensions: In<u64>,
    strides: In<u64>,
    element_strides: In<u32>,
    interleave: u32,
    swizzle: u32,
    l2_promotion: u32,
    oob_fill: u32,
}

impl Tensor {
    /// As a map with no box.
    fn read(self) -> Outcome<TensorMap> {
        let rank = self.rank as usize;
        if !(1..=table::MAX_RANK).contains(&rank) {
            let why = format!("the rank is {rank}, and must be from 1 to {}", table::MAX_RANK);
            return Err(CUDA_ERROR_INVALID_VALUE.because(why));
        }
        Ok(TensorMap {
            data_type: numbered!(self.data_type, TensorDataType:
                Uint8 Uint16 Uint32 Int32 Uint64 Int64 Float16 Float32 Float64 Bfloat16
                Float32Ftz Tfloat32 Tfloat32Ftz U4Align8 U4Align16 U6Align16),
            global_dim: self.dimensions.take(rank)?,
            global_strides: self.strides.take(rank - 1)?,
            box_dim: Vec::new(),
            element_strides: self.element_strides.take(rank)?,
            interleave: numbered!(self.interleave, Interleave: None Bytes16 Bytes32),
            swizzle: numbered!(self.swizzle, Swizzle:
                None Bytes32 Bytes64 Bytes128 Bytes128Atom32 Bytes128Atom32Flip8 Bytes128Atom64),
            l2_promotion: numbered!(self.l2_promotion, L2Promotion: None Bytes64 Bytes128 Bytes256),
            oob_fill: numbered!(self.oob_fill, OobFill: None NanRequestZeroFma),
        })
    }
}

fn give(result: Out<Encoded>, encoded: Result<Encoded, TensorMapError>) -> Outcome {
    if !result.address().is_multiple_of(table::MAP_ALIGNMENT) {
        let why = format!("a tensor map must be aligned to {} bytes", table::MAP_ALIGNMENT);
        return Err(CUDA_ERROR_INVALID_VALUE.because(why));
    }
    result.set(encoded.map_err(|error| CUDA_ERROR_INVALID_VALUE.because(error))?)
}

export! {
    fn cuTensorMapEncodeTiled(
        _,
        result: Out<Encoded>,
        data_type: u32,
        rank: u32,
        address: u64,
        dimensions: In<u64>,
        strides: In<u64>,
        box_dim: In<u32>,
        element_strides: In<u32>,
        interleave: u32,
        swizzle: u32,
        l2_promotion: u32,
        oob_fill: u32,
    ) {
        let tensor = Tensor {
            data_type,
            rank,
            dimensions,
            strides,
            element_strides,
            interleave,
            swizzle,
            l2_promotion,
            oob_fill,
        };
        let mut map = tensor.read()?;
        map.box_dim = box_dim.take(rank as usize)?;
        give(result, map.encode(address))
    }

    fn cuTensorMapEncodeIm2col(
        _,
        result: Out<Encoded>,
        data_type: u32,
        rank: u32,
        address: u64,
        dimensions: In<u64>,
        strides: In<u64>,
        lower_corner: In<i32>,
        upper_corner: In<i32>,
        channels: u32,
        pixels: u32,
        element_strides: In<u32>,
        interleave: u32,
        swizzle: u32,
        l2_promotion: u32,
        oob_fill: u32,
    ) {
        let tensor = Tensor {
            data_type,
            rank,
            dimensions,
            strides,
            element_strides,
            interleave,
            swizzle,
            l2_promotion,
            oob_fill,
        };
        let mut map = Im2colMap::over(tensor.read()?, channels, pixels);
        let axes = (rank as usize).saturating_sub(2);
        map.lower_corner = lower_corner.take(axes)?;
        map.upper_corner = upper_corner.take(axes)?;
        give(result, map.encode(address))
    }

    fn cuTensorMapEncodeIm2colWide(
        _,
        result: Out<Encoded>,
        data_type: u32,
        rank: u32,
        address: u64,
        dimensions: In<u64>,
        strides: In<u64>,
        lower_corner: i32,
        upper_corner: i32,
        channels: u32,
        pixels: u32,
        element_strides: In<u32>,
        interleave: u32,
        mode: u32,
        swizzle: u32,
        l2_promotion: u32,
        oob_fill: u32,
    ) {
        let tensor = Tensor {
            data_type,
            rank,
            dimensions,
            strides,
            element_strides,
            interleave,
            swizzle,
            l2_promotion,
            oob_fill,
        };
        let mut map = Im2colMap::over(tensor.read()?, channels, pixels);
        map.lower_corner = vec![lower_corner];
        map.upper_corner = vec![upper_corner];
        map.mode = choose!(mode, sys::CUtensorMapIm2ColWideMode {
            CU_TENSOR_MAP_IM2COL_WIDE_MODE_W => Im2colMode::W,
            CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 => Im2colMode::W128,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.because(format!("{mode} is no wide mode"))),
        });
        give(result, map.encode(address))
    }

    fn cuTensorMapReplaceAddress(_, map: Out<Encoded>, address: u64) {
        let moved = table::decode(map.given().get()?).and_then(|(decoded, _)| match decoded {
            DecodedMap::Tiled(map) => map.encode(address),
            DecodedMap::Im2col(map) => map.encode(address),
        });
        give(map, moved)
    }
}
