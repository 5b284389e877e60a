//! The time of a call on the GPU.

use std::time::{Duration, Instant};

use tir::runtime::Device;

use crate::examples::Result;

#[derive(Clone, Copy)]
pub struct Timer<'a> {
    pub gpu: &'a Device,
    /// Whether to time only one call.
    pub quick: bool,
}

impl Timer<'_> {
    /// The median seconds of one call, from batches that are long enough to hide the wait at their end.
    pub fn time(self, call: impl Fn() -> Result<()>) -> Result<f64> {
        let batch = |calls: u32| -> Result<f64> {
            let start = Instant::now();
            (0..calls).try_for_each(|_| call())?;
            self.gpu.synchronize()?;
            Ok(start.elapsed().as_secs_f64() / f64::from(calls))
        };
        let first = batch(1)?;
        if self.quick {
            return Ok(first);
        }
        let calls = (Duration::from_millis(50).as_secs_f64() / batch(1)?).clamp(3.0, 1000.0) as u32;
        let mut times = (0..5).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2])
    }
}
