//! `cvt` from or to floating-point and fixed-point numbers.

use super::arithmetic::Clamp;
use super::format::encode_ue8m0;
use super::integer::{self, Integer};
use super::packed::{read_bits, write_bits};
use super::{Format, Rounding, decode_ue8m0};
use crate::prelude::*;

/// The units of an `.s2f6` in one.
const S2F6_ONE: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Number {
    Integer(Integer),
    Float(Format),
    Ue8m0,
    S2f6,
}

/// A type of `cvt`: one number, a pair or four.
#[derive(Clone, Copy, Debug)]
struct Side {
    number: Number,
    count: u32,
    /// The bits that each number has to itself.
    width: u32,
}

impl Side {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        let ty = decoder.take_type()?;
        let (number, count) = match (ty, Integer::of(ty), Format::of(ty)) {
            (_, Some(integer), _) => (Number::Integer(integer), 1),
            (_, _, Some((format, count))) => (Number::Float(format), count),
            (Modifier::Ue8m0x2, ..) => (Number::Ue8m0, 2),
            (Modifier::S2f6x2, ..) => (Number::S2f6, 2),
            _ => return Err(decoder.unmodelled(format_args!("`{ty}`"))),
        };
        Ok(Self { number, count, width: u32::from(ty.bits().unwrap_or(32)) / count })
    }

    /// The bytes of the number at `index`.
    fn bytes(self, index: u32) -> std::ops::Range<usize> {
        let start = index * self.width / 8;
        let end = ((index + 1) * self.width).div_ceil(8);
        start as usize..end.min(4) as usize
    }
}

struct Conversion {
    to: Side,
    from: Side,
    rounding: Rounding,
    /// Whether the result is a whole number.
    integral: bool,
    ftz: bool,
    clamp: Clamp,
    satfinite: bool,
    /// The source of each number of the result, lowest first, and its index there.
    sources: Vec<(Operand, u32)>,
    scales: Option<Operand>,
    random: Option<Operand>,
}

pub(super) fn decode(decoder: &mut Decoder) -> Decoded {
    let to = Side::take(decoder)?;
    let from = Side::take(decoder)?;
    if let (Number::Integer(to), Number::Integer(from)) = (to.number, from.number) {
        return integer::convert(decoder, to, from);
    }
    let operands = decoder.slice(0..decoder.arguments.len());
    let last = operands.last().copied();
    let scales = last.filter(|_| decoder.take(Modifier::ScaledN2Ue8m0));
    let random = last.filter(|_| decoder.take(Modifier::Rs));
    let sources = match operands[..] {
        [_, a, b, e, f, _] if to.count == 4 => vec![(f, 0), (e, 0), (b, 0), (a, 0)],
        [_, a, b, ..] if to.count > from.count => vec![(b, 0), (a, 0)],
        [_, a, ..] => (0..from.count).map(|index| (a, index)).collect(),
        _ => return Err(decoder.unmodelled("a conversion without a source")),
    };
    let integral = decoder.take_any(&[Modifier::Rni, Modifier::Rzi, Modifier::Rmi, Modifier::Rpi]);
    let rounding = integral.and_then(Rounding::of).or_else(|| decoder.take_map(Rounding::of));
    let conversion = Conversion {
        to,
        from,
        rounding: rounding.unwrap_or(Rounding::NearestEven),
        integral: integral.is_some(),
        // The manual says that it flushes the source of an `.f16` too, but ptxas drops it there.
        ftz: decoder.take(Modifier::Ftz) && to.number != Number::Float(Format::F16),
        clamp: Clamp::take(decoder),
        satfinite: decoder.take(Modifier::Satfinite),
        sources,
        scales,
        random,
    };
    Ok(Instruction::new(move |warp| {
        conversion.execute(warp, operands[0]);
        Ok(())
    }))
}

impl Conversion {
    fn execute(&self, warp: &mut Warp, destination: Operand) {
        let Self { to, from, .. } = *self;
        let scales = self.scales.map(|scales| read_bits(warp, scales, 16));
        let random = self.random.map(|random| read_bits(warp, random, 32));
        let extras = scales.iter().chain(&random);
        let mut undefined = extras.fold(Undefined::NONE, |any, extra| any | extra.undefined);
        let mut packed = [0; WARP];
        for (index, &(source, within)) in (0..).zip(&self.sources) {
            let source = read_bits(warp, source, from.width * from.count);
            let lanes =
                source.undefined.bytes[from.bytes(within)].iter().fold(0, |any, byte| any | byte);
            let affected = |byte| (to.count == 1 || to.bytes(index).contains(&byte)).then_some(0);
            undefined = undefined.bytewise(source.undefined.in_lanes(lanes).permute(affected));
            for lane in lanes_of(warp.active) {
                let scale = scales
                    .as_ref()
                    .map_or(1.0, |scales| decode_ue8m0((scales[lane] >> (8 * index)) as u8));
                let rounding = random
                    .as_ref()
                    .map_or(self.rounding, |random| self.stochastic(random[lane] as u32, index));
                let bits = self.convert(source[lane] >> (within * from.width), scale, rounding);
                packed[lane] |= bits << (index * to.width);
            }
        }
        write_bits(warp, destination, undefined, |lane| packed[lane]);
    }

    /// The rounding of the number at `index`, which takes its share of the `random` bits.
    fn stochastic(&self, random: u32, index: u32) -> Rounding {
        let half = |index| (random >> (16 * index)) as u16;
        let fraction = match (self.to.count, self.to.number) {
            // As many bits count as the result has fewer than an `.f32` in its mantissa.
            (2, Number::Float(Format::F16)) => half(index) << 3,
            (2, _) => half(index),
            // Two of four numbers share 16 bits, and the upper one reads them in reverse.
            (_, number) => {
                let pair = index / 2;
                let shared = match number {
                    Number::Float(Format::E2M1) => {
                        u16::from_le_bytes([0, 1].map(|at| (half(at) >> (8 * pair)) as u8))
                    }
                    _ => half(pair),
                };
                if index % 2 == 1 { shared.reverse_bits() } else { shared }
            }
        };
        Rounding::Stochastic(u32::from(fraction) << 16)
    }

    /// What a NaN becomes. Most conversions give the canonical one.
    #[cold]
    fn convert_nan(&self, from: Format, to: Format, bits: u64) -> u64 {
        const TF32_SHIFT: u32 = Format::F32.bits() - Format::TF32.bits();
        let bits = bits & (from.sign() | from.nan());
        let is_plain = !self.ftz && !self.integral && self.from.count == 1;
        match (from, to) {
            _ if self.clamp == Clamp::Sat => 0,
            // These are only moves and shifts.
            (Format::F64, Format::F64) | (Format::F32, Format::F32) if is_plain => bits,
            (Format::BF16, Format::BF16 | Format::F32) if is_plain => bits << (to.bits() - 16),
            // The flush comes first, and makes the NaN canonical.
            (Format::F32, Format::F64) if self.ftz => to.quiet_nan(from, from.nan()),
            (Format::F64, _) | (_, Format::F64) => to.quiet_nan(from, bits),
            // ptxas spells `.rna` with integer operations, which drop a NaN's low bits. Its
            // `.satfinite` then takes one from whatever is not finite.
            (_, Format::TF32) if self.rounding == Rounding::NearestAway => {
                ((bits >> TF32_SHIFT) - u64::from(self.satfinite)) << TF32_SHIFT
            }
            (_, Format::TF32) => to.nan() << TF32_SHIFT,
            _ => to.nan(),
        }
    }

    #[inline]
    fn convert(&self, bits: u64, scale: f64, rounding: Rounding) -> u64 {
        let flushes = |format| self.ftz && format == Format::F32;
        let value = match (self.from.number, self.to.number) {
            // An `f64` cannot hold every integer, so they are rounded straight from their bits.
            (Number::Integer(from), Number::Float(to)) if self.clamp == Clamp::None => {
                let value = from.value(bits);
                return to.round(value < 0, value.unsigned_abs() as u64, 0, rounding);
            }
            (Number::Integer(from), _) => from.value(bits) as f64,
            (Number::Float(from), _) if flushes(from) => from.decode(from.flush(bits)),
            (Number::Float(from), _) => from.decode(bits),
            (Number::Ue8m0, _) => decode_ue8m0(bits as u8),
            (Number::S2f6, _) => f64::from(bits as i8) / S2F6_ONE,
        };
        if value.is_nan()
            && let (Number::Float(from), Number::Float(to)) = (self.from.number, self.to.number)
        {
            return self.convert_nan(from, to, bits);
        }
        let value = if self.integral { rounding.to_integral(value) } else { value };
        let scaled = || match self.scales {
            Some(_) if self.to.width < self.from.width => self.clamp.apply(value / scale),
            Some(_) => self.clamp.apply(value * scale),
            None => self.clamp.apply(value),
        };
        match self.to.number {
            Number::Integer(to) if !value.is_nan() => to.saturate(value as i128),
            Number::Integer(to) if to.bits == 64 || self.from.width == 64 => {
                to.extend(1 << (to.bits - 1))
            }
            Number::Integer(_) => 0,
            Number::Float(to) if flushes(to) => to.encode_flushed(scaled(), rounding),
            Number::Float(to) => {
                let bits = to.encode(scaled(), rounding);
                let bits = if self.satfinite { to.finite(bits) } else { bits };
                if to == Format::TF32 { bits << (32 - to.bits()) } else { bits }
            }
            Number::Ue8m0 => encode_ue8m0(value, rounding == Rounding::Up, self.satfinite).into(),
            Number::S2f6 if scaled().is_nan() => i8::MAX as u64,
            Number::S2f6 => (rounding.to_integral(scaled() * S2F6_ONE) as i8 as u8).into(),
        }
    }
}
