//! Accesses to an address that stands for memory on several GPUs.

use super::access::{
    self, TYPES, bits, bytes, element_bytes, operand_b, operation_types, vector_width,
};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "multimem",
    summary: "Accesses to an address that stands for memory on several GPUs.",
    names: &[
        "multimem.ld_reduce",
        "multimem.st",
        "multimem.red",
        "multimem.st.async",
        "multimem.red.async",
    ],
    build: || vec![ld_reduce(), st(), red(), st_async(), red_async()],
};

const INTEGERS: [Modifier; 6] = [B32, B64, U32, U64, S32, S64];
const HALVES: [Modifier; 4] = [F16, F16x2, Bf16, Bf16x2];
const QUARTERS: [Modifier; 6] = [E5m2, E5m2x2, E5m2x4, E4m3, E4m3x2, E4m3x4];

fn ld_reduce() -> Entry {
    let summary = "Loads every copy of a location, and reduces them.";
    let mut e = Entry::new("multimem.ld_reduce", Effect::Memory, summary);
    let space = ordering(&mut e, &[Weak, Relaxed, Acquire]);
    let op = e.required("op", [Min, Max, Add, And, Or, Xor]);
    let precision = e.optional("acc_prec", [AccF32, AccF16]);
    let (vec, ty) = data(&mut e, &QUARTERS);
    reduction(&mut e, op, ty);
    e.require(precision, op.is([Add]), "only `.add` takes an accumulation precision");
    e.require(precision.is([AccF32]), ty.is(HALVES), "`.acc::f32` needs a half-precision type");
    e.require(precision.is([AccF16]), ty.is(QUARTERS), "`.acc::f16` needs an 8-bit float type");
    e.needs(precision, ALL.since(8, 2));
    e.has(Traits::LOADS);
    e.operands([
        destination("d", ty)
            .vector_or_scalar(vec.number())
            .only(Allows::REGISTER)
            .allow_when(vec, Allows::SINK)
            .allow_when(!ty.is(INTEGERS), Allows::EITHER_BRACING),
        address("a", space).accessing(bytes(vec, ty)),
    ]);
    e
}

fn st() -> Entry {
    let mut e = Entry::new("multimem.st", Effect::Memory, "Stores to every copy of a location.");
    let space = ordering(&mut e, &[Weak, Relaxed, Release]);
    let (vec, ty) = data(&mut e, &QUARTERS);
    // ptxas fails on a decimal constant in a vector of `.f32`.
    let b = operand_b(vec, ty)
        .only(Allows::REGISTER)
        .allow_when(!ty.is(QUARTERS) & !vec, Allows::IMMEDIATE)
        .allow_when(!ty.is(INTEGERS), Allows::EITHER_BRACING);
    e.operands([address("a", space).accessing(bytes(vec, ty)), b]);
    e
}

fn red() -> Entry {
    let mut e =
        Entry::new("multimem.red", Effect::Memory, "Reduces into every copy of a location.");
    let space = ordering(&mut e, &[Relaxed, Release]);
    let op = e.required("op", [Min, Max, Add, And, Or, Xor]);
    let (vec, ty) = data(&mut e, &[]);
    reduction(&mut e, op, ty);
    e.require(
        op.is([Min, Max]) & ty.is(HALVES),
        vec,
        "`.min` and `.max` take halves only in vectors",
    );

    e.operands([address("a", space).accessing(bytes(vec, ty)), operand_b(vec, ty)]);
    e
}

fn st_async() -> Entry {
    let summary = "Stores to every copy of a location, asynchronously.";
    let types = TYPES.into_iter().filter(|&ty| ty != B128);
    let (mut e, ty, [a, b]) = released("multimem.st.async", summary, None, types);
    // ptxas narrows only from one integer to another, and so fails on a decimal `.f32` constant.
    let exact = b.clone().only(Allows::REGISTER).allow_when(!ty.is([F32]), Allows::IMMEDIATE);
    e.operands([a.clone(), exact]);
    let wider = b.only(Allows::REGISTER | Allows::WIDER);
    let not_integers = Type::ALL.iter().copied().filter(|&ty| ty.is_float() || ty == Type::B128);
    e.operands_when(ty.matches(|ty| bits(ty) < 64 && ty != F32), [a, wider.except(not_integers)]);
    e
}

fn red_async() -> Entry {
    let summary = "Adds to every copy of a location, asynchronously.";
    let (mut e, _, operands) = released("multimem.red.async", summary, Some(Add), [U32, S32, U64]);
    e.operands(operands);
    e
}

/// An entry spelt `.release.scope{.global}{.op}.type`, with its type and its operands.
fn released(
    name: &'static str,
    summary: &'static str,
    op: Option<Modifier>,
    types: impl IntoIterator<Item = Modifier>,
) -> (Entry, Slot, [Operand; 2]) {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.fixed([Release]);
    e.required("scope", [Gpu, Sys]);
    let space = e.optional("space", [Global]);
    e.fixed(op);
    let ty = e.required("type", types);
    e.available(SM_100.since(9, 3));
    (e, ty, [address("a", space).accessing(element_bytes(ty)), source("b", ty)])
}

/// Adds `{.sem}{.scope}{.space}`, and returns the space.
fn ordering(e: &mut Entry, semantics: &[Modifier]) -> Slot {
    let sem = e.optional("sem", semantics.iter().copied());
    let scope = access::scope(e);
    let scoped: Vec<_> = semantics.iter().copied().filter(|&sem| sem != Weak).collect();
    let message = format!("a scope goes together with {}", either(&scoped));
    e.together(sem.is(scoped), scope, message);
    e.available(SM_90.since(8, 1));
    e.optional("space", [Global])
}

/// Adds `{.vec}.type`.
fn data(e: &mut Entry, quarters: &[Modifier]) -> (Slot, Slot) {
    let vec = e.optional("vec", [V2, V4, V8]);
    let ty = e.required("type", [&INTEGERS[..], &HALVES, &[F32, F64], quarters].concat());
    e.forbid(vec & (ty.is(INTEGERS) | ty.is([F64])), "integers and `.f64` take no vector");
    let mut too_narrow = !vec & ty.matches(|ty| bits(ty) < 32);
    if !quarters.is_empty() {
        too_narrow = too_narrow | vector_width(vec, ty, |bits| bits < 32);
        e.needs(ty.is(QUARTERS), TCGEN05.or(only(&[Target::Sm120a, Target::Sm121a])));
    }
    e.forbid(too_narrow, "the access needs at least 32 bits; use a longer vector");
    e.forbid(vector_width(vec, ty, |bits| bits > 128), "a vector has at most 128 bits");
    (vec, ty)
}

fn reduction(e: &mut Entry, op: Slot, ty: Slot) {
    operation_types(e, op, ty);
    e.forbid(op.is([Add]) & ty.is([S64]), "`.add` has no `.s64`; `.u64` gives the same bits");
    e.require(ty.is([F32, F64]), op.is([Add]), "only `.add` takes `.f32` or `.f64`");
}
