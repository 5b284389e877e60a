//! Value numbering, so that a condition that is built twice is known to be one condition.
//!
//! - Operands with one [`Number`] hold one value, for the threads at hand.
//! - An integer's number stands for the mathematical value, whatever type holds it. So a cast that
//!   cannot change the value keeps the number, and `tid.cast::<u64>()` is `tid`.
//! - Compilers keep conditions in integers, so a number that is a choice between constants is known
//!   as that.
//! - Only registers that lead to a predicate get a number that says anything.

use std::ops::RangeInclusive;

use ptx_table::scalar::{to_integer, values_of};
use ptx_table::{Decoration, Form, ScalarOp, SpecialRegister, Type, Variation};
use rustc_hash::FxHashMap;

use super::{Flow, Formula, State};
use crate::step::Meaning;
use crate::{Action, Body, Operand, RegisterId, Step, Term};

/// Later numbers are higher.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Number(u32);

/// What has a number of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Integer(i128),
    /// Any other constant.
    Bits(Type, u64),
    Special(SpecialRegister),
    Truth(Formula),
    /// The difference of two integers, which does not wrap.
    Difference(Number, Number),
    /// With the type that it works in, and that of its result.
    Operation(ScalarOp, [Type; 2], [Option<Number>; 3]),
    Instruction(*const Form, [Option<Number>; 3]),
}

/// `if condition { yes } else { no }`.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub condition: Formula,
    pub yes: Number,
    pub no: Number,
}

pub(super) struct Numbers {
    count: u32,
    known: FxHashMap<Key, Number>,
    /// The values of an integer, where they are fewer than those of its type.
    ranges: FxHashMap<Number, RangeInclusive<i128>>,
    /// For an integer that is one number where a condition holds and another elsewhere, those three.
    pub choices: FxHashMap<Number, Choice>,
    /// For a signed sum of a constant and something else, those two.
    addends: FxHashMap<Number, (Number, i128)>,
    /// Whether each register is a predicate, or leads to one or to a loop's bounds.
    wanted: Vec<bool>,
}

impl Numbers {
    pub fn new(body: &Body) -> Self {
        let mut wanted: Vec<bool> = body.registers.iter().map(|&ty| ty == Type::Pred).collect();
        for step in body.steps.iter().rev() {
            let may_compare = matches!(step.action, Action::Other { .. });
            if may_compare || step.writes().any(|register| wanted[register.index()]) {
                step.registers().for_each(|(_, register)| wanted[register.index()] = true);
            }
        }
        Self {
            count: 0,
            known: FxHashMap::default(),
            ranges: FxHashMap::default(),
            choices: FxHashMap::default(),
            addends: FxHashMap::default(),
            wanted,
        }
    }

    pub fn leads_to_predicate(&self, register: RegisterId) -> bool {
        self.wanted[register.index()]
    }

    /// A number that is equal to no other.
    #[inline]
    pub fn fresh(&mut self) -> Number {
        self.count += 1;
        Number(self.count)
    }

    fn of(&mut self, key: Key) -> Number {
        let fresh = self.fresh();
        *self.known.entry(key).or_insert(fresh)
    }

    fn integer(&mut self, value: i128) -> Number {
        let number = self.of(Key::Integer(value));
        self.ranges.insert(number, value..=value);
        number
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Number {
        if is_integral(ty) {
            self.integer(to_integer(ty, bits))
        } else {
            self.of(Key::Bits(ty, bits))
        }
    }

    /// The values that an integer held in `ty` may have.
    pub fn range(&self, number: Number, ty: Type) -> RangeInclusive<i128> {
        self.ranges.get(&number).cloned().unwrap_or_else(|| values_of(ty))
    }

    pub fn value(&self, number: Number) -> Option<i128> {
        self.ranges
            .get(&number)
            .filter(|range| range.start() == range.end())
            .map(|range| *range.start())
    }

    /// Remembers what `number` is, if both sides are constants or such choices themselves.
    fn note_choice(&mut self, number: Number, choice: Choice) {
        let is_known = |side| self.value(side).is_some() || self.choices.contains_key(&side);
        if choice.condition == Formula::TOO_BIG || !is_known(choice.yes) || !is_known(choice.no) {
            return;
        }
        let [yes, no] = [choice.yes, choice.no].map(|side| self.ranges[&side].clone());
        self.ranges.insert(number, *yes.start().min(no.start())..=*yes.end().max(no.end()));
        self.choices.insert(number, choice);
    }

    /// An integer wrapped to another type, or any other bits taken as another type.
    fn convert(&mut self, number: Number, from: Type, to: Type) -> Number {
        if from == to {
            return number;
        }
        if is_integral(from) && is_integral(to) {
            let range = self.range(number, from);
            if [range.start(), range.end()].iter().all(|end| values_of(to).contains(end)) {
                self.ranges.insert(number, range);
                return number;
            }
            if let Some(value) = self.value(number) {
                return self.constant(to, value as u64);
            }
        }
        let converted =
            self.of(Key::Operation(ScalarOp::Copy, [to; 2], [Some(number), None, None]));
        if let Some(&addends) = self.addends.get(&number).filter(|_| from.bits() == to.bits()) {
            self.addends.insert(converted, addends);
        }
        converted
    }

    /// A number as another plus a constant, if no signed sum has wrapped.
    fn split(&self, number: Number) -> (Number, i128) {
        self.addends.get(&number).copied().unwrap_or((number, 0))
    }

    /// `a < b` as `difference < bound`, or as its opposite where the flag is set. That is so for
    /// signed integers whose sums have not wrapped.
    pub fn as_bound(&mut self, a: Number, b: Number) -> (Number, i128, bool) {
        let (a, added_to_a) = self.split(a);
        let (b, added_to_b) = self.split(b);
        match a <= b {
            true => (self.of(Key::Difference(a, b)), added_to_b - added_to_a, false),
            false => (self.of(Key::Difference(b, a)), added_to_a - added_to_b + 1, true),
        }
    }

    fn operation(
        &mut self,
        op: ScalarOp,
        ty: Type,
        result: Type,
        mut sources: [Option<Number>; 3],
    ) -> Number {
        use ScalarOp::*;
        let are_integers = is_integral(ty) && is_integral(result);
        match (op, sources) {
            (Copy, [Some(same), ..]) => return same,
            (Cast, [Some(source), ..]) if are_integers => return self.convert(source, ty, result),
            (Add | Mul | Min | Max | And | Or | Xor, _) if are_integers => sources[..2].sort(),
            _ => {}
        }
        let values = sources.map(|source| source.map_or(Some(0), |it| self.value(it)));
        if let (true, [Some(a), Some(b), Some(c)]) = (are_integers, values)
            && let Some(bits) = op.evaluate(result, ty, &[a, b, c].map(|value| value as u64))
        {
            return self.constant(result, bits);
        }
        let number = self.of(Key::Operation(op, [ty, result], sources));
        if let (Add, [Some(other), _, _], [None, Some(constant), _])
        | (Add, [_, Some(other), _], [Some(constant), None, _]) = (op, sources, values)
            && ty.is_signed()
        {
            let (base, earlier) = self.split(other);
            self.addends.insert(number, (base, earlier + constant));
        }
        number
    }
}

/// Whether its values are numbered as integers. Untyped bits count as unsigned.
pub(super) fn is_integral(ty: Type) -> bool {
    !ty.is_float() && ty.bits() <= 64
}

impl Flow<'_> {
    /// The number of an operand that is read as a `ty`.
    pub(super) fn number(&mut self, operand: &Operand, ty: Type) -> Option<Number> {
        match operand.term {
            Term::Register(_) if ty == Type::Pred => Some(match self.predicate(operand) {
                Formula::FALSE => self.numbers.integer(0),
                Formula::TRUE => self.numbers.integer(1),
                Formula::TOO_BIG => self.numbers.fresh(),
                truth => self.numbers.of(Key::Truth(truth)),
            }),
            _ if operand.decoration != Decoration::NONE => None,
            Term::Register(register) => {
                let state = self.states[register.index()];
                let (last, writers) = state.last;
                let unwritten_here = self.logic.and_not(self.here, writers);
                let number = if unwritten_here == Formula::FALSE { last } else { state.version };
                Some(self.numbers.convert(number, self.body.registers[register.index()], ty))
            }
            Term::Special(special) if special.variation() != Variation::Volatile => {
                let number = self.numbers.of(Key::Special(special));
                self.numbers.ranges.extend(special.highest().map(|it| (number, 0..=it.into())));
                Some(self.numbers.convert(number, special.ty(), ty))
            }
            Term::Constant(constant) => Some(self.numbers.constant(ty, constant.bits(ty))),
            Term::Special(_)
            | Term::Sink
            | Term::Variable(_)
            | Term::Element { .. }
            | Term::Function(_)
            | Term::Label(_)
            | Term::BranchTargets(_) => None,
        }
    }

    /// For the threads here, `register` is known to hold `value`, as a loop's variable does on its
    /// first turn.
    pub fn equate(&mut self, register: RegisterId, value: &Operand) {
        if let Some(number) = self.number(value, self.body.registers[register.index()]) {
            self.states[register.index()].last = (number, self.here);
        }
    }

    /// Notes that `threads` have just put `number` in a register whose state was `old`.
    pub(super) fn name_value(
        &mut self,
        register: RegisterId,
        number: Number,
        threads: Formula,
        old: State,
    ) {
        if threads == Formula::TRUE || old.written == Formula::FALSE {
            self.states[register.index()].last = (number, Formula::TRUE);
            return;
        }
        let (last, writers) = old.last;
        let before = if writers == Formula::TRUE { last } else { old.version };
        let state = &mut self.states[register.index()];
        self.numbers
            .note_choice(state.version, Choice { condition: threads, yes: number, no: before });
        if self.is_thorough {
            // It then has one number on this path and another where paths have met, which hides
            // that comparisons in the two places agree. So each walk tries one of the two ways.
            state.last = (number, threads);
        }
    }

    /// The number of a step's one result, if that is wanted and depends on the operands alone.
    pub(super) fn number_of_result(&mut self, step: &Step) -> Option<Number> {
        let (destination, sources) = step.operands.split_first()?;
        let register = destination.term.register().filter(|it| self.numbers.wanted[it.index()])?;
        if self.is_predicate(register) || step.written() != 1 || sources.len() > 3 {
            return None;
        }
        let held = self.body.registers[register.index()];
        let mut numbers = [None; 3];
        if let Some(Meaning { op, ty, result, sources }) = step.meaning(&self.body.registers) {
            for (at, source) in sources.into_iter().enumerate().take(op.sources()) {
                numbers[at] = Some(self.number(source, op.source_type(at, ty, result))?);
            }
            let number = self.numbers.operation(op, ty, result, numbers);
            if let (ScalarOp::Select, [Some(yes), Some(no), _]) = (op, numbers) {
                let condition = self.predicate(sources[2]);
                self.numbers.note_choice(number, Choice { condition, yes, no });
            }
            return Some(self.numbers.convert(number, result, held));
        }
        let form = step.form().filter(|form| form.effect() == ptx_table::Effect::Pure)?;
        let (result, leaves) = step.leaves().split_first()?;
        for (at, (source, leaf)) in sources.iter().zip(leaves).enumerate() {
            numbers[at] = Some(self.number(source, leaf.ty)?);
        }
        let number = self.numbers.of(Key::Instruction(form, numbers));
        Some(self.numbers.convert(number, result.ty, held))
    }
}
