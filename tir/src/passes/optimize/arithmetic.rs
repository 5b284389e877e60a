//! Folds constants, shares repeated sums, and moves constant terms outward until they reach an
//! address, where they are free.
//!
//! One forward walk knows each integer register as a base plus a constant. Registers may be written
//! many times, so each has a version, and what is known holds only for the versions that it names.
//! A block's writes change versions again where paths meet: at its end, and at a loop's start.

use ptx_table::{Role, Type};
use rustc_hash::FxHashMap;

use super::depths;
use crate::ir::ScalarOp::*;
use crate::ir::*;

/// Each write is visited once for every block around it, so deeper code is left as it is.
const MAX_DEPTH: i32 = 64;

/// `base + offset`, wrapping at the register's width.
#[derive(Clone, Copy)]
struct Sum {
    base: Option<Register>,
    offset: u64,
}

/// An operand, with the version of its register.
type Versioned = (Operand, u32);

pub(super) struct Simplifier<'a> {
    pub function: &'a mut Function,
    /// Where the statement being rewritten came from.
    pub site: Site,
    versions: Vec<u32>,
    /// What each register holds, with the version of the base.
    sums: Vec<Option<(Sum, u32)>>,
    /// The register that holds each result computed so far.
    results: FxHashMap<(ScalarOp, Type, [Option<Versioned>; 3]), Versioned>,
    /// The registers written so far, in order.
    written: Vec<Register>,
}

pub(super) fn simplify(function: &mut Function) {
    if depths(&function.statements).any(|depth| depth > MAX_DEPTH) {
        return;
    }
    let statements = std::mem::take(&mut function.statements);
    let count = function.registers.len();
    let site = function.site;
    let mut simplifier = Simplifier {
        function,
        site,
        versions: vec![0; count],
        sums: vec![None; count],
        results: FxHashMap::default(),
        written: Vec::new(),
    };
    // For each open block, how many writes came before it.
    let mut open = Vec::new();
    for (at, statement) in statements.iter().enumerate() {
        simplifier.site = statement.site;
        match statement.op {
            Op::Compute(op) if simplifier.compute(op, statement) => continue,
            Op::Instruction { .. } => simplifier.fold_addresses(statement),
            Op::Else | Op::End => simplifier.forget_since(open.pop().unwrap_or(0)),
            Op::If
            | Op::Loop
            | Op::For(_)
            | Op::Break
            | Op::Continue
            | Op::Return
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!()
            | gpu_scope!() => {}
        }
        if statement.op.opens_block() || statement.op == Op::Else {
            open.push(simplifier.written.len());
        }
        simplifier.note_writes(statement);
        if statement.op.is_loop() {
            let body = &statements[at..][..block_length(&statements[at..])];
            let before = simplifier.written.len();
            body.iter().for_each(|it| simplifier.note_writes(it));
            simplifier.written.truncate(before);
            simplifier.fold_bounds(statement);
        }
        simplifier.function.statements.push(*statement);
    }
}

/// The statements of the block that the first one opens, without its `End`.
fn block_length(statements: &[Statement]) -> usize {
    depths(statements).take_while(|&depth| depth > 0).count()
}

impl Simplifier<'_> {
    fn forget(&mut self, register: Register) {
        self.versions[register.index()] += 1;
        self.sums[register.index()] = None;
    }

    fn forget_since(&mut self, first: usize) {
        (first..self.written.len()).for_each(|at| self.forget(self.written[at]));
    }

    fn note_writes(&mut self, statement: &Statement) {
        let first = self.written.len();
        let accesses = self.function.accesses(statement);
        self.written.extend(accesses.filter(|(_, role)| *role != Role::Source).map(|it| it.0));
        self.forget_since(first);
    }

    fn version(&self, register: Option<Register>) -> u32 {
        register.map_or(0, |register| self.versions[register.index()])
    }

    fn sum(&self, operand: Operand) -> Sum {
        let known = operand.register().and_then(|register| self.sums[register.index()]);
        match known {
            Some((sum, version)) if version == self.version(sum.base) => sum,
            _ => Sum { base: operand.register(), offset: operand.bits().unwrap_or(0) },
        }
    }

    fn fold_addresses(&mut self, statement: &Statement) {
        for (leaf, at) in statement.op.leaves().iter().zip(statement.start as usize..) {
            let operand = self.function.arena[at];
            if leaf.takes_offset()
                && let Operand::Register { offset: own, decoration, .. } = operand
                && let Sum { base: Some(register), offset } = self.sum(operand)
                && let Ok(offset) = i32::try_from(offset)
                && let Some(offset) = offset.checked_add(own)
            {
                self.function.arena[at] = Operand::Register { register, offset, decoration };
            }
        }
    }

    /// Gives a counted loop the bounds that are constant on every turn.
    fn fold_bounds(&mut self, opening: &Statement) {
        let Some(ty) = self.function.common_type(self.function.operands(opening)) else { return };
        for at in opening.start as usize + 1..opening.end as usize {
            if let Sum { base: None, offset } = self.sum(self.function.arena[at]) {
                self.function.arena[at] = Operand::constant(ty, offset);
            }
        }
    }

    /// A register that nothing else writes.
    pub fn fresh(&mut self, ty: Type) -> Operand {
        let register = self.function.add_register(ValueType::Scalar(ty));
        self.versions.push(0);
        self.sums.push(None);
        self.written.push(register);
        register.into()
    }

    /// A register that holds the result of `op`, which is computed unless it already has been.
    pub fn result(&mut self, op: ScalarOp, ty: Type, sources: &[Operand]) -> Operand {
        let versioned = |at| sources.get(at).map(|&it: &Operand| (it, self.version(it.register())));
        let key = (op, ty, [0, 1, 2].map(versioned));
        match self.results.get(&key) {
            Some(&(result, version)) if version == self.version(result.register()) => result,
            _ => {
                let result = self.fresh(ty);
                self.function.push(
                    Op::Compute(op),
                    None,
                    &[&[result], sources].concat(),
                    self.site,
                );
                self.results.insert(key, (result, 0));
                result
            }
        }
    }

    fn add(&mut self, ty: Type, a: Sum, b: Sum) -> Sum {
        let base = match (a.base, b.base) {
            (Some(a), Some(b)) => {
                self.result(Add, ty, &[a.min(b).into(), a.max(b).into()]).register()
            }
            (one, None) | (None, one) => one,
        };
        Sum { base, offset: a.offset.wrapping_add(b.offset) }
    }

    fn scale(&mut self, ty: Type, sum: Sum, factor: u64) -> Sum {
        let base = match (sum.base, factor) {
            (None, _) | (_, 0) => None,
            (base, 1) => base,
            (Some(base), _) => {
                self.result(Mul, ty, &[base.into(), Operand::constant(ty, factor)]).register()
            }
        };
        Sum { base, offset: sum.offset.wrapping_mul(factor) }
    }

    /// Rewrites a computation of an integer, or returns false to have it stay as it is.
    fn compute(&mut self, op: ScalarOp, statement: &Statement) -> bool {
        let given = self.function.operands(statement);
        let mut operands = [Operand::Sink; 4];
        let operands = &mut operands[..given.len()];
        operands.copy_from_slice(given);
        let Some(destination) = operands[0].register() else { return false };
        let ty = self.function.type_of(destination).storage();
        let inner = self.function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let source = self.function.common_type(&operands[1..]).unwrap_or(ty);
        if ![ty, inner, source].iter().all(|ty| ty.is_integer() && ty.bits() >= 16) {
            return false;
        }
        let Some(sum) = self.evaluate(op, ty, inner, &operands[1..]) else {
            return false;
        };
        let sum = Sum { offset: extend(ty, sum.offset), ..sum };
        let to = operands[0];
        let offset = Operand::constant(ty, sum.offset);
        match sum.base.map(Operand::from) {
            None => self.function.push(Op::Compute(Copy), None, &[to, offset], self.site),
            Some(base) if sum.offset == 0 => {
                self.function.push(Op::Compute(Copy), None, &[to, base], self.site)
            }
            Some(base) => {
                self.function.push(Op::Compute(Add), None, &[to, base, offset], self.site)
            }
        }
        let version = self.version(sum.base);
        self.note_writes(statement);
        self.sums[destination.index()] = Some((sum, version));
        true
    }

    /// The result, of type `ty`, of an operation that works in `inner`.
    fn evaluate(
        &mut self,
        op: ScalarOp,
        ty: Type,
        inner: Type,
        sources: &[Operand],
    ) -> Option<Sum> {
        let sums = [0, 1, 2].map(|at| self.sum(*sources.get(at).unwrap_or(&Operand::Integer(0))));
        let [a, b, c] = sums;
        if sums.iter().all(|sum| sum.base.is_none()) {
            return Some(Sum {
                base: None,
                offset: op.evaluate(ty, inner, &sums.map(|sum| sum.offset))?,
            });
        }
        let constant = |sum: Sum| sum.base.is_none().then(|| extend(inner, sum.offset));
        let result = match (op, constant(a), constant(b)) {
            (Copy, ..) => return Some(a),
            (Cast, ..) if ty.bits() == inner.bits() => return Some(a),
            (Add, ..) => return Some(self.add(ty, a, b)),
            (Sub, _, Some(b)) => return Some(Sum { offset: a.offset.wrapping_sub(b), ..a }),
            (Mul, _, Some(factor)) => return Some(self.scale(ty, a, factor)),
            (Mul, Some(factor), _) => return Some(self.scale(ty, b, factor)),
            (Index, _, index) if index.is_some() || ty.bits() == inner.bits() => {
                let bytes = self.scale(ty, Sum { offset: extend(inner, b.offset), ..b }, c.offset);
                return Some(self.add(ty, a, bytes));
            }
            (Div | Rem, _, Some(divisor @ 1..)) => self.divide(op, ty, sources[0], divisor),
            _ => return None,
        };
        Some(self.sum(result))
    }
}
