//! The C++ types that hold PTX registers.

use ptx_table::{Carrier, Type};

/// What must precede a helper that has a [`CudaType::B128`] parameter. It includes no header.
pub const CUDA_PRELUDE: &str = "\
#ifndef PTX_B128_DEFINED
#define PTX_B128_DEFINED
struct __align__(16) ptx_b128 { unsigned long long lo, hi; };
#endif
";

/// The C++ type of a register. Integers are unsigned, and half-precision values are their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "`name` gives each one's spelling")]
pub enum CudaType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    B128,
}

impl CudaType {
    /// The type that holds a register of type `ty`.
    pub const fn of(ty: Type) -> Self {
        match (ty, ty.bits()) {
            (Type::F32, _) => Self::F32,
            (Type::F64, _) => Self::F64,
            (_, 1) => Self::Bool,
            (_, 8) => Self::U8,
            (_, 16) => Self::U16,
            (_, 32) => Self::U32,
            (_, 64) => Self::U64,
            _ => Self::B128,
        }
    }

    /// The C++ spelling.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "unsigned char",
            Self::U16 => "unsigned short",
            Self::U32 => "unsigned",
            Self::U64 => "unsigned long long",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::B128 => "ptx_b128",
        }
    }

    /// The inline-asm constraint letter of this type, or of what carries it.
    pub const fn constraint(self) -> char {
        match self {
            Self::U8 | Self::U16 => 'h',
            Self::Bool | Self::U32 => 'r',
            Self::U64 | Self::B128 => 'l',
            Self::F32 => 'f',
            Self::F64 => 'd',
        }
    }

    /// The register that it becomes and how it gets there, if no constraint takes it as it is.
    pub(crate) fn carried(self) -> Option<(Type, Carrier)> {
        let held = match self {
            Self::Bool => Type::Pred,
            Self::U8 => Type::B8,
            Self::B128 => Type::B128,
            Self::U16 | Self::U32 | Self::U64 | Self::F32 | Self::F64 => return None,
        };
        Some((held, Carrier::of(held)?))
    }
}
