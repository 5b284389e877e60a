//! The entries, a folder for each chapter of the manual and a file for each family.

mod arithmetic;
mod control;
mod conversion;
mod copy;
mod matrix;
mod memory;
mod prelude;
mod sync;
mod texture;

use std::sync::LazyLock;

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
    build: fn() -> Vec<Entry>,
}

/// The whole instruction set.
#[derive(Debug)]
pub struct Table {
    entries: Vec<Entry>,
    families: Vec<(Family, std::ops::Range<u16>)>,
    by_name: FxHashMap<&'static str, u16>,
}

/// The table, built on first use.
pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        let (mut entries, mut families) = (Vec::new(), Vec::new());
        for &family in CHAPTERS.iter().copied().flatten() {
            let start = entries.len() as u16;
            entries.extend((family.build)());
            families.push((family, start..entries.len() as u16));
        }
        let by_name = entries.iter().map(|entry| entry.name).zip(0..).collect();
        Table { entries, families, by_name }
    });
    &TABLE
}

impl Table {
    /// Every entry. A [`Spelling`](crate::Spelling) refers to one by its index here.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Every family, with the indices of its entries.
    pub fn families(&self) -> &[(Family, std::ops::Range<u16>)] {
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
