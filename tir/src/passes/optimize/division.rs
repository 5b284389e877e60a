//! Division by a constant, as shifts and a multiply. ptxas goes through a floating-point reciprocal
//! even for a power of two, at some twenty instructions each.
//!
//! The method is Granlund and Montgomery's, "Division by invariant integers using multiplication".

use ptx_table::{Type, Value};

use super::arithmetic::Simplifier;
use crate::ir::ScalarOp::*;
use crate::ir::*;

impl Simplifier<'_> {
    /// The quotient or the remainder of `n`. The divisor is not 0, and is extended as `ty` is.
    pub(super) fn divide(&mut self, op: ScalarOp, ty: Type, n: Operand, divisor: u64) -> Operand {
        let is_negative = ty.is_signed() && divisor.cast_signed() < 0;
        let size = if is_negative { divisor.wrapping_neg() } else { divisor };
        if op == Rem && size.is_power_of_two() && !ty.is_signed() {
            return self.result(And, ty, &[n, Operand::constant(ty, size - 1)]);
        }
        let quotient = match size {
            1 => n,
            _ if ty.is_signed() => self.signed_quotient(ty, n, size),
            _ => self.unsigned_quotient(ty, n, size),
        };
        if op == Rem {
            let whole = self.result(Mul, ty, &[quotient, Operand::constant(ty, size)]);
            return self.result(Sub, ty, &[n, whole]);
        }
        if is_negative { self.result(Neg, ty, &[quotient]) } else { quotient }
    }

    fn unsigned_quotient(&mut self, ty: Type, n: Operand, divisor: u64) -> Operand {
        let bits = u32::from(ty.bits());
        let d = u128::from(divisor);
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.shifted(ty, n, log);
        }
        // The reciprocal is rounded up, and is exact enough if its error cannot add up to one.
        let reciprocal = |shift: u32| (1_u128 << (bits + shift)).div_ceil(d);
        let is_exact = |&shift: &u32| reciprocal(shift) * d - (1 << (bits + shift)) <= 1 << shift;
        if let Some(shift) = (0..=log).find(is_exact) {
            let high = self.high_product(ty, n, reciprocal(shift));
            return self.shifted(ty, high, shift);
        }
        // The reciprocal needs one more bit than a register has, so its top bit is added apart.
        let high = self.high_product(ty, n, (((2 << log) - d) << bits) / d + 1);
        let rest = self.result(Sub, ty, &[n, high]);
        let half = self.shifted(ty, rest, 1);
        let mean = self.result(Add, ty, &[half, high]);
        self.shifted(ty, mean, log)
    }

    fn signed_quotient(&mut self, ty: Type, n: Operand, divisor: u64) -> Operand {
        let bits = u32::from(ty.bits());
        let log = divisor.ilog2();
        // Shifts round down, and division rounds toward zero.
        let sign = self.shifted(ty, n, bits - 1);
        if divisor.is_power_of_two() {
            let bias = self.result(And, ty, &[sign, Operand::constant(ty, divisor - 1)]);
            let biased = self.result(Add, ty, &[n, bias]);
            return self.shifted(ty, biased, log);
        }
        // The reciprocal's top bit reads as a sign, which adding `n` undoes.
        let high = self.high_product(ty, n, (1 << (bits + log)) / u128::from(divisor) + 1);
        let scaled = self.result(Add, ty, &[high, n]);
        let floor = self.shifted(ty, scaled, log);
        self.result(Sub, ty, &[floor, sign])
    }

    fn shifted(&mut self, ty: Type, value: Operand, right: u32) -> Operand {
        if right == 0 {
            value
        } else {
            self.result(Shr, ty, &[value, Operand::Integer(right.into())])
        }
    }

    fn high_product(&mut self, ty: Type, value: Operand, factor: u128) -> Operand {
        let op = Op::of_table(&format!("mul.hi.{ty}"), &[Value::Register(ty); 3]);
        let operands = [self.fresh(ty), value, Operand::constant(ty, factor as u64)];
        self.function.push(op, None, &operands, self.site);
        operands[0]
    }
}
