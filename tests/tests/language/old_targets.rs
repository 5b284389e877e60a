//! What a target with no instruction for it computes by arithmetic.

use tir::Bf16x2;
use tir::prelude::*;

use crate::map;

#[test]
fn a_pair_of_bf16_has_the_instructions_bits_before_sm_80() {
    // Zero, subnormals, both sides of a carry into the exponent, the largest, infinity and NaNs.
    let upper = [0, 1, 0x7f, 0x3f80, 0x3f81, 0x3fff, 0x7f7f, 0x7f80, 0x7fff];
    let lower = [0, 1, 0x7fff, 0x8000, 0x8001, 0xffff];
    let values = upper.into_iter().flat_map(|top| lower.map(|low| f32::from_bits(top << 16 | low)));
    let inputs = Vec::from_iter(values.map(|value| [value, -value]));
    let [by_arithmetic, by_instruction] = [Target::Sm75, Target::Sm80].map(|target| {
        map(target, &inputs, |[low, high]| [Reg::<Bf16x2>::pack(low, high).bitcast::<u32>()])
    });
    assert_eq!(by_arithmetic, by_instruction);
}
