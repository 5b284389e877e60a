//! Two narrow floats in one register.

use ptx_stubs::{Bf16x2, Data, F16x2, bf16, f16};

use super::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2};
use crate::build::cast::casts;
use crate::{CastFrom, Kernel, Reg, Value};

/// Two narrow floats in one register, which can be [packed](Reg::pack) from two `E` and
/// [unpacked](Reg::unpack) to them. `E` is `f32`, or the type of one half.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pair that is packed from `{E}`",
    note = "a pair is packed from two `f32`, or from two of its own halves"
)]
pub trait PairOf<E>: Data {
    #[doc(hidden)]
    fn pack(kernel: &Kernel, values: [Reg<E>; 2]) -> Reg<Self>;

    #[doc(hidden)]
    fn unpack(kernel: &Kernel, pair: Reg<Self>) -> [Reg<E>; 2];
}

impl<P: Data> Reg<P> {
    /// The pair of `low` and `high`; `low` comes first in memory. Two `f32` are rounded as by
    /// [`cast`](Self::cast), in one instruction.
    #[track_caller]
    pub fn pack<E: Data>(low: Reg<E>, high: Reg<E>) -> Self
    where
        P: PairOf<E>,
    {
        let k = Kernel::current();
        k.attributed(|| P::pack(&k, [low, high]))
    }

    /// The low and the high value of a pair, exactly.
    #[track_caller]
    pub fn unpack<E: Data>(self) -> [Reg<E>; 2]
    where
        P: PairOf<E>,
    {
        let k = Kernel::current();
        k.attributed(|| P::unpack(&k, self))
    }
}

macro_rules! of_own_halves {
    ($($pair:ty: $half:ty, $opcode:literal;)*) => {$(
        impl PairOf<$half> for $pair {
            fn pack(k: &Kernel, halves: [Reg<$half>; 2]) -> Reg<Self> {
                let pair = k.reg();
                k.instruction($opcode, (pair, halves));
                pair
            }

            fn unpack(k: &Kernel, pair: Reg<Self>) -> [Reg<$half>; 2] {
                let halves = k.regs();
                k.instruction($opcode, (halves, pair));
                halves
            }
        }
    )*};
}

of_own_halves! {
    F16x2: f16, "mov.b32";
    Bf16x2: bf16, "mov.b32";
    E4m3x2: E4m3, "mov.b16";
    E5m2x2: E5m2, "mov.b16";
}

/// The result of `newer` from the target numbered `since` on, and of `older` before it.
pub(super) fn by_target<T: Data>(
    k: &Kernel,
    since: u16,
    newer: impl FnOnce() -> Reg<T>,
    older: impl FnOnce() -> Reg<T>,
) -> Reg<T> {
    let result = k.reg();
    k.if_else(k.target_from(since), || result.set(newer()), || result.set(older()));
    result
}

impl PairOf<f32> for F16x2 {
    fn pack(k: &Kernel, [low, high]: [Reg<f32>; 2]) -> Reg<Self> {
        let at_once = || k.apply("cvt.rn.f16x2.f32", &[high.source(), low.source()]);
        by_target(k, 80, at_once, || Reg::pack(low.cast::<f16>(), high.cast()))
    }

    fn unpack(_: &Kernel, pair: Reg<Self>) -> [Reg<f32>; 2] {
        pair.unpack::<f16>().map(Reg::cast)
    }
}

/// The bits that `cvt.rn.bf16.f32` gives, for a target that lacks it.
fn nearest_bf16(value: Reg<f32>) -> Reg<u32> {
    let bits = value.bitcast::<u32>();
    // Just under a half, and one more if what is kept is odd, rounds ties to even.
    value.is_nan().select(0x7fff, (bits + 0x7fff + ((bits >> 16) & 1)) >> 16)
}

impl PairOf<f32> for Bf16x2 {
    fn pack(k: &Kernel, [low, high]: [Reg<f32>; 2]) -> Reg<Self> {
        let at_once = || k.apply("cvt.rn.bf16x2.f32", &[high.source(), low.source()]);
        by_target(k, 80, at_once, || (nearest_bf16(high) << 16 | nearest_bf16(low)).bitcast())
    }

    fn unpack(_: &Kernel, pair: Reg<Self>) -> [Reg<f32>; 2] {
        let bits = pair.bitcast::<u32>();
        [bits << 16, bits & 0xffff_0000].map(Reg::bitcast)
    }
}

#[track_caller]
fn repacked<From: PairOf<f32>, To: PairOf<f32>>(pair: Reg<From>) -> Reg<To> {
    let [low, high] = pair.unpack::<f32>();
    Reg::pack(low, high)
}

casts!([F16x2, Bf16x2, E4m3x2, E5m2x2, E2m1x2] => [Bf16x2, E4m3x2, E5m2x2, E2m1x2], |_, pair| repacked(pair));
casts!([F16x2, Bf16x2] => [F16x2], |_, pair| repacked(pair));
