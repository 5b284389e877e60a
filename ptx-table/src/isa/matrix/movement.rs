//! Moving small matrices between shared memory and a warp's registers.

use super::fragment::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "matrix_movement",
    summary: "Loads, stores and transposes of the fragments that `mma` uses.",
    names: &["ldmatrix", "stmatrix", "movmatrix"],
    build: || vec![ldmatrix(), stmatrix(), movmatrix()],
};

/// Adds the slots that `ldmatrix` and `stmatrix` share. Returns the shape, the count, `.trans`,
/// and the operand through which each lane names one row.
fn transfer(e: &mut Entry, shapes: &[Modifier]) -> (Slot, Slot, Slot, Operand) {
    e.fixed([Sync, Aligned]);
    let shape = e.required("shape", shapes.to_vec());
    let num = e.required("num", [X1, X2, X4]);
    let trans = e.flag(Trans);
    let space = e.optional("space", [Shared, SharedCta]);
    e.has(Traits::COLLECTIVE);
    e.needs(space.is([SharedCta]), ALL.since(7, 8));
    (shape, num, trans, address("p", space).accessing(16))
}

fn ldmatrix() -> Entry {
    let summary = "Loads one, two or four matrices from shared memory into a warp's registers.";
    let mut e = Entry::new("ldmatrix", Effect::Memory, summary);
    let (shape, num, trans, row) = transfer(&mut e, &[M8n8, M8n16, M16n16]);
    let ty = e.required("type", [B16, B8, B8x16, S8]);
    let src_fmt = e.optional("src_fmt", [B6x16P32, B4x16P64, S4]);
    e.has(Traits::LOADS);

    restrict(&mut e, shape.is([M8n8]), "`.m8n8`", ty, &[B16]);
    restrict(&mut e, shape.is([M8n16]), "`.m8n16`", ty, &[B8x16, S8]);
    restrict(&mut e, shape.is([M16n16]), "`.m16n16`", ty, &[B8, B8x16]);
    padded_format_rule(&mut e, ty, src_fmt);
    e.together(ty.is([S8]), src_fmt.is([S4]), "`.s8` goes with the source format `.s4`");
    e.forbid(shape.is([M8n16]) & trans, "`.m8n16` does not take `.trans`");
    e.require(shape.is([M16n16]), trans, "`.m16n16` needs `.trans`");
    restrict(&mut e, shape.is([M16n16]), "`.m16n16`", num, &[X1, X2]);

    e.available(ALL.since(6, 5));
    e.needs(ty.is([B8, B8x16]), BLACKWELL);
    e.needs(ty.is([S8]), SM_90A.or(BLACKWELL).since(9, 4));
    let length = shape.is([M16n16]).choose(num.map(|num| 2 * count(num)), num.map(count));
    let several = shape.is([M16n16]) | !num.is([X1]);
    e.operands([destination("r", B32).allow_when(several, Allows::SINK).vector(length), row]);
    e
}

fn stmatrix() -> Entry {
    let summary = "Stores one, two or four matrices from a warp's registers to shared memory.";
    let mut e = Entry::new("stmatrix", Effect::Memory, summary);
    let (shape, num, trans, row) = transfer(&mut e, &[M8n8, M16n8]);
    let ty = e.required("type", [B16, B8]);
    e.together(shape.is([M8n8]), ty.is([B16]), "`.m8n8` stores `.b16`, and `.m16n8` stores `.b8`");
    e.require(shape.is([M16n8]), trans, "`.m16n8` needs `.trans`");
    e.available(SM_90);
    e.needs(shape.is([M16n8]), BLACKWELL);
    e.operands([row, register("r", B32).vector(num.map(count))]);
    e
}

fn movmatrix() -> Entry {
    let summary = "Transposes a matrix that is spread over a warp's registers.";
    let mut e = Entry::new("movmatrix", Effect::Collective, summary);
    e.fixed([Sync, Aligned, M8n8, Trans, B16]);
    e.available(ALL.since(7, 8));
    e.operands([destination("d", B32), register("a", B32)]);
    e
}
