//! How many blocks of a kernel fit at once.

use ptx_sim::limits::MULTIPROCESSORS;
use ptx_table::WARP_THREADS;

use super::code::Function;
use super::launch::GivenConfig;
use crate::prelude::*;

/// Gives the dynamic shared memory for a block of so many threads.
type SharedBytes = Option<unsafe extern "C" fn(i32) -> u64>;

impl Function {
    /// The blocks of a launch that one multiprocessor holds.
    fn resident_in(&self, config: ptx_sim::LaunchConfig) -> u32 {
        let threads = config.block.into_iter().fold(1, u32::saturating_mul);
        self.resident_blocks(threads, config.dynamic_shared_bytes.into())
    }

    /// The largest block that fills a multiprocessor best, and how many of them that holds.
    fn best_block(&self, callback: SharedBytes, shared_bytes: u64, limit: u32) -> (u32, u32) {
        let most = if limit == 0 { self.max_threads() } else { limit.min(self.max_threads()) };
        let sizes = (WARP_THREADS..most).step_by(WARP_THREADS as usize).chain([most]);
        let choices = sizes.map(|threads| {
            // SAFETY: the program gave the function, to be called so.
            let bytes = callback.map_or(shared_bytes, |it| unsafe { it(threads.cast_signed()) });
            (threads, self.resident_blocks(threads, bytes))
        });
        let fitting = choices.filter(|&(_, blocks)| blocks > 0);
        fitting.max_by_key(|(threads, blocks)| threads * blocks).unwrap_or_default()
    }
}

// The forms `WithFlags` add a last argument, which is about caches.
export! {
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor + WithFlags(
        driver,
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        shared_bytes: u64,
    ) {
        require(threads > 0, CUDA_ERROR_INVALID_VALUE)?;
        blocks
            .set(driver.function(function)?.resident_blocks(threads.cast_unsigned(), shared_bytes))
    }

    fn cuOccupancyMaxPotentialBlockSize + WithFlags(
        driver,
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle,
        callback: SharedBytes,
        shared_bytes: u64,
        limit: u32,
    ) {
        let (threads, blocks) =
            driver.function(function)?.best_block(callback, shared_bytes, limit);
        grid.set(blocks * MULTIPROCESSORS)?;
        block.set(threads)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        driver,
        bytes: Out<u64>,
        function: Handle,
        blocks: u32,
        threads: u32,
    ) {
        let function = driver.function(function)?;
        let mut sizes = (0..=u64::from(function.max_dynamic_bytes)).rev();
        let most = sizes.find(|&size| function.resident_blocks(threads, size) >= blocks);
        bytes.set(most.ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    fn cuOccupancyMaxActiveClusters(
        driver,
        clusters: Out<u32>,
        function: Handle,
        given: In<GivenConfig>,
    ) {
        let config = given.get()?.read()?.config;
        let function = driver.function(function)?;
        let cluster = config.cluster.or(function.required_cluster()).unwrap_or([1; 3]);
        let blocks = cluster.into_iter().fold(1, u32::saturating_mul);
        require(
            (1..=function.max_cluster_blocks()).contains(&blocks),
            CUDA_ERROR_INVALID_CLUSTER_SIZE,
        )?;
        clusters.set(function.resident_in(config) * MULTIPROCESSORS / blocks)
    }

    fn cuOccupancyMaxPotentialClusterSize(
        driver,
        blocks: Out<u32>,
        function: Handle,
        given: In<GivenConfig>,
    ) {
        let config = given.get()?.read()?.config;
        let function = driver.function(function)?;
        let required =
            function.required_cluster().map(|it| it.into_iter().fold(1, u32::saturating_mul));
        let most = required.unwrap_or(function.max_cluster_blocks());
        blocks.set(if function.resident_in(config) > 0 { most } else { 0 })
    }
}
