//! Fills an entry's slots in every way that avoids some conditions, by backtracking.

use std::ops::ControlFlow;

use ptx_table::{Condition, Slot, Spelling};

/// The slots that `condition` tests, as a bit for each.
pub fn slots_of(condition: &Condition) -> u32 {
    let mut slots = 0;
    condition.for_each_test(&mut |slot, _| slots |= 1 << slot);
    slots
}

/// `spelling` with each thing that `slot` can hold, nothing included.
pub fn fillings(spelling: Spelling, slot: Slot) -> impl Iterator<Item = Spelling> {
    [None].into_iter().chain(slot.values.iter().copied().map(Some)).map(move |value| {
        let mut filled = spelling;
        filled.set(slot.index, value);
        filled
    })
}

/// Visits each way to fill `slots` of `start`, in that order, for which none of `avoided` holds.
pub fn search<B>(
    start: Spelling,
    slots: &[Slot],
    avoided: &[Condition],
    mut visit: impl FnMut(Spelling) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let step = |&slot: &Slot| {
        let tests_slot = |condition: &&Condition| slots_of(condition) >> slot.index & 1 != 0;
        (slot, avoided.iter().filter(tests_slot).copied().collect())
    };
    descend(start, 0, &slots.iter().map(step).collect::<Vec<_>>(), &mut visit)
}

fn descend<B>(
    spelling: Spelling,
    decided: u32,
    steps: &[(Slot, Vec<Condition>)],
    visit: &mut impl FnMut(Spelling) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let Some(((slot, avoided), rest)) = steps.split_first() else { return visit(spelling) };
    let decided = decided | 1 << slot.index;
    fillings(spelling, *slot)
        .filter(|filled| avoided.iter().all(|one| one.holds_so_far(filled, decided) != Ok(true)))
        .try_for_each(|filled| descend(filled, decided, rest, visit))
}
