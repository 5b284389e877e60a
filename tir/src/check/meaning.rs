//! The few instructions whose results the checks follow, in terms of the IR's own operators.

use ptx_table::{Decoration, Form, Modifier, ModifierClass, Traits, Type};

use crate::ir::*;

/// `operands[0] = op(operands[1..])`, worked in the type `ty`.
#[derive(Clone, Copy)]
pub(super) struct Meaning<'a> {
    pub op: ScalarOp,
    pub ty: Type,
    pub operands: &'a [Operand],
}

/// What a statement computes, if an operator says exactly that. Its guard is not looked at.
pub(super) fn meaning<'a>(function: &'a Function, statement: &Statement) -> Option<Meaning<'a>> {
    let operands = function.operands(statement);
    let (op, ty) = match statement.op {
        Op::Compute(op) => {
            (op, function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64))
        }
        Op::Instruction { form, .. } if form.effect() == ptx_table::Effect::Pure => {
            let plain = operands.iter().all(|operand| operand.decoration() == Decoration::NONE);
            operator(form).filter(|(op, _)| plain && operands.len() == 1 + op.sources())?
        }
        _ => return None,
    };
    Some(Meaning { op, ty, operands })
}

fn operator(form: &Form) -> Option<(ScalarOp, Type)> {
    if let Some(Comparison { op, ty, combine: None }) = comparison(form) {
        return Some((op?, ty));
    }
    let (op, modifiers) = match form.entry().name {
        _ if form.traits().contains(Traits::SELECTS) => (ScalarOp::Select, 1),
        _ if form.traits().contains(Traits::MOVES) => (ScalarOp::Copy, 1),
        "mul" if form.has(Modifier::Lo) => (ScalarOp::Mul, 2),
        name @ ("add" | "sub" | "div" | "rem" | "min" | "max" | "and" | "or" | "xor" | "not"
        | "shl" | "shr") => (name.parse().ok()?, 1),
        _ => return None,
    };
    let ty = plain_type(form)
        .filter(|ty| !ty.is_float() || matches!(op, ScalarOp::Select | ScalarOp::Copy))?;
    (form.spelling().modifiers().count() == modifiers).then_some((op, ty))
}

/// The form's type, unless it is a packed or other format that merely lives in such a register.
fn plain_type(form: &Form) -> Option<Type> {
    form.modifiers_of(ModifierClass::Type).next()?.text().parse().ok()
}

/// `p|q = (a op b) combine c`, where `q` takes the comparison's opposite.
pub(super) struct Comparison {
    /// `None` for a comparison that no operator matches, such as an unordered one.
    pub op: Option<ScalarOp>,
    pub ty: Type,
    pub combine: Option<ScalarOp>,
}

pub(super) fn comparison(form: &Form) -> Option<Comparison> {
    if form.entry().name != "setp" {
        return None;
    }
    // A packed `setp` compares two lanes, so its two results are not opposites.
    let ty = plain_type(form).filter(|ty| !matches!(ty, Type::F16x2 | Type::Bf16x2))?;
    let exact = !form.has(Modifier::Ftz) && !matches!(ty, Type::F16 | Type::Bf16);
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
    let combine = [
        (Modifier::And, ScalarOp::And),
        (Modifier::Or, ScalarOp::Or),
        (Modifier::Xor, ScalarOp::Xor),
    ];
    let combine = combine.into_iter().find(|(modifier, _)| form.has(*modifier)).map(|(_, op)| op);
    Some(Comparison { op: op.filter(|_| exact), ty, combine })
}

/// The predicate that holds in one lane of a whole warp, if the statement elects one.
pub(super) fn elected(function: &Function, statement: &Statement) -> Option<Register> {
    match (statement.op, function.operands(statement)) {
        (Op::Instruction { form, .. }, &[_, leader, Operand::Integer(mask)])
            if form.entry().name == "elect" =>
        {
            leader.register().filter(|_| mask as u32 == u32::MAX)
        }
        _ => None,
    }
}
