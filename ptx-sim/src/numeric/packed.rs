//! Operands that hold one or two floating-point numbers.

use super::Format;
use crate::prelude::*;

/// A floating-point type, such as `.f32` or `.bf16x2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packed {
    pub(super) format: Format,
    pub(super) count: u32,
}

impl Packed {
    pub(super) fn of(ty: Modifier) -> Option<Self> {
        Format::of(ty).map(|(format, count)| Self { format, count })
    }

    pub(super) fn take(decoder: &mut Decoder) -> Decoded<Self> {
        let ty = decoder.take_type()?;
        Self::of(ty).ok_or_else(|| decoder.unmodelled(format_args!("`{ty}`")))
    }

    pub(super) fn bits(self) -> u32 {
        self.format.bits() * self.count
    }

    /// The bits of one number of `packed`; with `ftz`, a subnormal one is zero.
    #[inline]
    pub(super) fn element(self, packed: u64, index: u32, ftz: bool) -> u64 {
        let width = self.format.bits();
        let bits = packed >> (index * width) & (u64::MAX >> (64 - width));
        if ftz { self.format.flush(bits) } else { bits }
    }
}

/// An operand of which only the low `bits` count. What lies above them may be undefined.
#[inline]
pub(crate) fn read_bits(warp: &Warp, operand: Operand, bits: u32) -> Lanes<u64> {
    if bits > 32 {
        return warp.read(operand);
    }
    let word = warp.read::<u32>(operand);
    let undefined =
        word.undefined.permute(|byte| (byte < bits.div_ceil(8) as usize).then_some(byte));
    Lanes::from_fn(undefined, |lane| word[lane].into())
}

/// Sets a register of any width to `value` of each active lane.
#[inline]
pub(crate) fn write_bits(
    warp: &mut Warp,
    operand: Operand,
    undefined: Undefined,
    value: impl Fn(usize) -> u64,
) {
    let active = warp.active;
    let value =
        |lane: usize| if active == FULL || active & 1 << lane != 0 { value(lane) } else { 0 };
    if operand.words() > 1 {
        warp.write(operand, &Lanes::from_fn(undefined, value));
    } else {
        warp.write(operand, &Lanes::from_fn(undefined, |lane| value(lane) as u32));
    }
}
