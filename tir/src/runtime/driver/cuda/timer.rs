//! Times work by the GPU's own clock.

use std::time::Duration;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult};

use super::tensor_map::function;
use super::{Doing, Gpu};
use crate::runtime::Result;

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

pub(super) fn time(gpu: &Gpu, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
    // cudarc for CUDA 13 would call a later version of this, and panic on a driver before 12.8.
    // SAFETY: this is the type that the driver's header gives the function.
    let elapsed_time: ElapsedTime = unsafe { function(gpu, "cuEventElapsedTime") }?;
    let mark = || {
        gpu.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).doing("recording an event")
    };
    let start = mark()?;
    work()?;
    let end = mark()?;
    gpu.stream.synchronize().doing("waiting for a stream")?;
    let mut milliseconds = 0.0;
    // SAFETY: both events are live, and the pointer is to a live float.
    let status = unsafe { elapsed_time(&raw mut milliseconds, start.cu_event(), end.cu_event()) };
    status.result().doing("cuEventElapsedTime")?;
    Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
}
