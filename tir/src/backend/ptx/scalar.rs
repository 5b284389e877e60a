//! Operators and casts, as instructions.

use ptx_table::{Modifier, Punctuation, Type};

use super::emit::Element;
use super::{Lowering, bits_of};
use crate::ir::*;

impl Lowering<'_, '_> {
    pub(super) fn compute(&mut self, op: ScalarOp, operands: &[Operand]) {
        use ScalarOp::*;
        let result = self.function.common_type(operands).unwrap_or(Type::B32);
        let ty = self.function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let typed = Modifier::of_type(ty);
        let untyped = Modifier::of_type(bits_of(ty));
        let element = |at: usize| Element::from(operands[at]);
        // The instruction of each remaining operator has the operator's name.
        let modifiers: &[Modifier] = match op {
            Copy => return self.copy(None, ty, operands[0], operands[1]),
            Cast => return self.cast(result, ty, operands),
            Index => return self.index(result, ty, operands),
            Select => return self.select(ty, operands),
            Eq | Ne | Lt | Le | Gt | Ge => return self.compare(op, ty, [0, 1, 2].map(element)),
            Neg => return self.emit("neg", &[typed], [0, 1].map(element)),
            Not => return self.emit("not", &[untyped], [0, 1].map(element)),
            // A rounding mode stops ptxas from fusing a product into a sum.
            Add | Sub | Mul | Div if ty.is_float() => &[Modifier::Rn, typed],
            Mul => &[Modifier::Lo, typed],
            Add | Sub | Div | Rem | Min | Max | Shr => &[typed],
            And | Or | Xor | Shl => &[untyped],
        };
        self.emit(op.into(), modifiers, [0, 1, 2].map(element));
    }

    /// `op` is a comparison, and so has the name of its modifier.
    pub(super) fn compare(&mut self, op: ScalarOp, ty: Type, elements: [Element; 3]) {
        let named = Modifier::from_text(op.into());
        let relation =
            if op == ScalarOp::Ne && ty.is_float() { Some(Modifier::Neu) } else { named };
        match relation {
            Some(relation) => self.emit("setp", &[relation, Modifier::of_type(ty)], elements),
            None => self.leave_out(op),
        }
    }

    fn select(&mut self, ty: Type, operands: &[Operand]) {
        let &[to, yes, no, condition] = operands else { return };
        if matches!(ty.bits(), 16 | 32 | 64) {
            let untyped = Modifier::of_type(bits_of(ty));
            return self.emit("selp", &[untyped], [to, yes, no, condition].map(Element::from));
        }
        let mut guard = condition.register().map(Guard::from);
        if to == condition {
            // The first copy would change the condition of the second.
            let saved = self.add_register(Type::Pred);
            self.copy(None, Type::Pred, saved.into(), condition);
            guard = Some(saved.into());
        }
        self.copy(guard, ty, to, yes);
        self.copy(guard.map(|guard| !guard), ty, to, no);
    }

    fn copy(&mut self, guard: Option<Guard>, ty: Type, to: Operand, from: Operand) {
        let elements = [to, from].map(Element::from);
        // There is no 8-bit `mov`, and no 128-bit constant.
        if ty.bits() == 8 {
            let source = if from.register().is_some() { Modifier::U8 } else { Modifier::U32 };
            self.emit_under(guard, "cvt", &[Modifier::U8, source], elements);
        } else if let (128, Operand::Integer(low)) = (ty.bits(), from) {
            let low = Element::integer(low).punctuated(Punctuation::OPENS_BRACE);
            let high = Element::integer(0).punctuated(Punctuation::CLOSES_BRACE);
            self.emit_under(guard, "mov", &[Modifier::B128], [to.into(), low, high]);
        } else {
            self.emit_under(guard, "mov", &[Modifier::of_type(bits_of(ty))], elements);
        }
    }

    fn cast(&mut self, to: Type, from: Type, operands: &[Operand]) {
        let &[destination, source] = operands else { return };
        let rounding = match (to.is_float(), from.is_float()) {
            (a, b) if a == b && to.bits() == from.bits() => {
                return self.copy(None, to, destination, source);
            }
            (true, true) if to.bits() > from.bits() => None,
            (true, _) => Some(Modifier::Rn),
            (false, true) => Some(Modifier::Rzi),
            (false, false) => None,
        };
        let modifiers: Vec<_> =
            rounding.into_iter().chain([to, from].map(Modifier::of_type)).collect();
        self.emit("cvt", &modifiers, [destination.into(), source.into()]);
    }

    fn index(&mut self, pointer: Type, ty: Type, operands: &[Operand]) {
        let &[to, base, index, stride] = operands else { return };
        let address = Modifier::of_type(pointer);
        if let Some((index, stride)) = index.bits().zip(stride.bits()) {
            let bytes = Operand::constant(pointer, index.wrapping_mul(stride));
            return self.emit("add", &[address], [to, base, bytes].map(Element::from));
        }
        let [to, base, mut index, stride] = [to, base, index, stride].map(Element::from);
        if pointer.bits() == 64 {
            // ptxas makes one or two instructions of this pair, and up to four of a 64-bit `mad`.
            let bytes = self.scratch(Type::B64);
            let mode = if ty.bits() == 32 { Modifier::Wide } else { Modifier::Lo };
            self.emit("mul", &[mode, Modifier::of_type(ty)], [bytes, index, stride]);
            return self.emit("add", &[address], [to, base, bytes]);
        }
        if ty.bits() == 64 {
            let wide = std::mem::replace(&mut index, self.scratch(Type::B32));
            self.emit("cvt", &[Modifier::U32, Modifier::U64], [index, wide]);
        }
        self.emit("mad", &[Modifier::Lo, address], [to, index, stride, base]);
    }
}
