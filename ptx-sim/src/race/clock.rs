//! Vector clocks.

use std::rc::Rc;

use super::Access;
use crate::machine::{FULL, Mask};

/// How much of one agent's past is ordered before a clock's holder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Stamp {
    /// The time up to which every lane's accesses are.
    all: u32,
    /// A later time, up to which those of `lanes` are.
    some: u32,
    lanes: Mask,
}

impl Stamp {
    fn join(&mut self, other: Self) {
        let all = self.all.max(other.all);
        let ahead = |stamp: &Self| if stamp.some > all { stamp.lanes } else { 0 };
        *self = Self { all, some: self.some.max(other.some), lanes: ahead(self) | ahead(&other) };
    }

    #[inline]
    fn covers(self, access: &Access) -> bool {
        let has_lane = self.lanes.checked_shr(access.lane.into()).is_none_or(|bits| bits & 1 != 0);
        access.time <= self.all || (access.time <= self.some && has_lane)
    }
}

fn join_stamps(own: &mut Vec<Stamp>, other: &[Stamp]) {
    if own.len() < other.len() {
        own.resize(other.len(), Stamp::default());
    }
    own.iter_mut().zip(other).for_each(|(own, other)| own.join(*other));
}

/// The stamps of other clusters, in a trie by cluster index whose nodes clocks share. A join costs
/// only what differs, so a counter that every block of a large grid passes through stays cheap.
#[derive(Clone, Debug, Default)]
struct Far(Option<Rc<Node>>);

#[derive(Clone, Debug, Default)]
struct Node {
    stamps: Vec<Stamp>,
    children: [Far; Far::WAYS],
}

impl Far {
    const WAYS: usize = 8;

    fn get(&self, cluster: usize) -> &[Stamp] {
        match &self.0 {
            None => &[],
            Some(node) if cluster == 0 => &node.stamps,
            Some(node) => node.children[cluster % Self::WAYS].get(cluster / Self::WAYS),
        }
    }

    fn entry(&mut self, cluster: usize) -> &mut Vec<Stamp> {
        let node = Rc::make_mut(self.0.get_or_insert_default());
        match cluster {
            0 => &mut node.stamps,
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
        let mut stamps = a.stamps.clone();
        join_stamps(&mut stamps, &b.stamps);
        let children: [Self; Self::WAYS] =
            std::array::from_fn(|way| a.children[way].joined(&b.children[way]));
        // Reusing a node that is already the answer is what keeps them shared.
        let is_answer = |node: &&Rc<Node>| {
            node.stamps == stamps && node.children.iter().zip(&children).all(|(a, b)| a.is(b))
        };
        let reused = [b, a].into_iter().find(is_answer).cloned();
        Self(Some(reused.unwrap_or_else(|| Rc::new(Node { stamps, children }))))
    }
}

/// What is ordered before a point in some thread.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    /// The agents of the holder's cluster.
    near: Vec<Stamp>,
    far: Far,
}

impl Clock {
    /// About what one allocates for a cluster of so many warps, with a path to it in the trie.
    pub(crate) fn rough_bytes(warps: usize) -> usize {
        warps * size_of::<Stamp>() + Far::WAYS * size_of::<Node>()
    }

    /// Whether `access` is ordered before the holder, who is in `cluster`.
    #[inline]
    pub(super) fn covers(&self, access: &Access, cluster: u32) -> bool {
        let near = access.cluster == cluster;
        let stamps = if near { &self.near } else { self.far.get(access.cluster as usize) };
        stamps.get(usize::from(access.agent)).is_some_and(|stamp| stamp.covers(access))
    }

    /// Adds what `lanes` of an agent in the holder's cluster did up to `time`.
    pub(crate) fn include(&mut self, agent: u16, lanes: Mask, time: u32) {
        let agent = usize::from(agent);
        if self.near.len() <= agent {
            self.near.resize(agent + 1, Stamp::default());
        }
        let all = if lanes == FULL { time } else { 0 };
        self.near[agent].join(Stamp { all, some: time, lanes });
    }

    /// Adds a clock of the same cluster.
    pub(crate) fn join(&mut self, other: &Self) {
        join_stamps(&mut self.near, &other.near);
        if other.far.0.is_some() {
            self.far = self.far.joined(&other.far);
        }
    }

    /// Adds a clock of `cluster` to this one, which belongs to no cluster.
    pub(crate) fn publish(&mut self, other: &Self, cluster: u32) {
        self.far = self.far.joined(&other.far);
        if !other.near.is_empty() {
            join_stamps(self.far.entry(cluster as usize), &other.near);
        }
    }

    /// This clock, which belongs to no cluster, as one of `cluster`.
    pub(crate) fn seen_from(&self, cluster: u32) -> Self {
        Self { near: self.far.get(cluster as usize).to_vec(), far: self.far.clone() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.near.is_empty() && self.far.0.is_none()
    }
}
