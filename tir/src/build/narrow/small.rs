//! The floats of 8 and 4 bits, in a kernel.
//!
//! `cvt` converts them in pairs. On a target that is too old for that, plain arithmetic gives the
//! same bits, by the steps that [`Format`] takes on the host.

use ptx_stubs::{Data, F16x2, f16};

use super::formats::{FRACTION, Format};
use super::pair::by_target;
use super::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, PairOf, Ue8m0};
use crate::build::cast::casts;
use crate::ir::ScalarOp;
use crate::{CastFrom, Kernel, Reg, Value};

fn encode(format: Format, value: Reg<f32>) -> Reg<u32> {
    let magnitude = value.abs().min(format.decode(format.greatest));
    let binade = (magnitude.bitcast::<u32>() & u32::MAX << FRACTION).max(format.least_normal());
    let large = binade + (format.dropped_bits() << FRACTION);
    let steps = (magnitude + large.bitcast::<f32>()).bitcast::<u32>() - large;
    let code = steps + ((binade - format.least_normal()) >> format.dropped_bits());
    let sign = value.bitcast::<u32>() >> 31 << (format.bits - 1);
    value.is_nan().select(format.code_mask(), sign | code)
}

/// The value in the lowest of `bits`.
fn decode(format: Format, bits: Reg<u32>) -> Reg<f32> {
    let code = bits & format.code_mask();
    let finite = (code << format.dropped_bits()).bitcast::<f32>() * format.rescaling();
    let mut magnitude = code.gt(format.greatest).select(f32::NAN, finite);
    if let Some(infinity) = format.infinity {
        magnitude = code.eq(infinity).select(f32::INFINITY, magnitude);
    }
    magnitude.copysign((bits << (32 - format.bits)).bitcast::<f32>())
}

fn pack<P: Data>(k: &Kernel, format: Format, [low, high]: [Reg<f32>; 2]) -> Reg<P> {
    let opcode = format!("cvt.rn.satfinite{}.f32", P::MODIFIER);
    let by_instruction = || k.apply(&opcode, &[high.source(), low.source()]);
    by_target(k, format.since, by_instruction, || {
        let bits = encode(format, high) << format.bits | encode(format, low);
        k.compute(ScalarOp::Cast, [bits.source()])
    })
}

/// An `f16` holds every value of these formats.
#[track_caller]
fn to_halves<P: Data>(k: &Kernel, format: Format, pair: Reg<P>) -> Reg<F16x2> {
    let by_instruction = || k.apply(&format!("cvt.rn.f16x2{}", P::MODIFIER), &[pair.source()]);
    k.attributed(|| {
        by_target(k, format.since, by_instruction, || {
            let bits: Reg<u32> = k.compute(ScalarOp::Cast, [pair.source()]);
            Reg::pack(decode(format, bits), decode(format, bits >> format.bits))
        })
    })
}

macro_rules! pairs {
    ($($pair:ty: $format:ident;)*) => {$(
        impl PairOf<f32> for $pair {
            fn pack(k: &Kernel, values: [Reg<f32>; 2]) -> Reg<Self> {
                pack(k, Format::$format, values)
            }

            fn unpack(_: &Kernel, pair: Reg<Self>) -> [Reg<f32>; 2] {
                pair.cast::<F16x2>().unpack()
            }
        }

        casts!([$pair] => [F16x2], |k, pair| to_halves(k, Format::$format, pair));
    )*};
}

pairs! {
    E4m3x2: E4M3;
    E5m2x2: E5M2;
    E2m1x2: E2M1;
}

macro_rules! singles {
    ($($single:ty: $pair:ty;)*) => {$(
        casts!([f32] => [$single], |_, value| {
            Reg::<$pair>::pack(value, value).bitcast::<u16>().cast::<u8>().bitcast()
        });
        casts!([$single] => [f32], |_, value| {
            let halves = value.bitcast::<u8>().cast::<u16>().bitcast::<$pair>().cast::<F16x2>();
            halves.bitcast::<u32>().cast::<u16>().bitcast::<f16>().cast()
        });
    )*};
}

singles! {
    E4m3: E4m3x2;
    E5m2: E5m2x2;
}

casts!([f32] => [Ue8m0], |_, value| {
    let magnitude = value.abs();
    let above = (magnitude.bitcast::<u32>() + ((1 << FRACTION) - 1)) >> FRACTION;
    let code = magnitude.le(Ue8m0::LEAST).select(0, above.min(u32::from(Ue8m0::MAX.0)));
    value.is_nan().select(u32::from(Ue8m0::NAN.0), code).cast::<u8>().bitcast()
});
casts!([Ue8m0] => [f32], |_, value| {
    let code = value.bitcast::<u8>().cast::<u32>();
    let power = (code << FRACTION).max(Ue8m0::LEAST.to_bits()).bitcast::<f32>();
    code.eq(u32::from(Ue8m0::NAN.0)).select(f32::NAN, power)
});
