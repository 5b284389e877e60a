//! What a step computes, where everyday operators can say it.

use ptx_table::{Decoration, Form, Modifier, ModifierClass, ScalarOp, Traits, Type};

use super::{Action, Step};
use crate::{Constant, Operand, RegisterId, Term};

/// Stands for the sources that an operator does not have.
static ZERO: Operand =
    Operand { term: Term::Constant(Constant::Integer(0)), offset: 0, decoration: Decoration::NONE };

/// The step's first operand becomes `op(sources)`.
#[derive(Clone, Copy)]
pub(crate) struct Meaning<'a> {
    pub op: ScalarOp,
    /// The type that it works in.
    pub ty: Type,
    /// The type of what it gives.
    pub result: Type,
    pub sources: [&'a Operand; 3],
}

/// `p|q = (a op b) combine c`, where `q` takes the comparison's opposite.
pub(crate) struct Comparison {
    /// `None` for a comparison that no operator matches, such as an unordered one.
    pub op: Option<ScalarOp>,
    pub ty: Type,
    pub combine: Option<ScalarOp>,
}

impl<'a> Step<'a> {
    /// What it computes, if an operator says exactly that. Its guard is not looked at. `registers`
    /// has the type of each.
    pub(crate) fn meaning(&self, registers: &[Type]) -> Option<Meaning<'a>> {
        let sources = [1, 2, 3].map(|at| self.operands.get(at).unwrap_or(&ZERO));
        match self.action {
            Action::Operator { op, ty } => {
                let held = registers[self.operands[0].term.register()?.index()];
                let result = match op {
                    ScalarOp::Cast | ScalarOp::Index => held,
                    _ if op.is_comparison() => Type::Pred,
                    _ => ty,
                };
                Some(Meaning { op, ty, result, sources })
            }
            Action::Instruction { form, signature, .. } => {
                let op = match self.comparison() {
                    Some(Comparison { op, combine, .. }) => op.filter(|_| combine.is_none())?,
                    None => form.operator()?,
                };
                let is_plain = |operand: &Operand| operand.decoration == Decoration::NONE;
                if self.operands.len() != 1 + op.sources() || !self.operands.iter().all(is_plain) {
                    return None;
                }
                of_instruction(form, op, signature.leaves[0].ty, sources)
            }
            Action::Call { .. } | Action::Other { .. } | Action::Assume => None,
        }
    }

    pub(crate) fn comparison(&self) -> Option<Comparison> {
        let form = self.form().filter(|form| form.traits().contains(Traits::COMPARES))?;
        // A packed comparison has two lanes, so its two results are not opposites.
        let ty = source_type(form).filter(|ty| !matches!(ty, Type::F16x2 | Type::Bf16x2))?;
        let is_exact = !form.has(Modifier::Ftz) && !matches!(ty, Type::F16 | Type::Bf16);
        let op = form.spelling().modifiers().find_map(|modifier| match modifier {
            Modifier::Eq => Some(ScalarOp::Eq),
            Modifier::Ne if !ty.is_float() => Some(ScalarOp::Ne),
            Modifier::Neu => Some(ScalarOp::Ne),
            Modifier::Lt | Modifier::Lo => Some(ScalarOp::Lt),
            Modifier::Le | Modifier::Ls => Some(ScalarOp::Le),
            Modifier::Gt | Modifier::Hi => Some(ScalarOp::Gt),
            Modifier::Ge | Modifier::Hs => Some(ScalarOp::Ge),
            _ => None,
        });
        let combine = form.spelling().modifiers().find_map(|modifier| match modifier {
            Modifier::And => Some(ScalarOp::And),
            Modifier::Or => Some(ScalarOp::Or),
            Modifier::Xor => Some(ScalarOp::Xor),
            _ => None,
        });
        Some(Comparison { op: op.filter(|_| is_exact), ty, combine })
    }

    /// The predicate that holds in one lane of a whole warp, if it elects one.
    pub(crate) fn elected(&self) -> Option<RegisterId> {
        let [_, leader, mask] = self.operands else { return None };
        let is_whole_warp = mask.term.constant()?.bits(Type::U32) == u64::from(u32::MAX);
        leader.term.register().filter(|_| is_whole_warp && self.traits().contains(Traits::ELECTS))
    }
}

/// The last type in the opcode, unless it is a format that merely lives in such a register.
fn source_type(form: &Form) -> Option<Type> {
    form.modifiers_of(ModifierClass::Type).last()?.as_type()
}

fn of_instruction<'a>(
    form: &Form,
    op: ScalarOp,
    result: Type,
    sources: [&'a Operand; 3],
) -> Option<Meaning<'a>> {
    let ty = source_type(form)?;
    let only_moves_bits = op.is_comparison() || matches!(op, ScalarOp::Select | ScalarOp::Copy);
    let rounds_alike = form.has(Modifier::Rn)
        && op != ScalarOp::Index
        && [ty, result].iter().all(|&ty| !ty.is_float() || matches!(ty, Type::F32 | Type::F64));
    if (ty.is_float() || result.is_float()) && !only_moves_bits && !rounds_alike {
        return None;
    }
    let widens = op == ScalarOp::Mul && result.bits() > ty.bits();
    if op != ScalarOp::Index && !widens {
        return Some(Meaning { op, ty, result, sources });
    }
    // A product with a small constant is an index with that stride.
    let [index, stride, base] = sources;
    let is_small = matches!(stride.term, Term::Constant(Constant::Integer(0..=0x7fff)));
    is_small.then_some(Meaning { op: ScalarOp::Index, ty, result, sources: [base, index, stride] })
}
