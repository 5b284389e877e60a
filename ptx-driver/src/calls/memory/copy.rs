//! Copies, and how long each keeps the host waiting.

use sys::CUmemorytype;

use crate::engine::{Area, End, Shape, Transfer, Work};
use crate::prelude::*;

/// Where a call says that a pointer points. The driver knows its own allocations whatever is said.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Device,
    /// To the host, or to either.
    Any,
}

use Direction::{Any, Device};

/// One side of a `CUDA_MEMCPY2D`, with a number for its enum.
#[derive(Clone, Copy)]
#[repr(C)]
struct Side2d {
    x: u64,
    y: u64,
    memory: Place,
    pitch: u64,
}

/// One side of a `CUDA_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Side3d {
    x: u64,
    y: u64,
    z: u64,
    level: u64,
    memory: Place,
    reserved: u64,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Place {
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Copy2d {
    sides: [Side2d; 2],
    width: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Copy3d {
    /// The source, and then the destination.
    sides: [Side3d; 2],
    width: u64,
    height: u64,
    depth: u64,
}

const _: () = assert!(size_of::<Copy2d>() == size_of::<sys::CUDA_MEMCPY2D>());
const _: () = assert!(size_of::<Copy3d>() == size_of::<sys::CUDA_MEMCPY3D>());

impl From<Copy2d> for Copy3d {
    fn from(Copy2d { sides, width, height }: Copy2d) -> Self {
        let deepen = |Side2d { x, y, memory, pitch }| Side3d {
            x,
            y,
            z: 0,
            level: 0,
            memory,
            reserved: 0,
            pitch,
            height: 0,
        };
        Self { sides: sides.map(deepen), width, height, depth: 1 }
    }
}

impl Driver {
    /// Where a box that is not empty lies, once it is known to be within one allocation.
    pub fn area(
        &self,
        said: Direction,
        pointer: u64,
        shape: Shape,
        pitches: [u64; 2],
    ) -> Outcome<Area> {
        let span = shape.span(pitches).filter(|&span| pointer.checked_add(span).is_some());
        let span = span.ok_or_else(|| CUDA_ERROR_INVALID_VALUE.because("the sizes overflow"))?;
        if shape.height > 1 && pitches[0] < shape.width {
            let why = format!("rows of {} bytes are only {} apart", shape.width, pitches[0]);
            return Err(CUDA_ERROR_INVALID_VALUE.because(why));
        }
        let outside = |address| {
            let why = format!("no room for {span} bytes at {}", self.machine.describe(address));
            Err(CUDA_ERROR_INVALID_VALUE.because(why))
        };
        let start = match self.memory.locate(pointer) {
            Some((start, it, offset)) if span > it.size - offset => return outside(start + offset),
            Some((start, it, offset)) => match it.on_host(start) {
                Some(host) => End::Shared { host: host + offset, device: start + offset },
                None => End::Device(pointer),
            },
            None if said == Device => return outside(pointer),
            None => End::Pageable(pointer),
        };
        Ok(Area { start, pitches })
    }

    fn side(&self, side: Side3d, shape: Shape) -> Outcome<Area> {
        let Side3d { x, y, z, memory, pitch, height, .. } = side;
        let (said, base) = choose!(memory.memory_type, CUmemorytype {
            CU_MEMORYTYPE_HOST => (Any, memory.host),
            CU_MEMORYTYPE_DEVICE => (Device, memory.device),
            CU_MEMORYTYPE_UNIFIED => (Any, memory.device),
            CU_MEMORYTYPE_ARRAY => return Err(CUDA_ERROR_NOT_SUPPORTED.because("there are no arrays")),
            _ => return Err(CUDA_ERROR_INVALID_VALUE.because("a side has no memory type")),
        });
        let pitches = [pitch, pitch.saturating_mul(height)];
        let offsets = [x, y.saturating_mul(pitches[0]), z.saturating_mul(pitches[1])];
        self.area(said, offsets.into_iter().fold(base, u64::saturating_add), shape, pitches)
    }

    pub fn box_copy(&self, copy: Copy3d) -> Outcome<Work> {
        let Copy3d { sides: [from, to], width, height, depth } = copy;
        let shape = Shape { width, height, depth };
        if shape.is_empty() {
            return Ok(Work::Nothing);
        }
        Ok(Work::Copy(Transfer { to: self.side(to, shape)?, from: self.side(from, shape)?, shape }))
    }

    fn row_copy(&self, to: (Direction, u64), from: (Direction, u64), bytes: u64) -> Outcome<Work> {
        let shape = Shape::row(bytes);
        if shape.is_empty() {
            return Ok(Work::Nothing);
        }
        let area = |(said, pointer)| self.area(said, pointer, shape, [0; 2]);
        Ok(Work::Copy(Transfer { to: area(to)?, from: area(from)?, shape }))
    }

    /// A call without `Async`. The host waits for less than that suggests.
    fn copy_now(&mut self, work: Work) -> Outcome {
        let Work::Copy(Transfer { to, from, .. }) = work else { return self.current().map(drop) };
        match (to.start, from.start) {
            (End::Device(_), End::Device(_)) => self.submit(Handle::NULL, work),
            (End::Device(_), End::Pageable(_)) => {
                self.wait_for_stream(Handle::NULL)?;
                self.submit(Handle::NULL, work)?;
                let clock = self.stream(Handle::NULL)?.position.clock.clone();
                self.ledger.excuse(&clock);
                Ok(())
            }
            _ => {
                self.submit(Handle::NULL, work)?;
                self.wait_for_stream(Handle::NULL)
            }
        }
    }

    /// A copy to pageable memory has ended when its call returns, even on a stream.
    fn copy_on(&mut self, stream: Handle, work: Work) -> Outcome {
        let is_to_pageable =
            matches!(&work, Work::Copy(it) if matches!(it.to.start, End::Pageable(_)));
        let waits = is_to_pageable && self.stream(stream)?.branch.is_none();
        self.submit(stream, work)?;
        if waits { self.wait_for_stream(stream) } else { Ok(()) }
    }
}

export! {
    fn cuMemcpy + _ptds(driver, to: u64, from: u64, bytes: u64) {
        driver.copy_now(driver.row_copy((Any, to), (Any, from), bytes)?)
    }

    fn cuMemcpyAsync + _ptsz(driver, to: u64, from: u64, bytes: u64, stream: Handle) {
        driver.copy_on(stream, driver.row_copy((Any, to), (Any, from), bytes)?)
    }

    fn cuMemcpyHtoD_v2 + _ptds(driver, to: u64, from: u64, bytes: u64) {
        driver.copy_now(driver.row_copy((Device, to), (Any, from), bytes)?)
    }

    fn cuMemcpyHtoDAsync_v2 + _ptsz(driver, to: u64, from: u64, bytes: u64, stream: Handle) {
        driver.copy_on(stream, driver.row_copy((Device, to), (Any, from), bytes)?)
    }

    fn cuMemcpyDtoH_v2 + _ptds(driver, to: u64, from: u64, bytes: u64) {
        driver.copy_now(driver.row_copy((Any, to), (Device, from), bytes)?)
    }

    fn cuMemcpyDtoHAsync_v2 + _ptsz(driver, to: u64, from: u64, bytes: u64, stream: Handle) {
        driver.copy_on(stream, driver.row_copy((Any, to), (Device, from), bytes)?)
    }

    fn cuMemcpyDtoD_v2 + _ptds(driver, to: u64, from: u64, bytes: u64) {
        driver.copy_now(driver.row_copy((Device, to), (Device, from), bytes)?)
    }

    fn cuMemcpyDtoDAsync_v2 + _ptsz(driver, to: u64, from: u64, bytes: u64, stream: Handle) {
        driver.copy_on(stream, driver.row_copy((Device, to), (Device, from), bytes)?)
    }

    fn cuMemcpyPeer + _ptds(
        driver,
        to: u64,
        to_context: Handle,
        from: u64,
        from_context: Handle,
        bytes: u64,
    ) {
        // It is ordered with all the work of both sides, before and after.
        let contexts = [driver.given_context(to_context)?, driver.given_context(from_context)?];
        contexts.into_iter().try_for_each(|context| driver.wait_for_context(context))?;
        driver.copy_now(driver.row_copy((Device, to), (Device, from), bytes)?)?;
        driver.wait_for_stream(Handle::NULL)
    }

    fn cuMemcpyPeerAsync + _ptsz(
        driver,
        to: u64,
        _to_context: Handle,
        from: u64,
        _from_context: Handle,
        bytes: u64,
        stream: Handle,
    ) {
        driver.copy_on(stream, driver.row_copy((Device, to), (Device, from), bytes)?)
    }

    fn cuMemcpy2D_v2 + _ptds(driver, copy: In<Copy2d>) {
        driver.copy_now(driver.box_copy(copy.get()?.into())?)
    }

    fn cuMemcpy2DUnaligned_v2 + _ptds(driver, copy: In<Copy2d>) {
        driver.copy_now(driver.box_copy(copy.get()?.into())?)
    }

    fn cuMemcpy2DAsync_v2 + _ptsz(driver, copy: In<Copy2d>, stream: Handle) {
        driver.copy_on(stream, driver.box_copy(copy.get()?.into())?)
    }

    fn cuMemcpy3D_v2 + _ptds(driver, copy: In<Copy3d>) {
        driver.copy_now(driver.box_copy(copy.get()?)?)
    }

    fn cuMemcpy3DAsync_v2 + _ptsz(driver, copy: In<Copy3d>, stream: Handle) {
        driver.copy_on(stream, driver.box_copy(copy.get()?)?)
    }
}
