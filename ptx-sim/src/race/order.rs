//! What each lane of a warp knows.

use smallvec::SmallVec;

use super::times::Times;
use super::{Claim, Clock, Custom, Grounds, Scope};
use crate::machine::{FULL, Mask};

/// Lanes that know the same.
#[derive(Clone)]
struct View {
    lanes: Mask,
    clock: Clock,
}

/// A warp's time, and its lanes' clocks.
///
/// A lane's own accesses are ordered before it without being in its clock. They are put in
/// whenever the clock is passed on or fenced.
#[derive(Clone)]
pub(crate) struct Order {
    agent: u16,
    time: u32,
    /// They partition the lanes. There is one again after each barrier.
    views: SmallVec<[View; 1]>,
}

impl Default for Order {
    fn default() -> Self {
        let view = View { lanes: FULL, clock: Clock::default() };
        Self { agent: 0, time: 1, views: [view].into() }
    }
}

impl Order {
    /// Makes it that of a new warp in the block of `rank`.
    pub(crate) fn restart(&mut self, agent: u16, rank: u8) {
        self.agent = agent;
        self.time = 1;
        self.views.truncate(1);
        self.views[0].lanes = FULL;
        self.views[0].clock.restart(rank);
    }

    #[inline]
    pub(crate) fn time(&self) -> u32 {
        self.time
    }

    #[inline]
    fn view(&self, lane: usize) -> &View {
        let view = self.views.iter().find(|view| view.lanes & 1 << lane != 0);
        view.unwrap_or(&self.views[0])
    }

    #[inline]
    pub(crate) fn clock(&self, lane: usize) -> &Clock {
        &self.view(lane).clock
    }

    /// The lanes that have the same clock as `lane`.
    #[inline]
    pub(crate) fn lanes_like(&self, lane: usize) -> Mask {
        self.view(lane).lanes
    }

    fn tick(&mut self) -> u32 {
        let ended = self.time;
        self.time = ended.saturating_add(1);
        ended
    }

    /// What the lanes know now, for an operation that they issue. It never sees a later access.
    pub(crate) fn snapshot(&mut self) -> Self {
        let snapshot = self.clone();
        self.tick();
        snapshot
    }

    /// What `rule` makes of all that `lanes` have done or know of, up to and including this time.
    pub(crate) fn past(&self, lanes: Mask, rule: impl Fn(Claim) -> Option<Claim>) -> Clock {
        let mut past = Clock::default();
        self.add_past(&mut past, lanes, rule);
        past
    }

    fn add_past(&self, past: &mut Clock, lanes: Mask, rule: impl Fn(Claim) -> Option<Claim>) {
        for view in self.views.iter().filter(|view| view.lanes & lanes != 0) {
            for (claim, times) in view.clock.claims() {
                let own = if claim == Claim::ORDERED { self.time } else { times.own };
                if let Some(claim) = rule(claim) {
                    let passed = past.times_mut(claim);
                    passed.join(times);
                    passed.include(self.agent, view.lanes & lanes, own);
                }
            }
            past.join_events(&view.clock);
        }
    }

    /// All that `lanes` have done or know of.
    pub(crate) fn release(&mut self, lanes: Mask) -> Clock {
        self.release_as(lanes, Some)
    }

    /// Adds all that the warp has done or knows of to `clock`.
    pub(crate) fn release_into(&mut self, clock: &mut Clock) {
        self.add_past(clock, FULL, Some);
        self.tick();
    }

    /// What `rule` makes of all that `lanes` have done or know of.
    pub(crate) fn release_as(
        &mut self,
        lanes: Mask,
        rule: impl Fn(Claim) -> Option<Claim>,
    ) -> Clock {
        let past = self.past(lanes, rule);
        self.tick();
        past
    }

    /// What a relaxed arrival of `lanes` gives a thread at a distance of `scope`.
    pub(crate) fn release_relaxed(&mut self, lanes: Mask, scope: Scope) -> Clock {
        self.release_as(lanes, |claim| claim.released_by_fence(scope).or(claim.executed()))
    }

    /// Changes the clocks of `lanes`, which first get their own if `wants` to change them.
    fn change(&mut self, lanes: Mask, wants: impl Fn(&Clock) -> bool, change: impl Fn(&mut Clock)) {
        for at in 0..self.views.len() {
            let view = &mut self.views[at];
            let inside = view.lanes & lanes;
            let outside = view.lanes & !lanes;
            if inside != 0 && wants(&view.clock) {
                let rest = (outside != 0).then(|| view.clock.clone());
                view.lanes = inside;
                change(&mut view.clock);
                self.views.extend(rest.map(|clock| View { lanes: outside, clock }));
            }
        }
    }

    pub(crate) fn acquire(&mut self, lanes: Mask, clock: &Clock) {
        self.acquire_as(lanes, clock, Some);
    }

    /// Gives `lanes` what `rule` makes of each claim in `clock`.
    pub(crate) fn acquire_as(
        &mut self,
        lanes: Mask,
        clock: &Clock,
        rule: impl Fn(Claim) -> Option<Claim>,
    ) {
        self.change(lanes, |own| own.may_gain(clock, &rule), |own| own.join_as(clock, &rule));
    }

    /// Gives each of `lanes` what `rule` makes of its own claims.
    pub(crate) fn fence(&mut self, lanes: Mask, rule: impl Fn(Claim) -> Option<Claim>) {
        let now = self.tick();
        let apply = |clock: &mut Clock| {
            let derive = |(claim, times): (Claim, &Times)| {
                let own = if claim == Claim::ORDERED { now } else { times.own };
                Some((rule(claim)?, times.clone(), own))
            };
            for (claim, times, own) in clock.claims().filter_map(derive).collect::<Vec<_>>() {
                let derived = clock.times_mut(claim);
                derived.join(&times);
                derived.own = derived.own.max(own);
            }
        };
        self.change(lanes, |clock| clock.has(|claim| rule(claim).is_some()), apply);
    }

    /// Gives each of `lanes` a claim on its own accesses, and on no others.
    pub(crate) fn fence_own(&mut self, lanes: Mask, claim: Claim) {
        let now = self.tick();
        self.change(lanes, |_| true, |clock| clock.times_mut(claim).own = now);
    }

    /// Orders what each of `lanes` has done before what any of them does next.
    pub(crate) fn synchronize(&mut self, lanes: Mask) {
        if let ([view], FULL) = (&mut self.views[..], lanes) {
            view.clock.include(self.agent, FULL, self.time);
            for (_, times) in &mut view.clock.others {
                let own = std::mem::take(&mut times.own);
                times.include(self.agent, FULL, own);
            }
            view.clock.drop_superseded();
            self.tick();
            return;
        }
        let mut clock = self.release(lanes);
        clock.drop_superseded();
        self.views.retain_mut(|view| {
            view.lanes &= !lanes;
            view.lanes != 0
        });
        self.views.push(View { lanes, clock });
    }

    /// As [`synchronize`](Self::synchronize), where the lanes meet at an instruction that the
    /// manual gives no effect on memory.
    pub(crate) fn converge(&mut self, lanes: Mask, custom: Custom) {
        let weakened = |claim: Claim| claim.weakened(Grounds::Custom(custom));
        let ([view], FULL) = (&mut self.views[..], lanes) else {
            let past = self.release_as(lanes, |claim| Some(weakened(claim)));
            return self.acquire(lanes, &past);
        };
        // Lanes that share a clock have only their own accesses to tell each other of.
        for at in 0..view.clock.others.len() {
            let (claim, Times { own, .. }) = view.clock.others[at];
            if own != 0 {
                view.clock.times_mut(weakened(claim)).include(self.agent, FULL, own);
            }
        }
        view.clock.times_mut(weakened(Claim::ORDERED)).include(self.agent, FULL, self.time);
        self.tick();
    }
}
