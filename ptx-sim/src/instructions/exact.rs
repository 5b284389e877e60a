//! Integer operations written as the manual defines them, on numbers that cannot overflow.

use smallvec::SmallVec;

use super::tracing::{Bits, write_traced};
use crate::prelude::*;

/// An integer type, or the elements of a packed one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Integer {
    pub(super) bits: u32,
    pub(super) is_signed: bool,
    /// How many elements a register holds.
    pub(super) count: u32,
}

impl Integer {
    pub(super) const fn new(bits: u32, is_signed: bool) -> Self {
        Self { bits, is_signed, count: 1 }
    }

    pub(super) fn of(ty: Modifier) -> Option<Self> {
        use Modifier::*;
        let (bits, count) = match ty {
            U8x4 | S8x4 => (8, 4),
            U16x2 | S16x2 => (16, 2),
            B16 | B32 | B64 | U16 | U32 | U64 | S16 | S32 | S64 => (ty.bits()?.into(), 1),
            _ => return None,
        };
        Some(Self { bits, is_signed: matches!(ty, S8x4 | S16x2 | S16 | S32 | S64), count })
    }

    /// Takes the next type.
    pub(super) fn take(d: &mut Decoder) -> Decoded<Self> {
        let ty = d.take_type()?;
        Self::of(ty).ok_or_else(|| d.unmodelled(format_args!("`{ty}`")))
    }

    /// The number that the low bits of `value` stand for.
    #[inline]
    pub(super) fn wrap(self, value: i128) -> i128 {
        let unused = 128 - self.bits;
        match self.is_signed {
            true => value << unused >> unused,
            false => ((value as u128) << unused >> unused) as i128,
        }
    }

    pub(super) fn saturate(self, value: i128) -> i128 {
        let least = if self.is_signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1)
    }

    pub(super) fn element(self, packed: i128, index: u32) -> i128 {
        self.wrap(packed >> (index * self.bits))
    }

    /// `packed` with one element replaced.
    pub(super) fn insert(self, packed: i128, index: u32, value: i128) -> i128 {
        let shift = index * self.bits;
        let mask = (1 << self.bits) - 1;
        packed & !(mask << shift) | (value & mask) << shift
    }

    /// Applies `f` to each pair of elements.
    pub(super) fn zip(self, a: i128, b: i128, f: impl Fn(i128, i128) -> i128) -> i128 {
        (0..self.count).fold(0, |packed, at| {
            self.insert(packed, at, f(self.element(a, at), self.element(b, at)))
        })
    }
}

/// The sources of a statement: all operands but the first.
pub(super) struct Sources(SmallVec<[(Operand, Integer); 4]>);

impl Sources {
    pub(super) fn of(d: &Decoder) -> Self {
        let sources = d.arguments.iter().zip(d.leaves).skip(1).take(4);
        let typed = sources.map(|(argument, leaf)| {
            (argument.operand, Integer::new(leaf.ty.bits().into(), leaf.ty.is_signed()))
        });
        Self(typed.collect())
    }

    /// Calls `f` with each active lane's sources, extended as their types say, then zeros.
    pub(super) fn each(&self, warp: &Warp, f: &mut dyn FnMut(usize, [i128; 4])) -> Undefined {
        let read: SmallVec<[Lanes<u64>; 4]> =
            self.0.iter().map(|(operand, _)| warp.read(*operand)).collect();
        for lane in lanes_of(warp.active) {
            let mut values = [0; 4];
            for ((value, lanes), (_, ty)) in values.iter_mut().zip(&read).zip(&self.0) {
                *value = ty.wrap(lanes[lane].into());
            }
            f(lane, values);
        }
        read.iter().fold(Undefined::NONE, |all, lanes| all | lanes.undefined)
    }
}

/// `d = f(sources)`, cut to the destination's width.
pub(super) fn exact(d: &Decoder, f: impl Fn([i128; 4]) -> i128 + Send + Sync + 'static) -> Decoded {
    partial(d, Box::new(move |sources| Some(f(sources))))
}

/// As [`exact`], with a [rule](super::tracing) for its undefined bits.
pub(super) fn traced(
    d: &Decoder,
    f: impl Fn([i128; 4]) -> i128 + Send + Sync + 'static,
    rule: impl Fn([Bits; 4]) -> u64 + Send + Sync + 'static,
) -> Decoded {
    let destination = d.arguments[0].operand;
    let sources = Sources::of(d);
    let operands: Vec<_> = sources.0.iter().map(|(operand, _)| *operand).collect();
    Ok(Instruction::new(move |warp| {
        let mut values = [0_u64; WARP];
        let undefined = sources.each(warp, &mut |lane, sources| values[lane] = f(sources) as u64);
        write_traced(warp, destination, &Lanes { values, undefined }, &operands, &rule);
        Ok(())
    }))
}

/// Applies `f` to each pair of elements of `ty`. An undefined bit spoils only its own element.
pub(super) fn elementwise(
    d: &Decoder,
    ty: Integer,
    f: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Decoded {
    let rule = move |[a, b, ..]: [Bits; 4]| {
        ty.zip(a.undefined.into(), b.undefined.into(), |a, b| -i128::from(a | b != 0)) as u64
    };
    traced(d, move |[a, b, ..]| ty.zip(a, b, &f), rule)
}

type Partial = Box<dyn Fn([i128; 4]) -> Option<i128> + Send + Sync>;

/// The same for a function that the manual leaves undefined for some sources.
pub(super) fn partial(d: &Decoder, f: Partial) -> Decoded {
    let destination = d.arguments[0].operand;
    let sources = Sources::of(d);
    Ok(Instruction::new(move |warp| {
        let mut values = [0_u64; WARP];
        let mut unspecified = 0;
        let undefined = sources.each(warp, &mut |lane, sources| match f(sources) {
            Some(value) => values[lane] = value as u64,
            None => unspecified |= 1 << lane,
        });
        let undefined = undefined | Undefined::new(unspecified, Cause::Unspecified);
        warp.write(destination, &Lanes { values, undefined });
        Ok(())
    }))
}
