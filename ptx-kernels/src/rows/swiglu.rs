//! SwiGLU, quantised to FP8 as it is written.

use tir::prelude::*;
use tir::{E4m3, E4m3x2};

use super::element::pack;
use super::share::{Order, Segments};
use super::{Element, Variant};

/// The elements of a row that share a scale.
pub const SCALE_BLOCK: u32 = 128;

/// The threads for each block of scaled elements.
const THREADS: u32 = 8;

/// Keeps the scale of a block of zeros a normal number, which has a reciprocal.
const LEAST_SCALE: f32 = 1e-30;

/// The function `swiglu_fp8`, as [`Kernels::swiglu_fp8`](crate::Kernels::swiglu_fp8) calls it.
///
/// It takes `gate`, `up`, `out` and `scales`, and the `u32`s `rows`, `columns` and `stride`. Every
/// row must start and end at a multiple of `vector` elements, which are at most 16 bytes.
pub fn swiglu_module<T: Element>(vector: u32) -> tir::Result<Module> {
    let vectors = SCALE_BLOCK / THREADS / vector.max(1);
    let variant = Variant::new(THREADS, vector, vectors).split(true);
    Module::build("swiglu_fp8", |k| {
        if !variant.check::<T>(k) {
            return;
        }
        let [gate, up] = ["gate", "up"].map(|name| k.param::<Ptr<T>>(name));
        let out = k.param::<Ptr<u8>>("out");
        let scales = k.param::<Ptr<f32>>("scales");
        let segments = Segments::declare(k, variant);
        let starts = ((gate.addr() | up.addr()) / size_of::<T>() as u64) | out.addr();
        k.require((starts % u64::from(vector)).eq(0), "the arrays are aligned to a vector");

        segments.launch(k, gate, Order::Forward, |share| {
            let pieces = share.load(k, gate).into_iter().zip(share.load(k, up));
            let values = Vec::from_iter(pieces.map(|(gates, ups)| {
                Vec::from_iter(gates.into_iter().zip(ups).map(|(gate, up)| silu(gate) * up))
            }));
            let largest = share.reduce(&values, 0.0, |x| x.abs(), |a, b| a.max(b));
            let scale = (largest * E4m3::MAX.to_f32().recip()).max(LEAST_SCALE);
            k.if_(share.team.rank().eq(0), || (scales + share.index).store(scale));

            let factor = scale.recip_approx();
            let row = out + share.row.mul_wide(segments.columns);
            for (piece, values) in share.pieces.iter().zip(values) {
                let scaled = Vec::from_iter(values.into_iter().map(|value| value * factor));
                piece.store(k, row, &quantize(&scaled));
            }
        });
    })
}

fn silu(x: Reg<f32>) -> Reg<f32> {
    x * ((-x).exp_approx() + 1.0).recip_approx()
}

/// The words that the values' codes are in memory.
fn quantize(values: &[Reg<f32>]) -> Vec<Reg<u32>> {
    let word = |four| {
        let halves = pack::<E4m3x2>(four).map(|pair| pair.bitcast::<u16>().cast::<u32>());
        halves.reduce(|low, high| low | high << 16)
    };
    values.chunks(4).filter_map(word).collect()
}
