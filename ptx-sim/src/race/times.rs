//! Sets of accesses, as vector clocks with a time for each lane.

use std::rc::Rc;

use super::Access;
use crate::machine::{FULL, Mask, WARP, lanes_of, mask_where};

/// The times of the agents of one cluster.
#[derive(Clone, Debug, Default)]
struct Agents {
    /// By agent, the time that all its lanes have reached.
    whole: Vec<u32>,
    /// The agents with lanes that are further, and the time of each lane. Mostly there are none.
    partial: Vec<(u16, [u32; WARP])>,
}

impl Agents {
    const NONE: &Self = &Self { whole: Vec::new(), partial: Vec::new() };

    fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.partial.is_empty()
    }

    #[inline]
    fn whole(&self, agent: u16) -> u32 {
        self.whole.get(usize::from(agent)).copied().unwrap_or(0)
    }

    fn partial(&self, agent: u16) -> Option<&[u32; WARP]> {
        let at = self.partial.binary_search_by_key(&agent, |(agent, _)| *agent).ok()?;
        Some(&self.partial[at].1)
    }

    fn partial_mut(&mut self, agent: u16) -> &mut [u32; WARP] {
        let found = self.partial.binary_search_by_key(&agent, |(agent, _)| *agent);
        let at = found.unwrap_or_else(|at| {
            self.partial.insert(at, (agent, [0; WARP]));
            at
        });
        &mut self.partial[at].1
    }

    /// The lanes of `agent` that have reached `time`.
    #[inline]
    fn lanes_at(&self, agent: u16, time: u32) -> Mask {
        if time <= self.whole(agent) {
            return FULL;
        }
        self.partial(agent).map_or(0, |times| mask_where(|lane| time <= times[lane]))
    }

    #[inline]
    fn include(&mut self, agent: u16, lanes: Mask, time: u32) {
        if time <= self.whole(agent) {
            return;
        }
        if lanes == FULL {
            self.extend_to(usize::from(agent) + 1);
            self.whole[usize::from(agent)] = time;
            self.drop_overtaken();
        } else {
            let times = self.partial_mut(agent);
            lanes_of(lanes).for_each(|lane| times[lane] = times[lane].max(time));
        }
    }

    fn join(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.extend_to(other.whole.len());
        self.whole.iter_mut().zip(&other.whole).for_each(|(own, other)| *own = (*own).max(*other));
        for (agent, times) in &other.partial {
            let own = self.partial_mut(*agent).iter_mut();
            own.zip(times).for_each(|(own, other)| *own = (*own).max(*other));
        }
        self.drop_overtaken();
    }

    /// One of the two, if that is the answer.
    fn joined(a: &Rc<Self>, b: &Rc<Self>) -> Rc<Self> {
        if Rc::ptr_eq(a, b) || a.is_within(b) {
            return b.clone();
        }
        let mut both = a.clone();
        if !b.is_within(a) {
            Rc::make_mut(&mut both).join(b);
        }
        both
    }

    /// Gives it a time for so many agents. It takes room for several, so as to grow seldom.
    #[inline]
    fn extend_to(&mut self, agents: usize) {
        if self.whole.len() < agents {
            self.whole.resize(agents.next_multiple_of(8), 0);
        }
    }

    #[inline]
    fn drop_overtaken(&mut self) {
        let Self { whole, partial } = self;
        if partial.is_empty() {
            return;
        }
        partial.retain(|(agent, times)| {
            let latest = times.iter().fold(0, |latest, time| latest.max(*time));
            whole.get(usize::from(*agent)).is_none_or(|whole| latest > *whole)
        });
    }

    /// It may deny what only the single lanes of `other` add up to.
    fn is_within(&self, other: &Self) -> bool {
        let has_lanes = |(agent, times): &(u16, [u32; WARP])| {
            let whole = other.whole(*agent);
            let partial = other.partial(*agent).unwrap_or(&[0; WARP]);
            mask_where(|lane| times[lane] > whole.max(partial[lane])) == 0
        };
        self.whole.iter().enumerate().all(|(agent, time)| *time <= other.whole(agent as u16))
            && self.partial.iter().all(has_lanes)
    }
}

/// The times of other clusters, in a trie by cluster index whose nodes are shared. A join costs
/// only what differs, so a counter that every block of a large grid passes through stays cheap.
#[derive(Clone, Debug, Default)]
struct Clusters(Option<Rc<Node>>);

#[derive(Clone, Debug, Default)]
struct Node {
    /// Shared too, since most joins only pass through a node on the way to another.
    agents: Rc<Agents>,
    children: [Clusters; Clusters::WAYS],
}

impl Clusters {
    const WAYS: usize = 8;

    fn get(&self, cluster: usize) -> &Agents {
        match &self.0 {
            None => Agents::NONE,
            Some(node) if cluster == 0 => &node.agents,
            Some(node) => node.children[cluster % Self::WAYS].get(cluster / Self::WAYS),
        }
    }

    fn entry(&mut self, cluster: usize) -> &mut Agents {
        let node = Rc::make_mut(self.0.get_or_insert_default());
        match cluster {
            0 => Rc::make_mut(&mut node.agents),
            _ => node.children[cluster % Self::WAYS].entry(cluster / Self::WAYS),
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn joined(&self, other: &Self) -> Self {
        let (Some(a), Some(b)) = (&self.0, &other.0) else {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        };
        if self.is(other) {
            return self.clone();
        }
        let agents = Agents::joined(&a.agents, &b.agents);
        let children: [Self; Self::WAYS] =
            std::array::from_fn(|way| a.children[way].joined(&b.children[way]));
        // Reusing a node that is already the answer is what keeps them shared.
        let is_answer = |node: &&Rc<Node>| {
            Rc::ptr_eq(&node.agents, &agents)
                && node.children.iter().zip(&children).all(|(a, b)| a.is(b))
        };
        let reused = [b, a].into_iter().find(is_answer).cloned();
        Self(Some(reused.unwrap_or_else(|| Rc::new(Node { agents, children }))))
    }
}

/// For each lane of each agent, its accesses up to some time.
#[derive(Clone, Debug, Default)]
pub(super) struct Times {
    /// The holder's cluster.
    here: Agents,
    elsewhere: Clusters,
    /// The holder's own lane, whichever that is. With this, lanes that have each fenced only their
    /// own accesses can share one clock.
    pub(super) own: u32,
}

impl Times {
    /// About what one allocates for a cluster of so many warps, with a path to it in the trie.
    pub(super) fn rough_bytes(warps: usize) -> usize {
        warps * size_of::<u32>()
            + size_of::<(u16, [u32; WARP])>()
            + Clusters::WAYS * size_of::<Node>()
    }

    /// Empties it, but keeps its memory.
    pub(super) fn clear(&mut self) {
        self.here.whole.clear();
        self.here.partial.clear();
        self.elsewhere = Clusters::default();
        self.own = 0;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.here.is_empty() && self.elsewhere.0.is_none() && self.own == 0
    }

    /// The lanes of the agent of `access` that it holds up to that access, leaving out
    /// [`own`](Self::own). The holder is in `cluster`.
    #[inline]
    pub(super) fn lanes_at(&self, access: &Access, cluster: u32) -> Mask {
        let agents = match access.cluster == cluster {
            true => &self.here,
            false => self.elsewhere.get(access.cluster as usize),
        };
        agents.lanes_at(access.agent, access.time)
    }

    /// Adds what `lanes` of an agent in the holder's cluster did up to `time`.
    #[inline]
    pub(super) fn include(&mut self, agent: u16, lanes: Mask, time: u32) {
        self.here.include(agent, lanes, time);
    }

    /// Adds a set that is held in the same cluster, leaving out its [`own`](Self::own).
    pub(super) fn join(&mut self, other: &Self) {
        self.here.join(&other.here);
        if other.elsewhere.0.is_some() {
            self.elsewhere = self.elsewhere.joined(&other.elsewhere);
        }
    }

    /// Whether `other` is known to hold all that this does.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.own <= other.own
            && self.here.is_within(&other.here)
            && self.elsewhere.joined(&other.elsewhere).is(&other.elsewhere)
    }

    /// Adds a set that is held in `cluster` to this one, which belongs to no cluster.
    pub(super) fn publish(&mut self, other: &Self, cluster: u32) {
        self.elsewhere = self.elsewhere.joined(&other.elsewhere);
        if !other.here.is_empty() {
            self.elsewhere.entry(cluster as usize).join(&other.here);
        }
    }

    /// This set, which belongs to no cluster, as one that is held in `cluster`.
    pub(super) fn seen_from(&self, cluster: u32) -> Self {
        let here = self.elsewhere.get(cluster as usize).clone();
        Self { here, elsewhere: self.elsewhere.clone(), own: 0 }
    }
}
