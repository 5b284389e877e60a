//! The types of a product's operands and results.

use tir::Half;
use tir::prelude::*;
use tir::runtime::BufferElement;

/// A type that a product can be rounded to: `f16`, `bf16` or `f32`.
pub trait Output: BufferElement {
    /// Rounds one sum.
    #[doc(hidden)]
    fn round(sum: Reg<f32>) -> Reg<Self>;

    /// Rounds an even number of neighbouring sums, and gives the words that they are in memory.
    #[doc(hidden)]
    fn pack(k: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>>;
}

/// A type that can be multiplied: `f16` or `bf16`.
pub trait Input: Output {}

impl Output for f32 {
    fn round(sum: Reg<f32>) -> Reg<Self> {
        sum
    }

    fn pack(_: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>> {
        sums.iter().map(|sum| sum.bitcast()).collect()
    }
}

macro_rules! halves {
    ($($ty:ty),*) => {$(
        impl Input for $ty {}

        impl Output for $ty {
            fn round(sum: Reg<f32>) -> Reg<Self> {
                sum.cast()
            }

            fn pack(_: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>> {
                let pack = |pair: &[Reg<f32>]| Reg::<<Self as Half>::Pair>::pack(pair[0], pair[1]);
                sums.chunks_exact(2).map(|pair| pack(pair).bitcast()).collect()
            }
        }
    )*};
}

halves!(f16, bf16);
