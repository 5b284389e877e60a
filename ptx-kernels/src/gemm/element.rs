//! The types of a product's operands and results.

use tir::prelude::*;
use tir::runtime::{BufferElement, TensorDataType};

/// A type that a product can be rounded to: `f16`, `bf16` or `f32`.
pub trait Output: BufferElement {
    /// How a tensor map names it.
    const DATA_TYPE: TensorDataType;

    /// Rounds one sum.
    fn round(sum: Reg<f32>) -> Reg<Self>;

    /// Rounds an even number of neighbouring sums, and gives the words that they are in memory.
    fn pack(k: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>>;
}

/// A type that can be multiplied: `f16` or `bf16`.
pub trait Input: Output {}

impl Output for f32 {
    const DATA_TYPE: TensorDataType = TensorDataType::Float32;

    fn round(sum: Reg<f32>) -> Reg<Self> {
        sum
    }

    fn pack(_: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>> {
        sums.iter().map(|sum| sum.bitcast()).collect()
    }
}

macro_rules! halves {
    ($($ty:ty: $data_type:ident, $pair:ident;)*) => {$(
        impl Input for $ty {}

        impl Output for $ty {
            const DATA_TYPE: TensorDataType = TensorDataType::$data_type;

            fn round(sum: Reg<f32>) -> Reg<Self> {
                sum.cast()
            }

            fn pack(k: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>> {
                let pairs = sums.chunks_exact(2).map(|pair| {
                    let both = k.reg::<B32>();
                    ptx::cvt().rn().$pair().f32().emit(k, (both, pair[1], pair[0]));
                    both
                });
                pairs.collect()
            }
        }
    )*};
}

halves! {
    f16: Float16, f16x2;
    bf16: Bfloat16, bf16x2;
}
