//! Events.

use std::time::Duration;

use sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;

use super::graph::Branch;
use crate::engine::{Clock, Work};
use crate::prelude::*;

/// As a flag of a record or a wait in a capture, it makes a node of that call.
const EXTERNAL: u32 = sys::CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL as u32;

pub(crate) struct Event {
    pub context: Handle,
    is_timed: bool,
    mark: Mark,
}

/// What an event last recorded.
enum Mark {
    Nothing,
    Work(Clock, Duration),
    Captured(Branch),
}

impl Event {
    pub fn clock(&self) -> &Clock {
        match &self.mark {
            Mark::Work(clock, _) => clock,
            Mark::Nothing | Mark::Captured(_) => Clock::START,
        }
    }
}

impl Driver {
    /// Has an event stand for the work of `context` that `clock` covers.
    pub fn stamp(&mut self, event: Handle, context: Handle, clock: Clock) -> Outcome {
        let time = self.gpus[self.contexts.get(context)?.gpu].time;
        self.events.get_mut(event).map(|event| event.mark = Mark::Work(clock, time))
    }

    pub fn record(&mut self, event: Handle, stream: Handle, flags: u32) -> Outcome {
        let own = self.stream(stream)?;
        let context = own.context;
        let branch = own.branch.clone().filter(|_| flags & EXTERNAL == 0);
        let recorded = self.events.get_mut(event)?;
        require(recorded.context == context, CUDA_ERROR_INVALID_HANDLE)?;
        match branch {
            Some(branch) => recorded.mark = Mark::Captured(branch),
            None => self.submit(stream, Work::Record(event))?,
        }
        Ok(())
    }

    fn follow(&mut self, stream: Handle, event: Handle, flags: u32) -> Outcome {
        let stream = self.resolve(stream)?;
        let is_captured = self.streams.get(stream)?.branch.is_some();
        let awaited = self.events.get(event)?;
        match &awaited.mark {
            _ if flags & EXTERNAL != 0 => self.submit(stream, Work::Wait(event)),
            Mark::Captured(branch) if self.captures.get(branch.capture).is_ok() => {
                self.join_capture(stream, branch.clone())
            }
            _ if !is_captured => self.submit(stream, Work::Wait(event)),
            _ if self.ledger.is_retired(awaited.clock()) => Ok(()),
            _ => self.spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
        }
    }

    fn wait_for_event(&mut self, event: Handle) -> Outcome {
        let event = self.events.get(event)?;
        require(!matches!(event.mark, Mark::Captured(_)), CUDA_ERROR_CAPTURED_EVENT)?;
        self.wait(event.context, &event.clock().clone())
    }

    fn time_of(&mut self, handle: Handle) -> Outcome<f64> {
        self.wait_for_event(handle)?;
        match *self.events.get(handle)? {
            Event { is_timed: true, mark: Mark::Work(_, time), .. } => Ok(time.as_secs_f64()),
            _ => Err(CUDA_ERROR_INVALID_HANDLE.into()),
        }
    }
}

export! {
    fn cuEventCreate(driver, event: Out<Handle>, flags: u32) {
        let is_timed = flags & CU_EVENT_DISABLE_TIMING as u32 == 0;
        let context = driver.current()?;
        event.set(driver.events.add(Event { context, is_timed, mark: Mark::Nothing }))
    }

    fn cuEventDestroy + _v2(driver, event: Handle) {
        driver.events.remove(event).map(drop)
    }

    fn cuEventRecord + _ptsz(driver, event: Handle, stream: Handle) {
        driver.record(event, stream, 0)
    }

    fn cuEventRecordWithFlags + _ptsz(driver, event: Handle, stream: Handle, flags: u32) {
        driver.record(event, stream, flags)
    }

    fn cuStreamWaitEvent + _ptsz(driver, stream: Handle, event: Handle, flags: u32) {
        driver.follow(stream, event, flags)
    }

    fn cuEventSynchronize(driver, event: Handle) {
        driver.wait_for_event(event)
    }

    // All work has ended, and a program that is told so may rely on it.
    fn cuEventQuery(driver, event: Handle) {
        driver.wait_for_event(event)
    }

    fn cuEventElapsedTime + _v2(driver, milliseconds: Out<f32>, start: Handle, end: Handle) {
        milliseconds.set(((driver.time_of(end)? - driver.time_of(start)?) * 1e3) as f32)
    }
}
