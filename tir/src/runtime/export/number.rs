//! A caller's numbers, which have no width, and the bits of tir's.

use std::fmt;

use ptx_stubs::{Data, bf16, f16};
use ptx_table::{Modifier, Type};

use super::element::name_of;
use super::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Bool(bool),
    Integer(i128),
    Float(f64),
}

/// Which numbers a type takes. Pairs, FP8 and FP4 are given by their bits, as unsigned integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Bool,
    Signed(u32),
    Unsigned(u32),
    Float,
}

impl Class {
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Pred => Self::Bool,
            Type::F16 | Type::Bf16 | Type::F32 | Type::F64 => Self::Float,
            Type::S8 | Type::S16 | Type::S32 | Type::S64 => Self::Signed(ty.bits().into()),
            _ => Self::Unsigned(u32::from(ty.bits()).min(64)),
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Bool => "a bool",
            Self::Signed(_) | Self::Unsigned(_) => "an integer",
            Self::Float => "a number",
        }
    }
}

impl Number {
    /// The value of a `ty` with these bits.
    pub(super) fn from_bits(ty: Type, bits: u64) -> Self {
        match Class::of(ty) {
            Class::Bool => Self::Bool(bits & 1 != 0),
            Class::Signed(width) => {
                Self::Integer(((bits << (64 - width)).cast_signed() >> (64 - width)).into())
            }
            Class::Unsigned(width) => Self::Integer((bits & u64::MAX >> (64 - width)).into()),
            Class::Float => Self::Float(float_of(ty, bits)),
        }
    }

    /// Its bits as a `ty`, for the parameter `name`. A float is rounded, and nothing else changes.
    pub(super) fn to_bits(self, ty: Type, name: &str) -> Result<u64> {
        let class = Class::of(ty);
        let integer = match self {
            Self::Float(value) if class == Class::Float => return round(value, ty, name),
            Self::Float(_) => {
                let wanted = class.description();
                return Err(Error::of_type(format!("`{name}` must be {wanted}, not {self}")));
            }
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value,
        };
        let (least, most, width) = match class {
            Class::Float => return round(integer as f64, ty, name),
            Class::Bool => (0, 1, 1),
            Class::Signed(width) => (-1 << (width - 1), (1 << (width - 1)) - 1, width),
            Class::Unsigned(width) => (0, (1 << width) - 1, width),
        };
        if !(least..=most).contains(&integer) {
            let message = format!("`{name}` must be from {least} to {most}, not {integer}");
            return Err(Error::of_value(message));
        }
        Ok(integer as u64 & u64::MAX >> (64 - width))
    }
}

fn float_of(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f32().into(),
        Type::Bf16 => bf16::from_bits(bits as u16).to_f32().into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn round(value: f64, ty: Type, name: &str) -> Result<u64> {
    let bits = match ty {
        Type::F16 => f16::from_f32(value as f32).to_raw(),
        Type::Bf16 => bf16::from_f32(value as f32).to_raw(),
        Type::F32 => (value as f32).to_raw(),
        _ => value.to_raw(),
    };
    if value.is_finite() && !float_of(ty, bits).is_finite() {
        let ty = name_of(Modifier::of_type(ty));
        return Err(Error::of_value(format!("`{name}` is {value:e}, which no {ty} can hold")));
    }
    Ok(bits)
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "the bool {value}"),
            Self::Integer(value) => write!(f, "the integer {value}"),
            Self::Float(value) => write!(f, "the float {value:?}"),
        }
    }
}
