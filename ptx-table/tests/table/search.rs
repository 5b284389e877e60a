//! Finds spellings with a wanted property, without walking an entry's whole product of slots.

use ptx_table::{Condition, Entry, Modifier, Spelling, table};

/// A search among the spellings of one entry.
pub struct Search {
    index: u16,
    entry: &'static Entry,
    /// Conditions, each with the value that it must have.
    goals: Vec<(Condition, bool)>,
    runs_somewhere: bool,
}

impl Search {
    /// For the forms of the entry at `index`.
    pub fn legal(index: u16) -> Self {
        let rules = Spelling::new(index).entry().rules.len();
        Self { runs_somewhere: true, ..Self::keeping(index, rules) }
    }

    /// For the spellings that keep the entry's first `rules` rules.
    pub fn keeping(index: u16, rules: usize) -> Self {
        let entry = Spelling::new(index).entry();
        let goals = entry.rules[..rules].iter().map(|rule| (rule.forbidden, false)).collect();
        Self { index, entry, goals, runs_somewhere: false }
    }

    /// Narrows the search to where `condition` holds.
    pub fn with(mut self, condition: Condition) -> Self {
        self.goals.insert(0, (condition, true));
        self
    }

    /// A random one of the spellings, or `None` if there is none at all.
    pub fn find(&self, random: &mut fastrand::Rng) -> Option<Spelling> {
        let start = Partial { spelling: Spelling::new(self.index), decided: 0 };
        self.extend(start, &self.goals, random)
    }

    fn extend(
        &self,
        partial: Partial,
        goals: &[(Condition, bool)],
        random: &mut fastrand::Rng,
    ) -> Option<Spelling> {
        let mut open = Vec::new();
        for &(condition, wanted) in goals {
            match condition.holds_so_far(&partial.spelling, partial.decided) {
                Ok(value) if value == wanted => {}
                Ok(_) => return None,
                Err(slot) => open.push((slot, (condition, wanted))),
            }
        }
        // The slot that most goals wait for prunes most.
        let undecided = (0..self.entry.slots.len()).filter(|&slot| !partial.has_decided(slot));
        let waiting = |slot: &usize| open.iter().filter(|(own, _)| own == slot).count();
        let urgent = open.first().filter(|(_, (_, wanted))| *wanted).map(|(slot, _)| *slot);
        let Some(slot) = urgent.or_else(|| undecided.max_by_key(waiting)) else {
            let spelling = partial.spelling;
            return (!self.runs_somewhere || spelling.check().is_ok()).then_some(spelling);
        };
        let open: Vec<_> = open.into_iter().map(|(_, goal)| goal).collect();
        let mut values: Vec<Option<Modifier>> =
            self.entry.slots[slot].values.iter().copied().map(Some).chain([None]).collect();
        random.shuffle(&mut values);
        values.into_iter().find_map(|value| {
            let mut next = Partial { decided: partial.decided | 1 << slot, ..partial };
            next.spelling.set(slot, value);
            self.extend(next, &open, random)
        })
    }
}

/// A spelling of which only some slots are decided.
#[derive(Clone, Copy)]
struct Partial {
    spelling: Spelling,
    decided: u32,
}

impl Partial {
    fn has_decided(&self, slot: usize) -> bool {
        self.decided >> slot & 1 != 0
    }
}

/// Every entry, with its index.
pub fn entries() -> impl Iterator<Item = (u16, &'static Entry)> {
    (0..).zip(table().entries())
}
