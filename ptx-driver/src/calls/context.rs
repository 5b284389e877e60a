//! Contexts, and each thread's stack of them.

use std::collections::{HashMap, HashSet};

use ptx_sim::limits;
use sys::CUlimit;

use super::stream::{PRIORITIES, Stream, StreamKind};
use crate::engine::Clock;
use crate::prelude::*;

/// The version of the API that contexts have had since CUDA 3.2.
const API_VERSION: u32 = 3020;

#[derive(Default)]
pub(crate) struct Thread {
    /// The last is current.
    stack: Vec<Handle>,
    pub capture_mode: u32,
}

#[derive(Default)]
pub(crate) struct Context {
    pub gpu: usize,
    /// Unlike the handle of a primary context, it is new after a reset.
    id: Handle,
    flags: u32,
    cache_config: u32,
    /// Those that the program has set. They change nothing in the simulator.
    limits: HashMap<u32, u64>,
    peers: HashSet<Handle>,
    pub legacy_stream: Handle,
    /// The default stream of each thread that has used its own.
    pub thread_streams: HashMap<Handle, Handle>,
    /// Covers all work on its blocking streams, the legacy one among them.
    pub blocking_work: Clock,
    /// Covers all its work.
    pub all_work: Clock,
    /// What the next wait gives, since some work has faulted.
    pub fault: Option<CUresult>,
    /// Whether a wait has given it. From then on, so does every call that needs the context.
    pub has_failed: bool,
    /// Whether it has had its one warning of a race with a copy from pageable memory.
    pub is_warned: bool,
}

impl Context {
    pub fn require_sound(&self) -> Outcome {
        self.fault.filter(|_| self.has_failed).map_or(Ok(()), |code| Err(code.into()))
    }

    fn limit(&self, limit: u32) -> Outcome<u64> {
        let usual = choose!(limit, CUlimit {
            CU_LIMIT_STACK_SIZE => limits::STACK_BYTES,
            CU_LIMIT_PRINTF_FIFO_SIZE => limits::OUTPUT_BYTES,
            CU_LIMIT_MALLOC_HEAP_SIZE => limits::HEAP_BYTES,
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY | CU_LIMIT_PERSISTING_L2_CACHE_SIZE => 0,
            _ => return Err(CUDA_ERROR_UNSUPPORTED_LIMIT.into()),
        });
        Ok(self.limits.get(&limit).copied().unwrap_or(usual))
    }
}

impl Driver {
    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.caller.thread).or_default()
    }

    /// The current context, even if it has failed.
    fn top(&mut self) -> Outcome<Handle> {
        let handle = *self.thread().stack.last().ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        self.contexts.get(handle).map_err(|_| CUDA_ERROR_CONTEXT_IS_DESTROYED)?;
        Ok(handle)
    }

    /// The current context, which can take more work.
    pub fn current(&mut self) -> Outcome<Handle> {
        let handle = self.top()?;
        self.contexts.get(handle)?.require_sound().map(|()| handle)
    }

    /// The context that a call names, where null is the current one.
    pub fn given_context(&mut self, handle: Handle) -> Outcome<Handle> {
        if handle == Handle::NULL {
            return self.top();
        }
        self.contexts.get(handle).map_err(|_| CUDA_ERROR_INVALID_CONTEXT)?;
        Ok(handle)
    }

    pub fn context(&mut self, handle: Handle) -> Outcome<&mut Context> {
        let handle = self.given_context(handle)?;
        self.contexts.get_mut(handle)
    }

    /// Waits for all the work of a context.
    pub fn wait_for_context(&mut self, handle: Handle) -> Outcome {
        let all = self.contexts.get(handle)?.all_work.clone();
        self.wait(handle, &all)
    }

    fn open_context(&mut self, handle: Handle, gpu: usize, flags: u32) {
        let legacy_stream = self.streams.add(Stream::new(handle, StreamKind::Legacy));
        let context =
            Context { gpu, id: Handle::fresh(), flags, legacy_stream, ..Context::default() };
        self.contexts.0.insert(handle, context);
    }

    fn create_context(&mut self, result: Out<Handle>, flags: u32, device: i32) -> Outcome {
        let gpu = self.ordinal(device)?;
        let handle = Handle::fresh();
        result.set(handle)?;
        self.open_context(handle, gpu, flags);
        self.thread().stack.push(handle);
        Ok(())
    }

    /// Destroys it with all that it owns, and so with its fault.
    fn close_context(&mut self, handle: Handle) -> Outcome {
        let context = self.contexts.remove(handle)?;
        self.ledger.retire(&context.all_work);
        self.streams.0.retain(|_, stream| stream.context != handle);
        self.events.0.retain(|_, event| event.context != handle);
        for module in self.modules.matching(|module| module.context == Some(handle)) {
            self.unload(module)?;
        }
        self.memory.owned_by(handle).into_iter().try_for_each(|address| self.free(address))
    }

    fn synchronize_context(&mut self, handle: Handle) -> Outcome {
        let handle = self.given_context(handle)?;
        for stream in self.streams.matching(|stream| stream.context == handle) {
            self.forbid_in_capture(stream)?;
        }
        self.wait_for_context(handle)
    }
}

export! {
    fn cuDevicePrimaryCtxRetain(driver, context: Out<Handle>, device: i32) {
        let gpu = driver.gpu(device)?;
        let handle = gpu.primary;
        let flags = gpu.primary_flags;
        context.set(handle)?;
        gpu.retains += 1;
        if gpu.retains == 1 {
            driver.open_context(handle, device as usize, flags);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease + _v2(driver, device: i32) {
        let gpu = driver.gpu(device)?;
        gpu.retains = gpu.retains.checked_sub(1).ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        let handle = gpu.primary;
        if gpu.retains == 0 { driver.close_context(handle) } else { Ok(()) }
    }

    fn cuDevicePrimaryCtxReset + _v2(driver, device: i32) {
        let &mut super::device::Gpu { primary, primary_flags, retains, .. } = driver.gpu(device)?;
        if retains > 0 {
            driver.close_context(primary)?;
            driver.open_context(primary, device as usize, primary_flags);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxSetFlags + _v2(driver, device: i32, flags: u32) {
        let gpu = driver.gpu(device)?;
        gpu.primary_flags = flags;
        let handle = gpu.primary;
        driver.contexts.get_mut(handle).into_iter().for_each(|context| context.flags = flags);
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(driver, device: i32, flags: Out<u32>, is_active: Out<i32>) {
        let gpu = driver.gpu(device)?;
        flags.set(gpu.primary_flags)?;
        is_active.set((gpu.retains > 0).into())
    }

    fn cuCtxCreate_v2(driver, context: Out<Handle>, flags: u32, device: i32) {
        driver.create_context(context, flags, device)
    }

    fn cuCtxCreate_v3(
        driver,
        context: Out<Handle>,
        _affinities: usize,
        _count: i32,
        flags: u32,
        device: i32,
    ) {
        driver.create_context(context, flags, device)
    }

    fn cuCtxCreate_v4(driver, context: Out<Handle>, _parameters: usize, flags: u32, device: i32) {
        driver.create_context(context, flags, device)
    }

    fn cuCtxDestroy + _v2(driver, context: Handle) {
        let is_primary = driver.gpus.iter().any(|gpu| gpu.primary == context);
        require(!is_primary && driver.contexts.get(context).is_ok(), CUDA_ERROR_INVALID_CONTEXT)?;
        driver.thread().stack.pop_if(|top| *top == context);
        driver.close_context(context)
    }

    fn cuCtxGetCurrent(driver, context: Out<Handle>) {
        context.set(driver.thread().stack.last().copied().unwrap_or(Handle::NULL))
    }

    fn cuCtxSetCurrent(driver, context: Handle) {
        let given = (context != Handle::NULL).then(|| driver.given_context(context)).transpose()?;
        let stack = &mut driver.thread().stack;
        stack.pop();
        stack.extend(given);
        Ok(())
    }

    fn cuCtxPushCurrent + _v2(driver, context: Handle) {
        driver.contexts.get(context).map_err(|_| CUDA_ERROR_INVALID_CONTEXT)?;
        driver.thread().stack.push(context);
        Ok(())
    }

    fn cuCtxPopCurrent + _v2(driver, context: Out<Handle>) {
        context.offer(driver.thread().stack.pop().ok_or(CUDA_ERROR_INVALID_CONTEXT)?);
        Ok(())
    }

    fn cuCtxSynchronize(driver) {
        driver.synchronize_context(Handle::NULL)
    }

    fn cuCtxSynchronize_v2(driver, context: Handle) {
        driver.synchronize_context(context)
    }

    fn cuCtxGetDevice(driver, device: Out<i32>) {
        device.set(driver.context(Handle::NULL)?.gpu as i32)
    }

    fn cuCtxGetDevice_v2(driver, device: Out<i32>, context: Handle) {
        device.set(driver.context(context)?.gpu as i32)
    }

    fn cuCtxGetId(driver, context: Handle, id: Out<u64>) {
        id.set(driver.context(context)?.id.0 as u64)
    }

    fn cuCtxGetApiVersion(driver, context: Handle, version: Out<u32>) {
        driver.context(context)?;
        version.set(API_VERSION)
    }

    fn cuCtxGetFlags(driver, flags: Out<u32>) {
        flags.set(driver.context(Handle::NULL)?.flags)
    }

    fn cuCtxSetFlags(driver, flags: u32) {
        driver.context(Handle::NULL).map(|context| context.flags = flags)
    }

    fn cuCtxGetCacheConfig(driver, config: Out<u32>) {
        config.set(driver.context(Handle::NULL)?.cache_config)
    }

    fn cuCtxSetCacheConfig(driver, config: u32) {
        driver.context(Handle::NULL).map(|context| context.cache_config = config)
    }

    fn cuCtxGetLimit(driver, value: Out<u64>, limit: u32) {
        value.set(driver.context(Handle::NULL)?.limit(limit)?)
    }

    fn cuCtxSetLimit(driver, limit: u32, value: u64) {
        let context = driver.context(Handle::NULL)?;
        context.limit(limit)?;
        context.limits.insert(limit, value);
        Ok(())
    }

    fn cuCtxGetStreamPriorityRange(driver, least: Out<i32>, greatest: Out<i32>) {
        driver.context(Handle::NULL)?;
        least.offer(*PRIORITIES.end());
        greatest.offer(*PRIORITIES.start());
        Ok(())
    }

    fn cuCtxEnablePeerAccess(driver, peer: Handle, flags: u32) {
        let gpu = driver.context(peer)?.gpu;
        let own = driver.context(Handle::NULL)?;
        require(flags == 0, CUDA_ERROR_INVALID_VALUE)?;
        require(own.gpu != gpu, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED)?;
        require(own.peers.insert(peer), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
    }

    fn cuCtxDisablePeerAccess(driver, peer: Handle) {
        require(
            driver.context(Handle::NULL)?.peers.remove(&peer),
            CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
        )
    }
}
