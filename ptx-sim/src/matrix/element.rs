//! The types of matrix elements, and how they sit in registers and memory.

use crate::machine::Row;
use crate::numeric::{Format, Rounding, decode_ue8m0};
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Float(Format),
    Signed,
    Unsigned,
    /// A `.ue8m0` scale.
    PowerOfTwo,
    /// A `.ue4m3` scale.
    UnsignedFloat,
}

/// An element type in its container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    kind: Kind,
    /// The width of the container.
    pub(crate) bits: u32,
    /// The unused bits below the value.
    shift: u32,
}

impl Element {
    pub(super) const F16: Self = Self { kind: Kind::Float(Format::F16), bits: 16, shift: 0 };

    /// `ty`, packed with no padding.
    pub(crate) fn of(ty: Modifier) -> Option<Self> {
        let kind = match ty {
            Modifier::S4 | Modifier::S8 | Modifier::S32 => Kind::Signed,
            Modifier::B1 | Modifier::U4 | Modifier::U8 => Kind::Unsigned,
            Modifier::Ue8m0 => Kind::PowerOfTwo,
            Modifier::Ue4m3 => Kind::UnsignedFloat,
            _ => Kind::Float(Format::of(ty)?.0),
        };
        let shift = if ty == Modifier::Tf32 { 32 - Format::TF32.bits() } else { 0 };
        Some(Self { kind, bits: ty.bits()?.into(), shift })
    }

    pub(crate) fn take(decoder: &mut Decoder) -> Decoded<Self> {
        let ty = decoder.take_type()?;
        Self::of(ty).ok_or_else(|| decoder.unmodelled(format_args!("`{ty}`")))
    }

    /// The same type as the `f8f6f4` kinds hold it outside shared memory: a byte each, with
    /// `.e2m1` in the middle of its byte.
    pub(crate) fn in_bytes(self) -> Self {
        match self.bits {
            4 => Self { bits: 8, shift: 2, ..self },
            6 => Self { bits: 8, ..self },
            _ => self,
        }
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    /// The least positive value that is not subnormal.
    pub(super) fn least_normal(self) -> f64 {
        match self.kind {
            Kind::Float(format) => format.least_normal(),
            Kind::Signed | Kind::Unsigned => 1.0,
            Kind::PowerOfTwo => decode_ue8m0(0),
            Kind::UnsignedFloat => Format::E4M3.least_normal(),
        }
    }

    /// The value in the container at the low end of `bits`.
    #[inline(always)]
    pub(crate) fn decode(self, bits: u64) -> f64 {
        let spare = 64 - self.bits;
        match self.kind {
            Kind::Float(format) => format.decode(bits >> self.shift),
            Kind::Signed => ((bits << spare) as i64 >> spare) as f64,
            Kind::Unsigned => (bits << spare >> spare) as f64,
            Kind::PowerOfTwo => decode_ue8m0(bits as u8),
            Kind::UnsignedFloat => Format::E4M3.decode(bits & 0x7f),
        }
    }

    /// [`decode`](Self::decode) for `N` containers. Each arm is a loop that vectorises.
    #[inline(always)]
    pub(crate) fn decode_all<const N: usize>(self, bits: impl Fn(usize) -> u64) -> [f64; N] {
        match self.kind {
            Kind::Float(Format::F32) => tabulate(|at| Format::F32.decode(bits(at))),
            Kind::Float(Format::F16) => tabulate(|at| Format::F16.decode(bits(at))),
            Kind::Float(Format::BF16) => tabulate(|at| Format::BF16.decode(bits(at))),
            _ => tabulate(|at| self.decode(bits(at))),
        }
    }

    /// Puts each lane's [encoded](Self::encode) value at `index` in the `words` of its register.
    #[inline(always)]
    pub(crate) fn encode_into(
        self,
        words: &mut [Row; 2],
        index: usize,
        values: &[f64; WARP],
        saturate: bool,
    ) {
        if self.kind == Kind::Float(Format::F32) {
            // This is the same, in a form that vectorises.
            let is_nan = |word: u32| word as i32 & i32::MAX > f32::INFINITY.to_bits() as i32;
            for (word, value) in words[0].iter_mut().zip(values) {
                let bits = (*value as f32).to_bits();
                *word = if is_nan(bits) { Format::F32.nan() as u32 } else { bits };
            }
            return;
        }
        for (lane, value) in values.iter().enumerate() {
            let bits = self.encode(*value, saturate) << (index as u32 * self.bits);
            words[0][lane] |= bits.word(0);
            words[1][lane] |= bits.word(1);
        }
    }

    /// The container at the low end of `bits`, with the padding of [`Self::in_bytes`] added.
    pub(crate) fn pad(self, bits: u64) -> u64 {
        bits << self.in_bytes().shift
    }

    /// An accumulator's bits. Integers wrap, unless `saturate` is set.
    #[inline]
    pub(crate) fn encode(self, value: f64, saturate: bool) -> u64 {
        match self.kind {
            Kind::Float(format) => format.encode(value, Rounding::NearestEven),
            Kind::Signed | Kind::Unsigned | Kind::PowerOfTwo | Kind::UnsignedFloat => {
                u64::from(if saturate { value as i32 as u32 } else { value as i64 as u32 })
            }
        }
    }
}
