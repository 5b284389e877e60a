//! The 64 bits that tell `wgmma` or `tcgen05` where a matrix is in shared memory.

use crate::{Ptr, Shared, ptx};

ptx_macros::matrix_descriptor_facts!();

/// How the 16-byte chunks of a matrix's rows are permuted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// Rows are stored as they are.
    None,
    /// 16-byte chunks move within 32 bytes.
    Bytes32,
    /// 16-byte chunks move within 64 bytes.
    Bytes64,
    /// 16-byte chunks move within 128 bytes.
    Bytes128,
    /// 32-byte chunks move within 128 bytes. Only `tcgen05` has it.
    Bytes128Atom32,
}

const FIELD: u32 = (1 << OFFSET_BITS) - 1;

/// An address or an offset, in the units of its field.
const fn field(bytes: u32) -> u64 {
    assert!(
        bytes.is_multiple_of(UNIT),
        "a descriptor's address and offsets must be multiples of 16"
    );
    assert!(bytes / UNIT <= FIELD, "a descriptor's address or offset is too large for its field");
    (bytes / UNIT) as u64
}

macro_rules! descriptors {
    ($($(#[$doc:meta])* $name:ident: $control:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(u64);

        impl $name {
            /// A matrix at address 0, with these byte offsets. In a K-major matrix, the stride
            /// offset leads from 8 rows to the next 8, and a swizzle makes the leading one unused.
            ///
            /// # Panics
            ///
            /// If an offset is misaligned or too large, or the format lacks the swizzle.
            pub const fn new(leading_offset: u32, stride_offset: u32, swizzle: Swizzle) -> Self {
                let Some(control) = $control(swizzle) else {
                    panic!("this descriptor has no such swizzle")
                };
                Self(control | field(leading_offset) << LEADING_OFFSET | field(stride_offset) << STRIDE_OFFSET)
            }

            /// The same, where the swizzle's pattern starts at this 128-byte line.
            ///
            /// # Panics
            ///
            /// If `line` is above 7.
            #[must_use]
            pub const fn with_base_offset(self, line: u32) -> Self {
                assert!(line <= MAX_BASE_OFFSET, "the base offset must be from 0 to 7");
                let others = self.0 & !((MAX_BASE_OFFSET as u64) << BASE_OFFSET);
                Self(others | (line as u64) << BASE_OFFSET)
            }

            /// The same layout, at a constant address.
            ///
            /// # Panics
            ///
            /// If the address is misaligned or too large.
            #[must_use]
            pub const fn at_address(self, address: u32) -> Self {
                Self(self.0 & !(FIELD as u64) | field(address))
            }

            /// The same layout, at `start`. The kernel traps if that is misaligned or too large.
            #[inline(always)]
            #[must_use]
            pub fn at<T>(self, start: Ptr<T, Shared>) -> Self {
                Self(self.0 & !u64::from(FIELD) | u64::from(start_field(start.addr())))
            }

            /// The matrix that starts `units` times 16 bytes on. The sum wraps in the low 32 bits,
            /// and never carries into the stride or the control bits.
            #[inline(always)]
            #[must_use]
            pub const fn offset(self, units: u32) -> Self {
                Self(self.0 >> 32 << 32 | (self.0 as u32).wrapping_add(units) as u64)
            }

            /// The operand.
            #[inline(always)]
            pub const fn bits(self) -> u64 {
                self.0
            }
        }
    )*};
}

descriptors! {
    /// A descriptor for `wgmma.mma_async`.
    WgmmaDescriptor: wgmma_control;
    /// A descriptor for `tcgen05.mma` and `tcgen05.cp`.
    Tcgen05Descriptor: tcgen05_control;
}

#[inline(always)]
fn start_field(address: u32) -> u32 {
    // From bit 24 on, an address holds the block's rank in its cluster.
    const WINDOW: u32 = (1 << 24) - 1;
    const LEGAL: u32 = FIELD * UNIT;
    // SAFETY: A trap ends the launch. A panic would be a call, and ptxas serialises `wgmma` in a
    // kernel that has one.
    unsafe { ptx!(@(address & WINDOW & !LEGAL != 0) trap) };
    (address & LEGAL) / UNIT
}
