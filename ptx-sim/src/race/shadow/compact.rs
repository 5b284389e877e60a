//! Keeps a shadow's table of entries small, without losing a conflict.

use rustc_hash::FxHashMap;

use super::entry::END;
use super::{Cell, Shadow};
use crate::machine::{FULL, Mask};
use crate::memory::Headroom;
use crate::race::Access;

/// The clusters that have ended without releasing anything to the device. No access of theirs can
/// come before any other, so one of them stands for all.
#[derive(Default)]
pub(crate) struct IsolatedClusters(Vec<u64>);

impl IsolatedClusters {
    pub(in crate::race) const NONE: &Self = &Self(Vec::new());

    pub(crate) fn insert(&mut self, cluster: u32) {
        let word = cluster as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (cluster % 64);
    }

    #[inline]
    pub(super) fn contains(&self, cluster: u32) -> bool {
        self.0.get(cluster as usize / 64).is_some_and(|word| word >> (cluster % 64) & 1 != 0)
    }
}

impl Shadow {
    /// So many of a list's entries are always kept, which is faster than searching them for repeats.
    const NEWEST: usize = 16;

    /// Drops the entries that no list needs.
    #[cold]
    pub(super) fn compact(&mut self, isolated: &IsolatedClusters, room: &mut Headroom) {
        let mut is_needed = vec![false; self.entries.len() + 1];
        let mut is_walked = is_needed.clone();
        let mut newer = FxHashMap::default();
        for head in self.cells.iter().flat_map(|cell| [cell.writes, cell.reads, cell.stale_reads]) {
            if std::mem::replace(&mut is_walked[head as usize], true) {
                continue;
            }
            let mut list = self.list(head);
            list.by_ref().take(Self::NEWEST).for_each(|(link, _)| is_needed[link as usize] = true);
            newer.clear();
            for (link, entry) in list {
                // An entry is not needed if its own threads have made a newer one like it.
                let Access { cluster, agent, lanes, scope, action, proxy, role, .. } = entry.access;
                let is_isolated = isolated.contains(cluster);
                let threads = (!is_isolated).then_some((cluster, agent, entry.spread));
                let lanes = if is_isolated || entry.spread.is_some() { FULL } else { lanes };
                let known: &mut Mask =
                    newer.entry((threads, scope, action, proxy, role)).or_default();
                is_needed[link as usize] |= lanes & !*known != 0;
                *known |= lanes;
            }
        }
        // Where each old link leads: to its entry, or else to the next one that is kept.
        let mut moved = vec![END; is_needed.len()];
        let old = self.entries.clone();
        let before = old.len();
        self.entries.clear();
        for (link, entry) in (1..).zip(old) {
            let next = moved[entry.next as usize];
            moved[link] = if is_needed[link] { self.push(entry, next, room) } else { next };
        }
        for Cell { writes, reads, stale_reads } in &mut self.cells {
            for head in [writes, reads, stale_reads] {
                *head = moved[*head as usize];
            }
        }
        // Where it found little to drop, the next one will not do better soon.
        let kept = self.entries.len();
        self.allowance = if 2 * kept > before { 8 * kept } else { 2 * kept };
    }
}
