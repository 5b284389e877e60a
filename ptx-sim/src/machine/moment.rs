//! Whether one instruction comes before another, where no byte of memory is concerned.

use super::{Mask, Warp};
use crate::memory::Location;
use crate::race::{Access, Actor, Grounds, Order};

impl Warp<'_> {
    /// This instruction, as a point in its thread's time. An aligned one belongs to all lanes.
    pub(crate) fn moment(&self) -> Access {
        Access { lanes: self.active, ..self.access(self.first_lane()) }
    }

    /// The firmest grounds on which an active lane comes after a moment of another thread.
    pub(crate) fn follows(&self, earlier: &Access) -> Option<Grounds> {
        self.followed(&self.state.order, self.active, earlier)
    }

    /// The same for `lanes`, when they knew only what `order` holds.
    pub(crate) fn followed(&self, order: &Order, lanes: Mask, earlier: &Access) -> Option<Grounds> {
        let mut left = lanes;
        let views = std::iter::from_fn(|| {
            let lane = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= !order.lanes_like(lane);
            Some(order.clock(lane))
        });
        // No fence that is restricted to a state space reaches tensor memory.
        let at = Location::tensor(self.rank(), 0, 0);
        let own = self.moment();
        views.filter_map(|clock| Actor { at, ..Actor::new(own, clock) }.order(earlier, 0)).min()
    }
}
