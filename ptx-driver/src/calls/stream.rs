//! Streams, and what orders one after another.

use std::ops::RangeInclusive;

use sys::CUstream_flags::CU_STREAM_NON_BLOCKING;

use super::graph::Branch;
use crate::engine::{Position, Site, Work};
use crate::prelude::*;

/// From the greatest to the least. None changes what runs first.
pub(crate) const PRIORITIES: RangeInclusive<i32> = -5..=0;

/// These always name the legacy default stream, and the calling thread's own.
const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StreamKind {
    /// It waits for every blocking stream of its context, and they wait for it.
    Legacy,
    PerThread,
    Blocking,
    NonBlocking,
}

pub(crate) struct Stream {
    pub context: Handle,
    pub kind: StreamKind,
    priority: i32,
    pub position: Position,
    /// Where its work goes during a capture.
    pub branch: Option<Branch>,
}

impl Stream {
    pub fn new(context: Handle, kind: StreamKind) -> Self {
        Self { context, kind, priority: 0, position: Position::default(), branch: None }
    }

    fn name(&self, Handle(number): Handle) -> String {
        match self.kind {
            StreamKind::Legacy => "on the legacy default stream".to_owned(),
            StreamKind::PerThread => format!("on a thread's default stream, {number:#x}"),
            StreamKind::Blocking => format!("on stream {number:#x}"),
            StreamKind::NonBlocking => format!("on the non-blocking stream {number:#x}"),
        }
    }
}

impl Driver {
    /// The stream that a caller's handle names, in a context that can take more work.
    pub fn resolve(&mut self, stream: Handle) -> Outcome<Handle> {
        if stream > PER_THREAD {
            self.contexts.get(self.streams.get(stream)?.context)?.require_sound()?;
            return Ok(stream);
        }
        let current = self.current()?;
        let context = self.contexts.get_mut(current)?;
        if stream == LEGACY || stream == Handle::NULL && !self.caller.is_per_thread {
            return Ok(context.legacy_stream);
        }
        let fresh = || self.streams.add(Stream::new(current, StreamKind::PerThread));
        Ok(*context.thread_streams.entry(self.caller.thread).or_insert_with(fresh))
    }

    pub fn stream(&mut self, stream: Handle) -> Outcome<&mut Stream> {
        let stream = self.resolve(stream)?;
        self.streams.get_mut(stream)
    }

    /// The ordinal of a stream's GPU.
    pub fn gpu_of(&mut self, stream: Handle) -> Outcome<usize> {
        let context = self.stream(stream)?.context;
        Ok(self.contexts.get(context)?.gpu)
    }

    /// What the next work on a resolved stream comes after.
    fn next_position(&mut self, handle: Handle) -> Outcome<Position> {
        let stream = self.streams.get(handle)?;
        let owner = stream.context;
        let context = self.contexts.get(owner)?;
        let mut position = stream.position.clone();
        match stream.kind {
            StreamKind::Legacy => {
                position.clock.join(&context.blocking_work);
                self.forbid_implicit_capture(owner)?;
            }
            StreamKind::PerThread | StreamKind::Blocking => {
                position.clock.join(&self.streams.get(context.legacy_stream)?.position.clock);
            }
            StreamKind::NonBlocking => {}
        }
        Ok(position)
    }

    /// Runs work on a stream, or adds it to the stream's capture.
    pub fn submit(&mut self, stream: Handle, work: Work) -> Outcome {
        let handle = self.resolve(stream)?;
        let stream = self.streams.get(handle)?;
        if stream.branch.is_some() {
            return self.capture(handle, work);
        }
        let site = Site { context: stream.context, name: stream.name(handle) };
        let mut position = self.next_position(handle)?;
        let outcome = self.run(&work, &site, &mut position);
        let stream = self.streams.get_mut(handle)?;
        let context = self.contexts.get_mut(site.context)?;
        context.all_work.join(&position.clock);
        if stream.kind != StreamKind::NonBlocking {
            context.blocking_work.join(&position.clock);
        }
        stream.position = position;
        outcome
    }

    pub fn wait_for_stream(&mut self, stream: Handle) -> Outcome {
        let handle = self.resolve(stream)?;
        self.forbid_in_capture(handle)?;
        let position = self.next_position(handle)?;
        self.wait(self.streams.get(handle)?.context, &position.clock)
    }

    fn create_stream(&mut self, result: Out<Handle>, flags: u32, priority: i32) -> Outcome {
        let kind = choose!(flags, sys::CUstream_flags {
            CU_STREAM_DEFAULT => StreamKind::Blocking,
            CU_STREAM_NON_BLOCKING => StreamKind::NonBlocking,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        });
        let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
        let stream = Stream { priority, ..Stream::new(self.current()?, kind) };
        result.set(self.streams.add(stream))
    }

    fn call_back(
        &mut self,
        stream: Handle,
        function: Option<HostFunction>,
        data: usize,
    ) -> Outcome {
        let function = function.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        if self.stream(stream)?.branch.is_some() {
            return self.submit(stream, Work::Call((function, data)));
        }
        self.submit(stream, Work::Nothing)?;
        let Stream { context, position, .. } = self.stream(stream)?;
        let context = *context;
        let clock = position.clock.clone();
        if self.contexts.get(context)?.fault.is_none() {
            // The function can tell the rest of the program that the work before it has ended.
            self.ledger.retire(&clock);
            // SAFETY: the program gave the function with this argument, to be called so.
            self.callback = Some(Box::new(move || unsafe { function(data) }));
        }
        Ok(())
    }
}

pub(crate) type HostFunction = unsafe extern "C" fn(usize);
type StreamCallback = unsafe extern "C" fn(Handle, CUresult, usize);

export! {
    fn cuStreamCreate(driver, stream: Out<Handle>, flags: u32) {
        driver.create_stream(stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(driver, stream: Out<Handle>, flags: u32, priority: i32) {
        driver.create_stream(stream, flags, priority)
    }

    fn cuStreamDestroy + _v2(driver, stream: Handle) {
        let kind = driver.streams.get(stream)?.kind;
        require(
            matches!(kind, StreamKind::Blocking | StreamKind::NonBlocking),
            CUDA_ERROR_INVALID_HANDLE,
        )?;
        driver.streams.remove(stream).map(drop)
    }

    fn cuStreamSynchronize + _ptsz(driver, stream: Handle) {
        driver.wait_for_stream(stream)
    }

    // All work has ended, and a program that is told so may rely on it.
    fn cuStreamQuery + _ptsz(driver, stream: Handle) {
        driver.wait_for_stream(stream)
    }

    fn cuStreamGetFlags + _ptsz(driver, stream: Handle, flags: Out<u32>) {
        let is_non_blocking = driver.stream(stream)?.kind == StreamKind::NonBlocking;
        flags.set(if is_non_blocking { CU_STREAM_NON_BLOCKING as u32 } else { 0 })
    }

    fn cuStreamGetPriority + _ptsz(driver, stream: Handle, priority: Out<i32>) {
        priority.set(driver.stream(stream)?.priority)
    }

    fn cuStreamGetId + _ptsz(driver, stream: Handle, id: Out<u64>) {
        id.set(driver.resolve(stream)?.0 as u64)
    }

    fn cuStreamGetDevice + _ptsz(driver, stream: Handle, device: Out<i32>) {
        device.set(driver.gpu_of(stream)? as i32)
    }

    fn cuStreamGetCtx + _ptsz(driver, stream: Handle, context: Out<Handle>) {
        context.set(driver.stream(stream)?.context)
    }

    fn cuStreamGetCtx_v2 + _ptsz(driver, stream: Handle, context: Out<Handle>, green: Out<Handle>) {
        context.offer(driver.stream(stream)?.context);
        green.offer(Handle::NULL);
        Ok(())
    }

    // The second version adds a last argument, which says how to wait.
    fn cuLaunchHostFunc + _ptsz + _v2 + _v2_ptsz(
        driver,
        stream: Handle,
        function: Option<HostFunction>,
        data: usize,
    ) {
        driver.call_back(stream, function, data)
    }

    fn cuStreamAddCallback + _ptsz(
        driver,
        stream: Handle,
        callback: Option<StreamCallback>,
        data: usize,
        flags: u32,
    ) {
        let callback = callback.filter(|_| flags == 0).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let own = driver.resolve(stream)?;
        driver.forbid_in_capture(own)?;
        // Unlike a host function, it is called after a fault too, and is told of it.
        let status =
            driver.wait_for_stream(own).map_or_else(|failure| failure.code, |()| CUDA_SUCCESS);
        // SAFETY: the program gave the function with this argument, to be called so.
        driver.callback = Some(Box::new(move || unsafe { callback(stream, status, data) }));
        Ok(())
    }
}
