//! The GPUs that are played, and their attributes.

use std::time::Duration;

use ptx_sim::limits::{MEMORY_BYTES, MULTIPROCESSORS};
use ptx_table::{Target, WARP_THREADS, limits};
use sys::CUdevice_attribute as Attribute;

use crate::prelude::*;

/// What a block may have without opting in, static and dynamic together.
pub(crate) const DEFAULT_SHARED_BYTES: u32 = Target::MAX_STATIC_SHARED_BYTES;
/// The rows of a pitched allocation are a multiple of this apart.
pub(crate) const PITCH_ALIGNMENT: u32 = 512;
/// Newer than cudarc's enum: what a block may have if it gives up the L1 cache.
const MAX_OVERSIZED_SHARED_MEMORY_PER_BLOCK: u32 = 150;
/// Attributes are numbered from 1, and no release has come near this.
const ATTRIBUTES: u32 = 256;

pub(crate) struct Gpu {
    /// A plain target.
    pub target: Target,
    /// Its primary context, which exists while that is retained.
    pub primary: Handle,
    pub primary_flags: u32,
    pub retains: usize,
    pub default_pool: Handle,
    pub pool: Handle,
    /// The time that events read.
    pub time: Duration,
}

impl Gpu {
    pub fn new(target: Target, pool: Handle) -> Self {
        let plain =
            Target::ALL.iter().find(|it| it.number() == target.number() && !it.is_specific());
        Self {
            target: plain.copied().unwrap_or(target),
            primary: Handle::fresh(),
            primary_flags: 0,
            retains: 0,
            default_pool: pool,
            pool,
            time: Duration::ZERO,
        }
    }

    pub fn has_clusters(&self) -> bool {
        limits::CLUSTERS.targets().contains(self.target)
    }

    fn attribute(&self, attribute: u32, ordinal: usize) -> Option<u32> {
        let target = self.target;
        Some(choose!(attribute, Attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => target.number() / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => target.number() % 10,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => MULTIPROCESSORS,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP_THREADS,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => Target::MAX_BLOCK_THREADS,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => Target::MAX_BLOCK[0],
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => Target::MAX_BLOCK[1],
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => Target::MAX_BLOCK[2],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => limits::GRID[0],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => limits::GRID[1],
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => limits::GRID[2],
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => target.resident_warps() * WARP_THREADS,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => target.resident_blocks(),
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
                | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR
                => limits::MULTIPROCESSOR_REGISTERS as u32,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => DEFAULT_SHARED_BYTES,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => target.max_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => target.multiprocessor_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK => target.reserved_shared_bytes(),
            CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => limits::CONSTANT_BYTES as u32,
            CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH
                | CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED => self.has_clusters().into(),
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => ordinal as u32,
            CU_DEVICE_ATTRIBUTE_MAX_PITCH => i32::MAX as u32,
            CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT
                | CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => PITCH_ALIGNMENT,
            CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
                | CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
                | CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
                | CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT
                | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
                | CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
                | CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
                | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
                | CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
                | CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
                | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
                | CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,
            // The simulator has no such things. These are round numbers, as programs divide by them.
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE | CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => 1_000_000,
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => 4096,
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => 1 << 20,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 2,
            _ => match attribute {
                MAX_OVERSIZED_SHARED_MEMORY_PER_BLOCK => target.max_shared_bytes(),
                // The rest are features that it lacks, and their sizes.
                1..ATTRIBUTES => 0,
                _ => return None,
            },
        }))
    }
}

impl Driver {
    pub fn ordinal(&self, device: i32) -> Outcome<usize> {
        let ordinal = usize::try_from(device).ok().filter(|&it| it < self.gpus.len());
        Ok(ordinal.ok_or(CUDA_ERROR_INVALID_DEVICE)?)
    }

    pub fn gpu(&mut self, device: i32) -> Outcome<&mut Gpu> {
        let ordinal = self.ordinal(device)?;
        Ok(&mut self.gpus[ordinal])
    }
}

fn room(bytes: i32) -> usize {
    bytes.try_into().unwrap_or(0)
}

export! {
    fn cuDeviceGetCount(driver, count: Out<i32>) {
        count.set(driver.gpus.len() as i32)
    }

    fn cuDeviceGet(driver, device: Out<i32>, ordinal: i32) {
        device.set(driver.ordinal(ordinal)? as i32)
    }

    fn cuDeviceGetName(driver, name: Out<u8>, length: i32, device: i32) {
        driver.ordinal(device)?;
        name.set_text("tir simulator", room(length)).map(drop)
    }

    fn cuDeviceGetUuid + _v2(driver, uuid: Out<[u8; 16]>, device: i32) {
        let ordinal = driver.ordinal(device)? as u128;
        uuid.set((u128::from_be_bytes(*b"tir simulator\0\0\0") + ordinal).to_be_bytes())
    }

    fn cuDeviceGetPCIBusId(driver, id: Out<u8>, length: i32, device: i32) {
        id.set_text(&format!("0000:{:02x}:00.0", driver.ordinal(device)?), room(length)).map(drop)
    }

    fn cuDeviceTotalMem_v2(driver, bytes: Out<u64>, device: i32) {
        driver.ordinal(device)?;
        bytes.set(MEMORY_BYTES)
    }

    fn cuDeviceGetAttribute(driver, value: Out<u32>, attribute: u32, device: i32) {
        let ordinal = driver.ordinal(device)?;
        value.set(
            driver.gpus[ordinal].attribute(attribute, ordinal).ok_or(CUDA_ERROR_INVALID_VALUE)?,
        )
    }

    fn cuDeviceComputeCapability(driver, major: Out<u32>, minor: Out<u32>, device: i32) {
        let number = driver.gpu(device)?.target.number();
        major.set(number / 10)?;
        minor.set(number % 10)
    }

    fn cuDeviceCanAccessPeer(driver, can: Out<i32>, device: i32, peer: i32) {
        can.set((driver.ordinal(device)? != driver.ordinal(peer)?).into())
    }

    // With no profiler attached, these do nothing on a GPU either.
    fn cuProfilerStart(driver) {
        driver.current().map(drop)
    }

    fn cuProfilerStop(driver) {
        driver.current().map(drop)
    }
}
