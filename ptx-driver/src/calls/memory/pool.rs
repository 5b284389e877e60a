//! Memory that is allocated and freed in the order of a stream. A pool keeps nothing back.

use sys::CUmemPool_attribute as Attribute;

use super::{Kind, Lease, is_on_device};
use crate::engine::Work;
use crate::prelude::*;

pub(crate) struct Pool {
    gpu: usize,
    release_threshold: u64,
    /// The most bytes that have been in use.
    high_mark: u64,
}

impl Pool {
    pub fn new(gpu: usize) -> Self {
        Self { gpu, release_threshold: 0, high_mark: 0 }
    }
}

impl Driver {
    fn used_of(&self, pool: Handle) -> u64 {
        let own = self.memory.allocations.values().filter(|it| it.kind == Kind::Pooled(pool));
        own.map(|allocation| allocation.size).sum()
    }

    /// Memory that is idle until a [`Work::Allocate`] of it runs.
    fn reserve(&mut self, context: Handle, pool: Handle, size: u64) -> Outcome<Lease> {
        let start = self.allocate(context, size, Kind::Pooled(pool))?;
        self.memory.idle.insert(start);
        Ok(self.memory.allocations[&start].lease.clone())
    }

    pub fn allocate_for_graph(&mut self, size: u64) -> Outcome<Lease> {
        let context = self.current()?;
        let pool = self.gpus[self.contexts.get(context)?.gpu].default_pool;
        self.reserve(context, pool, size)
    }

    fn allocate_from(
        &mut self,
        pool: Handle,
        result: Out<u64>,
        size: u64,
        stream: Handle,
    ) -> Outcome {
        let context = self.stream(stream)?.context;
        self.pools.get(pool)?;
        if size == 0 {
            return result.set(0);
        }
        let lease = self.reserve(context, pool, size)?;
        let used = self.used_of(pool);
        let pool = self.pools.get_mut(pool)?;
        pool.high_mark = pool.high_mark.max(used);
        result.set(*lease)?;
        self.submit(stream, Work::Allocate(lease))
    }
}

export! {
    fn cuMemAllocAsync + _ptsz(driver, address: Out<u64>, bytes: u64, stream: Handle) {
        let gpu = driver.gpu_of(stream)?;
        driver.allocate_from(driver.gpus[gpu].pool, address, bytes, stream)
    }

    fn cuMemAllocFromPoolAsync + _ptsz(
        driver,
        address: Out<u64>,
        bytes: u64,
        pool: Handle,
        stream: Handle,
    ) {
        driver.allocate_from(pool, address, bytes, stream)
    }

    fn cuMemFreeAsync + _ptsz(driver, address: u64, stream: Handle) {
        driver.resolve(stream)?;
        if address == 0 {
            return Ok(());
        }
        let (_, allocation) = driver.to_free(address, is_on_device)?;
        driver.submit(stream, Work::Free(allocation.lease.clone()))?;
        driver.reclaim()
    }

    fn cuDeviceGetDefaultMemPool(driver, pool: Out<Handle>, device: i32) {
        pool.set(driver.gpu(device)?.default_pool)
    }

    fn cuDeviceGetMemPool(driver, pool: Out<Handle>, device: i32) {
        pool.set(driver.gpu(device)?.pool)
    }

    fn cuDeviceSetMemPool(driver, device: i32, pool: Handle) {
        require(driver.pools.get(pool)?.gpu == driver.ordinal(device)?, CUDA_ERROR_INVALID_VALUE)?;
        driver.gpu(device).map(|gpu| gpu.pool = pool)
    }

    // The properties start with the kind of memory, the kinds of handle, and the location.
    fn cuMemPoolCreate(driver, pool: Out<Handle>, properties: In<[i32; 4]>) {
        let [_, _, location, device] = properties.get()?;
        if location != sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32 {
            return Err(CUDA_ERROR_NOT_SUPPORTED.because("a pool must be of a GPU's memory"));
        }
        let gpu = driver.ordinal(device)?;
        pool.set(driver.pools.add(Pool::new(gpu)))
    }

    fn cuMemPoolDestroy(driver, pool: Handle) {
        let gpu = &mut driver.gpus[driver.pools.get(pool)?.gpu];
        require(pool != gpu.default_pool, CUDA_ERROR_INVALID_VALUE)?;
        if gpu.pool == pool {
            gpu.pool = gpu.default_pool;
        }
        driver.pools.remove(pool).map(drop)
    }

    fn cuMemPoolTrimTo(driver, pool: Handle, _bytes: u64) {
        driver.pools.get(pool).map(drop)
    }

    fn cuMemPoolGetAttribute(driver, handle: Handle, attribute: u32, value: Out<c_void>) {
        let pool = driver.pools.get(handle)?;
        choose!(attribute, Attribute {
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => value.cast().set(pool.release_threshold),
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
                | CU_MEMPOOL_ATTR_USED_MEM_CURRENT => value.cast().set(driver.used_of(handle)),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH
                | CU_MEMPOOL_ATTR_USED_MEM_HIGH => value.cast().set(pool.high_mark),
            CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES
                | CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC
                | CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => value.cast().set(0_i32),
            _ => Err(CUDA_ERROR_INVALID_VALUE.into()),
        })
    }

    fn cuMemPoolSetAttribute(driver, pool: Handle, attribute: u32, value: In<c_void>) {
        let pool = driver.pools.get_mut(pool)?;
        choose!(attribute, Attribute {
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.release_threshold = value.cast().get()?,
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH | CU_MEMPOOL_ATTR_USED_MEM_HIGH => pool.high_mark = 0,
            CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES
                | CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC
                | CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {},
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        });
        Ok(())
    }
}
