//! Operators and casts, as C++ expressions with no undefined behaviour of their own.

use std::fmt::Write;

use ptx_render::CudaType;
use ptx_table::Type;

use super::{Writer, put};
use crate::ir::*;

pub(super) fn guard(guard: Guard) -> String {
    format!("{}r{}", if guard.negated { "!" } else { "" }, guard.register.0)
}

/// Appends the constant of type `ty` that has these bits.
pub(super) fn constant(out: &mut String, ty: CudaType, bits: u64) {
    match ty {
        CudaType::Bool => out.push_str(if bits == 0 { "false" } else { "true" }),
        CudaType::U8 => put!(*out, bits & 0xff, "u"),
        CudaType::U16 => put!(*out, bits & 0xffff, "u"),
        CudaType::U32 => put!(*out, bits as u32, "u"),
        CudaType::U64 => put!(*out, bits, "ull"),
        CudaType::F32 => _ = write!(out, "__uint_as_float({:#010x}u)", bits as u32),
        CudaType::F64 => _ = write!(out, "__longlong_as_double({bits:#018x}ull)"),
        CudaType::B128 => put!(*out, "ptx_b128{", bits, "ull, 0ull}"),
    }
}

fn signed_name(ty: Type) -> &'static str {
    match ty.bits() {
        8 => "signed char",
        16 => "short",
        32 => "int",
        _ => "long long",
    }
}

impl Writer<'_, '_> {
    /// A register, or a constant of type `ty`, in the type that stores it.
    pub(super) fn value(&self, operand: Operand, ty: Type) -> String {
        let mut out = String::new();
        match operand.register() {
            Some(register) => put!(out, "r", register.0),
            None => constant(&mut out, CudaType::of(ty), operand.bits().unwrap_or(0)),
        }
        out
    }

    /// As [`value`](Self::value), but signed if its type is.
    pub(super) fn number(&self, operand: Operand, ty: Type) -> String {
        let ty = self.function.common_type(&[operand]).unwrap_or(ty);
        let value = self.value(operand, ty);
        if ty.is_signed() { format!("({}){value}", signed_name(ty)) } else { value }
    }

    /// Whether C++ could make something else of an operation than PTX does.
    pub(super) fn needs_instruction(&self, op: ScalarOp, operands: &[Operand]) -> bool {
        let ty = self.function.common_type(operands).unwrap_or(Type::U32);
        if ty.is_float() {
            // `fmin` may give either of two zeros.
            return matches!(op, ScalarOp::Min | ScalarOp::Max);
        }
        // C++ takes it that no divisor is 0, and that no quotient overflows, even an unused one.
        matches!(op, ScalarOp::Div | ScalarOp::Rem)
            && self.constants.of(operands[2]).is_none_or(|it| matches!(to_integer(ty, it), 0 | -1))
    }

    /// Appends the very instruction that the direct back end would.
    pub(super) fn as_instruction(&mut self, op: ScalarOp, operands: &[Operand]) {
        let ty = self.function.common_type(operands).unwrap_or(Type::U32);
        let name = CudaType::of(ty).name();
        let letter = CudaType::of(ty).constraint();
        let [d, a, b] = [0, 1, 2].map(|at| self.value(operands[at], ty));
        _ = write!(
            self.out,
            r#"asm("{op}.{ty} %0, %1, %2;" : "={letter}"({d}) : "{letter}"(({name}){a}), "{letter}"(({name}){b}));"#
        );
    }

    /// The value that `op` gives its destination, `operands[0]`.
    pub(super) fn expression(&self, op: ScalarOp, operands: &[Operand]) -> String {
        use ScalarOp::*;
        let result = self.function.common_type(operands).unwrap_or(Type::B32);
        let ty = self.function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let value = |at: usize| self.value(operands[at], ty);
        let number = |at: usize| self.number(operands[at], ty);
        // C++ would promote 16 bits to a signed int, whose product can overflow.
        let unsigned = if ty.bits() == 16 { "(unsigned)" } else { "" };
        let wrapping = |sign| format!("{unsigned}{} {sign} {}", value(1), value(2));
        let infix = |sign| format!("{} {sign} {}", number(1), number(2));
        let call = |name: &str| format!("{name}({}, {})", value(1), value(2));
        let single = ty == Type::F32;
        match op {
            Copy => match self.function.common_type(&operands[1..]).map(CudaType::of) {
                Some(from) if from != CudaType::of(ty) => {
                    format!("({}&){}", CudaType::of(ty).name(), value(1))
                }
                _ => value(1),
            },
            Cast if ty.is_float() && result.is_integer() => {
                let to = match result {
                    Type::S32 => "int",
                    Type::U32 => "uint",
                    Type::S64 => "ll",
                    _ => "ull",
                };
                format!("__{}2{to}_rz({})", CudaType::of(ty).name(), value(1))
            }
            Cast => format!("({}){}", CudaType::of(result).name(), number(1)),
            Neg => format!("-{}", value(1)),
            Not => format!("{}{}", if ty == Type::Pred { "!" } else { "~" }, value(1)),
            // The intrinsics are never fused.
            Add | Sub | Mul | Div if ty.is_float() => {
                call(&format!("__{}{op}_rn", if single { "f" } else { "d" }))
            }
            Min | Max => format!(
                "{} ? {} : {}",
                infix(if op == Min { "<" } else { ">" }),
                value(1),
                value(2)
            ),
            Add => wrapping("+"),
            Sub => wrapping("-"),
            Mul => wrapping("*"),
            And => wrapping("&"),
            Or => wrapping("|"),
            Xor => wrapping("^"),
            Div => infix("/"),
            Rem => infix("%"),
            Shl | Shr => {
                let amount = self.value(operands[2], Type::U32);
                let width = ty.bits();
                let shifted = if op == Shl {
                    format!("{unsigned}{} <<", value(1))
                } else {
                    format!("{} >>", number(1))
                };
                let beyond = if op == Shr && ty.is_signed() {
                    format!("{shifted} {}", width - 1)
                } else {
                    "0".to_owned()
                };
                match operands[2].bits() {
                    Some(amount) if amount < width.into() => format!("{shifted} {amount}"),
                    Some(_) => beyond,
                    None => format!("{amount} < {width} ? {shifted} {amount} : {beyond}"),
                }
            }
            Eq => infix("=="),
            Ne => infix("!="),
            Lt => infix("<"),
            Le => infix("<="),
            Gt => infix(">"),
            Ge => infix(">="),
            Select => format!("{} ? {} : {}", value(3), value(1), value(2)),
            Index => format!(
                "{} + ({}){} * {}",
                value(1),
                CudaType::of(result).name(),
                number(2),
                self.value(operands[3], Type::U32)
            ),
        }
    }
}
