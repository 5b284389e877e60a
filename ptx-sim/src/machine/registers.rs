//! A warp's registers, as rows of one 32-bit word a lane, and how instructions reach them.

use std::array;
use std::hash::Hasher;

use rustc_hash::FxHashMap;

use super::sums::{KnownSums, Sums};
use super::{
    Cause, FULL, Lanes, Mask, Undefined, Value, WARP, Warp, Word, lanes_of, mask_where, tabulate,
};
use crate::fault::{Outcome, Violation};
use crate::memory::Headroom;
use crate::program::{Operand, Storage};

pub(crate) type Row = [u32; WARP];

static ZEROS: Row = [0; WARP];

/// The rows of every frame. Lanes in different calls share rows, as they never share a lane.
#[derive(Default)]
pub(crate) struct Registers {
    pub(super) rows: Vec<Row>,
    /// A predicate lives here, as a mask, under its row's index.
    pub(super) predicates: Vec<Mask>,
    pub(super) undefined: Vec<Undefined>,
    /// By row, the bits that are defined though their byte has an undefined one. Only kernels with
    /// bit-fields and the like have any.
    spared: FxHashMap<usize, Row>,
    sums: KnownSums,
}

impl Registers {
    /// Precedes its growth to so many rows.
    pub(super) fn make_room(&self, rows: usize, room: &mut Headroom) -> Outcome {
        room.take_growth(self.rows.capacity(), rows, size_of::<(Row, Mask, Undefined)>())
    }

    /// Starts a frame for `lanes`, in which every word holds `fill`.
    pub(super) fn open(&mut self, rows: std::ops::Range<usize>, lanes: Mask, fill: u32) {
        let row = [fill; WARP];
        let predicate = if fill & 1 != 0 { FULL } else { 0 };
        for at in rows.start..rows.end.min(self.rows.len()) {
            blend(&mut self.rows[at], &row, lanes);
            self.predicates[at] = self.predicates[at] & !lanes | predicate & lanes;
            self.mark(at, Undefined::UNWRITTEN, lanes);
        }
        if self.rows.len() < rows.end {
            self.rows.resize(rows.end, row);
            self.predicates.resize(rows.end, predicate);
            self.undefined.resize(rows.end, Undefined::UNWRITTEN);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.rows.clear();
        self.predicates.clear();
        self.undefined.clear();
        self.spared.clear();
        self.sums.clear();
    }

    /// Makes the rows that `is_chosen` defined in `lanes`.
    pub(crate) fn define(&mut self, lanes: Mask, is_chosen: impl Fn(Undefined) -> bool) {
        let chosen = self.undefined.iter_mut().filter(|row| is_chosen(**row));
        chosen.for_each(|row| *row = row.within(!lanes));
    }

    pub(crate) fn hash(&self, hasher: &mut impl Hasher) {
        hasher.write(bytemuck::cast_slice(&self.rows));
        hasher.write(bytemuck::cast_slice(&self.predicates));
    }

    #[inline]
    fn mark(&mut self, row: usize, undefined: Undefined, lanes: Mask) {
        let known = &mut self.undefined[row];
        *known = undefined.within(lanes).bytewise(known.within(!lanes));
        if !self.spared.is_empty() {
            self.spare(row, &ZEROS, lanes);
        }
        self.sums.forget(row, lanes);
    }

    /// Says which bits of a row's undefined bytes are defined, in `lanes`.
    #[cold]
    fn spare(&mut self, row: usize, bits: &Row, lanes: Mask) {
        let mut spared = self.spared.remove(&row).unwrap_or(ZEROS);
        blend(&mut spared, bits, lanes);
        if spared != ZEROS {
            self.spared.insert(row, spared);
        }
    }
}

#[inline]
fn blend(row: &mut Row, new: &Row, lanes: Mask) {
    if lanes == FULL {
        *row = *new;
    } else {
        for (lane, (old, new)) in row.iter_mut().zip(new).enumerate() {
            *old = if lanes & 1 << lane != 0 { *new } else { *old };
        }
    }
}

impl Warp<'_> {
    #[inline]
    fn index(&self, operand: Operand) -> usize {
        self.frame.rows as usize + operand.row as usize
    }

    /// One word of an operand; zero past its width.
    #[inline]
    fn row(&self, operand: Operand, word: usize) -> &Row {
        match operand.storage {
            _ if word >= operand.words() => &ZEROS,
            Storage::Register => &self.state.registers.rows[self.index(operand) + word],
            Storage::Constant => &self.launch.program.constants[operand.row as usize + word],
            Storage::Sink => &ZEROS,
        }
    }

    /// What is undefined in one word of an operand, in the active lanes.
    #[inline]
    fn undefined(&self, operand: Operand, word: usize) -> Undefined {
        if operand.storage != Storage::Register || word >= operand.words() {
            return Undefined::NONE;
        }
        self.state.registers.undefined[self.index(operand) + word].within(self.active)
    }

    /// An operand's value. Up to 32 bits, undefined bytes are kept apart.
    pub(crate) fn read<T: Value>(&self, operand: Operand) -> Lanes<T> {
        if T::BYTES == 0 {
            let (mask, undefined) = self.read_predicate(operand);
            return Lanes::from_fn(undefined, |lane| T::from_words(|_| mask & 1 << lane));
        }
        let words = T::BYTES.div_ceil(4);
        let rows: [&Row; 4] =
            array::from_fn(|word| if word < words { self.row(operand, word) } else { &ZEROS });
        let low = self.undefined(operand, 0).permute(|byte| (byte < T::BYTES).then_some(byte));
        let undefined = (1..words).fold(low, |all, word| all | self.undefined(operand, word));
        // Unlike `tabulate`, this writes straight into the result, and reads are the hottest path.
        Lanes { values: array::from_fn(|lane| T::from_words(|word| rows[word][lane])), undefined }
    }

    /// Sets a register in the active lanes. A sink takes anything.
    pub(crate) fn write<T: Value>(&mut self, operand: Operand, lanes: &Lanes<T>) {
        if T::BYTES == 0 {
            let mask = mask_where(|lane| lanes[lane].word(0) != 0);
            return self.write_predicate(operand, mask, lanes.undefined);
        }
        let values = &lanes.values;
        let whole = lanes.undefined.in_lanes(lanes.undefined.lanes());
        let low = if T::BYTES > 4 { whole } else { lanes.undefined };
        self.write_row(operand, 0, &array::from_fn(|lane| values[lane].word(0)), low);
        if operand.words() > 1 {
            self.write_row(operand, 1, &array::from_fn(|lane| values[lane].word(1)), whole);
            for word in 2..operand.words() {
                self.write_row(operand, word, &values.map(|value| value.word(word)), whole);
            }
        }
    }

    /// One word of an operand, for a plain copy.
    pub(crate) fn read_word(&self, operand: Operand, word: usize) -> Lanes<u32> {
        Lanes { values: *self.row(operand, word), undefined: self.undefined(operand, word) }
    }

    /// Sets one word of a register, if it has that word.
    pub(crate) fn write_word(&mut self, operand: Operand, word: usize, lanes: &Lanes<u32>) {
        self.write_row(operand, word, &lanes.values, lanes.undefined);
    }

    /// As [`read_word`](Self::read_word), with each undefined bit.
    #[inline(always)]
    pub(crate) fn read_exact(&self, operand: Operand, word: usize) -> Word {
        let lanes = self.read_word(operand, word);
        if lanes.undefined.lanes() == 0 {
            return lanes.into();
        }
        let row = self.index(operand) + word;
        let Registers { spared, sums, .. } = &self.state.registers;
        Word { lanes, spared: spared.get(&row).copied().map(Box::new), sums: sums.of(row) }
    }

    /// As [`write_word`](Self::write_word), with each undefined bit.
    #[inline]
    pub(crate) fn write_exact(&mut self, operand: Operand, word: usize, value: &Word) {
        self.write_word(operand, word, &value.lanes);
        if operand.storage != Storage::Register || word >= operand.words() {
            return;
        }
        let row = self.index(operand) + word;
        if let Some(spared) = &value.spared {
            self.state.registers.spare(row, spared, self.active);
        }
        if let Some(sums) = &value.sums {
            self.state.registers.sums.set(row, sums, self.active);
        }
    }

    /// Has `write` put the word `a + times * b` in `d`, and then makes it defined wherever what is
    /// undefined in the two [cancels](super::sums).
    #[cold]
    pub(crate) fn write_sum(
        &mut self,
        [d, a, b]: [Operand; 3],
        times: u32,
        write: impl FnOnce(&mut Self),
    ) {
        let [left, right] = [a, b].map(|operand| {
            let row = self.index(operand);
            let undefined = self.undefined(operand, 0).lanes();
            self.state.registers.sums.name(row, undefined)
        });
        write(self);
        let row = self.index(d);
        let undefined = self.undefined(d, 0).lanes();
        if undefined == 0 {
            return;
        }
        let registers = &mut self.state.registers;
        let sums: Sums = tabulate(|lane| {
            left[lane].plus(&right[lane], times).unwrap_or_else(|| registers.sums.new_unknown())
        });
        let cancelled = undefined & mask_where(|lane| sums[lane].is_empty());
        registers.mark(row, Undefined::NONE, cancelled);
        registers.sums.set(row, &sums, undefined & !cancelled);
    }

    /// One word of an operand as a [`Word`]; a predicate is 0 or 1.
    pub(crate) fn read_any(&self, operand: Operand, word: usize) -> Word {
        if operand.bytes != 0 {
            return self.read_exact(operand, word);
        }
        let (holds, undefined) = self.read_predicate(operand);
        Lanes::from_fn(undefined, |lane| holds >> lane & 1).into()
    }

    #[inline]
    fn write_row(&mut self, operand: Operand, word: usize, row: &Row, undefined: Undefined) {
        if operand.storage == Storage::Register && word < operand.words() {
            let at = self.index(operand) + word;
            blend(&mut self.state.registers.rows[at], row, self.active);
            self.mark(at, undefined);
        }
    }

    #[inline]
    fn mark(&mut self, row: usize, mut undefined: Undefined) {
        if undefined.origin == Undefined::UNREAD {
            undefined.origin = self.pc;
        }
        self.state.registers.mark(row, undefined, self.active);
    }

    /// The lanes in which a predicate holds.
    #[inline]
    pub(crate) fn read_predicate(&self, operand: Operand) -> (Mask, Undefined) {
        let mask = match operand.storage {
            Storage::Register => self.state.registers.predicates[self.index(operand)],
            Storage::Constant | Storage::Sink => Mask::from(self.row(operand, 0)[0] != 0) * FULL,
        };
        (if operand.negated { !mask } else { mask }, self.undefined(operand, 0))
    }

    #[inline]
    pub(crate) fn write_predicate(&mut self, operand: Operand, mask: Mask, undefined: Undefined) {
        if operand.storage == Storage::Register {
            let at = self.index(operand);
            let old = &mut self.state.registers.predicates[at];
            *old = *old & !self.active | mask & self.active;
            self.mark(at, undefined.in_lanes(undefined.lanes()));
        }
    }

    /// An operand that must be defined; `role` completes "... reaches", as in "an address".
    pub(crate) fn read_defined<T: Value>(
        &self,
        operand: Operand,
        role: &str,
    ) -> Outcome<[T; WARP]> {
        let lanes = self.read(operand);
        self.require_defined(lanes.undefined, role)?;
        Ok(lanes.values)
    }

    /// An operand that must be defined, and the same in every active lane.
    pub(crate) fn read_uniform<T: Value + PartialEq>(
        &self,
        operand: Operand,
        role: &str,
    ) -> Outcome<T> {
        let values = self.read_defined::<T>(operand, role)?;
        let first = values[self.first_lane()];
        match lanes_of(self.active).find(|&lane| values[lane] != first) {
            None => Ok(first),
            Some(lane) => {
                let message = format!("{role} must be the same in every lane");
                Err(Violation::new(crate::FaultKind::InvalidOperand, message).in_lane(lane))
            }
        }
    }

    /// Faults if an active lane is undefined; `role` completes "... reaches".
    #[inline]
    pub(crate) fn require_defined(&self, undefined: Undefined, role: &str) -> Outcome {
        match undefined.lanes() & self.active {
            lanes if lanes != 0 && self.launch.refuses_undefined() => {
                Err(self.undefined_fault(undefined, role).in_lane(lanes.trailing_zeros() as usize))
            }
            _ => Ok(()),
        }
    }

    /// As [`require_defined`](Self::require_defined), for a branch or guard. A compare-and-swap loop
    /// goes round by comparing what it expected with what it got, whatever is undefined in both.
    #[inline]
    pub(crate) fn require_decided(&self, undefined: Undefined) -> Outcome {
        match undefined.cause {
            _ if undefined.lanes() & self.active == 0 => {}
            Cause::Surround => {}
            Cause::Guess => self.note_branch_on(undefined),
            _ => self.require_defined(undefined, "a branch or guard")?,
        }
        Ok(())
    }

    #[cold]
    fn undefined_fault(&self, undefined: Undefined, role: &str) -> Violation {
        let Undefined { cause, origin, .. } = undefined;
        let pc = if origin == Undefined::UNREAD { self.pc } else { origin };
        self.world.undefined_fault((cause, Some(pc)), role, self.site(), self.launch)
    }
}
