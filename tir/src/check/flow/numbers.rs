//! Value numbering, so that a condition that is built twice is known to be one condition.
//!
//! - Operands with one [`Number`] hold one value, for the threads at hand.
//! - An integer's number stands for the mathematical value, whatever type holds it. So a cast that
//!   cannot change the value keeps the number, and `tid.cast::<u64>()` is `tid`.
//! - Only registers that lead to a predicate get a number that says anything.

use std::ops::RangeInclusive;

use ptx_table::{Decoration, Effect, Form, SpecialRegister, Type, Variation};
use rustc_hash::FxHashMap;

use super::Flow;
use super::logic::Formula;
use crate::check::meaning::{Meaning, meaning};
use crate::ir::*;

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
    /// With the type that it works in, and that of its result.
    Operation(ScalarOp, [Type; 2], [Option<Number>; 3]),
    Instruction(*const Form, [Option<Number>; 3]),
}

pub(super) struct Numbers {
    count: u32,
    known: FxHashMap<Key, Number>,
    /// The values of an integer, where they are fewer than those of its type.
    ranges: FxHashMap<Number, RangeInclusive<i128>>,
    /// Whether each register is a predicate, or leads to one or to a loop's bounds.
    wanted: Vec<bool>,
}

impl Numbers {
    pub fn new(function: &Function) -> Self {
        let is_predicate = |ty: &ValueType| *ty == ValueType::Scalar(Type::Pred);
        let mut wanted: Vec<bool> = function.registers.iter().map(is_predicate).collect();
        for statement in function.statements.iter().rev() {
            if statement.op.is_loop() || function.writes(statement).any(|it| wanted[it.index()]) {
                function.reads(statement).for_each(|register| wanted[register.index()] = true);
            }
        }
        Self { count: 0, known: FxHashMap::default(), ranges: FxHashMap::default(), wanted }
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
        self.of(Key::Operation(ScalarOp::Copy, [to; 2], [Some(number), None, None]))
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
        self.of(Key::Operation(op, [ty, result], sources))
    }
}

/// Whether its values are numbered as integers. Untyped bits count as unsigned.
pub(super) fn is_integral(ty: Type) -> bool {
    !ty.is_float() && ty.bits() <= 64
}

impl Flow<'_> {
    /// The number of an operand that is read as a `ty`.
    pub(super) fn number(&mut self, operand: Operand, ty: Type) -> Option<Number> {
        match operand {
            Operand::Register { .. } if ty == Type::Pred => Some(match self.predicate(operand) {
                Formula::FALSE => self.numbers.integer(0),
                Formula::TRUE => self.numbers.integer(1),
                Formula::TOO_BIG => self.numbers.fresh(),
                truth => self.numbers.of(Key::Truth(truth)),
            }),
            Operand::Register { register, decoration: Decoration::NONE, .. } => {
                let state = self.states[register.index()];
                let (last, writers) = state.last;
                let unwritten_here = self.logic.and_not(self.here, writers);
                let number = if unwritten_here == Formula::FALSE { last } else { state.version };
                Some(self.numbers.convert(number, self.function.type_of(register).storage(), ty))
            }
            Operand::Special(special) if special.variation() != Variation::Volatile => {
                let number = self.numbers.of(Key::Special(special));
                self.numbers.ranges.extend(special.highest().map(|it| (number, 0..=it.into())));
                Some(self.numbers.convert(number, special.ty(), ty))
            }
            Operand::Integer(_) | Operand::Single(_) | Operand::Double(_) => {
                Some(self.numbers.constant(ty, operand.bits()?))
            }
            Operand::Register { .. } | Operand::Special(_) | Operand::Sink => None,
        }
    }

    /// Notes that `threads` have just put `number` in a register that was `written` before.
    pub(super) fn name_value(
        &mut self,
        register: Register,
        number: Number,
        threads: Formula,
        written: Formula,
    ) {
        let state = &mut self.states[register.index()];
        if threads == Formula::TRUE || written == Formula::FALSE {
            state.last = (number, Formula::TRUE);
        } else if self.is_thorough {
            // It then has one number on this path and another where paths have met, which hides
            // that comparisons in the two places agree. So each walk tries one of the two ways.
            state.last = (number, threads);
        }
    }

    /// The number of a statement's one result, if that is wanted and depends on the operands alone.
    pub(super) fn number_of_result(&mut self, statement: &Statement) -> Option<Number> {
        let (destination, sources) = self.function.operands(statement).split_first()?;
        let register = destination.register().filter(|it| self.numbers.wanted[it.index()])?;
        if self.is_predicate(register) || statement.op.written() != 1 || sources.len() > 3 {
            return None;
        }
        let held = self.function.type_of(register).storage();
        let mut numbers = [None; 3];
        match (meaning(self.function, statement), statement.op) {
            (Some(Meaning { op, ty, .. }), _) => {
                let result = if matches!(op, ScalarOp::Cast | ScalarOp::Index) { held } else { ty };
                for (at, &source) in sources.iter().enumerate() {
                    numbers[at] = Some(self.number(source, op.source_type(at, ty, result))?);
                }
                let number = self.numbers.operation(op, ty, result, numbers);
                Some(self.numbers.convert(number, result, held))
            }
            (None, Op::Instruction { form, .. }) if form.effect() == Effect::Pure => {
                let (result, leaves) = statement.op.leaves().split_first()?;
                for (at, (&source, leaf)) in sources.iter().zip(leaves).enumerate() {
                    numbers[at] = Some(self.number(source, leaf.ty)?);
                }
                let number = self.numbers.of(Key::Instruction(form, numbers));
                Some(self.numbers.convert(number, result.ty, held))
            }
            (None, _) => None,
        }
    }
}
