//! A warp's loads and stores.
//!
//! Neighbouring lanes mostly access neighbouring bytes, or the same ones, and such a run is
//! checked as one access. Whatever is unusual in a run is done again a lane at a time.

use ptx_table::Space;

use super::{Mask, Semantics, Transfer, WARP, Warp, lanes_of, mask_where};
use crate::fault::Outcome;
use crate::memory::{Holes, Location, Region};
use crate::numeric::vectorized;
use crate::race::{Proxy, Scope};

/// The lanes whose address follows from that of the lane before.
struct Runs {
    /// It is that of the next bytes.
    adjacent: Mask,
    /// It is the same.
    repeated: Mask,
}

impl Runs {
    /// For accesses of `length` bytes.
    #[inline]
    fn new(addresses: &[u64; WARP], length: usize) -> Self {
        let mut runs = Self { adjacent: 0, repeated: 0 };
        vectorized(
            #[inline(always)]
            || {
                let mut steps = [u32::MAX; WARP];
                for (step, pair) in steps[1..].iter_mut().zip(addresses.windows(2)) {
                    let wide = pair[1].wrapping_sub(pair[0]);
                    *step = if (wide >> 32) as u32 == 0 { wide as u32 } else { u32::MAX };
                }
                runs.adjacent = mask_where(|lane| steps[lane] == length as u32);
                runs.repeated = mask_where(|lane| steps[lane] == 0);
            },
        );
        runs
    }
}

/// How many lanes in a row there are from `first` on, if each after it must be one of `followers`.
#[inline]
fn run_length(followers: Mask, first: usize) -> usize {
    1 + (followers >> first >> 1).trailing_ones() as usize
}

#[inline]
fn without(lanes: Mask, first: usize, count: usize) -> Mask {
    lanes & Mask::MAX.unbounded_shl((first + count) as u32)
}

impl Warp<'_> {
    /// Where one lane's address points, which must be a multiple of `alignment`.
    #[inline(always)]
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

    /// Those of `lanes` for whose access the same holds as for that of `lane` at `at`.
    #[inline]
    fn alike(&self, lanes: Mask, lane: usize, at: Location, semantics: Semantics) -> Mask {
        match semantics.scope == Scope::Weak && at.region != Region::Local {
            true => lanes & self.state.order.lanes_like(lane),
            false => 1 << lane,
        }
    }

    /// Fills the active lanes of `transfer`.
    pub(crate) fn load(
        &mut self,
        transfer: &mut Transfer,
        space: Space,
        addresses: &[u64; WARP],
        semantics: Semantics,
    ) -> Outcome {
        let mut lanes = self.active;
        let length = transfer.length;
        let runs = Runs::new(addresses, length);
        let is_weak = semantics.scope == Scope::Weak;
        while let Some(lane) = lanes_of(lanes).next() {
            let at = self.locate_in_lane(lane, space, addresses[lane], length)?;
            if is_weak && (semantics.proxy == Proxy::Generic || at.region == Region::Global) {
                let count = run_length(lanes & runs.adjacent, lane);
                let span = transfer.span(lane, count);
                if self.read_simply(at, &mut transfer.data[span]) {
                    let last = lane + count - 1;
                    let repeats = run_length(lanes & runs.repeated, last);
                    transfer.broadcast(last, repeats);
                    lanes = without(lanes, last, repeats);
                    continue;
                }
            }
            let alike = self.alike(lanes, lane, at, semantics);
            let count = run_length(alike & runs.adjacent, lane);
            if count > 1 {
                let span = transfer.span(lane, count);
                let mut memory = self.memory(lane).through(semantics.proxy).across_lanes(length);
                if memory.read(at, &mut transfer.data[span]).is_ok_and(|holes| holes.is_empty()) {
                    lanes = without(lanes, lane, count);
                    continue;
                }
            }
            let count = run_length(alike & runs.repeated, lane);
            let rest = without(lanes, lane, count);
            let memory = self.memory(lane).through(semantics.proxy).strong(semantics.scope);
            let holes = memory.in_lanes(lanes & !rest).read(at, transfer.bytes_mut(lane))?;
            transfer.broadcast(lane, count);
            if !holes.is_empty() {
                (lane..lane + count).for_each(|lane| transfer.set_holes(lane, &holes));
            }
            if semantics.scope != Scope::Weak {
                self.after_strong_read(lane, at, semantics, false)?;
            }
            lanes = rest;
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
        let mut lanes = self.active;
        let length = transfer.length;
        let undefined = transfer.undefined();
        let runs = Runs::new(addresses, length);
        while let Some(lane) = lanes_of(lanes).next() {
            let at = self.locate_in_lane(lane, space, addresses[lane], length)?;
            if semantics.scope == Scope::Weak && undefined.lanes() == 0 {
                let count = run_length(lanes & runs.adjacent, lane);
                if self.write_simply(at, &transfer.data[transfer.span(lane, count)]) {
                    lanes = without(lanes, lane, count);
                    continue;
                }
            }
            let count = run_length(self.alike(lanes, lane, at, semantics) & runs.adjacent, lane);
            if count > 1 && undefined.lanes() == 0 {
                let data = &transfer.data[transfer.span(lane, count)];
                if self.memory(lane).across_lanes(length).write(at, data, &Holes::NONE).is_ok() {
                    lanes = without(lanes, lane, count);
                    continue;
                }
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
