//! Memsets. One without `Async` runs on the default stream, and the host does not wait for it.

use super::copy::Direction;
use crate::engine::{End, Fill, Shape, Work};
use crate::prelude::*;

/// `CUDA_MEMSET_NODE_PARAMS`, which can say what any memset does.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Memset {
    to: u64,
    pitch: u64,
    value: u32,
    element_bytes: u32,
    /// In elements.
    width: u64,
    height: u64,
}

const _: () = assert!(size_of::<Memset>() == size_of::<sys::CUDA_MEMSET_NODE_PARAMS>());

impl Memset {
    fn rows<T: Into<u32>>(to: u64, pitch: u64, value: T, width: u64, height: u64) -> Self {
        let element_bytes = size_of::<T>() as u32;
        Self { to, pitch, value: value.into(), element_bytes, width, height }
    }

    fn row<T: Into<u32>>(to: u64, value: T, count: u64) -> Self {
        Self::rows(to, 0, value, count, 1)
    }
}

impl Driver {
    pub fn fill(&self, memset: Memset) -> Outcome<Work> {
        let Memset { to, pitch, value, element_bytes, width, height } = memset;
        require([1, 2, 4].contains(&element_bytes), CUDA_ERROR_INVALID_VALUE)?;
        let size = u64::from(element_bytes);
        let shape = Shape { width: width.saturating_mul(size), height, depth: 1 };
        if shape.is_empty() {
            return Ok(Work::Nothing);
        }
        if to % size != 0 || height > 1 && pitch % size != 0 {
            let why = format!("its rows must be aligned to their elements of {size} bytes");
            return Err(CUDA_ERROR_INVALID_VALUE.because(why));
        }
        let to = self.area(Direction::Device, to, shape, [pitch, 0])?;
        Ok(Work::Fill(Fill { to, shape, pattern: value.to_le_bytes()[..size as usize].to_vec() }))
    }

    fn set_on(&mut self, stream: Handle, memset: Memset) -> Outcome {
        self.submit(stream, self.fill(memset)?)
    }

    /// The host waits only if the memory is its own.
    fn set_now(&mut self, memset: Memset) -> Outcome {
        let work = self.fill(memset)?;
        let waits = matches!(&work, Work::Fill(it) if matches!(it.to.start, End::Shared { .. }));
        self.submit(Handle::NULL, work)?;
        if waits { self.wait_for_stream(Handle::NULL) } else { Ok(()) }
    }
}

/// The four memsets for elements of one type.
macro_rules! memsets {
    ($ty:ty: $row:ident $row_async:ident $rows:ident $rows_async:ident) => {
        export! {
            fn $row + _ptds(driver, to: u64, value: $ty, count: u64) {
                driver.set_now(Memset::row(to, value, count))
            }

            fn $row_async + _ptsz(driver, to: u64, value: $ty, count: u64, stream: Handle) {
                driver.set_on(stream, Memset::row(to, value, count))
            }

            fn $rows + _ptds(driver, to: u64, pitch: u64, value: $ty, width: u64, height: u64) {
                driver.set_now(Memset::rows(to, pitch, value, width, height))
            }

            fn $rows_async + _ptsz(
                driver, to: u64, pitch: u64, value: $ty, width: u64, height: u64, stream: Handle,
            ) {
                driver.set_on(stream, Memset::rows(to, pitch, value, width, height))
            }
        }
    };
}

memsets!(u8: cuMemsetD8_v2 cuMemsetD8Async cuMemsetD2D8_v2 cuMemsetD2D8Async);
memsets!(u16: cuMemsetD16_v2 cuMemsetD16Async cuMemsetD2D16_v2 cuMemsetD2D16Async);
memsets!(u32: cuMemsetD32_v2 cuMemsetD32Async cuMemsetD2D32_v2 cuMemsetD2D32Async);
