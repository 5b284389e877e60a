//! What a modifier says beyond its spelling.

use std::fmt;

use strum::VariantArray;

pub use super::words::Modifier;
use super::words::{BY_TEXT, TEXTS};
use super::{Space, Type};

/// Modifiers whose order among themselves carries meaning, as in `cvt.f16.f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModifierClass {
    /// A data type.
    Type,
    /// A state space.
    Space,
    /// A matrix layout.
    Layout,
    /// A step of a single-bit matrix product, as in `.xor.popc`.
    BitOperation,
}

/// The dimensions that a modifier such as `.m16n8k16` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// Rows of A and D.
    pub m: u16,
    /// Columns of B and D.
    pub n: u16,
    /// Columns of A and rows of B; 0 in a shape such as `.m8n8`.
    pub k: u16,
}

impl Modifier {
    /// Every modifier.
    pub const ALL: &[Modifier] = Self::VARIANTS;

    /// Looks up a modifier written without its dot.
    pub fn from_text(text: &str) -> Option<Self> {
        BY_TEXT.get(text).copied()
    }

    /// The modifier as written, without its dot.
    pub fn text(self) -> &'static str {
        TEXTS[self as usize]
    }

    /// The class within which this modifier keeps its relative order, if any.
    #[doc(hidden)]
    pub fn class(self) -> Option<ModifierClass> {
        match self {
            Self::Row | Self::Col => Some(ModifierClass::Layout),
            Self::And | Self::Xor | Self::Popc => Some(ModifierClass::BitOperation),
            _ if self.space().is_some() => Some(ModifierClass::Space),
            _ => self.format().map(|_| ModifierClass::Type),
        }
    }

    /// The state space that this modifier names.
    #[doc(hidden)]
    pub fn space(self) -> Option<Space> {
        Some(match self {
            Self::Global => Space::Global,
            Self::Shared | Self::SharedCta => Space::Shared,
            Self::SharedCluster => Space::SharedCluster,
            Self::Local => Space::Local,
            Self::Const => Space::Const,
            Self::Param | Self::ParamEntry | Self::ParamFunc => Space::Param,
            _ => return None,
        })
    }

    /// The width of the data type that this modifier names, all its lanes together.
    pub fn bits(self) -> Option<u16> {
        self.format().map(|(bits, _)| bits)
    }

    /// The register type that holds this data type. Formats with no register type of their own,
    /// such as `.e4m3x2`, live in unsigned integers.
    #[doc(hidden)]
    pub fn register_type(self) -> Option<Type> {
        self.format().map(|(_, ty)| ty)
    }

    /// The register type that this modifier names, if it names one.
    #[doc(hidden)]
    pub fn as_type(self) -> Option<Type> {
        self.text().parse().ok()
    }

    /// The modifier that names a register type.
    #[doc(hidden)]
    pub fn of_type(ty: Type) -> Self {
        Self::from_text(ty.into()).expect("every register type is also a modifier")
    }

    /// Whether this is a data type with no register type of its own, such as `.e4m3x2`.
    #[doc(hidden)]
    pub fn is_format(self) -> bool {
        self.format().is_some() && self.as_type().is_none()
    }

    /// Whether PTX can write a constant of this data type: packed and narrow formats have none.
    #[doc(hidden)]
    pub fn has_constants(self) -> bool {
        self.as_type().is_some_and(|ty| !ty.is_float() || matches!(ty, Type::F32 | Type::F64))
    }

    /// The first number in the spelling: 4 for `.v4` and `.x4`, 2 for `.2d` and `.cta_group::2`.
    pub fn number(self) -> Option<u16> {
        let mut runs = self.text().split(|c: char| !c.is_ascii_digit());
        runs.find(|run| !run.is_empty())?.parse().ok()
    }

    /// The dimensions that this modifier names, if it is a matrix shape.
    #[doc(hidden)]
    pub fn matrix_shape(self) -> Option<MatrixShape> {
        let (m, rest) = self.text().strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
        Some(MatrixShape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    }

    fn format(self) -> Option<(u16, Type)> {
        use Modifier::*;
        Some(match self {
            B1 => (1, Type::B8),
            B2 | U2 | S2 => (2, Type::B8),
            B4 | U4 | S4 | E2m1 => (4, Type::B8),
            E2m3 | E3m2 => (6, Type::U8),
            E4m3 | E5m2 | Ue4m3 | Ue8m0 | E2m1x2 => (8, Type::U8),
            E2m1x4 | E2m3x2 | E3m2x2 | E4m3x2 | E5m2x2 | S2f6x2 | Ue5m3x2 | Ue8m0x2 => {
                (16, Type::U16)
            }
            E2m1p4x4 | E2m3x4 | E3m2x4 | E4m3x4 | E5m2x4 | Ue8m0x4 => (32, Type::U32),
            S8x4 | U8x4 | S16x2 | U16x2 => (32, Type::U32),
            Tf32 => (32, Type::B32),
            F32x2 => (64, Type::U64),
            B8x16 | B4x16P64 | B6x16P32 => (128, Type::B128),
            B1024 => (1024, Type::B128),
            _ => {
                let ty: Type = self.text().parse().ok()?;
                (ty.bits(), ty)
            }
        })
    }
}

impl fmt::Display for Modifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.text())
    }
}
