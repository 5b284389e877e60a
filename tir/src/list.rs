//! Long lists, whose memory passes from one kernel to the next.
//!
//! Allocators give large blocks back to the system, and touching fresh pages takes longer than
//! building the statements that go on them. So each thread keeps a few of the blocks that it freed.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::mem::{replace, take};
use std::ops::{Deref, DerefMut};

/// The allocator itself reuses blocks of up to this many bytes.
const SMALL: usize = 32 << 10;
/// The most blocks, and bytes, that a thread keeps.
const MAX_BLOCKS: usize = 32;
const MAX_BYTES: usize = 48 << 20;

/// An empty `Vec` of some type.
struct Spare {
    bytes: usize,
    block: Box<dyn Any>,
}

thread_local! {
    /// Oldest first. A thread that is ending has none any more, and needs none.
    static SPARES: RefCell<Vec<Spare>> = const { RefCell::new(Vec::new()) };
}

fn keep(spare: Spare) {
    _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        spares.push(spare);
        while spares.len() > MAX_BLOCKS
            || spares.iter().map(|it| it.bytes).sum::<usize>() > MAX_BYTES
        {
            spares.remove(0);
        }
    });
}

/// The smallest spare of this type that has at least so many bytes.
fn find(kind: TypeId, bytes: usize) -> Option<Box<dyn Any>> {
    let search = |spares: &RefCell<Vec<Spare>>| {
        let mut spares = spares.borrow_mut();
        let fits = |&at: &usize| (*spares[at].block).type_id() == kind && spares[at].bytes >= bytes;
        let at = (0..spares.len()).filter(fits).min_by_key(|&at| spares[at].bytes)?;
        Some(spares.remove(at).block)
    };
    SPARES.try_with(search).ok()?
}

/// A `Vec` that grows into a spare block if there is one, and becomes one when it is dropped.
#[derive(Debug)]
pub(crate) struct List<T: Copy + 'static>(Vec<T>);

impl<T: Copy + 'static> List<T> {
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
        let bytes = (self.0.len() + more) * size_of::<T>();
        let spare = if bytes <= SMALL { None } else { find(TypeId::of::<Vec<T>>(), bytes) };
        match spare.map(<Box<dyn Any>>::downcast::<Vec<T>>) {
            Some(Ok(mut spare)) => {
                spare.extend_from_slice(&self.0);
                drop(Self(replace(&mut self.0, *spare)));
            }
            _ => self.0.reserve(more),
        }
    }
}

impl<T: Copy + 'static> Drop for List<T> {
    fn drop(&mut self) {
        let bytes = self.0.capacity() * size_of::<T>();
        if bytes > SMALL && bytes <= MAX_BYTES {
            self.0.clear();
            keep(Spare { bytes, block: Box::new(take(&mut self.0)) });
        }
    }
}

impl<T: Copy + 'static> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy + 'static> Clone for List<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.extend_from_slice(self);
        copy
    }
}

impl<T: Copy + 'static> Deref for List<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T: Copy + 'static> DerefMut for List<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<'a, T: Copy + 'static> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(length: u32) -> List<u32> {
        let mut list = List::default();
        (0..length).for_each(|value| list.push(value));
        list
    }

    fn kept() -> Vec<usize> {
        SPARES.with_borrow(|spares| spares.iter().map(|spare| spare.bytes).collect())
    }

    #[test]
    fn only_a_long_list_of_the_same_type_takes_over_a_dropped_one() {
        let capacity = counting(100_000).capacity();
        let (_short, mut other) = (counting(10), List::<i32>::default());
        other.reserve(20_000);
        assert_eq!(kept(), [4 * capacity]);
        let long = counting(20_000);
        assert_eq!((long.capacity(), kept()), (capacity, vec![]));
        assert!(long.iter().copied().eq(0..20_000));
    }

    #[test]
    fn what_a_thread_keeps_is_bounded() {
        let with_room = |bytes| List(Vec::<u8>::with_capacity(bytes));
        drop([2 * SMALL; 2 * MAX_BLOCKS].map(with_room));
        assert_eq!(kept().len(), MAX_BLOCKS);
        drop([MAX_BYTES, MAX_BYTES, 2 * MAX_BYTES].map(with_room));
        assert_eq!(kept(), [MAX_BYTES]);
    }
}
