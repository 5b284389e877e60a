//! Slots, rules and operands that several kinds of access share.

use crate::isa::prelude::*;

/// The types that memory holds as they are.
pub(super) const TYPES: [Modifier; 15] =
    [B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];

/// Says where the qualified state spaces of `space` exist.
pub(in crate::isa) fn space_availability(e: &mut Entry, space: Slot) {
    let qualified = [
        (SharedCta, ALL.since(7, 8)),
        (SharedCluster, SM_90),
        (ParamEntry, ALL.since(8, 3)),
        (ParamFunc, ALL.since(8, 3)),
    ];
    for (modifier, availability) in qualified {
        if space.values.contains(&modifier) {
            e.needs(space.is([modifier]), availability);
        }
    }
}

/// Adds the state space, which a generic address leaves out.
pub(super) fn space(e: &mut Entry, spaces: impl IntoIterator<Item = Modifier>) -> Slot {
    let space = e.optional("space", spaces);
    space_availability(e, space);
    space
}

/// Adds the set of threads that an access synchronises with.
pub(super) fn scope(e: &mut Entry) -> Slot {
    let scope = e.optional("scope", SCOPES);
    e.needs(scope.is([Cluster]), SM_90);
    scope
}

/// Keeps `what`, which the message calls `subject`, to global memory.
pub(super) fn global_only(e: &mut Entry, space: Slot, what: impl Into<Condition>, subject: &str) {
    let elsewhere = space.matches(|space| space != Global);
    e.forbid(elsewhere & what, format!("{subject} needs `.global` or a generic address"));
}

/// Adds `.L2::cache_hint`, and returns it with the operand that it brings.
pub(super) fn cache_hint(e: &mut Entry, space: Slot) -> (Slot, Operand) {
    let hint = e.optional("cache_hint", [L2CacheHint]);
    e.needs(hint, SM_80.since(7, 4));
    global_only(e, space, hint, "`.L2::cache_hint`");
    (hint, source("cache_policy", U64).when(hint))
}

/// The value or vector to be written. Unlike `st`, most instructions refuse `{b}` for `b`.
pub(super) fn operand_b(vec: Slot, ty: Slot) -> Operand {
    source("b", ty).vector_or_scalar(vec.number()).only(Allows::REGISTER | Allows::IMMEDIATE)
}

/// The size of one element of type `ty`, in bytes.
pub(super) fn element_bytes(ty: Slot) -> By<u16> {
    ty.map(|ty| bits(ty) / 8)
}

/// The size of a whole access, in bytes.
pub(super) fn bytes(vec: Slot, ty: Slot) -> By<u16> {
    vec.number().zip(element_bytes(ty), |length, each| length * each)
}

/// Holds for the vectors whose width in bits passes `test`.
pub(super) fn vector_width(vec: Slot, ty: Slot, test: impl Fn(u16) -> bool) -> Condition {
    let with_length = |&length: &Modifier| {
        let passes = |ty| test(length.number().unwrap_or(1) * bits(ty));
        let any = ty.values.iter().any(|&ty| passes(ty));
        any.then(|| vec.is([length]) & ty.matches(passes))
    };
    let cases = vec.values.iter().filter_map(with_length);
    cases.reduce(|a, b| a | b).expect("some vector has that width")
}

/// The width of a data type.
pub(super) fn bits(ty: Modifier) -> u16 {
    ty.bits().expect("a type slot holds data types")
}

/// Pairs the bitwise operations with untyped bits, and the others with numbers.
pub(super) fn operation_types(e: &mut Entry, op: Slot, ty: Slot) {
    let has = |modifier: &Modifier| op.values.contains(modifier);
    let untyped: Vec<_> = [And, Or, Xor, Cas, Exch].into_iter().filter(has).collect();
    let names = prose_list(untyped.iter().map(|op| format!("`{op}`")), "and");
    e.together(
        op.is(untyped),
        ty.matches(|ty| ty.text().parse().is_ok_and(Type::is_bits)),
        format!("{names} take a bit type such as `.b32`, and no other operation does"),
    );
    if has(&Inc) {
        e.require(op.is([Inc, Dec]), ty.is([U32]), "`.inc` and `.dec` take `.u32`");
    }
}
