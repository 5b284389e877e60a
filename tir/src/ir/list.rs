//! A function's long lists, whose memory passes from one kernel to the next.
//!
//! Allocators give large blocks back to the system, and touching fresh pages takes longer than
//! building the statements that go on them. So each thread keeps a few of the blocks that it freed.

use std::cell::RefCell;
use std::mem::{replace, take};
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use super::{Operand, Statement};

/// The allocator itself reuses blocks of fewer bytes than this.
const SMALL: usize = 32 << 10;
/// The most blocks, and bytes, that a thread keeps for each kind of list.
const MAX_BLOCKS: usize = 3;
const MAX_BYTES: usize = 24 << 20;

type Spares<T> = LocalKey<RefCell<Vec<Vec<T>>>>;

pub(crate) trait Item: Copy + 'static {
    fn spares() -> &'static Spares<Self>;
}

macro_rules! items {
    ($($ty:ty),*) => {$(
        impl Item for $ty {
            fn spares() -> &'static Spares<Self> {
                thread_local!(static SPARES: RefCell<Vec<Vec<$ty>>> = const { RefCell::new(Vec::new()) });
                &SPARES
            }
        }
    )*};
}

items!(Statement, Operand);

/// A `Vec` that grows into a spare block if there is one, and becomes one when it is dropped.
#[derive(Debug)]
pub(crate) struct List<T: Item>(Vec<T>);

impl<T: Item> List<T> {
    #[inline]
    pub fn push(&mut self, item: T) {
        if self.0.len() == self.0.capacity() {
            self.grow(1);
        }
        self.0.push(item);
    }

    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) {
        self.reserve(items.len());
        self.0.extend_from_slice(items);
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if more > self.0.capacity() - self.0.len() {
            self.grow(more);
        }
    }

    /// Empties the list, for a pass that will write about as much again.
    pub fn restart(&mut self) -> Self {
        let old = take(self);
        self.reserve(old.len());
        old
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let needed = self.0.len() + more;
        let smallest_that_fits = |spares: &RefCell<Vec<Vec<T>>>| {
            let mut spares = spares.borrow_mut();
            let at = spares.iter().position(|spare| spare.capacity() >= needed)?;
            Some(spares.remove(at))
        };
        let is_large = needed * size_of::<T>() >= SMALL;
        match is_large.then(|| T::spares().try_with(smallest_that_fits)) {
            Some(Ok(Some(mut spare))) => {
                spare.extend_from_slice(&self.0);
                drop(Self(replace(&mut self.0, spare)));
            }
            _ => self.0.reserve(more),
        }
    }
}

impl<T: Item> Drop for List<T> {
    fn drop(&mut self) {
        let bytes = |block: &Vec<T>| block.capacity() * size_of::<T>();
        if !(SMALL..=MAX_BYTES).contains(&bytes(&self.0)) {
            return;
        }
        self.0.clear();
        // A thread that is ending has no spares any more, and needs none.
        _ = T::spares().try_with(|spares| {
            let mut spares = spares.borrow_mut();
            let at = spares.partition_point(|spare| spare.capacity() < self.0.capacity());
            spares.insert(at, take(&mut self.0));
            while spares.len() > MAX_BLOCKS || spares.iter().map(bytes).sum::<usize>() > MAX_BYTES {
                spares.remove(0);
            }
        });
    }
}

impl<T: Item> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Item> Clone for List<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.extend_from_slice(self);
        copy
    }
}

impl<T: Item> Deref for List<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T: Item> DerefMut for List<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<'a, T: Item> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(length: usize) -> List<Operand> {
        let mut list = List::default();
        (0..length as i64).for_each(|value| list.push(Operand::Integer(value)));
        list
    }

    fn kept() -> Vec<usize> {
        Operand::spares().with_borrow(|spares| spares.iter().map(Vec::capacity).collect())
    }

    #[test]
    fn a_long_list_takes_over_a_dropped_one_and_a_short_one_does_not() {
        let capacity = counting(100_000).capacity();
        assert_eq!((counting(10).capacity() < 100, kept()), (true, vec![capacity]));
        let long = counting(10_000);
        assert_eq!((long.capacity(), kept()), (capacity, vec![]));
        assert!(long.iter().copied().eq((0..10_000).map(Operand::Integer)));
    }

    #[test]
    fn what_a_thread_keeps_is_bounded() {
        let with_room = |bytes| List(Vec::<Operand>::with_capacity(bytes / size_of::<Operand>()));
        drop([SMALL; 2 * MAX_BLOCKS].map(with_room));
        assert_eq!(kept().len(), MAX_BLOCKS);
        drop([MAX_BYTES, MAX_BYTES, 2 * MAX_BYTES].map(with_room));
        assert_eq!(kept(), [MAX_BYTES / size_of::<Operand>()]);
    }
}
