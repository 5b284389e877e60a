//! Moves that copy, pack, unpack or permute bits.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "movement",
    summary: "Moves that copy, pack, unpack or permute bits.",
    names: &["mov", "prmt"],
    build: || vec![mov(), prmt()],
};

fn mov() -> Entry {
    let mut e = Entry::new("mov", Effect::Pure, "Copies a value, or packs or unpacks a vector.")
        .computing(ScalarOp::Copy);
    let vec = e.optional("vec", [V2, V4]);
    let ty =
        e.required("type", [Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64]);
    e.forbid(vec & ty.is([Pred]), "predicates do not form vectors");
    let too_wide = (vec & ty.is([B128])) | (vec.is([V4]) & ty.is([B64, U64, S64, F64]));
    e.forbid(too_wide, "a vector holds at most 128 bits");
    e.needs(ty.is([B128]), ALL.since(8, 3));
    e.has(Traits::MOVES);

    let a = source("a", ty)
        .allow_when(ty.is([Pred]), Allows::NOT)
        .allow_when(!ty.is([F32, F64]), Allows::SPECIAL)
        .allow_when(ty.is([B32, U32, S32, B64, U64, S64]), Allows::SYMBOL);
    e.operands_when(!vec, [destination("d", ty), a]);

    let vector = destination("d", ty).allow(Allows::SINK).vector(vec.number());
    e.operands_when(vec, [vector.clone(), source("a", ty).vector(vec.number())]);
    e.operands_when(
        vec.is([V4]) & ty.is([B16, U16, S16, B32, U32, S32]),
        [vector, source("a", ty).only(Allows::SPECIAL_VECTOR)],
    );

    for (parts, wholes) in [(2, &[B16, B32, B64, B128][..]), (4, &[B32, B64, B128])] {
        let part = ty.map(|whole| match whole.bits().unwrap_or(0) / parts {
            64 => Type::B64,
            32 => Type::B32,
            16 => Type::B16,
            _ => Type::B8,
        });
        let packs = !vec & ty.is(wholes.iter().copied());
        let packed = source("a", part).allow(Allows::SPECIAL).vector(parts);
        e.operands_when(packs, [destination("d", ty), packed]);
        let unpacked = destination("d", part).allow(Allows::SINK).vector(parts);
        e.operands_when(packs, [unpacked, source("a", ty).allow(Allows::SPECIAL)]);
    }
    e
}

fn prmt() -> Entry {
    let mut e = Entry::new("prmt", Effect::Pure, "Picks four of the bytes of `a` and `b`.");
    e.has(Traits::BITWISE);
    e.fixed([B32]);
    e.optional("mode", [F4e, B4e, Rc8, Ecl, Ecr, Rc16]);
    e.operands([destination("d", B32), source("a", B32), source("b", B32), source("c", B32)]);
    e
}
