//! Greedy covering: of a shuffled list, keep each item that shows something not yet seen.

use std::hash::{BuildHasher, Hash};

use ptx_table::{Leaf, Spelling};
use rustc_hash::{FxBuildHasher, FxHashSet};

/// How much of the table a run tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// A few forms of each entry in every stage.
    Sample,
    /// Every form in the front end, and a covering selection where code is generated.
    Covering,
    /// Every form in every stage.
    Exhaustive,
}

/// The features of one entry that have been seen.
#[derive(Default)]
pub struct Cover(FxHashSet<u64>);

impl Cover {
    /// Notes `feature`, and says whether it is new.
    pub fn add(&mut self, feature: impl Hash) -> bool {
        self.0.insert(FxBuildHasher.hash_one(feature))
    }

    /// Notes what each slot holds, an empty slot included.
    pub fn add_modifiers(&mut self, spelling: Spelling) -> bool {
        let slots = 0..spelling.entry().slots.len();
        slots.fold(false, |new, slot| new | self.add(("modifier", slot, spelling.get(slot))))
    }

    /// Notes what each two slots hold together.
    pub fn add_pairs(&mut self, spelling: Spelling) -> bool {
        let pairs = (0..spelling.entry().slots.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
        pairs.fold(false, |new, (a, b)| new | self.add((a, spelling.get(a), b, spelling.get(b))))
    }

    /// Notes an operand list: its types, roles, spaces and brackets, and its vectors' lengths.
    pub fn add_operand_list(&mut self, leaves: &[Leaf]) -> bool {
        self.add(("list", leaves.iter().map(outline).collect::<Vec<_>>()))
    }

    /// Notes an operand list, with all vectors of three or more elements counting as one length.
    pub fn add_operand_outline(&mut self, leaves: &[Leaf]) -> bool {
        let mut outlines: Vec<_> = leaves.iter().map(outline).collect();
        outlines.dedup();
        self.add(("outline", outlines))
    }
}

fn outline(leaf: &Leaf) -> impl Hash + PartialEq + use<> {
    (leaf.name, leaf.role, leaf.ty, leaf.allows, leaf.space, leaf.punctuation)
}
