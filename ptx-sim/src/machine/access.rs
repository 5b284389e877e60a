//! A warp's loads and stores.
//!
//! Neighbouring lanes mostly access neighbouring bytes, or the same ones, and such a run is
//! checked as one access. Whatever is unusual in a run is done again a lane at a time.

use ptx_table::Space;

use super::{Mask, Semantics, Transfer, WARP, Warp, lanes_of};
use crate::fault::Outcome;
use crate::memory::{Holes, Location, Region};
use crate::race::Scope;

/// How many of `lanes` in a row, from `first` on, have addresses that are `step` apart.
#[inline]
fn run_length(lanes: Mask, first: usize, addresses: &[u64; WARP], step: usize) -> usize {
    let neighbours = addresses[first..][..(lanes >> first).trailing_ones() as usize].windows(2);
    1 + neighbours.take_while(|pair| pair[1].wrapping_sub(pair[0]) == step as u64).count()
}

#[inline]
fn without(lanes: Mask, first: usize, count: usize) -> Mask {
    lanes & Mask::MAX.unbounded_shl((first + count) as u32)
}

impl Warp<'_> {
    /// Where one lane's address points, which must be a multiple of `alignment`.
    #[inline]
    pub(crate) fn locate_in_lane(
        &self,
        lane: usize,
        space: Space,
        address: u64,
        alignment: usize,
    ) -> Outcome<Location> {
        let at = self.locate(space, address).and_then(|at| at.aligned(alignment));
        at.map_err(|violation| violation.in_lane(lane))
    }

    /// Whether what holds for one lane's access at `at` holds for the others' too.
    #[inline]
    fn acts_as_one(&self, at: Location, semantics: Semantics) -> bool {
        semantics.scope == Scope::Weak
            && at.region != Region::Local
            && self.state.order.is_uniform()
    }

    /// Fills the active lanes of `transfer`.
    pub(crate) fn load(
        &mut self,
        transfer: &mut Transfer,
        space: Space,
        addresses: &[u64; WARP],
        semantics: Semantics,
    ) -> Outcome {
        let (mut lanes, length) = (self.active, transfer.length);
        while let Some(lane) = lanes_of(lanes).next() {
            let at = self.locate_in_lane(lane, space, addresses[lane], length)?;
            let as_one = self.acts_as_one(at, semantics);
            let run = |step| if as_one { run_length(lanes, lane, addresses, step) } else { 1 };
            let count = run(length);
            if count > 1 {
                let span = transfer.span(lane, count);
                let read =
                    self.memory(lane).across_lanes(length).read(at, &mut transfer.data[span]);
                if read.is_ok_and(|holes| holes.is_empty()) {
                    lanes = without(lanes, lane, count);
                    continue;
                }
            }
            let count = run(0);
            let holes =
                self.memory(lane).strong(semantics.scope).read(at, transfer.bytes_mut(lane))?;
            if count > 1 {
                // A second reader tells race detection all that the whole broadcast would.
                self.memory(lane + 1).read(at, transfer.bytes_mut(lane + 1))?;
                transfer.broadcast(lane, count);
            }
            if !holes.is_empty() {
                (lane..lane + count).for_each(|lane| transfer.set_holes(lane, &holes));
            }
            if semantics.scope != Scope::Weak {
                self.after_strong_read(lane, at, semantics)?;
            }
            lanes = without(lanes, lane, count);
        }
        Ok(())
    }

    /// Stores the active lanes of `transfer`.
    pub(crate) fn store(
        &mut self,
        transfer: &Transfer,
        space: Space,
        addresses: &[u64; WARP],
        semantics: Semantics,
    ) -> Outcome {
        let (mut lanes, length, undefined) = (self.active, transfer.length, transfer.undefined());
        while let Some(lane) = lanes_of(lanes).next() {
            let at = self.locate_in_lane(lane, space, addresses[lane], length)?;
            if undefined.lanes() == 0 && self.acts_as_one(at, semantics) {
                let count = run_length(lanes, lane, addresses, length);
                let data = &transfer.data[transfer.span(lane, count)];
                if self.memory(lane).across_lanes(length).write(at, data, &Holes::NONE).is_ok() {
                    lanes = without(lanes, lane, count);
                    continue;
                }
            }
            if at.region == Region::Global {
                self.require_defined(undefined.within(1 << lane), "global memory")?;
            }
            let mut memory = self.memory(lane).strong(semantics.scope);
            memory.write(at, transfer.bytes(lane), &transfer.holes(lane))?;
            if semantics.scope != Scope::Weak {
                self.after_strong_write(lane, at, semantics, false)?;
            }
            lanes = without(lanes, lane, 1);
        }
        Ok(())
    }
}
