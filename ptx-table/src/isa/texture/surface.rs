//! Loads, stores and reductions on a surface.

use super::{coordinate_count, handle};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "surface",
    summary: "Loads, stores and reductions on a surface.",
    names: &["suld", "sust", "sured"],
    build: || vec![suld(), sust(), sured()],
};

const GEOMETRIES: [Modifier; 5] = [Dim1, Dim2, Dim3, A1d, A2d];

/// Adds the choice of bytes (`.b`) or formatted samples (`.p`), which is part of the name.
fn addressing(e: &mut Entry, choices: impl IntoIterator<Item = Modifier>) -> Slot {
    let addressing = e.required("addressing", choices);
    e.pin();
    addressing
}

/// Adds what happens out of bounds; returns `[surface, {coordinates}]`.
fn location(e: &mut Entry, geom: Slot) -> Operand {
    e.required("clamp", [Trap, Clamp, Zero]);
    let coordinates = source("b", S32).allow(Allows::EITHER_BRACING);
    bracket([handle("a"), coordinates.vector(coordinate_count(geom))])
}

/// Adds the vector size and the type; returns the type and the data, made by `operand`.
fn data(e: &mut Entry, operand: impl FnOnce(Slot) -> Operand) -> (Slot, Operand) {
    let vec = e.optional("vec", [V2, V4]);
    let ty = e.required("type", [B8, B16, B32, B64]);
    e.forbid(vec.is([V4]) & ty.is([B64]), "a surface access is at most 128 bits");
    (ty, operand(ty).allow(Allows::WIDER | Allows::EITHER_BRACING).vector(vec.number()))
}

fn suld() -> Entry {
    let mut e = Entry::new("suld", Effect::Memory, "Loads from a surface.");
    addressing(&mut e, [B]);
    let geom = e.required("geom", GEOMETRIES);
    e.optional("cop", [Ca, Cg, Cs, Cv]);
    let (_, d) = data(&mut e, |ty| destination("d", ty));
    let location = location(&mut e, geom);
    e.has(Traits::LOADS);
    e.operands([d, location]);
    e
}

fn sust() -> Entry {
    let mut e = Entry::new("sust", Effect::Memory, "Stores to a surface.");
    let formatted = addressing(&mut e, [B, P]).is([P]);
    let geom = e.required("geom", GEOMETRIES);
    e.optional("cop", [Wb, Cg, Cs, Wt]);
    let (ty, c) = data(&mut e, |ty| source("c", ty));
    let location = location(&mut e, geom);
    e.require(formatted, ty.is([B32]), "`sust.p` takes `.b32`");
    e.operands([location, c]);
    e
}

fn sured() -> Entry {
    let mut e = Entry::new("sured", Effect::Memory, "Reduces a value into a surface.");
    let formatted = addressing(&mut e, [B, P]).is([P]);
    let op = e.required("op", [Add, Min, Max, And, Or]);
    let geom = e.required("geom", [Dim1, Dim2, Dim3]);
    let ty = e.required("type", [B32, B64, U32, S32, U64, S64]);
    let location = location(&mut e, geom);

    let bits = ty.is([B32, B64]);
    let extreme = op.is([Min, Max]);
    e.require(
        formatted,
        bits,
        "`sured.p` takes `.b32` or `.b64`: the surface's format is its type",
    );
    e.require(op.is([And, Or]), ty.is([B32]), "`.and` and `.or` take `.b32`");
    e.forbid(
        !formatted & bits & op.is([Add, Min, Max]),
        "`sured.b` needs a signed or unsigned type for `.add`, `.min` and `.max`",
    );
    e.require(ty.is([B64, S64]), extreme, "only `.min` and `.max` take `.b64` or `.s64`");
    e.needs(extreme & ty.is([B64, U64, S64]), ALL.since(8, 1));
    e.operands([location, source("c", ty).allow(Allows::WIDER)]);
    e
}
