//! Conversions between integers.

use super::packed::{read_bits, write_bits};
use crate::instructions::{Bits, traced3, write_traced};
use crate::prelude::*;

/// An integer type of 2 to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Integer {
    pub(super) bits: u32,
    signed: bool,
}

impl Integer {
    pub(super) fn of(ty: Modifier) -> Option<Self> {
        use Modifier::*;
        let signed = match ty {
            S2 | S4 | S8 | S16 | S32 | S64 => true,
            U2 | U4 | U8 | U16 | U32 | U64 => false,
            _ => return None,
        };
        Some(Self { bits: ty.bits()?.into(), signed })
    }

    /// The low bits of `bits`, extended by the type's sign.
    #[inline]
    pub(super) fn extend(self, bits: u64) -> u64 {
        let sign = u64::from(self.signed) << (self.bits - 1);
        ((bits & u64::MAX >> (64 - self.bits)) ^ sign).wrapping_sub(sign)
    }

    #[inline]
    pub(super) fn value(self, bits: u64) -> i128 {
        let bits = self.extend(bits);
        if self.signed { (bits as i64).into() } else { bits.into() }
    }

    /// The nearest value of this type, extended by its sign.
    #[inline]
    pub(super) fn saturate(self, value: i128) -> u64 {
        let end = 1 << (self.bits - u32::from(self.signed));
        value.clamp(if self.signed { -end } else { 0 }, end - 1) as u64
    }
}

pub(super) fn convert(decoder: &mut Decoder, to: Integer, from: Integer) -> Decoded {
    let [d, a] = decoder.operands()?;
    if decoder.take(Modifier::Sat) {
        return Ok(Instruction::new(move |warp| {
            let a = read_bits(warp, a, from.bits);
            write_bits(warp, d, a.undefined.spread(4), |lane| to.saturate(from.value(a[lane])));
            Ok(())
        }));
    }
    let convert = move |bits| to.extend(from.extend(bits));
    // Compilers pick one half of a register this way, whatever the other holds.
    let rule = move |[a, ..]: [Bits; 4]| convert(a.undefined);
    let operands = [d, a, Operand::SINK, Operand::SINK];
    Ok(match (from.bits, to.bits) {
        // This is how an index becomes part of an address.
        (32, 64) => {
            let extension = u32::from(from.signed).wrapping_neg();
            traced3(operands, move |a: i32, (), ()| [a as u32, (a >> 31) as u32 & extension], rule)
        }
        _ => traced3(operands, move |a, (), ()| convert(a), rule),
    })
}

pub(super) fn pack(decoder: &mut Decoder) -> Decoded {
    let to = decoder.take_map(Integer::of).ok_or_else(|| decoder.unmodelled("this type"))?;
    decoder.accept(&[Modifier::Sat, Modifier::S32, Modifier::B32]);
    let pair = move |a: i32, b: i32| {
        let field = |value: i32| to.saturate(value.into()) as u32 & ((1 << to.bits) - 1);
        field(a) << to.bits | field(b)
    };
    let Ok([d, a, b, c]) = decoder.operands() else {
        return Ok(Instruction::map2(decoder.operands()?, pair));
    };
    Ok(Instruction::new(move |warp| {
        let sources = [a, b, c];
        let (a, b, c) = (warp.read::<i32>(a), warp.read::<i32>(b), warp.read::<u32>(c));
        let shift = 2 * to.bits;
        let value = |lane| pair(a[lane], b[lane]) | c[lane].unbounded_shl(shift);
        let result = Lanes::from_fn(a.undefined | b.undefined | c.undefined, value);
        // A word is filled in steps, often starting from a register that nothing wrote.
        write_traced(warp, d, &result, &sources, &|[a, b, c, _]| {
            let field = |undefined: u64| u64::from(undefined != 0) * ((1 << to.bits) - 1);
            c.undefined << shift | field(a.undefined) << to.bits | field(b.undefined)
        });
        Ok(())
    }))
}
