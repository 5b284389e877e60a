//! The entries, a folder for each chapter of the manual and a file for each family.
//!
//! A kernel uses few families, so each is built when one of its entries is first wanted. A family
//! lists its entries' names, which lets the table number and find every entry without building any.

mod arithmetic;
mod control;
mod conversion;
mod copy;
mod matrix;
mod memory;
mod prelude;
mod sync;
mod texture;

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use crate::Entry;

const CHAPTERS: &[&[Family]] = &[
    arithmetic::FAMILIES,
    conversion::FAMILIES,
    memory::FAMILIES,
    copy::FAMILIES,
    sync::FAMILIES,
    matrix::FAMILIES,
    texture::FAMILIES,
    control::FAMILIES,
];

/// Entries that belong together. Each family has one file here and one stub file.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// Its name, a Rust identifier.
    pub name: &'static str,
    /// One sentence on what its instructions are for.
    pub summary: &'static str,
    /// The names of the entries that `build` gives, in the same order.
    names: &'static [&'static str],
    build: fn() -> Vec<Entry>,
}

impl Family {
    fn entries(&self) -> Vec<Entry> {
        let entries = (self.build)();
        let built: Vec<&str> = entries.iter().map(|entry| entry.name).collect();
        assert_eq!(built, self.names, "the family `{}` must list what it builds", self.name);
        entries
    }
}

/// The whole instruction set. A [`Spelling`](crate::Spelling) refers to an entry by its index.
#[derive(Debug)]
pub struct Table {
    families: Vec<(Family, Range<u16>)>,
    /// The entries of each of `families`, once they have been wanted.
    built: Vec<OnceLock<Vec<Entry>>>,
    by_name: FxHashMap<&'static str, u16>,
}

/// The table.
pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(Table::new);
    &TABLE
}

impl Table {
    fn new() -> Self {
        let mut names = Vec::new();
        let mut families = Vec::new();
        for &family in CHAPTERS.iter().copied().flatten() {
            let start = names.len() as u16;
            names.extend_from_slice(family.names);
            families.push((family, start..names.len() as u16));
        }
        Self {
            built: vec![OnceLock::new(); families.len()],
            families,
            by_name: names.into_iter().zip(0..).collect(),
        }
    }

    /// The entry at `index`. This builds its family, and no other.
    pub fn entry(&self, index: u16) -> &Entry {
        let at = self.families.partition_point(|(_, indices)| indices.end <= index);
        let (family, indices) = &self.families[at];
        &self.built[at].get_or_init(|| family.entries())[usize::from(index - indices.start)]
    }

    /// Every entry, in the order of their indices.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let indices = self.families.iter().flat_map(|(_, indices)| indices.clone());
        indices.map(|index| self.entry(index))
    }

    /// Every family, with the indices of its entries.
    pub fn families(&self) -> &[(Family, Range<u16>)] {
        &self.families
    }

    /// The index of the entry with exactly this name.
    pub fn index_of(&self, name: &str) -> Option<u16> {
        self.by_name.get(name).copied()
    }

    /// The entry with the longest name that starts `opcode`, and the rest of the opcode.
    pub fn split_name<'a>(&self, opcode: &'a str) -> Option<(u16, &'a str)> {
        // No name has more words than this, and the bound keeps a huge opcode linear.
        const MAX_WORDS: usize = 8;
        let ends = opcode.match_indices('.').map(|(at, _)| at).chain([opcode.len()]);
        let named = |end| Some((self.index_of(&opcode[..end])?, &opcode[end..]));
        ends.take(MAX_WORDS).filter_map(named).last()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built(table: &Table) -> Vec<&'static str> {
        let families = table.families.iter().zip(&table.built);
        families.filter_map(|((family, _), entries)| entries.get().and(Some(family.name))).collect()
    }

    #[test]
    fn only_the_family_of_a_wanted_entry_is_built() {
        let table = Table::new();
        let (index, _) = table.split_name("st.global.f32").unwrap();
        assert_eq!(built(&table), [""; 0]);
        assert_eq!(table.entry(index).name, "st");
        assert_eq!(built(&table), ["load_store"]);
    }

    #[test]
    fn each_name_leads_to_its_entry() {
        for (index, entry) in (0..).zip(table().entries()) {
            assert_eq!(table().index_of(entry.name), Some(index));
        }
    }
}
