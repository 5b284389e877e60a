//! How many blocks of a launch one multiprocessor holds at once.

use ptx_table::{Target, WARP_THREADS, warps_with_registers};

use super::Profile;

/// What ptxas says that a kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The registers of each thread.
    pub registers: u32,
    /// The named barriers of each block.
    pub barriers: u32,
    /// The bytes that its spill code stores.
    pub spill_store_bytes: u32,
    /// The bytes that its spill code loads.
    pub spill_load_bytes: u32,
}

/// Something that a multiprocessor has only so much of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Resource {
    /// Places for warps.
    Warps,
    /// Places for blocks.
    Blocks,
    /// Registers.
    Registers,
    /// Shared memory.
    SharedMemory,
    /// Named barriers.
    Barriers,
}

/// How full a kernel can make a multiprocessor, given enough blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The blocks that fit at once. With 0, a GPU would refuse the launch.
    pub blocks: u32,
    /// Their warps.
    pub warps: u32,
    /// The warps that the multiprocessor has places for.
    pub max_warps: u32,
    /// Each resource that has no room for another block.
    pub limited_by: Vec<Resource>,
}

impl Profile {
    /// Without [`usage`](Self::usage), registers and barriers are left out, so it is a bound.
    pub fn occupancy(&self) -> Occupancy {
        let threads = self.block.iter().product();
        Occupancy::of(self.target, threads, self.shared_bytes, self.usage.unwrap_or_default())
    }
}

impl Occupancy {
    /// That of blocks with so many threads and so much shared memory.
    #[doc(hidden)]
    pub fn of(target: Target, threads: u32, shared_bytes: u32, usage: Usage) -> Self {
        let block_warps = threads.div_ceil(WARP_THREADS).max(1);
        let max_warps = target.resident_warps();
        let rooms = [
            (Resource::Warps, Some(max_warps / block_warps)),
            (Resource::Blocks, Some(target.resident_blocks())),
            (Resource::Registers, warps_with_registers(usage.registers).map(|it| it / block_warps)),
            (Resource::SharedMemory, target.blocks_with_shared_bytes(shared_bytes)),
            (Resource::Barriers, target.blocks_with_barriers(usage.barriers)),
        ];
        let blocks = rooms.iter().filter_map(|&(_, room)| room).min().unwrap_or(0);
        let full = rooms.iter().filter(|&&(_, room)| room == Some(blocks));
        let limited_by = full.map(|&(resource, _)| resource).collect();
        Self { blocks, warps: blocks * block_warps, max_warps, limited_by }
    }
}
