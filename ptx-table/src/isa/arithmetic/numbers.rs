//! The groups of types, and the operand lists, that arithmetic entries share.

use crate::isa::prelude::*;

pub(super) const BITS: [Modifier; 3] = [B16, B32, B64];
pub(super) const UNSIGNED: [Modifier; 3] = [U16, U32, U64];
pub(super) const SIGNED: [Modifier; 3] = [S16, S32, S64];
pub(super) const INTEGERS: [Modifier; 6] = [U16, U32, U64, S16, S32, S64];
pub(super) const HALVES: [Modifier; 4] = [F16, F16x2, Bf16, Bf16x2];

/// Where integer arithmetic on packed bytes runs.
pub(super) const PACKED_BYTES: Availability = SM_107F.or(SM_120F).since(9, 2);

/// A pure entry.
pub(super) fn pure(name: &'static str, summary: &'static str) -> Entry {
    Entry::new(name, Effect::Pure, summary)
}

/// `d` and then the first `sources` of `a`, `b` and `c`, all of one type.
pub(super) fn uniform(ty: impl Into<By<Type>>, sources: usize) -> Vec<Operand> {
    let ty = ty.into();
    let sources = ["a", "b", "c"][..sources].iter().map(|name| source(name, ty));
    [destination("d", ty)].into_iter().chain(sources).collect()
}
