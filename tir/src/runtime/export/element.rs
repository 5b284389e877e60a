//! The types that a tensor's elements can have, as DLPack, Python, C and tir name them.

use dlpack_ffi::{DLDataType, DLDataTypeCode};
use ptx_stubs::{Bf16x2, Data, F16x2, bf16, f16};
use ptx_table::{Modifier, Type};

use crate::ir::size_of_type;
use crate::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, Ue8m0};

#[derive(Debug)]
pub struct Element {
    /// As NumPy and PyTorch spell it.
    pub name: &'static str,
    /// DLPack's type, [`packed`]. It is also the value of C's constant.
    pub code: u32,
    pub ty: Type,
    pub format: Modifier,
    /// What a pointer to it points to in C.
    pub in_c: &'static str,
}

pub(super) const fn packed(DLDataType { code, bits, lanes }: DLDataType) -> u32 {
    (lanes as u32) << 16 | (bits as u32) << 8 | code as u32
}

macro_rules! elements {
    ($($name:literal = $code:ident, $bits:literal x $lanes:literal, $ty:ty, $in_c:literal;)*) => {
        pub(super) const ELEMENTS: &[Element] = &[$(Element {
            name: $name,
            code: packed(DLDataType { code: DLDataTypeCode::$code.0 as u8, bits: $bits, lanes: $lanes }),
            ty: <$ty>::TYPE,
            format: <$ty>::MODIFIER,
            in_c: $in_c,
        }),*];
    };
}

elements! {
    "uint8" = kDLUInt, 8 x 1, u8, "uint8_t";
    "uint16" = kDLUInt, 16 x 1, u16, "uint16_t";
    "uint32" = kDLUInt, 32 x 1, u32, "uint32_t";
    "uint64" = kDLUInt, 64 x 1, u64, "uint64_t";
    "int8" = kDLInt, 8 x 1, i8, "int8_t";
    "int16" = kDLInt, 16 x 1, i16, "int16_t";
    "int32" = kDLInt, 32 x 1, i32, "int32_t";
    "int64" = kDLInt, 64 x 1, i64, "int64_t";
    "bool" = kDLBool, 8 x 1, u8, "bool";
    "float16" = kDLFloat, 16 x 1, f16, "void";
    "bfloat16" = kDLBfloat, 16 x 1, bf16, "void";
    "float32" = kDLFloat, 32 x 1, f32, "float";
    "float64" = kDLFloat, 64 x 1, f64, "double";
    "float8_e4m3fn" = kDLFloat8_e4m3fn, 8 x 1, E4m3, "void";
    "float8_e5m2" = kDLFloat8_e5m2, 8 x 1, E5m2, "void";
    "float8_e8m0fnu" = kDLFloat8_e8m0fnu, 8 x 1, Ue8m0, "void";
    "float16_x2" = kDLFloat, 16 x 2, F16x2, "void";
    "bfloat16_x2" = kDLBfloat, 16 x 2, Bf16x2, "void";
    "float8_e4m3fn_x2" = kDLFloat8_e4m3fn, 8 x 2, E4m3x2, "void";
    "float8_e5m2_x2" = kDLFloat8_e5m2, 8 x 2, E5m2x2, "void";
    "float4_e2m1fn_x2" = kDLFloat4_e2m1fn, 4 x 2, E2m1x2, "void";
}

impl Element {
    pub(super) fn with_code(code: u32) -> Option<&'static Self> {
        ELEMENTS.iter().find(|element| element.code == code)
    }

    /// Untyped bits have none.
    pub(super) fn with_format(format: Modifier) -> Option<&'static Self> {
        match format {
            Modifier::Pred => ELEMENTS.iter().find(|element| element.name == "bool"),
            _ => ELEMENTS.iter().find(|element| element.format == format),
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        size_of_type(self.ty).into()
    }
}

/// What a caller would call this type.
pub(super) fn name_of(format: Modifier) -> &'static str {
    Element::with_format(format).map_or(format.text(), |element| element.name)
}
