//! Where a kernel's shared variables lie.

use std::ops::Range;

/// Variables start at multiples of this, so that one table says which of them a byte is in.
const GRAIN: usize = 16;

/// In a variable's name, this says that what is written before one barrier of the whole block may
/// be read only until the next. Compilers add to both ends of a name.
const EXCHANGE_MARK: &str = "_for_one_barrier";

/// The shared memory of each block of a launch.
#[derive(Clone, Default)]
pub(crate) struct SharedLayout {
    variables: Vec<(String, Range<usize>)>,
    /// For each grain, where the variable that it belongs to ends; 0 between variables.
    ends: Vec<u32>,
    exchanges: Vec<Range<usize>>,
}

impl SharedLayout {
    /// What hardware keeps for the system's use, so that no variable is at a null address.
    pub(crate) const RESERVED: Range<usize> = GRAIN..1024;

    /// Opens the reserved bytes, which cooperative groups use. No variable may be placed yet.
    pub(crate) fn reserve(&mut self) {
        self.insert("the reserved region", Self::RESERVED);
    }

    /// Places a variable after a gap, in which an overrun of the one before faults.
    pub(crate) fn push(&mut self, name: &str, size: usize, alignment: usize) -> u32 {
        // Descriptors have 18 bits for an address, so the gaps must not add up to much.
        let gap = if self.variables.len() < 64 { 128 } else { 0 };
        let free = if self.variables.is_empty() { Self::RESERVED.end } else { self.size() + gap };
        let start = free.next_multiple_of(alignment.max(GRAIN));
        self.insert(name, start..start + size);
        start as u32
    }

    fn insert(&mut self, name: &str, bytes: Range<usize>) {
        self.ends.resize(bytes.start / GRAIN, 0);
        self.ends.resize(bytes.end.div_ceil(GRAIN), bytes.end as u32);
        self.exchanges.extend(name.contains(EXCHANGE_MARK).then(|| bytes.clone()));
        self.variables.push((name.to_owned(), bytes));
    }

    /// The variables that last for one barrier.
    pub(crate) fn exchanges(&self) -> impl Iterator<Item = Range<usize>> {
        self.exchanges.iter().cloned()
    }

    /// Each variable's name and addresses.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        let variables = self.variables.iter();
        variables.map(|(name, bytes)| (name.as_str(), bytes.start as u64..bytes.end as u64))
    }

    pub(crate) fn size(&self) -> usize {
        self.ends.len() * GRAIN
    }

    /// Whether `bytes` are in one variable. Compilers widen a load to an aligned vector and use
    /// only part of it, so a read may go on to the end of the grain.
    #[inline]
    pub(super) fn holds(&self, bytes: Range<usize>, is_write: bool) -> bool {
        let end = self.ends.get(bytes.start / GRAIN).map_or(0, |end| *end as usize);
        bytes.start < end && bytes.end <= if is_write { end } else { end.next_multiple_of(GRAIN) }
    }

    /// Says where `offset` is, relative to the nearest variable.
    pub(super) fn describe(&self, offset: u64) -> String {
        let offset = offset as i64;
        let distance =
            |bytes: &Range<usize>| (bytes.start as i64 - offset).max(offset + 1 - bytes.end as i64);
        match self.variables.iter().min_by_key(|(_, bytes)| distance(bytes)) {
            Some((name, bytes)) => {
                let byte = offset - bytes.start as i64;
                let size = bytes.len();
                format!("byte {byte} of `{name}`, which has {size} bytes")
            }
            None => "the kernel has no shared memory".to_owned(),
        }
    }
}
