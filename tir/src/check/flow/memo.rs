//! A map for keys that are made of things numbered in order, and mostly of recent ones.
//!
//! A hash table scatters its entries, so in a long function each look-up would miss the processor's
//! caches. Here an entry is filed under the newest number in its key, near others of its time.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::list::List;

/// The most entries under one number; the rest are hashed after all.
const MAX_CHAIN: usize = 8;
const NONE: u32 = u32::MAX;

pub(super) struct Memo<K: Copy + 'static, V: Copy + 'static> {
    /// For each number, the index of its latest entry.
    latest: List<u32>,
    /// Each with the index of the one before it.
    entries: List<(K, V, u32)>,
    crowded: FxHashMap<K, V>,
}

impl<K: Copy, V: Copy> Default for Memo<K, V> {
    fn default() -> Self {
        Self { latest: List::default(), entries: List::default(), crowded: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> Memo<K, V> {
    /// The value, or else how many entries `newest` has.
    #[inline]
    fn search(&self, newest: u32, key: K) -> Result<V, usize> {
        let (mut at, mut length) = (self.latest.get(newest as usize).copied().unwrap_or(NONE), 0);
        while let Some(&(own, value, earlier)) = self.entries.get(at as usize) {
            if own == key {
                return Ok(value);
            }
            (at, length) = (earlier, length + 1);
        }
        if length < MAX_CHAIN { Err(length) } else { self.crowded.get(&key).copied().ok_or(length) }
    }

    /// `newest` must be the same whenever `key` is.
    #[inline]
    pub fn get(&self, newest: u32, key: K) -> Option<V> {
        self.search(newest, key).ok()
    }

    /// The key's value, which is `value` if it had none.
    #[inline]
    pub fn keep(&mut self, newest: u32, key: K, value: V) -> V {
        match self.search(newest, key) {
            Ok(known) => return known,
            Err(MAX_CHAIN) => _ = self.crowded.insert(key, value),
            Err(_) => {
                let newest = newest as usize;
                if self.latest.len() <= newest {
                    self.latest.reserve(newest + 64 - self.latest.len());
                    self.latest.resize(newest + 64, NONE);
                }
                let earlier =
                    std::mem::replace(&mut self.latest[newest], self.entries.len() as u32);
                self.entries.push((key, value, earlier));
            }
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_hash_table_however_crowded() {
        let (mut memo, mut table) = (Memo::default(), FxHashMap::default());
        let mut random = fastrand::Rng::with_seed(1);
        for value in 0..5000 {
            let key = [random.u32(..100), random.u32(..100)];
            let newest = key[0].max(key[1]);
            assert_eq!(memo.get(newest, key), table.get(&key).copied());
            assert_eq!(memo.keep(newest, key, value), *table.entry(key).or_insert(value));
        }
        assert!(!memo.crowded.is_empty());
    }
}
