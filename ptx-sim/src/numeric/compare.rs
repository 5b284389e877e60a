//! Comparisons and tests of floating-point numbers.

use super::Rounding;
use super::packed::{Packed, read_bits, write_bits};
use crate::machine::mask_where;
use crate::prelude::*;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// The relations in which a comparison holds.
fn relations(comparison: Modifier) -> Option<u8> {
    Some(match comparison {
        Modifier::Eq => EQUAL,
        Modifier::Ne => LESS | GREATER,
        Modifier::Lt => LESS,
        Modifier::Le => LESS | EQUAL,
        Modifier::Gt => GREATER,
        Modifier::Ge => GREATER | EQUAL,
        Modifier::Equ => UNORDERED | EQUAL,
        Modifier::Neu => UNORDERED | LESS | GREATER,
        Modifier::Ltu => UNORDERED | LESS,
        Modifier::Leu => UNORDERED | LESS | EQUAL,
        Modifier::Gtu => UNORDERED | GREATER,
        Modifier::Geu => UNORDERED | GREATER | EQUAL,
        Modifier::Num => LESS | EQUAL | GREATER,
        Modifier::Nan => UNORDERED,
        _ => return None,
    })
}

struct Comparison {
    relations: u8,
    ty: Packed,
    ftz: bool,
    sources: [Operand; 2],
    /// The Boolean operation, and the predicate that it takes in.
    combination: Option<(Modifier, Operand)>,
}

impl Comparison {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        let relations =
            decoder.take_map(relations).ok_or_else(|| decoder.unmodelled("this comparison"))?;
        let combination = decoder.take_any(&[Modifier::And, Modifier::Or, Modifier::Xor]);
        Ok(Self {
            relations,
            ty: Packed::take(decoder)?,
            ftz: decoder.take(Modifier::Ftz),
            sources: [decoder.operand("a")?, decoder.operand("b")?],
            combination: combination.zip(decoder.optional("c")),
        })
    }

    /// The results for both halves of a pair, or else for the comparison and for its complement.
    fn results(&self, warp: &Warp) -> [(Mask, Undefined); 2] {
        let Self { ty, ftz, .. } = *self;
        let [a, b] = self.sources.map(|source| read_bits(warp, source, ty.bits()));
        let undefined = a.undefined.bytewise(b.undefined).spread(4 / ty.count as usize);
        let compare = |index: u32| {
            let holds = mask_where(|lane| {
                let [a, b] =
                    [a[lane], b[lane]].map(|bits| ty.format.decode(ty.element(bits, index, ftz)));
                let ordered = (u8::from(a < b) * LESS)
                    | (u8::from(a == b) * EQUAL)
                    | (u8::from(a > b) * GREATER);
                self.relations & if ordered == 0 { UNORDERED } else { ordered } != 0
            });
            (holds, undefined.in_lanes(undefined.bytes[2 * index as usize]))
        };
        let first = compare(0);
        let results = [first, if ty.count == 2 { compare(1) } else { (!first.0, first.1) }];
        let Some((operation, c)) = self.combination else { return results };
        let (c, c_undefined) = warp.read_predicate(c);
        results.map(|(holds, undefined)| {
            // A predicate that settles the result hides an undefined comparison.
            let (combined, matters) = match operation {
                Modifier::And => (holds & c, c),
                Modifier::Or => (holds | c, !c),
                _ => (holds ^ c, FULL),
            };
            (combined, undefined.within(matters) | c_undefined)
        })
    }
}

pub(super) fn setp(decoder: &mut Decoder) -> Decoded {
    let comparison = Comparison::take(decoder)?;
    let destinations = decoder.slice(decoder.groups()[0].clone());
    Ok(Instruction::new(move |warp| {
        for (&destination, (holds, undefined)) in destinations.iter().zip(comparison.results(warp))
        {
            warp.write_predicate(destination, holds, undefined);
        }
        Ok(())
    }))
}

pub(super) fn set(decoder: &mut Decoder) -> Decoded {
    let dtype = decoder.take_type()?;
    let comparison = Comparison::take(decoder)?;
    let d = decoder.operand("d")?;
    let count = comparison.ty.count;
    let width = u32::from(dtype.bits().unwrap_or(32)) / count;
    let truth = match Packed::of(dtype) {
        Some(float) => float.format.encode(1.0, Rounding::NearestEven),
        None => u64::MAX >> (64 - width),
    };
    Ok(Instruction::new(move |warp| {
        let [(low, low_undefined), (high, high_undefined)] = comparison.results(warp);
        let high = if count == 2 { high } else { 0 };
        let undefined = low_undefined.permute(|byte| (byte < 2).then_some(0));
        let undefined = undefined.bytewise(high_undefined.permute(|byte| (byte >= 2).then_some(0)));
        write_bits(warp, d, undefined, |lane| {
            let value = |holds: Mask| u64::from(holds >> lane & 1) * truth;
            value(low) | value(high) << 16
        });
        Ok(())
    }))
}

pub(super) fn testp(decoder: &mut Decoder) -> Decoded {
    // Of the value, and whether it is subnormal. PTX counts zero as normal.
    let test = decoder.take_map::<fn(f64, bool) -> bool>(|property| match property {
        Modifier::Finite => Some(|value, _| value.is_finite()),
        Modifier::Infinite => Some(|value, _| value.is_infinite()),
        Modifier::Number => Some(|value, _| !value.is_nan()),
        Modifier::Notanumber => Some(|value, _| value.is_nan()),
        Modifier::Normal => Some(|value, subnormal| value.is_finite() && !subnormal),
        Modifier::Subnormal => Some(|_, subnormal| subnormal),
        _ => None,
    });
    let test = test.ok_or_else(|| decoder.unmodelled("this property"))?;
    let format = Packed::take(decoder)?.format;
    let [p, a] = decoder.operands()?;
    Ok(Instruction::new(move |warp| {
        let bits = warp.read::<u64>(a);
        let holds = |lane: usize| {
            let value = format.decode(bits[lane]);
            test(value, value != 0.0 && format.is_tiny(bits[lane]))
        };
        warp.write(p, &Lanes::from_fn(bits.undefined, holds));
        Ok(())
    }))
}
