//! Floating-point arithmetic in every format and rounding.

use std::array;

use super::packed::{Packed, read_bits, write_bits};
use super::{Exact, Format, Rounding, native, power_of_two};
use crate::prelude::*;

/// What a tensor copy fills every 16 bits outside the tensor with, and what `fma.oob` looks for.
pub(crate) const OOB_NAN: u16 = 0x7ff7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    /// `a * (1 / b)`, whose reciprocal flushes to zero.
    DivApprox,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
    Abs,
    Neg,
    Copysign,
    Extremum(Extremum),
}

/// `min` or `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extremum {
    pub(crate) greatest: bool,
    /// Whether a NaN wins over a number.
    pub(crate) nan: bool,
    pub(crate) abs: bool,
    pub(crate) xorsign: bool,
}

impl Extremum {
    pub(crate) fn take(decoder: &mut Decoder, greatest: bool) -> Self {
        let [nan, abs, xorsign] =
            [Modifier::NaN, Modifier::Abs, Modifier::Xorsign].map(|word| decoder.take(word));
        Self { greatest, nan, abs, xorsign }
    }

    pub(crate) fn of(self, a: f64, b: f64) -> f64 {
        let (x, y) = if self.abs { (a.abs(), b.abs()) } else { (a, b) };
        let picks_x = match (x.is_nan(), y.is_nan()) {
            (false, false) => x.total_cmp(&y).is_gt() == self.greatest,
            (x_is_nan, _) => x_is_nan == self.nan,
        };
        let picked = if picks_x { x } else { y };
        if self.xorsign && a.is_sign_negative() != b.is_sign_negative() { -picked } else { picked }
    }
}

/// A limit on a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clamp {
    None,
    /// From zero to one, with NaN as zero.
    Sat,
    /// From zero up.
    Relu,
}

impl Clamp {
    pub(super) fn take(decoder: &mut Decoder) -> Self {
        match decoder.take_any(&[Modifier::Sat, Modifier::Relu]) {
            Some(Modifier::Sat) => Self::Sat,
            Some(_) => Self::Relu,
            None => Self::None,
        }
    }

    /// Zero and one are exact in every format, so this may come before the rounding.
    #[inline]
    pub(super) fn apply(self, value: f64) -> f64 {
        match self {
            Self::Sat if value > 0.0 => value.min(1.0),
            Self::Sat => 0.0,
            Self::Relu if value <= 0.0 => 0.0,
            Self::Relu | Self::None => value,
        }
    }
}

struct Arithmetic {
    operation: Operation,
    exact: Exact,
    result: Packed,
    sources: Vec<(Operand, Packed)>,
    ftz: bool,
    clamp: Clamp,
    oob: bool,
    /// Whether only the high word of an `.f64` counts, in the source and in the result.
    high_word: bool,
}

fn operation(decoder: &mut Decoder, approx: bool) -> Decoded<Operation> {
    Ok(match decoder.name() {
        "add" => Operation::Add,
        "sub" => Operation::Sub,
        "mul" => Operation::Mul,
        "mad" | "fma" => Operation::Fma,
        "div" if approx => Operation::DivApprox,
        "div" => Operation::Div,
        "rcp" => Operation::Rcp,
        "sqrt" => Operation::Sqrt,
        "rsqrt" => Operation::Rsqrt,
        "sin" => Operation::Sin,
        "cos" => Operation::Cos,
        "lg2" => Operation::Lg2,
        "ex2" => Operation::Ex2,
        "tanh" => Operation::Tanh,
        "abs" => Operation::Abs,
        "neg" => Operation::Neg,
        "copysign" => Operation::Copysign,
        name @ ("min" | "max") => Operation::Extremum(Extremum::take(decoder, name == "max")),
        name => return Err(decoder.unmodelled(format_args!("`{name}`"))),
    })
}

pub(super) fn decode(decoder: &mut Decoder) -> Decoded {
    let approx = decoder.take(Modifier::Approx);
    decoder.accept(&[Modifier::Full]);
    let operation = operation(decoder, approx)?;
    let rounding = decoder.take_map(Rounding::of).unwrap_or(Rounding::NearestEven);
    let result = Packed::take(decoder)?;
    let operands = decoder.slice(0..decoder.arguments.len());
    let named: Vec<Packed> = std::iter::from_fn(|| decoder.take_map(Packed::of)).collect();
    // One more type is that of every source but the last; otherwise each source has its own.
    let type_of = |at: usize| match named[..] {
        [narrow] if at + 2 < operands.len() => narrow,
        [] | [_] => result,
        _ => named.get(at).copied().unwrap_or(result),
    };
    let sources: Vec<_> =
        operands[1..].iter().enumerate().map(|(at, &source)| (source, type_of(at))).collect();
    // The manual does not say how these convert their sources.
    if result.count == 2 && named.len() > 1 && named.iter().all(|ty| ty.format.bits() == 16) {
        return Err(decoder.unmodelled("a mix of `.f16x2` and `.bf16x2`"));
    }
    let ftz = named.is_empty() && decoder.take(Modifier::Ftz);
    let clamp = Clamp::take(decoder);
    let oob = decoder.take(Modifier::Oob);
    let is_plain = named.is_empty() && result.count == 1 && clamp == Clamp::None;
    if is_plain
        && rounding == Rounding::NearestEven
        && let Some(native) = native::instruction(operation, result.format, ftz, &operands)
    {
        return Ok(native);
    }
    let exact = Exact { format: result.format, rounding };
    let high_word = approx && ftz && result.format == Format::F64;
    let arithmetic = Arithmetic { operation, exact, result, sources, ftz, clamp, oob, high_word };
    Ok(Instruction::new(move |warp| {
        arithmetic.execute(warp, operands[0]);
        Ok(())
    }))
}

impl Arithmetic {
    fn execute(&self, warp: &mut Warp, destination: Operand) {
        let inputs: [Lanes<u64>; 3] = array::from_fn(|at| match self.sources.get(at) {
            Some(&(source, ty)) => read_bits(warp, source, ty.bits()),
            None => Lanes::splat(0),
        });
        let any = inputs.iter().fold(Undefined::NONE, |any, input| any.bytewise(input.undefined));
        let width = self.result.format.bits();
        let undefined = any.spread(if self.result.bits() == 32 { width as usize / 8 } else { 4 });
        write_bits(warp, destination, undefined, |lane| {
            (0..self.result.count).fold(0, |packed, index| {
                let source = |at: usize| {
                    let ty = self.sources.get(at).map_or(self.result, |source| source.1);
                    (ty.element(inputs[at][lane], index, self.ftz), ty.format)
                };
                packed | self.element(array::from_fn(source)) << (index * width)
            })
        });
    }

    #[inline]
    fn element(&self, sources: [(u64, Format); 3]) -> u64 {
        const HIGH_WORD: u64 = !0 << 32;
        let Self { exact, result: Packed { format, .. }, .. } = *self;
        let [x, y, _] =
            sources.map(|(bits, _)| if self.high_word { bits & HIGH_WORD } else { bits });
        if self.oob && (x == u64::from(OOB_NAN) || y == u64::from(OOB_NAN)) {
            return 0;
        }
        let [a, b, c] =
            [(x, sources[0].1), sources[1], sources[2]].map(|(bits, format)| format.decode(bits));
        let value = match self.operation {
            Operation::Abs if format == Format::F64 && a.is_nan() => return x,
            Operation::Abs => return x & !format.sign(),
            Operation::Neg => return x ^ format.sign(),
            Operation::Copysign => return x & format.sign() | y & !format.sign(),
            Operation::Add => exact.add(a, b),
            Operation::Sub => exact.add(a, -b),
            Operation::Mul => exact.mul(a, b),
            Operation::Fma => exact.fma(a, b, c),
            Operation::DivApprox if b.abs() > power_of_two(126) => a * 0f64.copysign(b),
            Operation::Div | Operation::DivApprox => exact.div(a, b),
            Operation::Rcp => exact.div(1.0, a),
            Operation::Sqrt => exact.sqrt(a),
            Operation::Rsqrt => 1.0 / a.sqrt(),
            // Not the standard library's, whose last bits differ from one system to another.
            Operation::Sin => libm::sin(a),
            Operation::Cos => libm::cos(a),
            Operation::Lg2 => libm::log2(a),
            Operation::Ex2 => libm::exp2(a),
            Operation::Tanh => libm::tanh(a),
            Operation::Extremum(pick) if self.sources.len() == 3 => pick.of(pick.of(a, b), c),
            Operation::Extremum(pick) => pick.of(a, b),
        };
        let bits = match self.ftz {
            true => format.encode_flushed(self.clamp.apply(value), exact.rounding),
            false => format.encode(self.clamp.apply(value), exact.rounding),
        };
        match self.high_word {
            true if value.is_nan() => format.nan() & HIGH_WORD,
            true => (bits + (1 << 31)) & HIGH_WORD,
            false => bits,
        }
    }
}
