//! The values of predicates, and the operations that ignore an operand depending on one.

use ptx_table::Type;
use rustc_hash::FxHashMap;

use super::logic::Formula;
use super::numbers::{Number, is_integral};
use super::{Definedness, Flow};
use crate::check::meaning::{Comparison, Meaning, comparison, meaning};
use crate::ir::*;

/// How many bounds on one value are related to each other.
const MAX_BOUNDS: usize = 16;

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
    pub(super) fn predicate(&mut self, operand: Operand) -> Formula {
        match (operand.register(), operand.bits()) {
            (Some(register), _) => {
                self.truth(Guard { register, negated: operand.decoration().not })
            }
            (_, Some(bits)) => (bits != 0).into(),
            _ => self.logic.unknown(),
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

    /// The values that a statement gives the predicates among its first two operands, if known.
    pub(super) fn values(&mut self, statement: &Statement) -> [Option<Formula>; 2] {
        if let Op::Instruction { form, .. } = statement.op
            && let Some(Comparison { op, ty, combine }) = comparison(form)
        {
            let operands = self.function.operands(statement);
            let sources = &operands[operands.len() - 2 - usize::from(combine.is_some())..];
            let outcome = op.and_then(|op| self.compare(op, ty, sources[0], sources[1]));
            let outcome = outcome.unwrap_or_else(|| self.logic.unknown());
            return [outcome, self.logic.not(outcome)].map(|outcome| {
                let other = combine.map(|op| (op, self.predicate(sources[2])));
                Some(other.map_or(outcome, |(op, other)| self.combine(op, outcome, other)))
            });
        }
        let value = meaning(self.function, statement).and_then(|Meaning { op, ty, operands }| {
            if op.is_comparison() {
                return self.compare(op, ty, operands[1], operands[2]);
            }
            let [a, b, c] = [1, 2, 3].map(|at| {
                operands.get(at).map_or(Formula::FALSE, |&operand| self.predicate(operand))
            });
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

    pub(super) fn compare(
        &mut self,
        op: ScalarOp,
        ty: Type,
        a: Operand,
        b: Operand,
    ) -> Option<Formula> {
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

    /// `a < b` or `a == b`, where those are integers of which one is a constant.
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

    /// Where the result is defined, for an operation that need not look at all of its sources: a
    /// select, or an `and` or `or` that one predicate decides.
    pub(super) fn short_circuit(
        &mut self,
        statement: &Statement,
        threads: Formula,
    ) -> Option<Definedness> {
        let operands = self.function.operands(statement);
        let combined = match statement.op {
            Op::Instruction { form, .. } if form.traits().contains(ptx_table::Traits::SELECTS) => {
                Some(ScalarOp::Select)
            }
            Op::Instruction { form, .. } => {
                comparison(form).and_then(|comparison| comparison.combine)
            }
            _ => None,
        };
        if let (Some(op @ (ScalarOp::And | ScalarOp::Or)), &[.., a, b, c]) = (combined, operands) {
            return Some(self.decided(op, c, &[a, b], threads));
        }
        let op =
            combined.or_else(|| meaning(self.function, statement).map(|meaning| meaning.op))?;
        match (op, operands) {
            (ScalarOp::Select, &[_, yes, no, condition]) => {
                let value = self.predicate(condition);
                Some(self.either(condition, value, &[yes], &[no], threads))
            }
            (ScalarOp::And | ScalarOp::Or, &[result, a, b])
                if result.register().is_some_and(|result| self.is_predicate(result)) =>
            {
                let (first, second) =
                    (self.decided(op, a, &[b], threads), self.decided(op, b, &[a], threads));
                Some(Definedness(self.logic.or(first.0, second.0), first.1.or(second.1)))
            }
            _ => None,
        }
    }

    /// `decider op others`, where `others` count only if `decider` leaves the result open.
    fn decided(
        &mut self,
        op: ScalarOp,
        decider: Operand,
        others: &[Operand],
        threads: Formula,
    ) -> Definedness {
        let value = self.predicate(decider);
        let (yes, no) = if op == ScalarOp::And { (others, &[][..]) } else { (&[][..], others) };
        self.either(decider, value, yes, no, threads)
    }

    /// A result that needs `decider`, and `yes` where its `value` holds, and `no` elsewhere.
    fn either(
        &mut self,
        decider: Operand,
        value: Formula,
        yes: &[Operand],
        no: &[Operand],
        threads: Formula,
    ) -> Definedness {
        let (where_yes, where_no) =
            (self.logic.and(threads, value), self.logic.and_not(threads, value));
        let [decider, yes, no] = [(&[decider][..], threads), (yes, where_yes), (no, where_no)].map(
            |(operands, threads)| {
                let mut all = Definedness::EVERYWHERE;
                operands
                    .iter()
                    .filter_map(|operand| operand.register())
                    .for_each(|register| self.absorb(&mut all, register, threads));
                all
            },
        );
        let chosen = self.logic.choose(value, yes.0, no.0);
        Definedness(self.logic.and(decider.0, chosen), decider.1.or(yes.1).or(no.1))
    }
}
