//! Arithmetic that the host does as PTX does, a whole warp at a time.

use super::Format;
use super::arithmetic::Operation;
use crate::prelude::*;

/// `operation`, rounded to nearest in a scalar `format`, if the host has it.
pub(super) fn instruction(
    operation: Operation,
    format: Format,
    ftz: bool,
    operands: &[Operand],
) -> Option<Instruction> {
    match (format, ftz) {
        (Format::F32, false) => {
            single(operation, operands, |value| value, |value, _| canonical(value))
        }
        (Format::F32, true) => single(operation, operands, flush, flush_result),
        (Format::F64, false) => double(operation, operands, |value| value, |value, _| value),
        _ => None,
    }
}

#[inline(always)]
fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(Format::F32.nan() as u32) } else { value }
}

#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

/// A result under `.ftz`, which is zero if it is too small when rounded as if the exponent had no
/// bound. `doubled` is the result of twice the operation, which has that many bits near the limit.
#[inline(always)]
fn flush_result(value: f32, doubled: f32) -> f32 {
    if doubled.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(value) } else { canonical(value) }
}

macro_rules! precision {
    ($name:ident: $ty:ty) => {
        /// Applies `input` to each source, and `output` to the result and to its double.
        fn $name(
            operation: Operation,
            operands: &[Operand],
            input: impl Fn($ty) -> $ty + Send + Sync + 'static,
            output: impl Fn($ty, $ty) -> $ty + Copy + Send + Sync + 'static,
        ) -> Option<Instruction> {
            // A sum that is near the least normal number is exact, and no root is near it.
            let doubling = move |value| output(value, 2.0 * value);
            let quotient = move |a: $ty, b: $ty| output(a / b, 2.0 * a / b);
            Some(match (operation, operands) {
                (Operation::Add, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| doubling(input(a) + input(b)))
                }
                (Operation::Sub, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| doubling(input(a) - input(b)))
                }
                (Operation::Mul, &[d, a, b]) => Instruction::map2([d, a, b], move |a, b| {
                    output(input(a) * input(b), 2.0 * input(a) * input(b))
                }),
                (Operation::Div, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| quotient(input(a), input(b)))
                }
                (Operation::Rcp, &[d, a]) => {
                    Instruction::map1([d, a], move |a| quotient(1.0, input(a)))
                }
                (Operation::Sqrt, &[d, a]) => {
                    Instruction::map1([d, a], move |a| doubling(input(a).sqrt()))
                }
                (Operation::Fma, &[d, a, b, c]) => Instruction::map3(
                    [d, a, b, c],
                    #[inline(always)]
                    move |a, b, c| {
                        let doubled = (2.0 * input(a)).mul_add(input(b), 2.0 * input(c));
                        output(input(a).mul_add(input(b), input(c)), doubled)
                    },
                ),
                _ => return None,
            })
        }
    };
}

precision!(single: f32);
precision!(double: f64);
