//! What is ordered before each lane of a warp.

use super::{Clock, Scope};
use crate::machine::{FULL, Mask};

/// Lanes that know the same.
struct View {
    lanes: Mask,
    clock: Clock,
}

/// A warp's time, and its lanes' clocks.
pub(crate) struct Order {
    agent: u16,
    time: u32,
    /// They partition the lanes. There is one again after each barrier.
    views: Vec<View>,
    /// What the last fence released, within the cluster and to the device.
    fenced: [Clock; 2],
    /// What relaxed reads have seen released, there and there. The next fence acquires it.
    observed: [Clock; 2],
}

impl Default for Order {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Order {
    pub(crate) fn new(agent: u16) -> Self {
        let views = vec![View { lanes: FULL, clock: Clock::default() }];
        Self { agent, time: 1, views, fenced: Default::default(), observed: Default::default() }
    }

    #[inline]
    pub(crate) fn time(&self) -> u32 {
        self.time
    }

    #[inline]
    pub(crate) fn clock(&self, lane: usize) -> &Clock {
        let view = self.views.iter().find(|view| view.lanes & 1 << lane != 0);
        &view.unwrap_or(&self.views[0]).clock
    }

    /// Whether every lane has the same clock.
    #[inline]
    pub(crate) fn is_uniform(&self) -> bool {
        self.views.len() == 1
    }

    fn tick(&mut self) -> u32 {
        let ended = self.time;
        self.time = ended.saturating_add(1);
        ended
    }

    /// All that `lanes` have done or know of.
    pub(crate) fn release(&mut self, lanes: Mask) -> Clock {
        let mut clock = Clock::default();
        let views = self.views.iter().filter(|view| view.lanes & lanes != 0);
        views.for_each(|view| clock.join(&view.clock));
        clock.include(self.agent, lanes, self.tick());
        clock
    }

    pub(crate) fn acquire(&mut self, lanes: Mask, clock: &Clock) {
        for at in 0..self.views.len() {
            let view = &mut self.views[at];
            let (inside, outside) = (view.lanes & lanes, view.lanes & !lanes);
            if inside != 0 {
                let rest = (outside != 0).then(|| view.clock.clone());
                view.lanes = inside;
                view.clock.join(clock);
                self.views.extend(rest.map(|clock| View { lanes: outside, clock }));
            }
        }
    }

    /// Orders what each of `lanes` has done before what any of them does next.
    pub(crate) fn synchronize(&mut self, lanes: Mask) {
        if lanes == FULL && self.is_uniform() {
            let time = self.tick();
            return self.views[0].clock.include(self.agent, FULL, time);
        }
        let clock = self.release(lanes);
        self.views.retain_mut(|view| {
            view.lanes &= !lanes;
            view.lanes != 0
        });
        self.views.push(View { lanes, clock });
    }

    /// Notes what a relaxed read saw released, within the cluster or by the wider `Scope::Device`.
    pub(crate) fn observe(&mut self, scope: Scope, clock: &Clock) {
        self.observed[usize::from(scope == Scope::Device)].join(clock);
    }

    /// The acquiring half of a fence.
    pub(crate) fn acquire_observed(&mut self, lanes: Mask, scope: Scope) {
        for reach in 0..=usize::from(scope == Scope::Device) {
            if !self.observed[reach].is_empty() {
                self.acquire(lanes, &self.observed[reach].clone());
            }
        }
    }

    /// The releasing half of a fence.
    pub(crate) fn fence(&mut self, lanes: Mask, scope: Scope) {
        let clock = self.release(lanes);
        let reached = &mut self.fenced[..=usize::from(scope == Scope::Device)];
        reached.iter_mut().for_each(|fenced| fenced.join(&clock));
    }

    /// What a relaxed write releases at `scope`.
    pub(crate) fn fenced(&self, scope: Scope) -> &Clock {
        &self.fenced[usize::from(scope == Scope::Device)]
    }
}
