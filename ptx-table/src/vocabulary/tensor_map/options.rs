//! The driver's enums that describe a tensor map.

use crate::Modifier;

/// A `CUtensorMapDataType`. It parses from CUDA's name without the prefix, and casts to its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are CUDA's own names")]
pub enum TensorDataType {
    Uint8,
    Uint16,
    Uint32,
    Int32,
    Uint64,
    Int64,
    Float16,
    Float32,
    Float64,
    Bfloat16,
    Float32Ftz,
    Tfloat32,
    Tfloat32Ftz,
    /// 4-bit elements, packed in shared memory too.
    #[strum(serialize = "16U4_ALIGN8B")]
    U4Align8,
    /// 4-bit elements, every 16 of which are padded to 16 bytes in shared memory.
    #[strum(serialize = "16U4_ALIGN16B")]
    U4Align16,
    /// 6-bit elements, every 16 of which are padded to 16 bytes in shared memory.
    #[strum(serialize = "16U6_ALIGN16B")]
    U6Align16,
}

impl TensorDataType {
    /// The width of an element in global memory.
    pub const fn bits(self) -> u32 {
        match self {
            Self::U4Align8 | Self::U4Align16 => 4,
            Self::U6Align16 => 6,
            Self::Uint8 => 8,
            Self::Uint16 | Self::Float16 | Self::Bfloat16 => 16,
            Self::Uint32 | Self::Int32 => 32,
            Self::Float32 | Self::Float32Ftz | Self::Tfloat32 | Self::Tfloat32Ftz => 32,
            Self::Uint64 | Self::Int64 | Self::Float64 => 64,
        }
    }

    /// Whether every 16 elements are padded to 16 bytes in shared memory.
    #[doc(hidden)]
    pub const fn is_padded(self) -> bool {
        matches!(self, Self::U4Align16 | Self::U6Align16)
    }

    /// The bits that an element takes in shared memory, with its share of the padding.
    #[doc(hidden)]
    pub const fn shared_bits(self) -> u32 {
        if self.is_padded() { 8 } else { self.bits() }
    }

    /// The PTX type in which elements are reduced.
    #[doc(hidden)]
    pub const fn ptx_type(self) -> Modifier {
        match self {
            Self::Uint8 => Modifier::U8,
            Self::Uint16 => Modifier::U16,
            Self::Uint32 => Modifier::U32,
            Self::Int32 => Modifier::S32,
            Self::Uint64 => Modifier::U64,
            Self::Int64 => Modifier::S64,
            Self::Float16 => Modifier::F16,
            Self::Bfloat16 => Modifier::Bf16,
            Self::Float32 | Self::Float32Ftz | Self::Tfloat32 | Self::Tfloat32Ftz => Modifier::F32,
            Self::Float64 => Modifier::F64,
            Self::U4Align8 | Self::U4Align16 => Modifier::B4x16P64,
            Self::U6Align16 => Modifier::B6x16P32,
        }
    }
}

/// A `CUtensorMapInterleave`, named and numbered as [`TensorDataType`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[non_exhaustive]
pub enum Interleave {
    /// No interleaving.
    #[default]
    #[strum(serialize = "NONE")]
    None,
    /// Channels in slices of 16 bytes.
    #[strum(serialize = "16B")]
    Bytes16,
    /// Channels in slices of 32 bytes.
    #[strum(serialize = "32B")]
    Bytes32,
}

/// A `CUtensorMapL2promotion`, named and numbered as [`TensorDataType`] is. It changes no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[non_exhaustive]
pub enum L2Promotion {
    /// No promotion.
    #[default]
    #[strum(serialize = "NONE")]
    None,
    /// Fetch 64 bytes at a time.
    #[strum(serialize = "L2_64B")]
    Bytes64,
    /// Fetch 128 bytes at a time.
    #[strum(serialize = "L2_128B")]
    Bytes128,
    /// Fetch 256 bytes at a time.
    #[strum(serialize = "L2_256B")]
    Bytes256,
}

/// A `CUtensorMapFloatOOBfill`, named and numbered as [`TensorDataType`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum OobFill {
    /// Elements outside the tensor read as zero.
    #[default]
    None,
    /// They read as the NaN that `fma.oob` turns into zero.
    NanRequestZeroFma,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_values_are_cudas() {
        assert_eq!("TFLOAT32_FTZ".parse::<TensorDataType>().map(|ty| ty as u32), Ok(12));
        assert_eq!("16U6_ALIGN16B".parse::<TensorDataType>().map(|ty| ty as u32), Ok(15));
        assert_eq!("NAN_REQUEST_ZERO_FMA".parse::<OobFill>().map(|fill| fill as u32), Ok(1));
    }
}
