//! What the matrix families share: element types, and how a matrix is spread over registers.

use crate::isa::prelude::*;

pub(super) const LAYOUTS: [Modifier; 2] = [Row, Col];
pub(super) const FP8: [Modifier; 2] = [E4m3, E5m2];
pub(super) const INT8: [Modifier; 2] = [S8, U8];
pub(super) const INT4: [Modifier; 2] = [S4, U4];
/// The packings that are widened to `.b8x16` as they are moved.
pub(super) const PADDED_FORMATS: [Modifier; 2] = [B6x16P32, B4x16P64];
/// The repeat factors, in rising order.
pub(super) const REPEATS: [Modifier; 8] = [X1, X2, X4, X8, X16, X32, X64, X128];

pub(super) fn dimensions(shape: Modifier) -> MatrixShape {
    shape.matrix_shape().expect("a shape slot holds matrix shapes")
}

pub(super) fn width(ty: Modifier) -> u16 {
    ty.bits().expect("a type slot holds data types")
}

pub(super) fn count(num: Modifier) -> u16 {
    num.number().expect("a `num` slot holds repeat factors")
}

/// The type of the registers that hold a fragment of `element`s.
pub(super) fn register_type(element: Modifier) -> Type {
    match element {
        F16 => Type::F16x2,
        Bf16 => Type::Bf16x2,
        F32 => Type::F32,
        F64 => Type::F64,
        S32 => Type::S32,
        S8 | U8 | S4 | U4 | B1 => Type::U32,
        _ => Type::B32,
    }
}

/// Narrows a fragment of A or B to the registers that its elements take: a float format with no
/// register type of its own, such as `.tf32`, takes only `.b32`.
pub(super) fn multiplicand(fragment: Operand, element: Slot) -> Operand {
    let untyped = element.matches(|element| register_type(element) == Type::B32);
    fragment.untyped_when(untyped).except([Type::F32])
}

/// How many registers each lane needs when a warp shares `elements` of `bits` each.
pub(super) fn registers_per_lane(elements: u16, bits: u16) -> u16 {
    (u32::from(elements) * u32::from(bits.min(32))).div_ceil(32 * 32) as u16
}

/// Holds when both slots are filled from the same one of `groups`.
pub(super) fn same_group(one: Slot, other: Slot, groups: &[&[Modifier]]) -> Condition {
    let both = |group: &&[Modifier]| one.is(group.to_vec()) & other.is(group.to_vec());
    groups.iter().map(both).reduce(|a, b| a | b).expect("there is a group")
}

/// Wherever `given`, which `subject` names, holds, `slot` is one of `values`.
pub(super) fn restrict(
    e: &mut Entry,
    given: impl Into<Condition>,
    subject: &str,
    slot: Slot,
    values: &[Modifier],
) {
    let message = format!("with {subject}, the {} must be {}", slot.name, either(values));
    e.require(given, slot.is(values.to_vec()), message);
}

/// Adds the `.op.popc` of a single-bit multiply, and returns both slots.
pub(super) fn bit_operation(e: &mut Entry, operations: &[Modifier]) -> (Slot, Slot) {
    (e.optional("op", operations.to_vec()), e.flag(Popc))
}

/// Single-bit elements, and no others, are multiplied by a bit operation and summed by `.popc`.
pub(super) fn bit_operation_rules(e: &mut Entry, atype: Slot, (op, popc): (Slot, Slot)) {
    let list = either(op.values);
    e.require(atype.is([B1]), op & popc, format!("`.b1` elements need {list}, then `.popc`"));
    e.require(op | popc, atype.is([B1]), "a bit operation and `.popc` are for `.b1` elements");
}

/// `.b8x16` is what the padded formats, and only they, are widened to.
pub(super) fn padded_format_rule(e: &mut Entry, dst_fmt: Slot, src_fmt: Slot) {
    e.together(
        dst_fmt.is([B8x16]),
        src_fmt.is(PADDED_FORMATS),
        "`.b8x16` goes with the source format `.b6x16_p32` or `.b4x16_p64`",
    );
}

/// A matrix in shared memory, as a descriptor gives it.
pub(super) fn descriptor(name: &'static str) -> Operand {
    source(name, U64)
}
