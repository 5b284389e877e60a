//! The arithmetic of floating-point atomics and reductions.

use super::packed::Packed;
use super::{Extremum, Format, Rounding};
use crate::prelude::*;

/// What `op` makes of the old bits and the operand's, both of type `ty`. Only an `.f32` sum in
/// `global` memory flushes subnormal numbers.
pub(crate) fn atomic(op: Modifier, ty: Modifier, global: bool) -> Option<fn(u64, u64) -> u64> {
    macro_rules! in_type {
        ($format:ident x $count:literal, ftz: $ftz:literal) => {{
            const TYPE: Packed = Packed { format: Format::$format, count: $count };
            match op {
                Modifier::Add => |old, new| combine(TYPE, $ftz, old, new, |a, b| a + b),
                Modifier::Min => |old, new| combine(TYPE, $ftz, old, new, extremum(false)),
                Modifier::Max => |old, new| combine(TYPE, $ftz, old, new, extremum(true)),
                _ => return None,
            }
        }};
    }
    Some(match ty {
        Modifier::F16 => in_type!(F16 x 1, ftz: false),
        Modifier::F16x2 => in_type!(F16 x 2, ftz: false),
        Modifier::Bf16 => in_type!(BF16 x 1, ftz: false),
        Modifier::Bf16x2 => in_type!(BF16 x 2, ftz: false),
        Modifier::F32 if global => in_type!(F32 x 1, ftz: true),
        Modifier::F32 => in_type!(F32 x 1, ftz: false),
        Modifier::F64 => in_type!(F64 x 1, ftz: false),
        _ => return None,
    })
}

fn extremum(greatest: bool) -> impl Fn(f64, f64) -> f64 {
    move |a, b| Extremum { greatest, ..Extremum::default() }.of(a, b)
}

/// An `f64` has over twice the precision of the narrower formats, so rounding a sum twice is safe.
#[inline]
fn combine(ty: Packed, ftz: bool, old: u64, new: u64, op: impl Fn(f64, f64) -> f64) -> u64 {
    (0..ty.count).fold(0, |packed, index| {
        let [a, b] = [old, new].map(|bits| ty.format.decode(ty.element(bits, index, ftz)));
        let bits = ty.element(ty.format.encode(op(a, b), Rounding::NearestEven), 0, ftz);
        packed | bits << (index * ty.format.bits())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_single_precision_sums_flush() {
        let add = |ty, global| atomic(Modifier::Add, ty, global).unwrap();
        assert_eq!(add(Modifier::F32, true)(1, 2), 0);
        assert_eq!(add(Modifier::F32, false)(1, 2), 3);
        assert_eq!(add(Modifier::F16x2, true)(0x3c00_0001, 0x4000_0002), 0x4200_0003);
    }

    #[test]
    fn a_minimum_passes_over_nan() {
        assert_eq!(
            atomic(Modifier::Min, Modifier::Bf16x2, true).unwrap()(0x7fff_0000, 0x4000_8000),
            0x4000_8000
        );
    }
}
