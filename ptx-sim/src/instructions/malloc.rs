//! `malloc` and `free`. The lanes of a warp take their turns in order.

use super::invalid;
use crate::memory::Arena;
use crate::prelude::*;

/// Gives each active lane a block of undefined bytes, or null if the heap is full.
pub(super) fn malloc(
    warp: &mut Warp,
    sizes: &[u64; WARP],
    alignments: &[u64; WARP],
) -> Outcome<[u64; WARP]> {
    let mut addresses = [0; WARP];
    for lane in lanes_of(warp.active) {
        let alignment = alignments[lane];
        if !alignment.is_power_of_two() {
            let message = format!("an alignment must be a power of two, not {alignment}");
            return Err(invalid(message).in_lane(lane));
        }
        let room = warp.world.pool(warp.launch)?.find_room(sizes[lane], alignment);
        let Some(address) = room else { continue };
        let size = sizes[lane] as usize;
        let mut block = Arena::default();
        warp.world.headroom.note(size_of::<Arena>());
        block.make_room(size, &mut warp.world.headroom)?;
        warp.launch.reset(&mut block, size, Cause::HeapMemory, false);
        warp.world.pool(warp.launch)?.insert(address, block);
        addresses[lane] = address;
    }
    Ok(addresses)
}

pub(super) fn free(warp: &mut Warp, addresses: &[u64; WARP]) -> Outcome {
    for lane in lanes_of(warp.active).filter(|&lane| addresses[lane] != 0) {
        let at = Location::global(addresses[lane]);
        let Some(size) = warp.world.pool(warp.launch)?.size_at(at.offset) else {
            let given = warp.memory(lane).describe(at);
            let message = format!("`free` takes the start of a block from `malloc`, not {given}");
            return Err(invalid(message).in_lane(lane));
        };
        // The next owner may change every byte, so every earlier access must be ordered before this.
        let mut memory = warp.memory(lane);
        let mut bytes = vec![0; size];
        memory.peek(at, &mut bytes)?;
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
        memory.write(at, &bytes, &Holes::NONE)?;
        warp.world.pool(warp.launch)?.remove(at.offset);
    }
    Ok(())
}
