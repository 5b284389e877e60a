//! Integer arithmetic. The common forms have lane loops of their own; the rest go through `exact`.

use Modifier::{Cc, Hi, Lo, Relu, Sat, Wide};

use super::exact::{Integer, Sources, elementwise, exact, partial, traced};
use super::tracing::{Bits, traced2, traced3, write_traced};
use crate::prelude::*;

pub(super) static MODELS: &[Model] = &[
    Model::new("add", |d| sum(d, 1)),
    Model::new("sub", |d| sum(d, -1)),
    Model::new("addc", |d| sum(d, 1)),
    Model::new("subc", |d| sum(d, -1)),
    Model::new("mul", product),
    Model::new("mad", product),
    Model::new("madc", product),
    Model::new("mul24", product24),
    Model::new("mad24", product24),
    Model::new("clmad", carryless),
    Model::new("sad", |d| {
        Integer::take(d)?;
        exact(d, |[a, b, c, _]| (a - b).abs() + c)
    }),
    Model::new("div", |d| divide(d, i128::checked_div)).note("by zero, an undefined value"),
    Model::new("rem", |d| divide(d, i128::checked_rem)).note("by zero, an undefined value"),
    Model::new("abs", absolute),
    Model::new("neg", negate),
    Model::new("min", |d| extremum(d, false)),
    Model::new("max", |d| extremum(d, true)),
    Model::new("dp4a", |d| dot_product(d, 8)),
    Model::new("dp2a", |d| dot_product(d, 16)),
];

fn takes_carry(d: &Decoder) -> bool {
    d.form.traits().contains(ptx_table::Traits::READS_CARRY)
}

fn sum(d: &mut Decoder, sign: i128) -> Decoded {
    let ty = Integer::take(d)?;
    let saturates = d.take(Sat);
    if d.form.has(Cc) || takes_carry(d) {
        let bits = Integer::new(ty.bits, false);
        // As on hardware, a difference is `a + !b + 1`, so the flag is set when nothing is borrowed.
        // The manual says the opposite, but nvcc's 128-bit division follows `subc.cc` with `addc`.
        let (complement, first) = if sign < 0 { (-1, i128::from(!takes_carry(d))) } else { (0, 0) };
        return chain(d, bits, move |[a, b, ..], carry| {
            bits.wrap(a) + bits.wrap(b ^ complement) + first + carry
        });
    }
    if saturates || ty.count > 1 {
        let fit = move |sum| if saturates { ty.saturate(sum) } else { sum };
        return elementwise(d, ty, move |a, b| fit(a + sign * b));
    }
    let operands = d.operands()?;
    Ok(match (ty.bits, sign) {
        (64, 1) => traced2(operands, long_sum, Bits::plus),
        (64, _) => traced2(operands, u64::wrapping_sub, Bits::minus),
        (32, 1) => word_sum::<1>(operands, Bits::plus),
        (32, _) => word_sum::<{ u32::MAX }>(operands, Bits::minus),
        (_, 1) => traced2(operands, u32::wrapping_add, Bits::plus),
        (_, _) => traced2(operands, u32::wrapping_sub, Bits::minus),
    })
}

/// `u64::wrapping_add`, a word at a time.
#[inline(always)]
pub(super) fn long_sum(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
    let low = a[0].wrapping_add(b[0]);
    [low, a[1].wrapping_add(b[1]).wrapping_add(u32::from(low < a[0]))]
}

/// `a + TIMES * b`, in which undefined words may cancel.
fn word_sum<const TIMES: u32>(
    [d, a, b]: [Operand; 3],
    rule: fn(Bits, Bits) -> Bits,
) -> Instruction {
    let sum = |a: u32, b: u32, ()| a.wrapping_add(b.wrapping_mul(TIMES));
    Instruction::lanewise([d, a, b, Operand::SINK], sum, move |warp, result| {
        warp.write_sum([d, a, b], TIMES, |warp| {
            write_traced(warp, d, result, &[a, b], &|[a, b, ..]| rule(a, b).undefined);
        });
    })
}

/// A link of a carry chain. A sum that does not fit the unsigned `bits` sets the flag.
fn chain(
    d: &mut Decoder,
    bits: Integer,
    sum: impl Fn([i128; 4], i128) -> i128 + Send + Sync + 'static,
) -> Decoded {
    let reads = takes_carry(d);
    let writes = d.take(Cc);
    let destination = d.arguments[0].operand;
    let sources = Sources::of(d);
    Ok(Instruction::new(move |warp| {
        let (flag, unknown) = warp.state.carry.unwrap_or((0, Undefined::UNWRITTEN));
        let mut values = [0_u64; WARP];
        let mut carries = 0;
        let undefined = sources.each(warp, &mut |lane, sources| {
            let sum = sum(sources, i128::from(reads && flag >> lane & 1 != 0));
            values[lane] = sum as u64;
            carries |= Mask::from(sum != bits.wrap(sum)) << lane;
        });
        let undefined = if reads { undefined | unknown.within(warp.active) } else { undefined };
        warp.write(destination, &Lanes { values, undefined });
        if writes {
            let others = !warp.active;
            warp.state.carry = Some((flag & others | carries, undefined | unknown.within(others)));
        }
        Ok(())
    }))
}

/// `mul`, `mad` and `madc`; an absent addend is zero.
fn product(d: &mut Decoder) -> Decoded {
    let mode = d.take_any(&[Hi, Lo, Wide]);
    let ty = Integer::take(d)?;
    let saturates = d.take(Sat);
    let shift = if mode == Some(Hi) { ty.bits } else { 0 };
    // Only the product of two `.u64` wraps, and its low 128 bits are still right.
    let part = move |a: i128, b: i128| a.wrapping_mul(b) >> shift;
    if d.form.has(Cc) || takes_carry(d) {
        let bits = Integer::new(ty.bits, false);
        return chain(d, bits, move |[a, b, c, _], carry| {
            bits.wrap(part(a, b)) + bits.wrap(c) + carry
        });
    }
    fn low(a: u32, b: u32, c: u32) -> u32 {
        a.wrapping_mul(b).wrapping_add(c)
    }
    fn long(a: u64, b: u64, c: u64) -> u64 {
        a.wrapping_mul(b).wrapping_add(c)
    }
    let addend = d.arguments.get(3).map_or(Operand::SINK, |argument| argument.operand);
    let [destination, a, b] = std::array::from_fn(|at| d.arguments[at].operand);
    let operands = [destination, a, b, addend];
    // Compilers multiply by a power of two to move a field.
    let rule = move |[a, b, c, _]: [Bits; 4]| {
        let [a, b] = [a, b].map(|factor| factor.rearranged(|bits| ty.wrap(bits.into()) as u64));
        a.times(b).plus(c).undefined
    };
    Ok(match (mode, ty.bits, ty.is_signed) {
        (Some(Lo), 64, _) => traced3(operands, long, rule),
        (Some(Lo), _, _) => traced3(operands, low, rule),
        (Some(Wide), 16, false) => {
            traced3(operands, |a: u16, b: u16, c| low(a.into(), b.into(), c), rule)
        }
        (Some(Wide), 16, true) => {
            traced3(operands, |a: i16, b: i16, c| low(a as u32, b as u32, c), rule)
        }
        (Some(Wide), 32, false) => {
            traced3(operands, |a: u32, b: u32, c| long(a.into(), b.into(), c), rule)
        }
        (Some(Wide), 32, true) => {
            traced3(operands, |a: i32, b: i32, c| long(a as u64, b as u64, c), rule)
        }
        _ if saturates => exact(d, move |[a, b, c, _]| ty.saturate(part(a, b) + c))?,
        _ => exact(d, move |[a, b, c, _]| part(a, b) + c)?,
    })
}

fn product24(d: &mut Decoder) -> Decoded {
    let shift = if d.take_any(&[Hi, Lo]) == Some(Hi) { 16 } else { 0 };
    let ty = Integer::take(d)?;
    let saturates = d.take(Sat);
    let factor = Integer::new(24, ty.is_signed);
    exact(d, move |[a, b, c, _]| {
        let sum = ((factor.wrap(a) * factor.wrap(b)) >> shift) + c;
        if saturates { ty.saturate(sum) } else { sum }
    })
}

fn carryless(d: &mut Decoder) -> Decoded {
    let shift = if d.take_any(&[Hi, Lo]) == Some(Hi) { 64 } else { 0 };
    Integer::take(d)?;
    exact(d, move |[a, b, c, _]| {
        let terms = (0..64).filter(|bit| a >> bit & 1 != 0).map(|bit| b << bit);
        terms.fold(0, |product, term| product ^ term) >> shift ^ c
    })
}

fn divide(d: &mut Decoder, f: fn(i128, i128) -> Option<i128>) -> Decoded {
    Integer::take(d)?;
    partial(d, Box::new(move |[a, b, ..]| f(a, b)))
}

fn negate(d: &mut Decoder) -> Decoded {
    let ty = Integer::take(d)?;
    if ty.count > 1 {
        return elementwise(d, ty, |a, _| -a);
    }
    // A sink reads as zero.
    let [destination, a] = d.operands()?;
    Ok(traced2([destination, Operand::SINK, a], u64::wrapping_sub, Bits::minus))
}

fn absolute(d: &mut Decoder) -> Decoded {
    let ty = Integer::take(d)?;
    elementwise(d, ty, |a, _| a.abs())
}

fn extremum(d: &mut Decoder, is_max: bool) -> Decoded {
    let ty = Integer::take(d)?;
    let relu = d.take(Relu);
    if ty == Integer::new(32, true) && !relu {
        let operands = d.operands()?;
        return Ok(match is_max {
            true => Instruction::map2(operands, i32::max),
            false => Instruction::map2(operands, i32::min),
        });
    }
    let least = if relu { 0 } else { i128::MIN };
    let pick = move |a: i128, b| if is_max { a.max(b) } else { a.min(b) }.max(least);
    elementwise(d, ty, pick)
}

/// The elements of `a` have `bits` bits, and those of `b` eight.
fn dot_product(d: &mut Decoder, bits: u32) -> Decoded {
    let first = if d.take_any(&[Hi, Lo]) == Some(Hi) { 2 } else { 0 };
    let left = Integer::new(bits, Integer::take(d)?.is_signed);
    let right = Integer::new(8, Integer::take(d)?.is_signed);
    let sum = move |[a, b, c, _]: [i128; 4]| {
        (0..32 / bits).fold(c, |sum, at| sum + left.element(a, at) * right.element(b, first + at))
    };
    // A weight of zero drops an element, such as the fourth byte of three colours.
    traced(d, sum, move |[a, b, c, _]| {
        let term = |at: u32| {
            let a = a.rearranged(|bits| left.element(bits.into(), at) as u64);
            a.times(b.rearranged(|bits| right.element(bits.into(), first + at) as u64))
        };
        (0..32 / bits).map(term).fold(c, Bits::plus).undefined
    })
}
