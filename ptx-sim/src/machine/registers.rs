//! A warp's registers, as rows of one 32-bit word a lane, and how instructions reach them.

use std::array;
use std::hash::Hasher;
use std::marker::PhantomData;

use rustc_hash::FxHashMap;

use super::rows::blend;
use super::sums::{KnownSums, Sums};
use super::{
    Cause, FULL, Lanes, Mask, Row, Undefined, Value, WARP, Warp, Word, lanes_of, mask_where,
    tabulate,
};
use crate::fault::{Outcome, Violation};
use crate::memory::Headroom;
use crate::program::{Operand, Routine, Storage};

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
    pub(super) fn stored(&self, operand: Operand, word: usize) -> &Stored {
        match operand.storage {
            _ if word > 0 && word >= operand.words() => &ZERO,
            Storage::Register => &self.state.registers.rows[self.index(operand) + word],
            Storage::Constant => &self.launch.program.constants[operand.row as usize + word],
            Storage::Sink => &ZERO,
        }
    }

    /// One word of an operand, if it is defined in every active lane.
    #[inline(always)]
    pub(crate) fn defined_row(&self, operand: Operand, word: usize) -> Option<&Row> {
        let stored = self.stored(operand, word);
        (stored.doubtful & self.active == 0).then_some(&stored.row)
    }

    /// What is undefined in one word of an operand, in the active lanes.
    #[inline(always)]
    fn undefined(&self, operand: Operand, word: usize) -> Undefined {
        self.stored(operand, word).undefined_in(self.active)
    }

    /// What is undefined in the low `bytes` of an operand. Up to 32 bits, bytes are kept apart.
    #[inline]
    pub(crate) fn undefined_in(&self, operand: Operand, bytes: usize) -> Undefined {
        let low = self.undefined(operand, 0).permute(|byte| (byte < bytes).then_some(byte));
        (1..bytes.div_ceil(4)).fold(low, |all, word| all | self.undefined(operand, word))
    }

    #[inline(always)]
    pub(crate) fn view<T: Value>(&self, operand: Operand) -> View<'_, T> {
        const { assert!(T::BYTES <= 8 && T::BYTES == size_of::<T>(), "a view is of a number") };
        let low = if T::BYTES > 0 { self.stored(operand, 0) } else { &ZERO };
        let high = if T::BYTES > 4 { self.stored(operand, 1) } else { &ZERO };
        let is_defined = (low.doubtful | high.doubtful) & self.active == 0;
        View { rows: [&low.row, &high.row], is_defined, value: PhantomData }
    }

    /// An operand's value.
    pub(crate) fn read<T: Value>(&self, operand: Operand) -> Lanes<T> {
        if T::BYTES == 0 {
            let (mask, undefined) = self.read_predicate(operand);
            return Lanes::from_fn(undefined, |lane| T::from_words(|_| mask & 1 << lane));
        }
        let words = T::BYTES.div_ceil(4);
        let rows: [&Row; 4] =
            array::from_fn(
                |word| if word < words { &self.stored(operand, word).row } else { &ZERO.row },
            );
        let undefined = self.undefined_in(operand, T::BYTES);
        // Unlike `tabulate`, this writes straight into the result.
        Lanes { values: array::from_fn(|lane| T::from_words(|word| rows[word][lane])), undefined }
    }

    /// Sets one word of a register to defined values in the active lanes, if it has that word.
    #[inline(always)]
    pub(crate) fn write_defined(&mut self, operand: Operand, word: usize, row: &Row) {
        if operand.storage == Storage::Register && (word == 0 || word < operand.words()) {
            let (at, lanes) = (self.index(operand) + word, self.active);
            let registers = &mut self.state.registers;
            let stored = &mut registers.rows[at];
            stored.doubtful &= !lanes;
            blend(&mut stored.row, row, lanes);
            if registers.has_details {
                registers.forget_details(at, lanes);
            }
        }
    }

    /// Sets a register to the same number in each active lane.
    #[inline]
    pub(crate) fn write_uniform(&mut self, operand: Operand, value: u64) {
        self.write_defined(operand, 0, &[value.word(0); WARP]);
        if operand.words() > 1 {
            self.write_defined(operand, 1, &[value.word(1); WARP]);
        }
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
        Lanes { values: self.stored(operand, word).row, undefined: self.undefined(operand, word) }
    }

    /// Sets one word of a register, if it has that word.
    pub(crate) fn write_word(&mut self, operand: Operand, word: usize, lanes: &Lanes<u32>) {
        self.write_row(operand, word, &lanes.values, lanes.undefined);
    }

    /// As [`read_word`](Self::read_word), with each undefined bit.
    #[inline(always)]
    pub(crate) fn read_exact(&self, operand: Operand, word: usize) -> Word {
        match self.defined_row(operand, word) {
            Some(row) => Lanes { values: *row, undefined: Undefined::NONE }.into(),
            None => self.read_undefined(operand, word),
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
            self.state.registers.sums_mut().set(row, sums, self.active);
        }
    }

    /// Copies one word of an operand to the same word of a register, with each undefined bit.
    #[inline(always)]
    pub(crate) fn copy_word(&mut self, to: Operand, from: Operand, word: usize) {
        match self.defined_row(from, word) {
            Some(&row) => self.write_defined(to, word, &row),
            None => self.copy_undefined(to, from, word),
        }
    }

    #[cold]
    fn copy_undefined(&mut self, to: Operand, from: Operand, word: usize) {
        self.write_undefined(to, word, &self.read_undefined(from, word));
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
            self.state.registers.sums_mut().name(row, undefined)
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
        registers.sums_mut().set(row, &sums, undefined & !cancelled);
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
            blend(&mut self.state.registers.rows[at].row, row, self.active);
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
        let stored = self.stored(operand, 0);
        let mask = if operand.negated { !stored.predicate } else { stored.predicate };
        (mask, stored.undefined_in(self.active))
    }

    #[inline(always)]
    pub(crate) fn write_predicate(&mut self, operand: Operand, mask: Mask, undefined: Undefined) {
        if operand.storage == Storage::Register {
            let at = self.index(operand);
            let old = &mut self.state.registers.rows[at].predicate;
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
        let is_register = operand.storage == Storage::Register;
        let differ = if is_register { mask_where(|lane| values.get(lane) != first) } else { 0 };
        self.require_uniform(differ, role).and(Ok(first))
    }

    /// As [`read_uniform`](Self::read_uniform), for a predicate.
    pub(crate) fn read_uniform_predicate(&self, operand: Operand, role: &str) -> Outcome<bool> {
        let (holds, undefined) = self.read_predicate(operand);
        self.require_defined(undefined, role)?;
        let first = holds >> self.first_lane() & 1 != 0;
        self.require_uniform(if first { !holds } else { holds }, role).and(Ok(first))
    }

    /// Faults if an active lane is one of those that `differ` from the first.
    fn require_uniform(&self, differ: Mask, role: &str) -> Outcome {
        let Some(lane) = lanes_of(self.active & differ).next() else { return Ok(()) };
        let message = format!("{role} must be the same in every lane");
        Err(Violation::new(crate::FaultKind::InvalidOperand, message).in_lane(lane))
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
