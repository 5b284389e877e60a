//! An access as the shadow keeps it.

use std::ops::Range;

use crate::machine::{FULL, Mask, lanes_of};
use crate::race::{Access, Actor};

/// One more than the index of an entry, or [`END`].
pub(super) type Link = u32;
pub(super) const END: Link = 0;

/// How an access is spread over the lanes of a warp.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Spread {
    /// Where in the page lane 0 would be.
    origin: i16,
    /// Each lane has 2 to this power bytes.
    shift: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) access: Access,
    /// If set, it gives the lane of each byte, in place of the access's own.
    pub(super) spread: Option<Spread>,
    pub(super) next: Link,
    /// The first older entry that is not [like](Access::is_like) this one. An atomic skips all the
    /// other atomics of a word by it.
    pub(super) next_unlike: Link,
}

impl Entry {
    /// For an access that starts at byte `start` of the page.
    #[inline]
    pub(super) fn new(actor: &Actor, start: usize) -> Self {
        let spread = actor.lane_shift.map(|shift| {
            let origin = start as i16 - ((actor.access.lane() as i16) << shift);
            Spread { origin, shift }
        });
        Self { access: actor.access, spread, next: END, next_unlike: END }
    }

    /// The lanes that access some of `bytes`.
    #[inline]
    pub(super) fn lanes(&self, bytes: &Range<usize>) -> Mask {
        let Some(Spread { origin, shift }) = self.spread else { return self.access.lanes };
        let lane = |byte: usize| (byte as i16 - origin) >> shift;
        FULL << lane(bytes.start) & FULL >> (31 - lane(bytes.end - 1))
    }

    #[inline]
    pub(super) fn over(&self, bytes: &Range<usize>) -> Access {
        Access { lanes: self.lanes(bytes), ..self.access }
    }

    /// Those of `bytes` that `lane` accesses.
    pub(super) fn share_of(&self, lane: usize, bytes: &Range<usize>) -> Range<usize> {
        let Some(Spread { origin, shift }) = self.spread else { return bytes.clone() };
        let start = |lane: usize| (origin + ((lane as i16) << shift)) as usize;
        start(lane).max(bytes.start)..start(lane + 1).min(bytes.end)
    }

    /// Whether `is_held` holds for one of the lanes that each accessed all of `bytes`.
    pub(super) fn over_by_any_lane(
        &self,
        bytes: &Range<usize>,
        is_held: impl Fn(&Access) -> bool,
    ) -> bool {
        match self.spread {
            Some(_) => is_held(&self.over(bytes)),
            None => lanes_of(self.access.lanes)
                .any(|lane| is_held(&Access { lanes: 1 << lane, ..self.access })),
        }
    }
}
