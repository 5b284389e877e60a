//! Descriptors of matrices in shared memory, as `wgmma` and `tcgen05` read them.
//!
//! The bit positions are the simulator's own, as a second opinion on the table's encoder.

use ptx_table::Target;
use ptx_table::descriptor::{MatrixFormat, OFFSET_BITS};

use super::Swizzle;

/// The bytes that stay together under every swizzle that a descriptor can name.
pub(super) const CHUNK: u32 = ptx_table::descriptor::UNIT;

/// The `width` bits of `word` that start at bit `start`.
pub(super) const fn field(word: u64, start: u32, width: u32) -> u32 {
    (word >> start & ((1 << width) - 1)) as u32
}

/// Which index runs along neighbouring elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Major {
    K,
    /// M for A, N for B.
    Mn,
}

impl Major {
    pub(super) fn transposed(transposed: bool) -> Self {
        if transposed { Self::Mn } else { Self::K }
    }
}

/// Where a matrix is in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MatrixDescriptor {
    start: u32,
    leading_offset: u32,
    stride_offset: u32,
    base_offset: u32,
    pub(super) swizzle: Swizzle,
}

impl MatrixDescriptor {
    fn new(word: u64, swizzle: Swizzle, address_bits: u32) -> Self {
        Self {
            start: field(word, 0, address_bits) * CHUNK,
            leading_offset: field(word, 16, address_bits) * CHUNK,
            stride_offset: field(word, 32, OFFSET_BITS) * CHUNK,
            base_offset: field(word, 49, 3),
            swizzle,
        }
    }

    /// Reads the descriptor of a `wgmma.mma_async`.
    pub(super) fn wgmma(word: u64) -> Result<Self, &'static str> {
        const SWIZZLES: [Swizzle; 4] =
            [Swizzle::None, Swizzle::Bytes128, Swizzle::Bytes64, Swizzle::Bytes32];
        // Bits 14 and 15 are left alone: compilers let a start address carry into them.
        if field(word, 46, 3) != 0 || field(word, 52, 10) != 0 {
            return Err("has bits set among 46 to 48 or 52 to 61, as only one for `tcgen05` may");
        }
        Ok(Self::new(word, SWIZZLES[field(word, 62, 2) as usize], OFFSET_BITS))
    }

    /// Reads the descriptor of a `tcgen05.mma` or `tcgen05.cp`.
    pub(super) fn tcgen05(word: u64, target: Target) -> Result<Self, &'static str> {
        if field(word, 46, 3) != 1 {
            return Err("lacks the constant 0b001 in bits 46 to 48");
        }
        if field(word, 52, 1) != 0 {
            return Err("gives an absolute leading address (bit 52), which only K = 96 uses");
        }
        if field(word, 53, 8) != 0 {
            return Err("has reserved bits set among 53 to 60");
        }
        let swizzle = match field(word, 61, 3) {
            0 => Swizzle::None,
            1 => Swizzle::Bytes128Atom32,
            2 => Swizzle::Bytes128,
            4 => Swizzle::Bytes64,
            6 => Swizzle::Bytes32,
            _ => return Err("names no swizzling mode in bits 61 to 63"),
        };
        Ok(Self::new(word, swizzle, MatrixFormat::Tcgen05.address_bits(target)))
    }

    /// The address of a `line`'s `chunk`. A line is a row of a K-major matrix, and all the
    /// elements with one K otherwise.
    #[inline]
    pub(super) fn address(&self, major: Major, line: u32, chunk: u32) -> u32 {
        let span = self.swizzle.span();
        let atom_lines = match (major, self.swizzle) {
            (Major::Mn, Swizzle::Bytes128Atom32) => 4,
            _ => 8,
        };
        let (along, across) = match (major, self.swizzle) {
            (Major::Mn, Swizzle::None) => (self.stride_offset, self.leading_offset),
            _ => (self.leading_offset, self.stride_offset),
        };
        let atom = chunk * CHUNK / span * along + line / atom_lines * across;
        let within = line % atom_lines * span + chunk * CHUNK % span;
        self.swizzle.apply(self.start + atom + within, self.base_offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A start of 0x400, a leading offset of 0x1000 and a stride of 0x200.
    const FIELDS: u64 = 0x0020_0100_0040;

    #[test]
    fn the_two_offsets_trade_places_in_an_unswizzled_transpose() {
        let plain = MatrixDescriptor::wgmma(FIELDS).unwrap();
        assert_eq!(plain.address(Major::K, 9, 1), 0x400 + 0x200 + 16 + 0x1000);
        assert_eq!(plain.address(Major::Mn, 9, 2), 0x400 + 0x1000 + 16 + 2 * 0x200);
    }

    #[test]
    fn swizzled_chunks_follow_the_address() {
        let swizzled = MatrixDescriptor::wgmma(FIELDS | 2 << 62).unwrap();
        assert_eq!(swizzled.address(Major::K, 11, 0), 0x400 + 0x200 + 3 * 64 + 16);
        assert_eq!(swizzled.address(Major::Mn, 4, 5), 0x400 + 0x1000 + 4 * 64 + 48);
    }

    #[test]
    fn an_address_has_one_more_bit_on_sm_107() {
        let word = FIELDS | 1 << 46 | 1 << 14 | 1 << 30;
        let address =
            |target| MatrixDescriptor::tcgen05(word, target).unwrap().address(Major::K, 0, 1);
        assert_eq!(address(Target::Sm100a), 0x400 + 0x1000);
        assert_eq!(address(Target::Sm107a), 0x4_0400 + 0x4_1000);
    }

    #[test]
    fn it_reads_back_all_that_the_table_encodes() {
        use Swizzle::*;
        let swizzles =
            [None, Bytes32, Bytes64, Bytes128, Bytes128Atom32, Bytes128Atom32Flip8, Bytes128Atom64];
        let mut random = fastrand::Rng::with_seed(3);
        let mut accepted = 0;
        for (format, target) in [
            (MatrixFormat::Wgmma, Target::Sm90a),
            (MatrixFormat::Tcgen05, Target::Sm100a),
            (MatrixFormat::Tcgen05, Target::Sm107a),
        ] {
            for swizzle in swizzles {
                let Some(control) = format.control(swizzle) else { continue };
                accepted += 1;
                for _ in 0..200 {
                    let start = random.u32(..1 << format.address_bits(target));
                    let leading = random.u32(..1 << format.address_bits(target));
                    let stride = random.u32(..1 << OFFSET_BITS);
                    let base_offset = random.u32(..=MatrixFormat::MAX_BASE_OFFSET);
                    let offsets = MatrixFormat::offsets(leading, stride, base_offset);
                    let word = control | offsets | u64::from(start);
                    let read = match format {
                        MatrixFormat::Wgmma => MatrixDescriptor::wgmma(word),
                        MatrixFormat::Tcgen05 => MatrixDescriptor::tcgen05(word, target),
                    };
                    let expected = MatrixDescriptor {
                        start: 16 * start,
                        leading_offset: 16 * leading,
                        stride_offset: 16 * stride,
                        base_offset,
                        swizzle,
                    };
                    assert_eq!(read, Ok(expected), "{word:#x} on {target}");
                }
            }
        }
        assert_eq!(accepted, 4 + 5 + 5);
    }

    #[test]
    fn one_unit_refuses_the_descriptor_of_the_other() {
        assert!(MatrixDescriptor::tcgen05(FIELDS, Target::Sm100a).is_err());
        assert!(MatrixDescriptor::wgmma(FIELDS | 1 << 46).is_err());
        assert!(MatrixDescriptor::tcgen05(FIELDS | 1 << 46 | 3 << 61, Target::Sm100a).is_err());
    }
}
