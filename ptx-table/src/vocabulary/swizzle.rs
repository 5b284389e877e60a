//! How tiles are permuted in shared memory.

/// How the 16-byte chunks of a tile's rows are permuted, so that a column spans every bank.
///
/// It is a `CUtensorMapSwizzle`: it parses from CUDA's name without the prefix, and casts to its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[non_exhaustive]
pub enum Swizzle {
    /// Rows are stored as they are.
    #[default]
    #[strum(serialize = "NONE")]
    None,
    /// 16-byte chunks move within 32 bytes.
    #[strum(serialize = "32B")]
    Bytes32,
    /// 16-byte chunks move within 64 bytes.
    #[strum(serialize = "64B")]
    Bytes64,
    /// 16-byte chunks move within 128 bytes.
    #[strum(serialize = "128B")]
    Bytes128,
    /// 32-byte chunks move within 128 bytes.
    #[strum(serialize = "128B_ATOM_32B")]
    Bytes128Atom32,
    /// As [`Self::Bytes128Atom32`], and every other line swaps the halves of its 16-byte chunks.
    #[strum(serialize = "128B_ATOM_32B_FLIP_8B")]
    Bytes128Atom32Flip8,
    /// 64-byte chunks move within 128 bytes.
    #[strum(serialize = "128B_ATOM_64B")]
    Bytes128Atom64,
}

impl Swizzle {
    /// The bytes within which chunks move; a chunk's own 16 if they do not.
    pub const fn span(self) -> u32 {
        match self {
            Self::None => 16,
            Self::Bytes32 => 32,
            Self::Bytes64 => 64,
            Self::Bytes128
            | Self::Bytes128Atom32
            | Self::Bytes128Atom32Flip8
            | Self::Bytes128Atom64 => 128,
        }
    }

    /// Where the byte that would be at the shared `address` goes, in a pattern that starts
    /// `first_line` 128-byte lines past a multiple of 1024. The pattern follows the address, not
    /// the offset in a tile.
    #[doc(hidden)]
    #[inline]
    pub const fn apply(self, address: u32, first_line: u32) -> u32 {
        let line = (address >> 7).wrapping_sub(first_line);
        address
            ^ match self {
                Self::None => 0,
                Self::Bytes32 => (line & 1) << 4,
                Self::Bytes64 => (line & 3) << 4,
                Self::Bytes128 => (line & 7) << 4,
                Self::Bytes128Atom32 => (line & 3) << 5,
                Self::Bytes128Atom32Flip8 => (line & 3) << 5 | (line & 1) << 3,
                Self::Bytes128Atom64 => (line & 1) << 6,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seventh_and_eighth_lines_match_the_manual() {
        let line = |swizzle: Swizzle, line: u32| -> [u32; 8] {
            std::array::from_fn(|chunk| swizzle.apply(line * 128 + chunk as u32 * 16, 0) / 16 % 8)
        };
        assert_eq!(line(Swizzle::Bytes32, 7), [1, 0, 3, 2, 5, 4, 7, 6]);
        assert_eq!(line(Swizzle::Bytes64, 6), [2, 3, 0, 1, 6, 7, 4, 5]);
        assert_eq!(line(Swizzle::Bytes128, 6), [6, 7, 4, 5, 2, 3, 0, 1]);
        assert_eq!(line(Swizzle::Bytes128Atom32, 6), [4, 5, 6, 7, 0, 1, 2, 3]);
        assert_eq!(line(Swizzle::Bytes128Atom64, 7), [4, 5, 6, 7, 0, 1, 2, 3]);
    }
}
