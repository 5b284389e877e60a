//! What can be watched, how it is written, and what it stands for in a launch.

mod watcher;

use std::ops::Range;
use std::str::FromStr;

pub(super) use watcher::Watcher;

use super::triple;
use crate::Error;
use crate::machine::{Geometry, WARP};
use crate::memory::{Heap, Pool, SharedLayout};

/// A thread or some memory, each of whose writes is printed with its value and its line.
///
/// It also parses from the text that `tir run --watch` takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    subject: Subject,
    is_required: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    Thread { block: [u32; 3], thread: [u32; 3] },
    Named(String, Range<u64>),
    Global(Range<u64>),
    Shared(Range<u64>),
}

impl Watch {
    fn of(subject: Subject) -> Self {
        Self { subject, is_required: false }
    }

    /// What one thread writes, to its registers and to memory.
    pub fn thread(block: [u32; 3], thread: [u32; 3]) -> Self {
        Self::of(Subject::Thread { block, thread })
    }

    /// Some bytes of the buffer or variable that faults call `name`. A shared variable is watched
    /// in every block.
    pub fn bytes(name: &str, bytes: Range<u64>) -> Self {
        Self::of(Subject::Named(name.to_owned(), bytes))
    }

    /// Some addresses of global memory.
    pub fn global(addresses: Range<u64>) -> Self {
        Self::of(Subject::Global(addresses))
    }

    /// Some addresses of shared memory, in every block.
    pub fn shared(addresses: Range<u64>) -> Self {
        Self::of(Subject::Shared(addresses))
    }

    /// Refuses a launch in which it names nothing. By default such a launch only says so.
    #[doc(hidden)]
    #[must_use]
    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }
}

/// Text that is not a [`Watch`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a watch; write `thread:BLOCK/THREAD`, `NAME`, `NAME+BYTE`, `global:ADDRESS` or \
     `shared:ADDRESS`, where an index may be `X,Y,Z` and a byte or an address `START..END`"
)]
pub struct InvalidWatch(String);

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

fn range(text: &str) -> Option<Range<u64>> {
    let range = match text.split_once("..") {
        Some((start, end)) => number(start)?..number(end)?,
        None => number(text)?..number(text)?.checked_add(1)?,
    };
    (!range.is_empty()).then_some(range)
}

/// It may be in parentheses, as faults print it.
fn index(text: &str) -> Option<[u32; 3]> {
    let text = text.trim();
    let text = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    let mut index = [0; 3];
    for (axis, part) in text.split(',').enumerate() {
        *index.get_mut(axis)? = part.trim().parse().ok()?;
    }
    Some(index)
}

fn parse(text: &str) -> Option<Watch> {
    Some(match text.split_once(':') {
        Some(("thread", indices)) => {
            let (block, thread) = indices.split_once('/').unwrap_or(("0", indices));
            Watch::thread(index(block)?, index(thread)?)
        }
        Some(("global", addresses)) => Watch::global(range(addresses)?),
        Some(("shared", addresses)) => Watch::shared(range(addresses)?),
        Some(_) => return None,
        // An address needs its state space.
        None if text.is_empty() || text.starts_with("0x") => return None,
        None => match text.split_once('+') {
            Some((name, bytes)) => Watch::bytes(name, range(bytes)?),
            None => Watch::bytes(text, 0..u64::MAX),
        },
    })
}

impl FromStr for Watch {
    type Err = InvalidWatch;

    fn from_str(text: &str) -> Result<Self, InvalidWatch> {
        parse(text).ok_or_else(|| InvalidWatch(text.to_owned()))
    }
}

/// A watch, in the terms of one launch.
#[derive(Clone)]
pub(super) enum Watched {
    Thread { cluster: u32, warp: u16, lane: usize },
    Global(Range<u64>),
    Shared(Range<u64>),
}

fn thread(block: [u32; 3], thread: [u32; 3], geometry: &Geometry) -> Result<Watched, String> {
    for (what, index, extent) in
        [("block", block, geometry.grid), ("thread", thread, geometry.block)]
    {
        if (0..3).any(|axis| index[axis] >= extent[axis]) {
            return Err(format!("there is no {what} {} among {}", triple(index), triple(extent)));
        }
    }
    let linear = |index: [u32; 3], extent: [u32; 3]| {
        (0..3).rfold(0, |linear, axis| linear * extent[axis] + index[axis] % extent[axis])
    };
    let thread = linear(thread, geometry.block);
    let warp = linear(block, geometry.cluster) * geometry.warps_per_block() + thread / WARP as u32;
    let cluster = geometry.cluster_of(block);
    Ok(Watched::Thread { cluster, warp: warp as u16, lane: thread as usize % WARP })
}

/// A kernel's parameter may have given its name to several buffers by now, so all are watched.
fn named(
    name: &str,
    bytes: &Range<u64>,
    (heap, shared): (&Heap, &SharedLayout),
) -> Result<Vec<Watched>, String> {
    type Kind = fn(Range<u64>) -> Watched;
    let buffers = heap.named().map(|buffer| (buffer, Watched::Global as Kind));
    let variables = shared.named().map(|variable| (variable, Watched::Shared as Kind));
    let mut names = Vec::new();
    let mut watched = Vec::new();
    let mut size = None;
    for ((own_name, addresses), kind) in buffers.chain(variables) {
        names.push(format!("`{own_name}`"));
        if own_name == name {
            let [start, end] = [bytes.start, bytes.end]
                .map(|byte| addresses.start.saturating_add(byte).min(addresses.end));
            watched.extend((start < end).then(|| kind(start..end)));
            size = Some(addresses.end - addresses.start);
        }
    }
    match size {
        _ if !watched.is_empty() => Ok(watched),
        Some(size) => Err(format!("`{name}` has {size} bytes, and none at {}", bytes.start)),
        None => Err(format!("nothing is called `{name}`; the names are [{}]", names.join(", "))),
    }
}

/// What the watches stand for, and a line about each that stands for nothing.
pub(super) fn resolve(
    watches: &[Watch],
    geometry: &Geometry,
    memory @ (heap, shared): (&Heap, &SharedLayout),
) -> Result<(Vec<Watched>, String), Error> {
    let mut all = Vec::new();
    let mut idle = String::new();
    let is_allocated = |address| heap.find(address, 1).is_some() || Pool::spans(address);
    let is_shared = |addresses: &Range<u64>| {
        shared.named().any(|(_, own)| own.start < addresses.end && addresses.start < own.end)
    };
    for watch in watches {
        let watched = match &watch.subject {
            Subject::Thread { block, thread: own } => {
                thread(*block, *own, geometry).map(|watched| vec![watched])
            }
            Subject::Named(name, bytes) => named(name, bytes, memory),
            Subject::Global(addresses) if !is_allocated(addresses.start) => {
                Err(format!("no buffer is at global address {:#x}", addresses.start))
            }
            Subject::Shared(addresses) if !is_shared(addresses) => {
                Err(format!("no variable is at shared address {:#x}", addresses.start))
            }
            Subject::Global(addresses) => Ok(vec![Watched::Global(addresses.clone())]),
            Subject::Shared(addresses) => Ok(vec![Watched::Shared(addresses.clone())]),
        };
        match watched {
            Ok(watched) => all.extend(watched),
            Err(why) if watch.is_required => {
                return Err(Error::Launch(format!("cannot watch: {why}")));
            }
            Err(why) => idle += &format!("watch: in this launch, {why}\n"),
        }
    }
    Ok((all, idle))
}
