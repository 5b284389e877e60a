//! Operators and casts, as instructions.

use ptx_table::Type;

use super::{CLASSES, Writer, class, put};
use crate::ir::*;

impl Writer<'_, '_> {
    pub(super) fn compute(&mut self, op: ScalarOp, operands: &[Operand]) {
        use ScalarOp::*;
        let result = self.function.common_type(operands).unwrap_or(Type::B32);
        let ty = self.function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let (name, typed, bits) = (<&str>::from(op), <&str>::from(ty), CLASSES[class(ty)].0);
        let opcode: &[&str] = match op {
            Copy => return self.copy(None, ty, operands[0], operands[1]),
            Cast => return self.cast(result, ty, operands),
            Index => return self.index(result, ty, operands),
            Select if matches!(ty.bits(), 16 | 32 | 64) => &["selp.", bits],
            Select => {
                let condition =
                    operands[3].register().map(|register| Guard { register, negated: false });
                self.copy(condition, ty, operands[0], operands[1]);
                return self.copy(
                    condition.map(|condition| !condition),
                    ty,
                    operands[0],
                    operands[2],
                );
            }
            // A rounding mode stops ptxas from fusing a product into a sum.
            Add | Sub | Mul | Div if ty.is_float() => &[name, ".rn.", typed],
            Mul => &["mul.lo.", typed],
            Neg | Add | Sub | Div | Rem | Min | Max | Shr => &[name, ".", typed],
            Not | And | Or | Xor | Shl => &[name, ".", bits],
            Ne if ty.is_float() => &["setp.neu.", typed],
            Eq | Ne | Lt | Le | Gt | Ge => &["setp.", name, ".", typed],
        };
        self.line(None, opcode, operands);
    }

    fn copy(&mut self, guard: Option<Guard>, ty: Type, to: Operand, from: Operand) {
        match (ty.bits(), from) {
            // There is no 8-bit `mov`, and no 128-bit constant.
            (8, Operand::Register { .. }) => self.line(guard, &["cvt.u8.u8"], &[to, from]),
            (8, _) => self.line(guard, &["cvt.u8.u32"], &[to, from]),
            (128, Operand::Integer(low)) => {
                self.start(guard);
                put!(self.out, "mov.b128 ", &self.registers.text(to), ", {", low, ", 0};\n");
            }
            _ => self.line(guard, &["mov.", CLASSES[class(ty)].0], &[to, from]),
        }
    }

    fn cast(&mut self, to: Type, from: Type, operands: &[Operand]) {
        let rounding = match (to.is_float(), from.is_float()) {
            (a, b) if a == b && to.bits() == from.bits() => {
                return self.copy(None, to, operands[0], operands[1]);
            }
            (true, true) if to.bits() > from.bits() => "",
            (true, _) => "rn.",
            (false, true) => "rzi.",
            (false, false) => "",
        };
        self.line(None, &["cvt.", rounding, to.into(), ".", from.into()], operands);
    }

    fn index(&mut self, pointer: Type, ty: Type, operands: &[Operand]) {
        let &[to, base, index, stride] = operands else { return };
        if let Some((index, stride)) = index.bits().zip(stride.bits()) {
            let bytes = Operand::constant(pointer, index.wrapping_mul(stride));
            return self.line(None, &["add.", pointer.into()], &[to, base, bytes]);
        }
        match (pointer.bits(), ty.bits()) {
            // ptxas makes one or two instructions of this pair, and up to four of a 64-bit `mad`.
            (64, bits) => {
                let registers = &self.registers;
                self.out.push_str(if bits == 32 { "\tmul.wide." } else { "\tmul.lo." });
                put!(self.out, <&str>::from(ty), " %wide, ");
                for (operand, after) in
                    [(index, ", "), (stride, ";\n\tadd.u64 "), (to, ", "), (base, ", %wide;\n")]
                {
                    registers.write(&mut self.out, &operand);
                    self.out.push_str(after);
                }
            }
            (32, 64) => {
                let [to, base, index, stride] =
                    [to, base, index, stride].map(|operand| self.registers.text(operand));
                put!(
                    self.out,
                    "\tcvt.u32.u64 %word, ",
                    &index,
                    ";\n\tmad.lo.u32 ",
                    &to,
                    ", %word, ",
                    &stride,
                    ", ",
                    &base,
                    ";\n"
                );
            }
            _ => self.line(None, &["mad.lo.", pointer.into()], &[to, index, stride, base]),
        }
    }
}
