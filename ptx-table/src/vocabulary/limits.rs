//! The sizes that the hardware or ptxas allows on every target. What differs is on [`Target`].

use super::{Availability, Target, TargetSet};

/// The extents of a grid.
pub const GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The blocks of a cluster.
pub const CLUSTER_BLOCKS: u64 = 16;
/// The blocks of a cluster, unless its kernel opts into more.
#[doc(hidden)]
pub const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
/// The registers of one multiprocessor.
#[doc(hidden)]
pub const MULTIPROCESSOR_REGISTERS: u64 = 64 << 10;
/// Where there are clusters.
pub const CLUSTERS: Availability = Availability::on(TargetSet::from_number(90));
/// Where a register or a variable can be a `.b128`.
pub const WIDE_REGISTERS: Availability = Availability::EVERYWHERE.since(8, 3);
/// The blocks that one multiprocessor holds at once.
pub const RESIDENT_BLOCKS: u64 = 32;
/// The registers of a thread.
pub const REGISTERS: u64 = 255;
/// A thread's local memory.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// A module's `.const` variables.
pub const CONSTANT_BYTES: u64 = 64 << 10;
/// A kernel's parameters.
pub const PARAMETER_BYTES: u64 = 32764;
/// A kernel's parameters, without [`LARGE_PARAMETERS`].
pub const SMALL_PARAMETER_BYTES: u64 = 4352;
/// Where parameters may take more than [`SMALL_PARAMETER_BYTES`].
pub const LARGE_PARAMETERS: Availability = Availability::EVERYWHERE.since(8, 1);
/// A block's shared memory, on the target that has the most.
pub const SHARED_BYTES: u64 = {
    let mut most = 0;
    let mut at = 0;
    while at < Target::ALL.len() {
        let own = Target::ALL[at].max_shared_bytes() as u64;
        most = if own > most { own } else { most };
        at += 1;
    }
    most
};

/// The bytes that variables of these sizes and alignments take. ptxas lays them out in the order
/// of their declarations, each at the next multiple of its alignment.
pub fn laid_out(variables: impl IntoIterator<Item = (u64, u32)>) -> u64 {
    variables.into_iter().fold(0, |end: u64, (size, align)| {
        end.checked_next_multiple_of(align.into()).unwrap_or(end).saturating_add(size)
    })
}
