//! Tensor maps, which come back with the fault of some drivers.

use cudarc::driver::sys::CUresult::{self, CUDA_SUCCESS};
use cudarc::driver::sys::CUtensorMapL2promotion;
use ptx_table::tensor_map::{DecodedMap, TensorMap, decode};

use crate::note;

/// The byte and the mask of the bit in a tensor map that faulty drivers set on Blackwell.
pub(crate) const BIT_85: (usize, u8) = (10, 0x20);

/// Notes the map that was made, and sets its bit 85. The encoding leaves out the promotion.
fn note_and_spoil(encoded: &mut [u8; TensorMap::BYTES], promotion: CUtensorMapL2promotion) {
    let name = format!("{promotion:?}").replace("CU_TENSOR_MAP_L2_PROMOTION_", "");
    let l2_promotion = name.parse().expect("the table has the driver's names");
    match decode(*encoded).expect("the driver has just encoded it").0 {
        DecodedMap::Tiled(map) => note(format_args!("{:?}", TensorMap { l2_promotion, ..map })),
        DecodedMap::Im2col(mut map) => {
            map.l2_promotion = l2_promotion;
            note(format_args!("{map:?}"));
        }
    }
    encoded[BIT_85.0] |= BIT_85.1;
}

/// Each encoder starts with its result, and ends with the promotion and the fill.
macro_rules! encoders {
    ($($name:ident($($argument:ident)*);)*) => {
        export! {$(
            fn $name(
                result: *mut [u8; TensorMap::BYTES],
                $($argument: usize,)*
                promotion: CUtensorMapL2promotion,
                fill: u32,
            ) {
                let code = real!($name(result, $($argument,)* promotion, fill));
                if code == CUDA_SUCCESS {
                    note_and_spoil(&mut *result, promotion);
                }
                code
            }
        )*}
    };
}

encoders! {
    cuTensorMapEncodeTiled(ty rank address sizes strides box_sizes steps interleave swizzle);
    cuTensorMapEncodeIm2col(ty rank address sizes strides lower upper channels pixels steps interleave swizzle);
    cuTensorMapEncodeIm2colWide(ty rank address sizes strides lower upper channels pixels steps interleave mode swizzle);
}
