//! From `f32` accumulators to a `bf16` result.

use tir::prelude::*;

/// The columns of the result that are stored at once: 128 bytes, the widest swizzle.
pub const PANEL: u32 = 64;

/// Rounds neighbouring sums to `bf16`, two to a register.
pub fn pack(k: &Kernel, sums: &[Reg<f32>]) -> Vec<Reg<B32>> {
    let pairs = sums.chunks(2).map(|pair| {
        let both = k.reg::<B32>();
        ptx!(k, cvt.rn.bf16x2.f32 both, pair[1], pair[0]);
        both
    });
    pairs.collect()
}
