//! The bytes of a scalar parameter.

use serde::Deserialize;
use serde_json::Value;

use crate::numeric::{Format, Rounding};

/// The type of a scalar, or of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum ElementType {
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
    F16,
    Bf16,
    F32,
    F64,
    E4m3,
    E5m2,
    /// A struct.
    Bytes,
}

use ElementType::*;

impl ElementType {
    /// The size of one element.
    pub fn size(self) -> usize {
        match self {
            U8 | S8 | E4m3 | E5m2 | Bytes => 1,
            U16 | S16 | F16 | Bf16 => 2,
            U32 | S32 | F32 => 4,
            U64 | S64 | F64 => 8,
        }
    }

    /// `None` for a struct, which may hold either.
    pub(super) fn is_float(self) -> Option<bool> {
        (self != Bytes).then_some(matches!(self, F16 | Bf16 | F32 | F64 | E4m3 | E5m2))
    }

    fn encode(self, value: &Value) -> Result<u64, String> {
        let misfit = || format!("`value`: {value} is not a value of `{self}`");
        // JSON has no infinity or NaN, so a number may be a string too.
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let float = |format: Format| {
            let float = text.parse::<f64>().map_err(|_| misfit())?;
            let bits = format.encode(float, Rounding::NearestEven);
            let overflows = format.decode(bits).is_infinite() && float.is_finite();
            if overflows { Err(misfit()) } else { Ok(bits) }
        };
        let bits = 8 * self.size();
        let is_signed = matches!(self, S8 | S16 | S32 | S64);
        let least = if is_signed { -1_i128 << (bits - 1) } else { 0 };
        Ok(match self {
            F16 => float(Format::F16)?,
            Bf16 => float(Format::BF16)?,
            F32 => float(Format::F32)?,
            F64 => float(Format::F64)?,
            E4m3 | E5m2 | Bytes => return Err(format!("a scalar of `{self}` needs `hex`")),
            U8 | S8 | U16 | S16 | U32 | S32 | U64 | S64 => {
                let fits = |integer: &i128| (least..least + (1 << bits)).contains(integer);
                (text.parse().ok().filter(fits).ok_or_else(misfit)? & ((1 << bits) - 1)) as u64
            }
        })
    }
}

fn from_hex(hex: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> = hex.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, []) = digits.as_chunks() else { return None };
    Some(pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

/// What a scalar's keys say its bytes are.
pub(super) fn bytes(
    ty: Option<ElementType>,
    value: Option<&Value>,
    hex: Option<&str>,
) -> Result<Vec<u8>, String> {
    let Some(hex) = hex else {
        let (ty, value) = ty.zip(value).ok_or("a scalar needs `type` and `value`, or `hex`")?;
        return Ok(ty.encode(value)?.to_le_bytes()[..ty.size()].to_vec());
    };
    let bytes = from_hex(hex).ok_or("`hex` must be pairs of hexadecimal digits")?;
    let Some(ty) = ty.filter(|&ty| ty != Bytes) else { return Ok(bytes) };
    if bytes.len() != ty.size() {
        return Err(format!("`hex` has {} bytes, but `{ty}` has {}", bytes.len(), ty.size()));
    }
    let bits = bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
    // Whoever wrote both may have rounded a float the other way, and a NaN has many spellings.
    let slack = u64::from(ty.is_float() == Some(true));
    match value.filter(|value| value.is_number() && !matches!(ty, E4m3 | E5m2)) {
        Some(value) if ty.encode(value)?.abs_diff(bits) > slack => {
            Err(format!("`value` is {value}, but `hex` is not; change both, or leave `hex` out"))
        }
        Some(_) | None => Ok(bytes),
    }
}
