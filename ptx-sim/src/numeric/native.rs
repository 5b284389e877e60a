//! Arithmetic that the host does as PTX does, a whole warp at a time.

use super::arithmetic::Operation;
use super::{Format, vectorized};
use crate::prelude::*;

/// `operation`, rounded to nearest in a scalar `format`, if the host has it.
pub(super) fn instruction(
    operation: Operation,
    format: Format,
    ftz: bool,
    operands: &[Operand],
) -> Option<Instruction> {
    match (format, ftz) {
        (Format::F32, false) => single(operation, operands, |value| value, canonical),
        (Format::F32, true) => single(operation, operands, flush, |value| canonical(flush(value))),
        (Format::F64, false) => double(operation, operands, |value| value, |value| value),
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

fn fused<T: Copy, F: Fn(T, T, T) -> T>(a: &mut [T; WARP], b: &[T; WARP], c: &[T; WARP], fma: F) {
    // As parameters, the arrays are known not to overlap.
    #[inline(always)]
    fn each<T: Copy>(a: &mut [T; WARP], b: &[T; WARP], c: &[T; WARP], fma: impl Fn(T, T, T) -> T) {
        for lane in 0..WARP {
            a[lane] = fma(a[lane], b[lane], c[lane]);
        }
    }
    vectorized(
        #[inline(always)]
        || each(a, b, c, fma),
    );
}

macro_rules! precision {
    ($name:ident: $ty:ty) => {
        /// Applies `input` to each source and `output` to the result.
        fn $name(
            operation: Operation,
            operands: &[Operand],
            input: impl Fn($ty) -> $ty + Send + Sync + 'static,
            output: impl Fn($ty) -> $ty + Send + Sync + 'static,
        ) -> Option<Instruction> {
            Some(match (operation, operands) {
                (Operation::Add, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| output(input(a) + input(b)))
                }
                (Operation::Sub, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| output(input(a) - input(b)))
                }
                (Operation::Mul, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| output(input(a) * input(b)))
                }
                (Operation::Div, &[d, a, b]) => {
                    Instruction::map2([d, a, b], move |a, b| output(input(a) / input(b)))
                }
                (Operation::Rcp, &[d, a]) => {
                    Instruction::map1([d, a], move |a| output(1.0 / input(a)))
                }
                (Operation::Sqrt, &[d, a]) => {
                    Instruction::map1([d, a], move |a| output(input(a).sqrt()))
                }
                (Operation::Fma, &[d, a, b, c]) => Instruction::new(move |warp| {
                    // Taking them out of a tuple would copy each.
                    let mut a = warp.read(a);
                    let b = warp.read(b);
                    let c = warp.read(c);
                    fused(
                        &mut a.values,
                        &b.values,
                        &c.values,
                        #[inline(always)]
                        |a, b, c| output(input(a).mul_add(input(b), input(c))),
                    );
                    a.undefined |= b.undefined | c.undefined;
                    warp.write(d, &a);
                    Ok(())
                }),
                _ => return None,
            })
        }
    };
}

precision!(single: f32);
precision!(double: f64);
