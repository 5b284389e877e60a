//! How a multiprocessor shares its registers among warps.

/// The threads in a warp.
pub const WARP_THREADS: u32 = 32;
/// A thread's registers are allocated this many at a time.
pub const REGISTER_GRAIN: u32 = 8;

/// The register file has this many parts, and each warp lives in one.
const PARTITIONS: u64 = 4;
const PARTITION_REGISTERS: u64 = super::limits::MULTIPROCESSOR_REGISTERS / PARTITIONS;
const MOST_FOR_A_THREAD: u64 = 256;

/// The most registers that each thread can have if `blocks` blocks of `threads` threads are to fit
/// on one multiprocessor. ptxas works out the same from `.maxntid` and `.minnctapersm`.
pub fn registers_per_thread(threads: u32, blocks: u32) -> u32 {
    let warps = u64::from(threads.div_ceil(WARP_THREADS)) * u64::from(blocks);
    let threads_in_partition = warps.div_ceil(PARTITIONS).max(1) * u64::from(WARP_THREADS);
    let share = (PARTITION_REGISTERS / threads_in_partition).min(MOST_FOR_A_THREAD) as u32;
    share - share % REGISTER_GRAIN
}

/// How many warps fit on one multiprocessor if each thread has so many registers, and has any.
#[doc(hidden)]
pub fn warps_with_registers(registers: u32) -> Option<u32> {
    let each =
        u64::from(registers).next_multiple_of(REGISTER_GRAIN.into()) * u64::from(WARP_THREADS);
    Some((PARTITION_REGISTERS.checked_div(each)? * PARTITIONS) as u32)
}

/// The registers that ptxas starts each thread with, in a kernel that may have `limit` of them.
/// Each of `requests` is a `setmaxnreg` of the kernel: whether it increases, and to what count.
pub fn starting_registers(limit: u32, requests: &[(bool, u32)]) -> u32 {
    // Where some warp grows, a thread starts with no more than any warp asks for.
    let grows = requests.iter().any(|&(increases, _)| increases);
    let highest = requests.iter().map(|&(_, count)| count).max().filter(|_| grows);
    limit.min(highest.unwrap_or(limit))
}
