//! State spaces, and checked access to them.

mod arena;
mod atomics;
mod conflict;
mod guesses;
mod headroom;
mod heap;
mod holes;
mod layout;
mod location;
mod marks;
mod overlay;
mod pool;
mod port;
mod predecessor;
mod raced_loads;
mod simple;
mod undefined;

pub(crate) use arena::Arena;
pub(crate) use atomics::{Atomics, Reduction, number};
pub(crate) use conflict::name;
pub(crate) use headroom::Headroom;
pub(crate) use heap::{Allocation, Heap};
pub(crate) use holes::{Hole, Holes};
pub(crate) use layout::SharedLayout;
pub(crate) use location::{Location, Region, window};
pub(crate) use overlay::Overlay;
pub(crate) use pool::Pool;
pub(crate) use port::Port;
pub use predecessor::Accessed;
pub(crate) use predecessor::Footprint;
pub(crate) use raced_loads::RacedLoads;
pub(crate) use undefined::LaunchRecord;

use std::ops::Range;

use crate::race::PAGE;

/// Splits `length` bytes at `offset` by page: its number, the bytes in it, and their index in the
/// whole.
#[inline(always)]
fn pages(offset: usize, length: usize) -> impl Iterator<Item = (usize, Range<usize>, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = done;
        let start = (offset + done) % PAGE;
        let end = PAGE.min(start + length - done);
        done += end - start;
        (at < length).then_some(((offset + at) / PAGE, start..end, at))
    })
}

/// Copies `new` over `old`, and says whether they differed.
#[inline(always)]
fn replace(old: &mut [u8], new: &[u8]) -> bool {
    let differs = old != new;
    old.copy_from_slice(new);
    differs
}
