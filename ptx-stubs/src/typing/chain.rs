//! A builder's value: the spelling so far.

use ptx_table::{Modifier, Spelling};

#[derive(Clone, Copy)]
pub struct Chain {
    spelling: Spelling,
    /// A bit for each slot that was given a value, or given `None` at run time.
    taken: u32,
}

impl Chain {
    #[inline]
    pub const fn new(entry: u16) -> Self {
        Self { spelling: Spelling::new(entry), taken: 0 }
    }

    /// Each of `places` is a mask of slots that must be free; the modifier goes in the lowest.
    #[inline]
    pub fn place(self, places: &[u32], modifier: Modifier) -> Self {
        let free = places.iter().find(|&&mask| mask & self.taken == 0);
        free.map_or(self, |mask| self.choose(mask.trailing_zeros() as usize, Some(modifier)))
    }

    #[inline]
    pub fn fill(self, slot: usize, modifier: Modifier) -> Self {
        self.choose(slot, Some(modifier))
    }

    #[inline]
    pub fn choose(mut self, slot: usize, modifier: Option<Modifier>) -> Self {
        self.spelling.set(slot, modifier);
        self.taken |= 1 << slot;
        self
    }

    #[inline]
    pub fn spelling(&self) -> &Spelling {
        &self.spelling
    }
}
