//! How an instruction reads and writes its operands.

use std::array;
use std::marker::PhantomData;

use super::{Registers, Stored, ZERO};
use crate::machine::rows::blend;
use crate::machine::sums::Sums;
use crate::machine::{Lanes, Mask, Row, Undefined, Value, WARP, Warp, Word, mask_where, tabulate};
use crate::program::{Operand, Storage};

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
    pub(in crate::machine) fn stored(&self, operand: Operand, word: usize) -> &Stored {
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
    /// undefined in the two [cancels](crate::machine::sums).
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
}
