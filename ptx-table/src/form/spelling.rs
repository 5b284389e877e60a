//! From words to slots.

use std::fmt;

use super::SpellingError;
use crate::{Entry, Modifier, Slot, table};

/// An entry with some of its slots filled, legally or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spelling {
    /// For each slot, its modifier plus one, or zero. Integers are hashed and compared as one block.
    slots: [u16; Spelling::MAX_SLOTS],
    entry: u16,
}

impl Spelling {
    /// The most slots that an entry can have.
    pub const MAX_SLOTS: usize = 19;

    /// The entry at `index` in the table, with every slot empty.
    #[inline]
    pub const fn new(index: u16) -> Self {
        Self { slots: [0; _], entry: index }
    }

    /// The entry called `name`, with each modifier in its slot. Rules are not checked.
    pub fn of(name: &str, modifiers: &[Modifier]) -> Result<Self, SpellingError> {
        let unknown = || SpellingError::UnknownInstruction(name.to_owned());
        let mut spelling = Self::new(table().index_of(name).ok_or_else(unknown)?);
        for &modifier in modifiers {
            spelling.place(modifier)?;
        }
        Ok(spelling)
    }

    /// Puts each word of an opcode in its slot. Rules are not checked.
    pub fn parse(opcode: &str) -> Result<Self, SpellingError> {
        let (index, rest) = table()
            .split_name(opcode)
            .ok_or_else(|| SpellingError::UnknownInstruction(opcode.to_owned()))?;
        let mut spelling = Self::new(index);
        let mut furthest = 0;
        let entry = spelling.entry();
        for word in rest.split('.').skip(1) {
            let unknown = || SpellingError::UnknownModifier(entry.name, word.to_owned());
            let modifier = Modifier::from_text(word).ok_or_else(unknown)?;
            let slot = spelling.place(modifier)?;
            if slot < entry.pinned_slots && slot < furthest {
                return Err(SpellingError::Misplaced(entry.name, modifier));
            }
            furthest = furthest.max(slot);
        }
        Ok(spelling)
    }

    /// Puts `modifier` in the first slot that can still take it, and returns that slot's index.
    pub fn place(&mut self, modifier: Modifier) -> Result<usize, SpellingError> {
        let entry = self.entry();
        let mut obstacle = None;
        for (slot, mut must_be_empty) in entry.places(modifier) {
            match must_be_empty.find_map(|other| Some((other, self.get(other)?))) {
                None => {
                    self.set(slot.index, Some(modifier));
                    return Ok(slot.index);
                }
                Some((other, taken)) => obstacle = Some((other == slot.index, taken)),
            }
        }
        Err(match obstacle {
            None => SpellingError::UnknownModifier(entry.name, modifier.text().to_owned()),
            Some((true, taken)) => SpellingError::Conflict(taken, modifier),
            Some((false, taken)) => SpellingError::Order(modifier, taken),
        })
    }

    /// The entry's index in the table.
    #[inline]
    pub fn entry_index(&self) -> u16 {
        self.entry
    }

    /// The entry.
    pub fn entry(&self) -> &'static Entry {
        table().entry(self.entry_index())
    }

    /// The modifier in the slot at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Modifier> {
        self.slots[index].checked_sub(1).map(|modifier| Modifier::ALL[usize::from(modifier)])
    }

    /// Fills or empties the slot at `index`.
    #[inline]
    pub const fn set(&mut self, index: usize, modifier: Option<Modifier>) {
        self.slots[index] = if let Some(modifier) = modifier { modifier as u16 + 1 } else { 0 };
    }

    /// The modifiers, in the order of printing.
    pub fn modifiers(&self) -> impl Iterator<Item = Modifier> + use<> {
        let spelling = *self;
        (0..Self::MAX_SLOTS).filter_map(move |index| spelling.get(index))
    }
}

impl fmt::Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.entry().name)?;
        self.modifiers().try_for_each(|modifier| modifier.fmt(f))
    }
}

impl Entry {
    /// The slots that can hold `modifier`, each with the slots that must still be empty for it to
    /// go there: that slot, and the later ones of the same [class](crate::ModifierClass).
    pub fn places(
        &self,
        modifier: Modifier,
    ) -> impl Iterator<Item = (Slot, impl Iterator<Item = usize>)> {
        let class = modifier.class();
        let holders = self.slots.iter().filter(move |slot| slot.values.contains(&modifier));
        holders.map(move |&slot| {
            let later = self.slots[slot.index + 1..].iter().filter(move |later| {
                class.is_some() && later.values.iter().all(|value| value.class() == class)
            });
            (slot, [slot.index].into_iter().chain(later.map(|later| later.index)))
        })
    }
}
