//! From an address in some state space to the memory that it names.

use std::fmt;

use ptx_table::Space;

use super::Heap;
use crate::fault::{FaultKind, Outcome, Violation};

/// How the state spaces lie in the generic address space, below the first allocation.
pub(crate) mod window {
    pub(crate) const SIZE: u64 = 1 << 32;
    pub(crate) const SHARED: u64 = SIZE;
    pub(crate) const LOCAL: u64 = 2 * SIZE;
    pub(crate) const PARAM: u64 = 3 * SIZE;
    /// The global addresses that `malloc` gives out.
    pub(crate) const MALLOC: std::ops::Range<u64> = 4 * SIZE..16 * SIZE;
    /// A shared address has its block's rank from this bit up, as on hardware.
    pub(crate) const RANK_SHIFT: u32 = 24;
    /// The `.param` address of a kernel's parameters. A function's are lower, in local memory.
    pub(crate) const KERNEL_PARAMETERS: u64 = 1 << 28;
    /// The address of the first function.
    pub(crate) const FUNCTIONS: u64 = 1 << 31;
}

/// One body of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Region {
    /// Buffers, and `.global` and `.const` variables.
    Global,
    /// The shared memory of the block of this rank.
    Shared(u8),
    /// The tensor memory of the block of this rank, a lane's columns after the previous lane's.
    Tensor(u8),
    /// The accessing thread's stack.
    Local,
    /// The kernel's parameters.
    Parameters,
}

/// A byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) region: Region,
    /// In global memory, the address.
    pub(crate) offset: u64,
}

impl Location {
    pub(crate) fn global(address: u64) -> Self {
        Self { region: Region::Global, offset: address }
    }

    /// `offset` is a shared address without its rank, as a matrix descriptor has it.
    pub(crate) fn shared(rank: u8, offset: u32) -> Self {
        Self { region: Region::Shared(rank), offset: offset.into() }
    }

    /// The 32-bit cell at one of 128 lanes and 512 columns.
    pub(crate) fn tensor(rank: u8, lane: u32, column: u32) -> Self {
        let offset = (u64::from(lane) * 512 + u64::from(column)) * 4;
        Self { region: Region::Tensor(rank), offset }
    }

    /// The location `bytes` further on.
    #[inline]
    pub(crate) fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// Itself, if it is a multiple of `alignment`, which is a power of two.
    #[inline(always)]
    pub(crate) fn aligned(self, alignment: usize) -> Outcome<Self> {
        if self.offset & (alignment as u64 - 1) == 0 {
            Ok(self)
        } else {
            Err(self.misaligned(alignment))
        }
    }

    #[cold]
    fn misaligned(self, alignment: usize) -> Violation {
        let message = format!("{self} is not a multiple of {alignment} bytes");
        Violation::new(FaultKind::Misaligned, message)
    }

    /// Where `address` points for a thread in the block of `rank`, in a cluster of `blocks`.
    #[inline(always)]
    pub(crate) fn resolve(space: Space, address: u64, rank: u8, blocks: usize) -> Outcome<Self> {
        let (space, address) = match (space, address - address % window::SIZE) {
            (Space::Generic, window::SHARED) => (Space::SharedCluster, address % window::SIZE),
            (Space::Generic, window::LOCAL) => (Space::Local, address % window::SIZE),
            (Space::Generic, window::PARAM) => (Space::Param, address % window::SIZE),
            _ => (space, address),
        };
        let (region, offset) = match space {
            Space::Generic | Space::Global => (Region::Global, address),
            Space::Const => (Region::Global, Heap::constant_to_generic(address)),
            Space::Param if address >= window::KERNEL_PARAMETERS => {
                (Region::Parameters, address - window::KERNEL_PARAMETERS)
            }
            Space::Local | Space::Param => (Region::Local, address),
            Space::Shared | Space::SharedCluster => {
                // ptxas drops the high half of a 64-bit shared address.
                let named = address as u32 >> window::RANK_SHIFT;
                let owner = match space {
                    Space::Shared if named == 0 || named == u32::from(rank) => rank,
                    Space::SharedCluster if (named as usize) < blocks => named as u8,
                    _ => return Err(foreign(space, address)),
                };
                (Region::Shared(owner), address % (1 << window::RANK_SHIFT))
            }
            Space::Tensor => {
                return Ok(Self::tensor(rank, address as u32 >> 16, address as u32 & 0xffff));
            }
        };
        Ok(Self { region, offset })
    }
}

#[cold]
fn foreign(space: Space, address: u64) -> Violation {
    let owner = if space == Space::Shared { "block" } else { "cluster" };
    let message = format!("{address:#x} is not an address in this {owner}'s shared memory");
    Violation::new(FaultKind::OutOfBounds, message)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.offset;
        match self.region {
            Region::Global => write!(f, "global address {offset:#x}"),
            Region::Shared(0) => write!(f, "shared address {offset:#x}"),
            Region::Shared(rank) => write!(f, "shared address {offset:#x} of rank {rank}"),
            Region::Tensor(_) => {
                write!(f, "tensor memory lane {}, column {}", offset / 2048, offset % 2048 / 4)
            }
            Region::Local => write!(f, "local address {offset:#x}"),
            Region::Parameters => write!(f, "byte {offset} of the parameters"),
        }
    }
}
