//! Plain accesses to memory that is [assumed](crate::machine::Assumptions) to be used simply.
//!
//! These need no clock, so they go round the [`Port`](super::Port). Each says whether it was done.
//! Whatever is unusual is left to the port, which then reports it.

use super::overlay::Found;
use super::{Arena, Location, Region};
use crate::machine::{Warp, World};

impl<'a> Warp<'a> {
    /// The place of `length` bytes at `address`, if they are in a simple buffer that is all defined.
    #[inline(always)]
    pub(crate) fn simple_buffer(&mut self, address: u64, length: usize) -> Option<Found<'a>> {
        let found @ (slot, allocation, _) = self.launch.heap.find(address, length)?;
        let World { global, headroom, assumptions, .. } = &mut *self.world;
        let is_simple = assumptions.buffer_is_simple(slot)
            && self.launch.predecessor.is_none()
            && !global.may_be_undefined(allocation);
        (is_simple && global.make_room(found, length, headroom).is_ok()).then_some(found)
    }

    /// The block's shared memory, if it is simple and `length` bytes at `at` are in one variable.
    /// They may be those of several lanes, so they may not go past its end as one lane's load may.
    #[inline(always)]
    fn simple_arena(&mut self, at: Location, length: usize) -> Option<&mut Arena> {
        let start = at.offset as usize;
        let is_simple = self.world.assumptions.shared_memory_is_simple
            && at.region == Region::Shared(self.state.rank)
            && self.launch.shared.holds(start..start + length, true);
        is_simple.then(|| &mut self.cluster.blocks[usize::from(self.state.rank)].shared)
    }

    /// Fills `data` from `at`, if all of it is defined.
    pub(crate) fn read_simply(&mut self, at: Location, data: &mut [u8]) -> bool {
        let offset = at.offset as usize;
        let length = data.len();
        match at.region {
            Region::Global => {
                let Some(found) = self.simple_buffer(at.offset, length) else { return false };
                self.world.global.read_marking(found, data, &mut self.world.headroom)
            }
            Region::Shared(_) => {
                let Some(arena) = self.simple_arena(at, length) else { return false };
                arena.mark_read(offset, length) && arena.peek_defined(offset, data)
            }
            Region::Parameters => {
                let bytes = self.launch.parameters.get(offset..).and_then(|it| it.get(..length));
                bytes.map(|bytes| data.copy_from_slice(bytes)).is_some()
            }
            Region::Tensor(_) | Region::Local => false,
        }
    }

    /// Stores `data`, all of which is defined, at `at`.
    pub(crate) fn write_simply(&mut self, at: Location, data: &[u8]) -> bool {
        let offset = at.offset as usize;
        let length = data.len();
        let changed = match at.region {
            Region::Global => {
                let found = self.simple_buffer(at.offset, length).filter(|it| !it.1.is_constant);
                let World { global, headroom, .. } = &mut *self.world;
                found
                    .is_some_and(|found| global.write_marking(found, data, headroom))
                    .then_some(true)
            }
            Region::Shared(_) => self.simple_arena(at, length).and_then(|arena| {
                arena.mark_written(offset, length).then(|| arena.put(offset, data))
            }),
            Region::Parameters | Region::Tensor(_) | Region::Local => None,
        };
        self.world.changes += u64::from(changed == Some(true));
        changed.is_some()
    }
}
