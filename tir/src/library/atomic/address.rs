//! Decides whether two addresses are the same, different, or cannot be told before the kernel runs.
//!
//! A walk through the statements gives each register a sum of unknowns. It forgets whatever another
//! path, or another turn of a loop, could have changed, so what it proves holds on every run.

use std::ops::Range;

use ptx_table::{Role, Special, SpecialRegister, Traits, Type};
use rustc_hash::FxHashMap;

use crate::ir::*;

/// `constant + Σ factor × unknown`, modulo the width of the register that holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    constant: u64,
    /// In the order of their unknowns.
    terms: Vec<(usize, u64)>,
}

impl Sum {
    pub fn constant(constant: u64) -> Self {
        Self { constant, terms: Vec::new() }
    }

    /// `self + factor × other`, in `bits` bits.
    pub fn plus(mut self, factor: u64, other: &Self, bits: u16) -> Self {
        let mask = u64::MAX >> (64 - bits.min(64));
        self.constant = self.constant.wrapping_add(factor.wrapping_mul(other.constant)) & mask;
        for &(unknown, own) in &other.terms {
            let added = factor.wrapping_mul(own);
            match self.terms.binary_search_by_key(&unknown, |term| term.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(added),
                Err(at) => self.terms.insert(at, (unknown, added)),
            }
        }
        self.terms.retain_mut(|(_, factor)| {
            *factor &= mask;
            *factor != 0
        });
        self
    }

    fn as_constant(&self) -> Option<u64> {
        self.terms.is_empty().then_some(self.constant)
    }
}

/// A value that is no sum. Two that are equal here are equal when the kernel runs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Unknown {
    /// Equal to no other.
    Fresh(usize),
    Special(SpecialRegister),
    /// A narrower integer, extended.
    Widened(Type, Sum),
    /// An operation with its result's and its operands' types.
    Computed(ScalarOp, [Type; 2], Vec<Sum>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Same,
    Different,
    /// Some bytes in common, but not all.
    Overlapping,
    Undecided,
}

#[derive(Default)]
pub(super) struct Values {
    registers: FxHashMap<Register, Sum>,
    unknowns: Vec<Unknown>,
    numbers: FxHashMap<Unknown, usize>,
    /// Where each block that the walk is inside began.
    open: Vec<usize>,
}

impl Values {
    fn unknown(&mut self, unknown: Unknown) -> Sum {
        let number = *self.numbers.entry(unknown).or_insert_with_key(|unknown| {
            self.unknowns.push(unknown.clone());
            self.unknowns.len() - 1
        });
        Sum { constant: 0, terms: [(number, 1)].into() }
    }

    /// The operand's value at the point that the walk has reached.
    pub fn of(&mut self, operand: Operand) -> Sum {
        let Some(register) = operand.register() else {
            return Sum::constant(operand.bits().unwrap_or_default());
        };
        if !self.registers.contains_key(&register) {
            let fresh = self.unknown(Unknown::Fresh(self.unknowns.len()));
            self.registers.insert(register, fresh);
        }
        self.registers[&register].clone()
    }

    fn forget_written(&mut self, function: &Function, range: Range<usize>) {
        let accesses = function.statements[range].iter().flat_map(|it| function.accesses(it));
        for (register, _) in accesses.filter(|(_, role)| *role != Role::Source) {
            self.registers.remove(&register);
        }
    }

    /// Passes the statement at `at`.
    pub fn step(&mut self, function: &Function, at: usize) {
        let statement = &function.statements[at];
        let result = self.result(function, statement).filter(|_| statement.guard.is_none());
        self.forget_written(function, at..at + 1);
        self.registers.extend(result);
        if matches!(statement.op, Op::Else | Op::End) {
            match self.open.last() {
                Some(&start) => self.forget_written(function, start..at),
                None => self.registers.clear(),
            }
            self.open.pop_if(|_| statement.op == Op::End);
        } else if statement.op.opens_block() {
            self.open.push(at);
            match end_of_block(function, at) {
                _ if statement.op == Op::If => {}
                Some(end) => self.forget_written(function, at..end),
                // The rest of it is not written yet, and could change anything.
                None => self.registers.clear(),
            }
        }
    }

    fn result(&mut self, function: &Function, statement: &Statement) -> Option<(Register, Sum)> {
        let operands = function.operands(statement);
        let value = match (statement.op, operands) {
            (Op::Compute(op), _) => self.compute(function, op, operands),
            (Op::Confine(_), &[_, pointer, ..]) => self.of(pointer),
            (Op::Instruction { form, .. }, &[_, Operand::Special(special)])
                if form.traits().contains(Traits::MOVES) && is_fixed(special.special) =>
            {
                self.unknown(Unknown::Special(special))
            }
            (
                Op::Instruction { .. }
                | Op::AddressOf(_)
                | Op::Confine(_)
                | Op::TargetFrom(_)
                | Op::Call { .. }
                | Op::Launch(_)
                | Op::Debug(..)
                | Op::AssumeDefined
                | control_flow!()
                | gpu_scope!(),
                _,
            ) => return None,
        };
        Some((operands[0].register()?, value))
    }

    fn compute(&mut self, function: &Function, op: ScalarOp, operands: &[Operand]) -> Sum {
        let result = function.common_type(operands).unwrap_or(Type::B32);
        let ty = function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let sources: Vec<Sum> = operands[1..].iter().map(|&source| self.of(source)).collect();
        let constant = |at: usize| sources.get(at).and_then(Sum::as_constant);
        let zero = Sum::default();
        let bits = result.bits();
        let a = &sources[0];
        match (op, constant(0), constant(1)) {
            (ScalarOp::Copy, ..) if bits <= 64 => zero.plus(1, a, bits),
            _ if result.is_float() || ty.is_float() || bits > 64 => {
                self.unknown(Unknown::Computed(op, [result, ty], sources))
            }
            (ScalarOp::Cast, ..) => zero.plus(1, &self.widen(ty, a, bits), bits),
            (ScalarOp::Add, ..) => a.clone().plus(1, &sources[1], bits),
            (ScalarOp::Sub, ..) => a.clone().plus(u64::MAX, &sources[1], bits),
            (ScalarOp::Mul, _, Some(factor)) => zero.plus(factor, a, bits),
            (ScalarOp::Mul, Some(factor), _) => zero.plus(factor, &sources[1], bits),
            (ScalarOp::Shl, _, Some(shift @ 0..64)) => zero.plus(1 << shift, a, bits),
            (ScalarOp::Index, ..) => match constant(2) {
                Some(stride) => a.clone().plus(stride, &self.widen(ty, &sources[1], bits), bits),
                None => self.unknown(Unknown::Computed(op, [result, ty], sources)),
            },
            _ => self.unknown(Unknown::Computed(op, [result, ty], sources)),
        }
    }

    /// Extending does not distribute over a sum, which may have wrapped.
    fn widen(&mut self, from: Type, value: &Sum, bits: u16) -> Sum {
        match value.as_constant() {
            Some(constant) => Sum::constant(extend(from, constant)),
            None if from.bits() >= bits => value.clone(),
            None => self.unknown(Unknown::Widened(from, value.clone())),
        }
    }

    /// The low 32 bits, in which extending a 32-bit index changes nothing.
    fn low_half(&self, value: &Sum) -> Sum {
        value.terms.iter().fold(Sum::constant(value.constant), |sum, &(number, factor)| {
            let term = match &self.unknowns[number] {
                Unknown::Widened(from, inner) if from.bits() == 32 => self.low_half(inner),
                _ => Sum { constant: 0, terms: [(number, 1)].into() },
            };
            sum.plus(factor, &term, 32)
        })
    }

    /// How `size` bytes at `address` stand to `target_size` bytes at `target`. An address has `bits`.
    pub fn relate(
        &self,
        (address, size): (&Sum, u64),
        (target, target_size): (&Sum, u64),
        bits: u16,
    ) -> Relation {
        let distance = address.clone().plus(u64::MAX, target, bits);
        // The distance is known modulo the largest power of two that divides every factor.
        let low = self.low_half(&distance);
        let period = 1 << low.terms.iter().map(|it| it.1.trailing_zeros()).min().unwrap_or(32);
        let remainder = low.constant % period;
        match distance.as_constant() {
            _ if remainder >= target_size && remainder + size <= period => Relation::Different,
            Some(0) if size == target_size => Relation::Same,
            Some(bytes) if bits == 32 || i32::try_from(bytes.cast_signed()).is_ok() => {
                Relation::Overlapping
            }
            Some(_) => Relation::Different,
            None => Relation::Undecided,
        }
    }
}

/// Whether a thread reads the same value from it every time.
fn is_fixed(special: Special) -> bool {
    use Special::{Ctaid, Laneid, Nctaid, Ntid, Tid};
    matches!(special, Tid | Ntid | Ctaid | Nctaid | Laneid)
}

fn end_of_block(function: &Function, opening: usize) -> Option<usize> {
    let mut depth = 0;
    (opening..function.statements.len()).find(|&at| {
        let op = function.statements[at].op;
        depth += i32::from(op.opens_block()) - i32::from(op == Op::End);
        depth == 0
    })
}
