//! Everyday arithmetic, in which checks can follow a value and a host can compute it too.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::Type;

/// Integers wrap. A shift by the width or more gives all zeros or all sign bits. Floats round to
/// nearest and are never fused. A cast from a float saturates, and makes NaN 0.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the others are the operators of those names")]
pub enum ScalarOp {
    /// The same bits, as any type of that width.
    Copy,
    /// The nearest value of another numeric type.
    Cast,
    Neg,
    Not,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `a, b, p`: `a` where `p` holds.
    Select,
    /// `pointer, index, stride`: the index is widened before it is multiplied.
    Index,
}

/// The low bits of `bits`, extended as `ty` is.
#[inline]
pub fn extend(ty: Type, bits: u64) -> u64 {
    let unused = 64_u32.saturating_sub(ty.bits().into());
    match ty.is_signed() {
        true => ((bits << unused).cast_signed() >> unused).cast_unsigned(),
        false => bits << unused >> unused,
    }
}

fn to_float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn from_float(ty: Type, value: f64) -> u64 {
    /// The one NaN that a GPU's single-precision arithmetic gives.
    const NAN: u64 = 0x7fff_ffff;
    match ty {
        Type::F32 if value.is_nan() => NAN,
        Type::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The number that these bits stand for in the integer type `ty`.
pub fn to_integer(ty: Type, bits: u64) -> i128 {
    let bits = extend(ty, bits);
    if ty.is_signed() { bits.cast_signed().into() } else { bits.into() }
}

/// The values of an integer type of up to 64 bits.
pub fn values_of(ty: Type) -> RangeInclusive<i128> {
    let highest = (1_i128 << (ty.bits() - u16::from(ty.is_signed()))) - 1;
    let lowest = if ty.is_signed() { !highest } else { 0 };
    lowest..=highest
}

/// Rust leaves it open which zero `min` and `max` give. In PTX, -0 is below +0.
fn extremum(x: f64, y: f64, wanted: Ordering) -> f64 {
    if y.is_nan() || (!x.is_nan() && x.total_cmp(&y) == wanted) { x } else { y }
}

impl ScalarOp {
    /// How many operands it reads.
    pub fn sources(self) -> usize {
        match self {
            Self::Copy | Self::Cast | Self::Neg | Self::Not => 1,
            Self::Select | Self::Index => 3,
            _ => 2,
        }
    }

    /// Whether its result is a predicate that compares two numbers.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    /// The operands whose first register gives the type that the operation works in: a cast's or a
    /// comparison's sources, a pointer's index, and otherwise the destination.
    pub fn typed_operands<T>(self, operands: &[T]) -> &[T] {
        match self {
            Self::Index => &operands[2..],
            _ if self == Self::Cast || self.is_comparison() => &operands[1..],
            _ => operands,
        }
    }

    /// The type of the source at `at`, where the operation works in `ty` and gives a `result`.
    pub fn source_type(self, at: usize, ty: Type, result: Type) -> Type {
        match (self, at) {
            (Self::Shl | Self::Shr, 1) | (Self::Index, 2) => Type::U32,
            (Self::Index, 0) => result,
            (Self::Select, 2) => Type::Pred,
            _ => ty,
        }
    }

    /// The result's bits, for `sources` of type `ty`; `None` for an integer division by zero.
    pub fn evaluate(self, result: Type, ty: Type, sources: &[u64]) -> Option<u64> {
        let [a, b, c] = [0, 1, 2].map(|at| sources.get(at).copied().unwrap_or(0));
        let (x, y) = (to_integer(ty, a), to_integer(ty, b));
        let floats = ty.is_float().then(|| (to_float(ty, a), to_float(ty, b)));
        // An f64 holds enough of an f32 result that rounding twice changes nothing.
        let arithmetic = |float: fn(f64, f64) -> f64, integer: Option<i128>| match floats {
            Some((x, y)) => Some(from_float(ty, float(x, y))),
            None => integer.map(|value| value as u64),
        };
        let order = floats.map_or(Some(x.cmp(&y)), |(x, y)| x.partial_cmp(&y));
        let shift = (b as u32).min(64);
        let bits = match self {
            Self::Copy => a,
            Self::Cast => cast(result, ty, a),
            Self::Neg => arithmetic(|x, _| -x, Some(-x))?,
            Self::Not => !a,
            Self::Add => arithmetic(|x, y| x + y, Some(x + y))?,
            Self::Sub => arithmetic(|x, y| x - y, Some(x - y))?,
            Self::Mul => arithmetic(|x, y| x * y, Some(x.wrapping_mul(y)))?,
            Self::Div => arithmetic(|x, y| x / y, x.checked_div(y))?,
            Self::Rem => x.checked_rem(y)? as u64,
            Self::Min => arithmetic(|x, y| extremum(x, y, Ordering::Less), Some(x.min(y)))?,
            Self::Max => arithmetic(|x, y| extremum(x, y, Ordering::Greater), Some(x.max(y)))?,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => (x << shift) as u64,
            Self::Shr => (x >> shift) as u64,
            Self::Eq => order.is_some_and(Ordering::is_eq).into(),
            Self::Ne => order.is_none_or(Ordering::is_ne).into(),
            Self::Lt => order.is_some_and(Ordering::is_lt).into(),
            Self::Le => order.is_some_and(Ordering::is_le).into(),
            Self::Gt => order.is_some_and(Ordering::is_gt).into(),
            Self::Ge => order.is_some_and(Ordering::is_ge).into(),
            Self::Select => {
                if c & 1 != 0 {
                    a
                } else {
                    b
                }
            }
            Self::Index => a.wrapping_add((y as u64).wrapping_mul(c)),
        };
        Some(extend(result, bits))
    }
}

fn cast(to: Type, from: Type, bits: u64) -> u64 {
    match (to, from.is_float()) {
        (Type::F32 | Type::F64, true) => from_float(to, to_float(from, bits)),
        (Type::F32, false) => (to_integer(from, bits) as f32).to_bits().into(),
        (Type::F64, false) => (to_integer(from, bits) as f64).to_bits(),
        (_, true) => {
            let (lowest, highest) = values_of(to).into_inner();
            (to_float(from, bits) as i128).clamp(lowest, highest) as u64
        }
        (_, false) => extend(from, bits),
    }
}
