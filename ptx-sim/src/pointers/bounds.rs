//! The origins of a launch, and the bytes that a pointer from each may reach.

use std::ops::Range;

use ptx_program::{Linkage, Variable, VariableId};
use ptx_table::Space;
use rustc_hash::FxHashMap;

use super::provenance::OriginId;
use crate::memory::{Heap, Location, Region, window};

/// Says that a kernel's parameter points into a part of a buffer, which accesses through it must
/// not leave; see [`Device::launch_with_slices`](crate::Device::launch_with_slices).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slice {
    /// The parameter's index.
    pub parameter: usize,
    /// What faults call the slice.
    pub name: String,
    /// The addresses of its bytes.
    pub addresses: Range<u64>,
}

impl Slice {
    /// The slice at `addresses`, for the parameter of this index.
    pub fn new(parameter: usize, name: impl Into<String>, addresses: Range<u64>) -> Self {
        Self { parameter, name: name.into(), addresses }
    }
}

/// The bytes of dynamic shared memory that a symbol stands for, if it is `NAME_bytes_START_to_END`.
pub(crate) fn part_named_by(variable: &Variable) -> Option<Range<u32>> {
    let Variable { space: Space::Shared, linkage: Linkage::Extern, size: 0, name, .. } = variable
    else {
        return None;
    };
    let (start, end) = name.rsplit_once("_bytes_")?.1.split_once("_to_")?;
    Some(start.parse().ok()?..end.parse().ok()?)
}

/// A slice, at global addresses; or an array, at offsets in a block's shared memory.
pub(super) struct Part {
    name: String,
    pub(super) bytes: Range<u64>,
}

impl Part {
    #[inline]
    pub(super) fn holds(&self, start: u64, length: u64) -> bool {
        self.bytes.start <= start && start.saturating_add(length) <= self.bytes.end
    }
}

/// What an access through one origin may reach.
pub(super) struct Bounds {
    pub(super) is_shared: bool,
    /// Never empty. An access must be wholly in one.
    pub(super) parts: Vec<Part>,
}

impl Bounds {
    /// The bits of an address that parts are measured in, whatever its window and rank.
    pub(super) fn mask(&self) -> u64 {
        if self.is_shared { (1 << window::RANK_SHIFT) - 1 } else { u64::MAX }
    }

    pub(super) fn holds(&self, at: Location, length: u64) -> bool {
        self.parts.iter().any(|part| part.holds(at.offset, length))
    }

    /// The nearest part, if an access is in none. One that is in another buffer or state space
    /// altogether is no overrun, and is left to that memory's own checks.
    pub(super) fn left_by(&self, at: Location, length: u64) -> Option<&Part> {
        if self.holds(at, length) {
            return None;
        }
        let is_near = |part: &&Part| match at.region {
            Region::Shared(_) => self.is_shared,
            Region::Global => {
                !self.is_shared && Heap::split(part.bytes.start).0 == Heap::split(at.offset).0
            }
            Region::Tensor(_) | Region::Local | Region::Parameters => false,
        };
        let distance = |part: &&Part| {
            part.bytes.start.abs_diff(at.offset).min(part.bytes.end.abs_diff(at.offset))
        };
        self.parts.iter().filter(is_near).min_by_key(distance)
    }

    /// Says where `at` is, relative to one of its parts.
    pub(super) fn describe(&self, part: &Part, at: Location) -> String {
        let Part { name, bytes } = part;
        let byte = at.offset.wrapping_sub(bytes.start).cast_signed();
        let size = bytes.end.saturating_sub(bytes.start);
        if self.is_shared {
            return format!("{at} (byte {byte} of the array `{name}`, which has {size} bytes)");
        }
        let [start, end] = [bytes.start, bytes.end].map(|address| Heap::split(address).1);
        format!(
            "byte {byte} of the slice `{name}`, which has {size} bytes \
             (bytes {start}..{end} of its buffer)"
        )
    }
}

/// The parameters and symbols that have bounds.
#[derive(Default)]
pub(crate) struct Origins {
    ids: FxHashMap<VariableId, OriginId>,
    bounds: Vec<Bounds>,
}

impl Origins {
    pub(crate) fn add_slice(&mut self, parameter: VariableId, slice: &Slice) {
        let part = Part { name: slice.name.clone(), bytes: slice.addresses.clone() };
        self.add(parameter, false, part);
    }

    /// `bytes` are offsets in a block's shared memory.
    pub(crate) fn add_array(&mut self, symbol: VariableId, name: &str, bytes: Range<u64>) {
        self.add(symbol, true, Part { name: name.to_owned(), bytes });
    }

    fn add(&mut self, variable: VariableId, is_shared: bool, part: Part) {
        let id = *self.ids.entry(variable).or_insert_with(|| {
            self.bounds.push(Bounds { is_shared, parts: Vec::new() });
            OriginId(self.bounds.len() as u32 - 1)
        });
        self.bounds[id.0 as usize].parts.push(part);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    pub(super) fn id(&self, variable: VariableId) -> Option<OriginId> {
        self.ids.get(&variable).copied()
    }

    pub(super) fn bounds(&self, id: OriginId) -> &Bounds {
        &self.bounds[id.0 as usize]
    }
}
