//! Register types, and which of them an operand of a given type takes.

use strum::VariantArray;

/// The type of a register. PTX itself declares `bf16` and `bf16x2` registers as bits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Type {
    Pred,
    B8,
    U8,
    S8,
    B16,
    U16,
    S16,
    F16,
    Bf16,
    B32,
    U32,
    S32,
    F32,
    F16x2,
    Bf16x2,
    B64,
    U64,
    S64,
    F64,
    B128,
}

impl Type {
    /// Every type.
    pub const ALL: &[Type] = Self::VARIANTS;

    /// The width in bits.
    pub const fn bits(self) -> u16 {
        match self {
            Self::Pred => 1,
            Self::B8 | Self::U8 | Self::S8 => 8,
            Self::B16 | Self::U16 | Self::S16 | Self::F16 | Self::Bf16 => 16,
            Self::B32 | Self::U32 | Self::S32 | Self::F32 | Self::F16x2 | Self::Bf16x2 => 32,
            Self::B64 | Self::U64 | Self::S64 | Self::F64 => 64,
            Self::B128 => 128,
        }
    }

    /// Whether this is one of the untyped `.bN`.
    pub const fn is_bits(self) -> bool {
        matches!(self, Self::B8 | Self::B16 | Self::B32 | Self::B64 | Self::B128)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is a floating-point type, packed or not.
    pub const fn is_float(self) -> bool {
        !(self.is_bits() || self.is_integer() || matches!(self, Self::Pred))
    }

    /// The registers that an operand of this type takes; with `wider`, as `ld`, `st` and `cvt`
    /// relax it.
    pub fn registers(self, wider: bool) -> TypeSet {
        let takes = |register: Type| {
            let same_kind = self == register
                || self.is_bits()
                || register.is_bits()
                || (self.is_integer() && register.is_integer());
            let fits = register.bits() == self.bits() || (wider && register.bits() > self.bits());
            if self == Self::Pred { register == self } else { same_kind && fits }
        };
        Self::ALL.iter().copied().filter(|&register| takes(register)).collect()
    }
}

/// A set of register types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TypeSet(u32);

impl TypeSet {
    /// Whether `ty` is in the set.
    #[inline]
    pub const fn contains(self, ty: Type) -> bool {
        self.0 >> ty as u32 & 1 != 0
    }

    /// The types in either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The types in this set and not in `other`.
    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The members, narrowest first.
    pub fn iter(self) -> impl Iterator<Item = Type> {
        Type::ALL.iter().copied().filter(move |&ty| self.contains(ty))
    }
}

impl FromIterator<Type> for TypeSet {
    fn from_iter<I: IntoIterator<Item = Type>>(types: I) -> Self {
        Self(types.into_iter().fold(0, |set, ty| set | 1 << ty as u32))
    }
}
