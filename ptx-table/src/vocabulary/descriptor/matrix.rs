//! The 64 bits that tell `wgmma` or `tcgen05` where a matrix is in shared memory.

use crate::{Swizzle, Target};

/// The bytes in which a descriptor counts its address and its offsets, and which a swizzle moves
/// together.
pub const UNIT: u32 = 16;
/// The width of the stride offset, and the least width of the address and the leading offset.
pub const OFFSET_BITS: u32 = 14;

/// Which instructions read a matrix descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum MatrixFormat {
    /// `wgmma.mma_async`.
    Wgmma,
    /// `tcgen05.mma` and `tcgen05.cp`.
    Tcgen05,
}

impl MatrixFormat {
    // Where each field starts. The start address is at bit 0.
    const LEADING_OFFSET: u32 = 16;
    const STRIDE_OFFSET: u32 = 32;
    const TCGEN05_CONSTANT: u32 = 46;
    const BASE_OFFSET: u32 = 49;
    const TCGEN05_SWIZZLE: u32 = 61;
    const WGMMA_SWIZZLE: u32 = 62;

    /// The largest base offset.
    pub const MAX_BASE_OFFSET: u32 = 7;

    /// The width of the start address and of the leading offset.
    pub const fn address_bits(self, target: Target) -> u32 {
        match self {
            Self::Tcgen05 if target.number() == 107 => OFFSET_BITS + 1,
            Self::Wgmma | Self::Tcgen05 => OFFSET_BITS,
        }
    }

    /// The constant bits and those that name `swizzle`, if the format has that swizzle.
    pub fn control(self, swizzle: Swizzle) -> Option<u64> {
        use Swizzle::*;
        let (codes, start, constant): (&[(Swizzle, u64)], _, _) = match self {
            Self::Wgmma => {
                (&[(None, 0), (Bytes128, 1), (Bytes64, 2), (Bytes32, 3)], Self::WGMMA_SWIZZLE, 0)
            }
            Self::Tcgen05 => (
                &[(None, 0), (Bytes128Atom32, 1), (Bytes128, 2), (Bytes64, 4), (Bytes32, 6)],
                Self::TCGEN05_SWIZZLE,
                1 << Self::TCGEN05_CONSTANT,
            ),
        };
        let (_, code) = codes.iter().find(|(known, _)| *known == swizzle)?;
        Some(code << start | constant)
    }

    /// The bits of the offsets, which must fit their fields. The first two count [`UNIT`]s.
    pub const fn offsets(leading: u32, stride: u32, base: u32) -> u64 {
        (leading as u64) << Self::LEADING_OFFSET
            | (stride as u64) << Self::STRIDE_OFFSET
            | (base as u64) << Self::BASE_OFFSET
    }
}
