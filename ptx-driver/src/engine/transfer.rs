//! Runs copies and memsets, row by row.

use std::ops::Range;
use std::{ptr, slice};

use super::{Accesses, Clock, Site, Use};
use crate::calls::memory::is_mapped;
use crate::prelude::*;

/// Where some bytes start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Device(u64),
    /// Memory of the host's that kernels reach too, at the address `device`.
    Shared {
        host: u64,
        device: u64,
    },
    Pageable(u64),
}

/// A box of bytes.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl Shape {
    pub fn row(width: u64) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    pub fn is_empty(self) -> bool {
        [self.width, self.height, self.depth].contains(&0)
    }

    /// The bytes from its first to its last, if its rows and layers are so far apart.
    pub fn span(self, [row, layer]: [u64; 2]) -> Option<u64> {
        let rows = self.height.checked_sub(1)?.checked_mul(row)?;
        let layers = self.depth.checked_sub(1)?.checked_mul(layer)?;
        self.width.checked_add(rows)?.checked_add(layers)
    }
}

/// Where a box lies. It has been checked to be within one allocation.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub start: End,
    /// The distances between its rows, and between its layers.
    pub pitches: [u64; 2],
}

impl Area {
    /// Where each row starts.
    fn rows(self, shape: Shape) -> impl Iterator<Item = End> {
        let [row, layer] = self.pitches;
        let offsets =
            (0..shape.depth).flat_map(move |z| (0..shape.height).map(move |y| z * layer + y * row));
        offsets.map(move |offset| match self.start {
            End::Device(start) => End::Device(start + offset),
            End::Pageable(start) => End::Pageable(start + offset),
            End::Shared { host, device } => {
                End::Shared { host: host + offset, device: device + offset }
            }
        })
    }

    fn accesses(self, shape: Shape, how: Use) -> impl Iterator<Item = (Use, Range<u64>)> {
        self.rows(shape).filter_map(move |row| match row {
            End::Device(device) | End::Shared { device, .. } => {
                Some((how, device..device + shape.width))
            }
            End::Pageable(_) => None,
        })
    }

    /// A graph may be launched after the memory in it has been freed.
    fn require_live(self, shape: Shape) -> Outcome {
        let (End::Pageable(host) | End::Shared { host, .. }) = self.start else { return Ok(()) };
        match shape.span(self.pitches).is_some_and(|span| is_mapped(host, span)) {
            true => Ok(()),
            false => Err(CUDA_ERROR_INVALID_VALUE.because(format!(
                "the bytes from {host:#x} on are not all in a buffer, nor in the host's memory"
            ))),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Transfer {
    pub to: Area,
    pub from: Area,
    pub shape: Shape,
}

#[derive(Clone)]
pub(crate) struct Fill {
    pub to: Area,
    pub shape: Shape,
    /// The bytes of one element.
    pub pattern: Vec<u8>,
}

impl Driver {
    fn write_row(&mut self, to: End, bytes: &[u8]) -> Result<(), ptx_sim::Error> {
        match to {
            End::Device(to) => self.machine.write_bytes(to, bytes),
            End::Pageable(host) | End::Shared { host, .. } => {
                // SAFETY: the program has asked for these bytes of its own to be written.
                unsafe { ptr::copy(bytes.as_ptr(), host as *mut u8, bytes.len()) };
                Ok(())
            }
        }
    }

    fn copy_row(&mut self, to: End, from: End, length: usize) -> Result<(), ptx_sim::Error> {
        use End::{Device, Pageable, Shared};
        match (to, from) {
            (Device(to), Device(from)) => self.machine.copy(to, from, length),
            (Device(to), Pageable(host) | Shared { host, .. }) => {
                // SAFETY: the program has asked for these bytes of its own to be read.
                let bytes = unsafe { slice::from_raw_parts(host as *const u8, length) };
                self.machine.write_bytes(to, bytes)
            }
            (Pageable(to) | Shared { host: to, .. }, from) => {
                let source = match from {
                    Device(from) => self.machine.bytes(from, length)?.as_ptr(),
                    Pageable(host) | Shared { host, .. } => host as *const u8,
                };
                // SAFETY: the program has asked for these bytes of its own to be written, and the
                // source is the simulator's or the program's. The two may overlap.
                unsafe { ptr::copy(source, to as *mut u8, length) };
                Ok(())
            }
        }
    }

    pub(super) fn run_copy(&mut self, copy: &Transfer, site: &Site, clock: &mut Clock) -> Outcome {
        let &Transfer { to, from, shape } = copy;
        to.require_live(shape)?;
        from.require_live(shape)?;
        let side = |area: Area| if let End::Device(_) = area.start { "device" } else { "host" };
        let what = format!("a copy from {} to {}", side(from), side(to));
        let mut rows = to.rows(shape).zip(from.rows(shape));
        match rows.try_for_each(|(to, from)| self.copy_row(to, from, shape.width as usize)) {
            // The host may not read what a kernel left undefined.
            Err(ptx_sim::Error::Fault(fault)) => {
                let report = format!("{fault}\n  found by {what} {}", site.name);
                return self.raise(site, fault.kind, report);
            }
            outcome => outcome?,
        }
        let accesses = to.accesses(shape, Use::Write).chain(from.accesses(shape, Use::Read));
        self.account(&what, accesses.collect(), site, clock).map(drop)
    }

    pub(super) fn run_fill(&mut self, fill: &Fill, site: &Site, clock: &mut Clock) -> Outcome {
        /// A long row is written in parts, each of whole elements.
        const PART: u64 = 1 << 16;
        let &Fill { to, shape, ref pattern } = fill;
        to.require_live(shape)?;
        let bytes = pattern.repeat(shape.width.min(PART) as usize / pattern.len());
        let parts = Shape { width: PART, height: shape.width.div_ceil(PART), depth: 1 };
        for start in to.rows(shape) {
            for (index, part) in (0..).zip(Area { start, pitches: [PART, 0] }.rows(parts)) {
                let length = (shape.width - index * PART).min(PART);
                self.write_row(part, &bytes[..length as usize])?;
            }
        }
        let accesses: Accesses = to.accesses(shape, Use::Write).collect();
        self.account("a memset", accesses, site, clock).map(drop)
    }
}
