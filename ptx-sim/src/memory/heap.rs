//! A device's allocations.
//!
//! Each has a slot of the address space to itself. An address thus names its allocation without a
//! search, and an overrun by any 32-bit index lands in no other.

use std::collections::VecDeque;

use super::undefined::UndefinedPages;

const SLOT_SHIFT: u32 = 36;
/// Where in its slot an allocation starts.
const START: u64 = 1 << (SLOT_SHIFT - 1);
/// A `.const` address is a slot and an offset too, but fits in 32 bits.
const CONSTANT_SHIFT: u32 = 17;
/// How many freed slots stay unused, so that a stale address faults.
const QUARANTINE: usize = 1024;

pub(crate) struct Allocation {
    pub(crate) bytes: Vec<u8>,
    /// What faults call it.
    pub(crate) name: Option<String>,
    pub(crate) is_constant: bool,
    pub(crate) undefined: UndefinedPages,
}

#[derive(Default)]
pub(crate) struct Heap {
    /// From slot 1 on; slot 0 holds the windows of the other state spaces.
    slots: Vec<Option<Allocation>>,
    freed: VecDeque<usize>,
    /// The bytes of all allocations.
    pub(crate) used: u64,
}

impl Heap {
    /// Returns the allocation's address.
    pub(crate) fn insert(&mut self, allocation: Allocation) -> u64 {
        self.used += allocation.bytes.len() as u64;
        let reused = if self.freed.len() > QUARANTINE { self.freed.pop_front() } else { None };
        let slot = reused.unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(allocation);
        Self::start_of(slot)
    }

    /// The address of the allocation in `slot`.
    pub(super) fn start_of(slot: usize) -> u64 {
        (slot as u64 + 1) << SLOT_SHIFT | START
    }

    /// Frees the allocation that starts at `address`, if there is one.
    pub(crate) fn remove(&mut self, address: u64) -> Option<Allocation> {
        let (slot, 0) = Self::split(address) else { return None };
        let allocation = self.slots.get_mut(slot)?.take()?;
        self.used -= allocation.bytes.len() as u64;
        self.freed.push_back(slot);
        Some(allocation)
    }

    /// The slot of `address`, and its distance from the start of the allocation there.
    #[inline]
    pub(crate) fn split(address: u64) -> (usize, i64) {
        let slot = ((address >> SLOT_SHIFT) as usize).wrapping_sub(1);
        (slot, (address % (1 << SLOT_SHIFT)) as i64 - START as i64)
    }

    #[inline]
    pub(crate) fn slot(&self, slot: usize) -> Option<&Allocation> {
        self.slots.get(slot)?.as_ref()
    }

    pub(crate) fn slot_mut(&mut self, slot: usize) -> Option<&mut Allocation> {
        self.slots.get_mut(slot)?.as_mut()
    }

    /// The slot, allocation and offset of `length` bytes at `address`, if they are all in one.
    #[inline]
    pub(crate) fn find(&self, address: u64, length: usize) -> Option<(usize, &Allocation, usize)> {
        let (slot, offset) = Self::split(address);
        let allocation = self.slot(slot)?;
        let offset = usize::try_from(offset).ok()?;
        (offset.checked_add(length)? <= allocation.bytes.len())
            .then_some((slot, allocation, offset))
    }

    /// Copies `length` bytes in place, with their undefined bits. Each end is a slot and an offset
    /// that [`Self::find`] gave.
    pub(crate) fn copy(&mut self, to: (usize, usize), from: (usize, usize), length: usize) {
        let bytes = from.1..from.1 + length;
        let undefined = self.slot(from.0).map(|source| source.undefined.extract(bytes.clone()));
        if let Some((target, undefined)) = self.slot_mut(to.0).zip(undefined) {
            target.undefined.replace(to.1..to.1 + length, &undefined);
        }
        if let Ok([Some(target), Some(source)]) = self.slots.get_disjoint_mut([to.0, from.0]) {
            target.bytes[to.1..][..length].copy_from_slice(&source.bytes[bytes]);
        } else if let Some(both) = self.slot_mut(to.0) {
            both.bytes.copy_within(bytes, to.1);
        }
    }

    /// Each allocation that has a name, with its addresses.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&str, std::ops::Range<u64>)> {
        (1_u64..).zip(&self.slots).filter_map(|(slot, allocation)| {
            let Allocation { bytes, name, .. } = allocation.as_ref()?;
            let start = slot << SLOT_SHIFT | START;
            Some((name.as_deref()?, start..start + bytes.len() as u64))
        })
    }

    /// Says where `address` is, relative to the nearest allocation.
    pub(crate) fn describe(&self, address: u64) -> String {
        let (slot, offset) = Self::split(address);
        match self.slots.get(slot) {
            Some(Some(Allocation { bytes, name: Some(name), .. })) => {
                format!("byte {offset} of `{name}`, which has {} bytes", bytes.len())
            }
            Some(Some(Allocation { bytes, .. })) => {
                let start = address.wrapping_add_signed(-offset);
                format!("byte {offset} of the {}-byte buffer at {start:#x}", bytes.len())
            }
            Some(None) => format!("global address {address:#x}, in a buffer that was freed"),
            None => format!("global address {address:#x}, which is in no buffer"),
        }
    }

    pub(crate) fn constant_to_generic(address: u64) -> u64 {
        let offset = address % (1 << CONSTANT_SHIFT);
        (address >> CONSTANT_SHIFT) << SLOT_SHIFT | START | offset
    }

    pub(crate) fn generic_to_constant(address: u64) -> u64 {
        (address >> SLOT_SHIFT) << CONSTANT_SHIFT | (address % (1 << CONSTANT_SHIFT))
    }
}
