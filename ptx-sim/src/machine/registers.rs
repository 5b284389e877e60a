//! A warp's registers, as rows of one 32-bit word a lane, and how instructions reach them.

use std::array;
use std::hash::Hasher;
use std::marker::PhantomData;

use rustc_hash::FxHashMap;

use super::lanes::BITS;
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
    /// By row, the lanes that have an undefined bit.
    doubtful: Vec<Mask>,
    /// By row, what is undefined in those lanes. It may be stale in the others, so that a write of
    /// a defined value has only a mask to change.
    undefined: Vec<Undefined>,
    /// By row, the bits that are defined though their byte has an undefined one. Only kernels with
    /// bit-fields and the like have any.
    spared: FxHashMap<usize, Row>,
    sums: KnownSums,
}

impl Registers {
    /// Precedes its growth to so many rows.
    pub(super) fn make_room(&self, rows: usize, room: &mut Headroom) -> Outcome {
        room.take_growth(self.rows.capacity(), rows, size_of::<(Row, Mask, Mask, Undefined)>())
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
            self.doubtful.resize(rows.end, FULL);
            self.undefined.resize(rows.end, Undefined::UNWRITTEN);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.rows.clear();
        self.predicates.clear();
        self.doubtful.clear();
        self.undefined.clear();
        self.spared.clear();
        self.sums.clear();
    }

    /// Makes the rows that `is_chosen` defined in `lanes`.
    pub(crate) fn define(&mut self, lanes: Mask, is_chosen: impl Fn(Undefined) -> bool) {
        let rows = self.doubtful.iter_mut().zip(&self.undefined);
        let chosen = rows.filter(|(doubtful, undefined)| is_chosen(undefined.within(**doubtful)));
        chosen.for_each(|(doubtful, _)| *doubtful &= !lanes);
    }

    pub(crate) fn hash(&self, hasher: &mut impl Hasher) {
        hasher.write(bytemuck::cast_slice(&self.rows));
        hasher.write(bytemuck::cast_slice(&self.predicates));
    }

    /// Follows a write to `lanes` of a row.
    #[inline]
    fn mark(&mut self, row: usize, undefined: Undefined, lanes: Mask) {
        self.mark_defined(row, lanes);
        if undefined.lanes() & lanes != 0 {
            self.mark_undefined(row, undefined.within(lanes));
        }
    }

    #[inline(always)]
    fn mark_defined(&mut self, row: usize, lanes: Mask) {
        self.doubtful[row] &= !lanes;
        if !(self.spared.is_empty() && self.sums.is_empty()) {
            self.forget_details(row, lanes);
        }
    }

    #[cold]
    fn mark_undefined(&mut self, row: usize, undefined: Undefined) {
        self.undefined[row] = undefined.bytewise(self.undefined[row].within(self.doubtful[row]));
        self.doubtful[row] |= undefined.lanes();
    }

    #[cold]
    fn forget_details(&mut self, row: usize, lanes: Mask) {
        self.spare(row, &ZEROS, lanes);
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

#[inline(always)]
fn blend(row: &mut Row, new: &Row, lanes: Mask) {
    #[inline(never)]
    fn blend_some(row: &mut Row, new: &Row, lanes: Mask) {
        for ((old, new), bit) in row.iter_mut().zip(new).zip(BITS) {
            *old = if lanes & bit != 0 { *new } else { *old };
        }
    }
    if lanes == FULL { *row = *new } else { blend_some(row, new, lanes) }
}

/// An operand of up to 64 bits, where it lies.
pub(crate) struct View<'a, T> {
    rows: [&'a Row; 2],
    /// Whether its rows are defined in every active lane.
    pub(crate) is_defined: bool,
    value: PhantomData<T>,
}

impl<T: Value> View<'_, T> {
    #[inline(always)]
    pub(crate) fn get(&self, lane: usize) -> T {
        T::from_words(|word| self.rows[word][lane])
    }
}

impl Warp<'_> {
    #[inline(always)]
    fn index(&self, operand: Operand) -> usize {
        self.frame.rows as usize + operand.row as usize
    }

    /// One word of an operand; zero past its width.
    #[inline(always)]
    pub(crate) fn row(&self, operand: Operand, word: usize) -> &Row {
        match operand.storage {
            _ if word >= operand.words() => &ZEROS,
            Storage::Register => &self.state.registers.rows[self.index(operand) + word],
            Storage::Constant => &self.launch.program.constants[operand.row as usize + word],
            Storage::Sink => &ZEROS,
        }
    }

    /// Whether one word of an operand is defined in every active lane.
    #[inline(always)]
    pub(crate) fn is_defined(&self, operand: Operand, word: usize) -> bool {
        operand.storage != Storage::Register
            || word >= operand.words()
            || self.state.registers.doubtful[self.index(operand) + word] & self.active == 0
    }

    /// What is undefined in one word of an operand, in the active lanes.
    #[inline(always)]
    fn undefined(&self, operand: Operand, word: usize) -> Undefined {
        if self.is_defined(operand, word) {
            return Undefined::NONE;
        }
        let Registers { doubtful, undefined, .. } = &self.state.registers;
        let row = self.index(operand) + word;
        undefined[row].within(doubtful[row] & self.active)
    }

    /// What is undefined in the low `bytes` of an operand. Up to 32 bits, bytes are kept apart.
    #[inline]
    pub(crate) fn undefined_in(&self, operand: Operand, bytes: usize) -> Undefined {
        let low = self.undefined(operand, 0).permute(|byte| (byte < bytes).then_some(byte));
        (1..bytes.div_ceil(4)).fold(low, |all, word| all | self.undefined(operand, word))
    }

    #[inline(always)]
    pub(crate) fn view<T: Value>(&self, operand: Operand) -> View<'_, T> {
        const { assert!(T::BYTES <= 8) };
        let mut view = View { rows: [&ZEROS; 2], is_defined: true, value: PhantomData };
        for word in 0..T::BYTES.div_ceil(4) {
            view.rows[word] = self.row(operand, word);
            view.is_defined &= self.is_defined(operand, word);
        }
        view
    }

    /// An operand's value.
    pub(crate) fn read<T: Value>(&self, operand: Operand) -> Lanes<T> {
        if T::BYTES == 0 {
            let (mask, undefined) = self.read_predicate(operand);
            return Lanes::from_fn(undefined, |lane| T::from_words(|_| mask & 1 << lane));
        }
        let words = T::BYTES.div_ceil(4);
        let rows: [&Row; 4] =
            array::from_fn(|word| if word < words { self.row(operand, word) } else { &ZEROS });
        let undefined = self.undefined_in(operand, T::BYTES);
        // Unlike `tabulate`, this writes straight into the result.
        Lanes { values: array::from_fn(|lane| T::from_words(|word| rows[word][lane])), undefined }
    }

    /// Sets one word of a register to defined values in the active lanes, if it has that word.
    #[inline(always)]
    pub(crate) fn write_defined(&mut self, operand: Operand, word: usize, row: &Row) {
        if operand.storage == Storage::Register && word < operand.words() {
            let at = self.index(operand) + word;
            blend(&mut self.state.registers.rows[at], row, self.active);
            self.state.registers.mark_defined(at, self.active);
        }
    }

    /// Sets a register to the same number in each active lane.
    pub(crate) fn write_uniform(&mut self, operand: Operand, value: u64) {
        self.write_defined(operand, 0, &[value.word(0); WARP]);
        self.write_defined(operand, 1, &[value.word(1); WARP]);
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
    #[inline(always)]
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
        match self.is_defined(operand, word) {
            true => Lanes { values: *self.row(operand, word), undefined: Undefined::NONE }.into(),
            false => self.read_undefined(operand, word),
        }
    }

    #[cold]
    fn read_undefined(&self, operand: Operand, word: usize) -> Word {
        let lanes = self.read_word(operand, word);
        let row = self.index(operand) + word;
        let Registers { spared, sums, .. } = &self.state.registers;
        Word { lanes, spared: spared.get(&row).copied().map(Box::new), sums: sums.of(row) }
    }

    /// As [`write_word`](Self::write_word), with each undefined bit.
    #[inline]
    pub(crate) fn write_exact(&mut self, operand: Operand, word: usize, value: &Word) {
        match value.undefined().lanes() {
            0 => self.write_defined(operand, word, &value.lanes.values),
            _ => self.write_undefined(operand, word, value),
        }
    }

    #[cold]
    fn write_undefined(&mut self, operand: Operand, word: usize, value: &Word) {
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
    #[inline(always)]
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
    #[inline(always)]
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
        let values = self.view::<T>(operand);
        if !values.is_defined {
            self.require_defined(self.undefined_in(operand, T::BYTES), role)?;
        }
        let first = values.get(self.first_lane());
        match lanes_of(self.active & mask_where(|lane| values.get(lane) != first)).next() {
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
