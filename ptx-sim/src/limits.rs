//! The sizes past which the simulator refuses, before it allocates anything.

use std::fmt::Display;

use ptx_table::{Target, limits as hardware};

use crate::Error;

/// The bytes of all of a device's buffers and variables.
pub const MEMORY_BYTES: u64 = 8 << 30;
/// The threads of a block.
pub const BLOCK_THREADS: u64 = Target::MAX_BLOCK_THREADS as u64;
/// The extents of a block.
pub const BLOCK: [u32; 3] = Target::MAX_BLOCK;
/// The extents of a grid.
pub const GRID: [u32; 3] = hardware::GRID;
/// The blocks of a grid.
pub const GRID_BLOCKS: u64 = u32::MAX as u64;
/// The blocks of a cluster.
pub const CLUSTER_BLOCKS: u64 = hardware::CLUSTER_BLOCKS;
/// A block's shared memory, static and dynamic together.
pub const SHARED_BYTES: u64 = hardware::SHARED_BYTES;
/// A kernel's parameters.
pub const PARAMETER_BYTES: u64 = hardware::PARAMETER_BYTES;
/// A `.const` variable.
pub const CONSTANT_BYTES: u64 = hardware::CONSTANT_BYTES;
/// A thread's local memory.
pub const STACK_BYTES: u64 = hardware::LOCAL_BYTES;
/// What kernels may hold from `malloc`, which is CUDA's default. Past it, `malloc` gives null.
pub const HEAP_BYTES: u64 = 8 << 20;
/// How deep calls may nest.
pub const CALL_DEPTH: u64 = 1024;
/// The multiprocessors that a kernel can tell apart.
#[doc(hidden)]
pub const MULTIPROCESSORS: u32 = 132;
/// The threads in flight at once, which fill every multiprocessor. Blocks that all wait for each
/// other must fit.
pub const RESIDENT_THREADS: u64 = MULTIPROCESSORS as u64 * 2048;
/// The host's memory for their registers and shared memory, roughly.
pub const RESIDENT_BYTES: u64 = 2 << 30;
/// What one cluster may print. The rest is dropped.
pub const OUTPUT_BYTES: u64 = 1 << 20;

pub(crate) fn check(what: impl Display, asked: u64, limit: u64) -> Result<(), Error> {
    match asked <= limit {
        true => Ok(()),
        false => Err(Error::Limit { what: what.to_string(), asked, limit }),
    }
}
