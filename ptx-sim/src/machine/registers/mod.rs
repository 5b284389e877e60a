//! A warp's registers, as rows of one 32-bit word a lane.
//!
//! - `operands` is how instructions read and write them.
//! - `demands` is for operands that must be defined, or the same in every lane.

mod demands;
mod operands;

use std::hash::Hasher;

use rustc_hash::FxHashMap;

use super::rows::blend;
use super::sums::KnownSums;
use super::{FULL, Mask, Row, Undefined, WARP};
use crate::fault::Outcome;
use crate::memory::Headroom;
use crate::program::Routine;

/// One word of a register or constant, with what is undefined in it.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct Stored {
    pub(crate) row: Row,
    /// The lanes that have an undefined bit.
    pub(super) doubtful: Mask,
    /// The value, if it is a predicate.
    predicate: Mask,
    /// What is undefined in the doubtful lanes. It may be stale in the others, so that a write of a
    /// defined value has only a mask to change.
    undefined: Undefined,
}

impl Stored {
    pub(crate) const fn constant(word: u32) -> Self {
        let predicate = if word != 0 { FULL } else { 0 };
        Self { row: [word; WARP], doubtful: 0, predicate, undefined: Undefined::NONE }
    }

    #[inline(always)]
    fn undefined_in(&self, lanes: Mask) -> Undefined {
        match self.doubtful & lanes {
            0 => Undefined::NONE,
            doubtful => self.undefined.within(doubtful),
        }
    }
}

/// What a sink holds, and any operand past its width.
static ZERO: Stored = Stored::constant(0);

/// The rows of every frame. Lanes in different calls share rows, as they never share a lane.
#[derive(Default)]
pub(crate) struct Registers {
    rows: Vec<Stored>,
    /// Whether a write has left anything undefined since the kernel's frame opened.
    has_doubts: bool,
    /// Whether `spared` or `sums` may have an entry.
    has_details: bool,
    /// By row, the bits that are defined though their byte has an undefined one. Only kernels with
    /// bit-fields and the like have any.
    spared: FxHashMap<usize, Row>,
    sums: KnownSums,
}

impl Registers {
    /// Precedes its growth to so many rows.
    pub(super) fn make_room(&self, rows: usize, room: &mut Headroom) -> Outcome {
        room.take_growth(self.rows.capacity(), rows, size_of::<Stored>())
    }

    /// Starts a frame for `lanes` at row `first`, in which each word that is read before it is written
    /// holds `fill`.
    pub(super) fn open(&mut self, first: usize, routine: &Routine, lanes: Mask, fill: u32) {
        let end = first + routine.rows as usize;
        let row = [fill; WARP];
        let predicate = if fill & 1 != 0 { FULL } else { 0 };
        let fresh = Stored { row, doubtful: FULL, predicate, undefined: Undefined::UNWRITTEN };
        if self.rows.len() < end {
            self.rows.resize(end, fresh);
        }
        // A kernel's frame replaces all that the warp before it left.
        if let Some(unwritten) = &routine.unwritten_rows {
            self.has_details = false;
            self.spared.clear();
            self.sums.clear();
            self.rows.truncate(end);
            if std::mem::take(&mut self.has_doubts) {
                self.rows.fill(fresh);
            }
            unwritten.iter().for_each(|&at| self.rows[at as usize] = fresh);
            return;
        }
        for at in first..end {
            let stored = &mut self.rows[at];
            blend(&mut stored.row, &row, lanes);
            stored.predicate = stored.predicate & !lanes | predicate & lanes;
            self.mark(at, Undefined::UNWRITTEN, lanes);
        }
    }

    /// Makes the rows that `is_chosen` defined in `lanes`.
    pub(crate) fn define(&mut self, lanes: Mask, is_chosen: impl Fn(Undefined) -> bool) {
        let chosen = self.rows.iter_mut().filter(|stored| is_chosen(stored.undefined_in(FULL)));
        chosen.for_each(|stored| stored.doubtful &= !lanes);
    }

    pub(crate) fn hash(&self, hasher: &mut impl Hasher) {
        for stored in &self.rows {
            hasher.write(bytemuck::cast_slice(&stored.row));
            hasher.write_u32(stored.predicate);
        }
    }

    /// Follows a write to `lanes` of a row.
    #[inline(always)]
    fn mark(&mut self, row: usize, undefined: Undefined, lanes: Mask) {
        self.rows[row].doubtful &= !lanes;
        if self.has_details {
            self.forget_details(row, lanes);
        }
        if undefined.lanes() & lanes != 0 {
            self.mark_undefined(row, undefined.within(lanes));
        }
    }

    #[cold]
    fn mark_undefined(&mut self, row: usize, undefined: Undefined) {
        self.has_doubts = true;
        let stored = &mut self.rows[row];
        stored.undefined = undefined.bytewise(stored.undefined_in(FULL));
        stored.doubtful |= undefined.lanes();
    }

    #[cold]
    fn forget_details(&mut self, row: usize, lanes: Mask) {
        self.spare(row, &ZERO.row, lanes);
        self.sums.forget(row, lanes);
        self.has_details = !(self.spared.is_empty() && self.sums.is_empty());
    }

    /// Says which bits of a row's undefined bytes are defined, in `lanes`.
    #[cold]
    fn spare(&mut self, row: usize, bits: &Row, lanes: Mask) {
        let mut spared = self.spared.remove(&row).unwrap_or(ZERO.row);
        blend(&mut spared, bits, lanes);
        if spared != ZERO.row {
            self.spared.insert(row, spared);
            self.has_details = true;
        }
    }

    /// The sums, to add to.
    fn sums_mut(&mut self) -> &mut KnownSums {
        self.has_details = true;
        &mut self.sums
    }
}
