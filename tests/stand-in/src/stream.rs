//! Streams and events. Nothing runs until it is waited for.

use std::collections::VecDeque;
use std::ffi::c_uint;
use std::io::Write;
use std::ptr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUevent, CUstream};

use crate::launch::Launch;
use crate::{BLOCK_TIME, Gpu, Outcome, require, settings};

#[derive(Clone)]
pub(crate) enum Work {
    Launch(Launch),
    Copy {
        from: u64,
        to: u64,
        bytes: usize,
    },
    Write(u64, Vec<u8>),
    Wait(Point),
    /// Notes the clock for an event.
    Stamp(Arc<OnceLock<Duration>>),
}

/// An event, which has a time only if it was made for timing and its stream has got that far.
pub(crate) struct Event {
    is_timed: bool,
    point: Option<Point>,
    time: Arc<OnceLock<Duration>>,
}

/// A stream, and how much work it had been given.
#[derive(Clone, Copy)]
pub(crate) struct Point(usize, usize);

#[derive(Default)]
pub(crate) struct Stream {
    done: usize,
    pending: VecDeque<Work>,
    destroyed: bool,
}

impl Gpu {
    fn stream(&mut self, stream: CUstream) -> Outcome<&mut Stream> {
        self.streams.entry(0).or_default();
        let found = self.streams.get_mut(&stream.addr()).filter(|stream| !stream.destroyed);
        found.ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    pub fn queue(&mut self, stream: CUstream, work: Work) -> Outcome {
        self.stream(stream).map(|stream| stream.pending.push_back(work))
    }

    fn end_of(&mut self, stream: CUstream) -> Outcome<Point> {
        self.stream(stream).map(|own| Point(stream.addr(), own.done + own.pending.len()))
    }

    fn reach(&mut self, Point(number, count): Point) -> Outcome {
        while let Some(stream) = self.streams.get_mut(&number).filter(|it| it.done < count)
            && let Some(work) = stream.pending.pop_front()
        {
            stream.done += 1;
            if let Err(reason) = self.run(work) {
                eprintln!("stand-in driver: {reason}");
                self.failed = true;
            }
        }
        require(!self.failed, CUDA_ERROR_LAUNCH_FAILED)
    }

    fn run(&mut self, work: Work) -> Result<(), Box<dyn std::error::Error>> {
        match work {
            Work::Launch(Launch { function, config, parameters }) => {
                let function = self.functions.0.get(&function).ok_or("the module was unloaded")?;
                settings::misbehave(function.kernel.name())?;
                if settings::idles(function.kernel.name()) {
                    return Ok(());
                }
                self.machine.launch_packed(&function.kernel, config, &parameters)?;
                self.clock += config.grid.iter().fold(BLOCK_TIME, |time, &blocks| time * blocks);
                std::io::stdout().write_all(self.machine.take_output().as_bytes())?;
            }
            Work::Copy { from, to, bytes } => self.machine.copy(to, from, bytes)?,
            Work::Write(to, bytes) => self.machine.write_bytes(to, &bytes)?,
            Work::Wait(point) => _ = self.reach(point),
            Work::Stamp(time) => _ = time.set(self.clock),
        }
        Ok(())
    }

    pub fn finish(&mut self, stream: CUstream) -> Outcome {
        self.end_of(stream).and_then(|end| self.reach(end))
    }

    /// The newest stream goes first, which is the order that a careless caller least expects.
    pub fn finish_all(&mut self) -> Outcome {
        let numbers: Vec<usize> = self.streams.keys().rev().copied().collect();
        numbers.into_iter().try_for_each(|number| self.reach(Point(number, usize::MAX)))
    }
}

export! {
    fn cuStreamCreate(state, stream: *mut CUstream, _flags: c_uint) {
        let streams = &mut state.gpu()?.streams;
        let number = 0x100 + streams.len();
        streams.insert(number, Stream::default());
        *stream = ptr::without_provenance_mut(number);
        Ok(())
    }

    fn cuStreamDestroy_v2(state, stream: CUstream) {
        state.gpu()?.stream(stream).map(|stream| stream.destroyed = true)
    }

    fn cuStreamSynchronize(state, stream: CUstream) {
        state.gpu()?.finish(stream)
    }

    fn cuStreamWaitEvent(state, stream: CUstream, event: CUevent, _flags: c_uint) {
        let gpu = state.gpu()?;
        let point = gpu.events.get(event)?.point;
        point.map_or(Ok(()), |point| gpu.queue(stream, Work::Wait(point)))
    }

    fn cuEventCreate(state, event: *mut CUevent, flags: c_uint) {
        let is_timed = flags & CU_EVENT_DISABLE_TIMING as c_uint == 0;
        *event = state.gpu()?.events.add(Event { is_timed, point: None, time: Arc::default() });
        Ok(())
    }

    fn cuEventRecord(state, event: CUevent, stream: CUstream) {
        let gpu = state.gpu()?;
        let time = Arc::new(OnceLock::new());
        gpu.queue(stream, Work::Stamp(time.clone()))?;
        let point = gpu.end_of(stream)?;
        let event = gpu.events.get(event)?;
        event.point = Some(point);
        event.time = time;
        Ok(())
    }

    fn cuEventElapsedTime(state, milliseconds: *mut f32, start: CUevent, end: CUevent) {
        let gpu = state.gpu()?;
        let mut time_of = |event| {
            let event = gpu.events.get(event)?;
            require(event.is_timed && event.point.is_some(), CUDA_ERROR_INVALID_HANDLE)?;
            event.time.get().map(Duration::as_secs_f64).ok_or(CUDA_ERROR_NOT_READY)
        };
        *milliseconds = ((time_of(end)? - time_of(start)?) * 1e3) as f32;
        Ok(())
    }

    fn cuEventDestroy_v2(state, event: CUevent) {
        state.gpu()?.events.remove(event).map(drop)
    }
}
