//! The groups of types, the slots and the operand lists that arithmetic entries share.

use crate::isa::prelude::*;

pub(super) const BITS: [Modifier; 3] = [B16, B32, B64];
pub(super) const UNSIGNED: [Modifier; 3] = [U16, U32, U64];
pub(super) const SIGNED: [Modifier; 3] = [S16, S32, S64];
pub(super) const INTEGERS: [Modifier; 6] = [U16, U32, U64, S16, S32, S64];
pub(super) const LONG_INTEGERS: [Modifier; 4] = [U32, U64, S32, S64];
pub(super) const PACKED_INTEGERS: [Modifier; 4] = [U8x4, U16x2, S8x4, S16x2];
pub(super) const HALVES: [Modifier; 4] = [F16, F16x2, Bf16, Bf16x2];

/// Where integer arithmetic on packed bytes runs.
pub(super) const PACKED_BYTES: Availability = SM_107F.or(SM_120F).since(9, 2);

pub(super) fn pure(name: &'static str, summary: &'static str) -> Entry {
    Entry::new(name, Effect::Pure, summary)
}

/// `d` and then the first `sources` of `a`, `b` and `c`, all of the type in `ty`.
pub(super) fn uniform(ty: Slot, sources: usize) -> Vec<Operand> {
    let sources = ["a", "b", "c"][..sources].iter().map(|name| source_of(name, ty));
    [destination_of("d", ty)].into_iter().chain(sources).collect()
}

/// The rule on `.ftz` wherever one type says what is flushed.
pub(super) fn flushes_narrow_floats(e: &mut Entry, ftz: Slot, ty: Slot) {
    e.require(ftz, ty.is([F16, F16x2, F32]), "`.ftz` needs `.f16`, `.f16x2` or `.f32`");
}

/// Makes `.cc`, in the slot `cc`, set the carry flag.
pub(super) fn carries_out(e: &mut Entry, cc: Slot, ty: Slot) {
    e.require(cc, ty.is(LONG_INTEGERS), "`.cc` needs a 32-bit or 64-bit integer type");
    e.effect = cc.choose(Effect::Volatile, Effect::Pure);
    e.has_when(cc, Traits::WRITES_CARRY);
}

/// Ends an entry that reads the carry flag and may set it again: `{.cc}.type d, a, b...`.
pub(super) fn carries_through(mut e: Entry, sources: usize) -> Entry {
    let cc = e.flag(Cc);
    let ty = e.required("type", LONG_INTEGERS);
    e.effect = Effect::Volatile.into();
    e.has(Traits::READS_CARRY);
    e.has_when(cc, Traits::WRITES_CARRY);
    e.operands(uniform(ty, sources));
    e
}

/// A predicate that is read, negated or not.
pub(super) fn predicate(name: &'static str) -> Operand {
    source(name, Pred).allow(Allows::NOT)
}

/// A source whose type is in `own`, or in `otherwise` when that slot is empty.
pub(super) fn source_or(name: &'static str, own: Slot, otherwise: Slot) -> Operand {
    let is = |test: fn(Modifier) -> bool| own.matches(test) | (!own & otherwise.matches(test));
    let constant = is(Modifier::has_constants);
    let format = is(Modifier::is_format);
    let source = register(name, own.choose(own, otherwise));
    source.allow_when(constant, Allows::IMMEDIATE).untyped_when(format)
}
