//! The types that a row can have, as words of memory.

use tir::prelude::*;
use tir::runtime::BufferElement;
use tir::{Bf16x2, F16x2, PairOf};

/// What a row can hold: `f32`, `f16` or `bf16`.
#[diagnostic::on_unimplemented(message = "a row holds `f32`, `f16` or `bf16`, not `{Self}`")]
pub trait Element: BufferElement {
    /// The elements in a word of memory.
    #[doc(hidden)]
    fn widen(word: Reg<u32>) -> Vec<Reg<f32>>;

    /// Rounds neighbouring values, and gives the words that they are in memory.
    #[doc(hidden)]
    fn narrow(values: &[Reg<f32>]) -> Vec<Reg<u32>>;
}

impl Element for f32 {
    fn widen(word: Reg<u32>) -> Vec<Reg<f32>> {
        vec![word.bitcast()]
    }

    fn narrow(values: &[Reg<f32>]) -> Vec<Reg<u32>> {
        values.iter().map(|value| value.bitcast()).collect()
    }
}

macro_rules! halves {
    ($($half:ty: $pair:ty),*) => {$(
        impl Element for $half {
            fn widen(word: Reg<u32>) -> Vec<Reg<f32>> {
                word.bitcast::<$pair>().unpack::<f32>().into()
            }

            fn narrow(values: &[Reg<f32>]) -> Vec<Reg<u32>> {
                pack::<$pair>(values).map(|pair| pair.bitcast()).collect()
            }
        }
    )*};
}

halves!(f16: F16x2, bf16: Bf16x2);

/// Rounds neighbouring values two at a time. One that is left over is taken twice.
pub(super) fn pack<P: PairOf<f32>>(values: &[Reg<f32>]) -> impl Iterator<Item = Reg<P>> {
    values.chunks(2).map(|pair| Reg::pack(pair[0], pair[pair.len() - 1]))
}
