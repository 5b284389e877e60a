//! The values of predicates, and the operations that ignore an operand depending on one.

use std::slice;

use ptx_table::{ScalarOp, Traits, Type};
use rustc_hash::FxHashMap;

use super::numbers::{Choice, Number, is_integral};
use super::{Definedness, Flow, Formula, Rigor};
use crate::step::{Comparison, Meaning};
use crate::{Guard, Operand, Step};

/// How many bounds on one value are related to each other.
const MAX_BOUNDS: usize = 16;

/// How deep a choice among constants is followed.
const MAX_CHOICES: u32 = 6;

/// The comparisons made so far, so that one made again, or its opposite, is known for what it is.
#[derive(Default)]
pub(super) struct Comparisons {
    /// With the type, unless integers are compared.
    made: FxHashMap<(ScalarOp, Option<Type>, Number, Number), Formula>,
    /// For an integer, the formulas for "it is below this constant", in rising order.
    bounds: FxHashMap<Number, Vec<(i128, Formula)>>,
}

impl Flow<'_> {
    /// The value of a predicate operand.
    pub(super) fn predicate(&mut self, operand: &Operand) -> Formula {
        match (operand.term.register(), operand.term.constant()) {
            (Some(register), _) => self.truth(Guard { register, negated: operand.decoration.not }),
            (None, Some(constant)) => (constant.bits(Type::Pred) != 0).into(),
            (None, None) => self.logic.unknown(),
        }
    }

    fn combine(&mut self, op: ScalarOp, a: Formula, b: Formula) -> Formula {
        match op {
            ScalarOp::And => self.logic.and(a, b),
            ScalarOp::Or => self.logic.or(a, b),
            _ => {
                let opposite = self.logic.not(b);
                self.logic.choose(a, opposite, b)
            }
        }
    }

    /// The values that a step gives the predicates among its first two operands, if known.
    pub(super) fn predicate_results(&mut self, step: &Step) -> [Option<Formula>; 2] {
        if let Some(Comparison { op, ty, combine }) = step.comparison() {
            let sources = &step.operands[step.written()..];
            let outcome = op.and_then(|op| self.compare(op, ty, &sources[0], &sources[1]));
            let outcome = outcome.unwrap_or_else(|| self.logic.unknown());
            return [outcome, self.logic.not(outcome)].map(|outcome| {
                let other = combine.map(|op| (op, self.predicate(&sources[2])));
                Some(other.map_or(outcome, |(op, other)| self.combine(op, outcome, other)))
            });
        }
        let meaning = step.meaning(&self.body.registers);
        let value = meaning.and_then(|Meaning { op, ty, sources, .. }| {
            if op.is_comparison() {
                return self.compare(op, ty, sources[0], sources[1]);
            }
            let [a, b, c] = sources.map(|source| self.predicate(source));
            match op {
                ScalarOp::Copy => Some(a),
                ScalarOp::Not => Some(self.logic.not(a)),
                ScalarOp::And | ScalarOp::Or | ScalarOp::Xor => Some(self.combine(op, a, b)),
                ScalarOp::Select => Some(self.logic.choose(c, a, b)),
                _ => None,
            }
        });
        [value, None]
    }

    /// The threads in which `a op b` holds, if both operands can be followed.
    pub fn compare(&mut self, op: ScalarOp, ty: Type, a: &Operand, b: &Operand) -> Option<Formula> {
        use ScalarOp::{Eq, Ge, Gt, Le, Lt, Ne};
        let (a, b) = (self.number(a, ty)?, self.number(b, ty)?);
        // Everything is put in terms of `==` and `<`; with NaN, `<=` is not the opposite of `>`.
        let (op, a, b, opposite) = match op {
            Eq | Ne => (Eq, a.min(b), a.max(b), op == Ne),
            Lt => (Lt, a, b, false),
            Gt => (Lt, b, a, false),
            Le if ty.is_float() => (Le, a, b, false),
            Ge if ty.is_float() => (Le, b, a, false),
            Le => (Lt, b, a, true),
            _ => (Lt, a, b, true),
        };
        let key = (op, Some(ty).filter(|&ty| !is_integral(ty)), a, b);
        let value = self.comparisons.made.get(&key).copied().unwrap_or_else(|| {
            let value = self.against_constant(op, ty, a, b).unwrap_or_else(|| self.logic.unknown());
            self.comparisons.made.insert(key, value);
            value
        });
        Some(if opposite { self.logic.not(value) } else { value })
    }

    /// `a < b` or `a == b`, where those are integers of which one is a constant, or whose difference
    /// is compared with one.
    fn against_constant(
        &mut self,
        op: ScalarOp,
        ty: Type,
        a: Number,
        b: Number,
    ) -> Option<Formula> {
        match (op, self.numbers.value(a), self.numbers.value(b)) {
            _ if !is_integral(ty) => None,
            _ if a == b => Some((op == ScalarOp::Eq).into()),
            // A compiler takes signed sums not to wrap, and so makes `t < n - 128` of `t + 128 < n`.
            (ScalarOp::Lt, None, None) if self.rigor == Rigor::Lenient && ty.is_signed() => {
                let (difference, bound, is_opposite) = self.numbers.as_bound(a, b);
                let below = self.below(difference, ty, bound)?;
                Some(if is_opposite { self.logic.not(below) } else { below })
            }
            (ScalarOp::Lt, _, Some(bound)) => self.below(a, ty, bound),
            (ScalarOp::Lt, Some(bound), _) => {
                self.below(b, ty, bound + 1).map(|it| self.logic.not(it))
            }
            (_, _, Some(value)) => self.equal(a, ty, value),
            (_, Some(value), _) => self.equal(b, ty, value),
            (_, None, None) => None,
        }
    }

    fn equal(&mut self, x: Number, ty: Type, value: i128) -> Option<Formula> {
        let at_most = self.below(x, ty, value + 1)?;
        let less = self.below(x, ty, value)?;
        Some(self.logic.and_not(at_most, less))
    }

    /// `x < bound`, made to follow from each lower bound and to imply each higher one.
    fn below(&mut self, x: Number, ty: Type, bound: i128) -> Option<Formula> {
        let (lowest, highest) = self.numbers.range(x, ty).into_inner();
        if bound <= lowest || bound > highest {
            return Some((bound > highest).into());
        }
        if let Some(known) = self.chosen_below(x, bound, MAX_CHOICES) {
            return Some(known);
        }
        let bounds = self.comparisons.bounds.entry(x).or_default();
        let at = match bounds.binary_search_by_key(&bound, |&(bound, _)| bound) {
            Ok(at) => return Some(bounds[at].1),
            Err(at) => Some(at).filter(|_| bounds.len() < MAX_BOUNDS)?,
        };
        let lower = bounds[..at].last().map_or(Formula::FALSE, |&(_, lower)| lower);
        let higher = bounds.get(at).map_or(Formula::TRUE, |&(_, higher)| higher);
        let between = self.logic.unknown();
        let below = self.logic.choose(between, higher, lower);
        bounds.insert(at, (bound, below));
        Some(below)
    }

    /// `x < bound`, where `x` is a constant or a choice among them that is at most `depth` deep.
    fn chosen_below(&mut self, x: Number, bound: i128, depth: u32) -> Option<Formula> {
        if let Some(value) = self.numbers.value(x) {
            return Some((value < bound).into());
        }
        let Choice { condition, yes, no } = *self.numbers.choices.get(&x)?;
        let yes = self.chosen_below(yes, bound, depth.checked_sub(1)?)?;
        let no = self.chosen_below(no, bound, depth - 1)?;
        Some(self.logic.choose(condition, yes, no))
    }

    /// Where the result is defined, for an operation that need not look at all of its sources: a
    /// select, or an `and` or `or` that one predicate decides.
    pub(super) fn short_circuit(&mut self, step: &Step, threads: Formula) -> Option<Definedness> {
        let combine = step.comparison().and_then(|comparison| comparison.combine);
        if let (Some(op @ (ScalarOp::And | ScalarOp::Or)), [compared @ .., decider]) =
            (combine, &step.operands[step.written()..])
        {
            return Some(self.decided(op, decider, compared, threads));
        }
        let op = match step.traits().contains(Traits::SELECTS) {
            true => ScalarOp::Select,
            false => step.meaning(&self.body.registers)?.op,
        };
        match (op, step.operands) {
            (ScalarOp::Select, [_, yes, no, condition]) => {
                Some(self.either(condition, slice::from_ref(yes), slice::from_ref(no), threads))
            }
            (ScalarOp::And | ScalarOp::Or, [result, a, b])
                if result.term.register().is_some_and(|result| self.is_predicate(result)) =>
            {
                let by_a = self.decided(op, a, slice::from_ref(b), threads);
                let by_b = self.decided(op, b, slice::from_ref(a), threads);
                let threads = self.logic.or(by_a.threads, by_b.threads);
                Some(Definedness { threads, cause: by_a.cause.or(by_b.cause) })
            }
            _ => None,
        }
    }

    /// `decider op others`, where `others` count only if `decider` leaves the result open.
    fn decided(
        &mut self,
        op: ScalarOp,
        decider: &Operand,
        others: &[Operand],
        threads: Formula,
    ) -> Definedness {
        match op == ScalarOp::And {
            true => self.either(decider, others, &[], threads),
            false => self.either(decider, &[], others, threads),
        }
    }

    /// A result that needs `decider`, and `yes` where that holds, and `no` elsewhere.
    fn either(
        &mut self,
        decider: &Operand,
        yes: &[Operand],
        no: &[Operand],
        threads: Formula,
    ) -> Definedness {
        let value = self.predicate(decider);
        let where_yes = self.logic.and(threads, value);
        let where_no = self.logic.and_not(threads, value);
        let decider = self.read_all(slice::from_ref(decider), threads);
        let yes = self.read_all(yes, where_yes);
        let no = self.read_all(no, where_no);
        let chosen = self.logic.choose(value, yes.threads, no.threads);
        Definedness {
            threads: self.logic.and(decider.threads, chosen),
            cause: decider.cause.or(yes.cause).or(no.cause),
        }
    }

    fn read_all(&mut self, operands: &[Operand], threads: Formula) -> Definedness {
        let mut all = Definedness::EVERYWHERE;
        for register in operands.iter().filter_map(|operand| operand.term.register()) {
            self.absorb(&mut all, register, threads);
        }
        all
    }
}
