//! Plain loads and stores.

use super::access::{self, TYPES, bytes, global_only, vector_width};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "load_store",
    summary: "Loads and stores.",
    names: &["ld", "ldu", "st"],
    build: || vec![ld(), ldu(), st()],
};

fn ld() -> Entry {
    let mut e = Entry::new("ld", Effect::Memory, "Loads from memory.");
    let spaces =
        [Const, Global, Local, Param, ParamEntry, ParamFunc, Shared, SharedCta, SharedCluster];
    let ordering = Ordering::add(&mut e, Acquire, spaces, [Ca, Cg, Cs, Lu, Cv]);
    let Ordering { mmio, sem, space, cop, .. } = ordering;
    let nc = e.flag(Nc);
    let hints = Hints::add(&mut e, ordering);
    let prefetch_size = e.optional("prefetch_size", [L2Bytes64, L2Bytes128, L2Bytes256]);
    let Data { vec, ty, is_256_bits } = Data::add(&mut e, ordering, &hints);
    let proxy = e.optional("proxy", [ProxyReadonly]);

    e.require(nc, space.is([Global]), "`.nc` needs `.global`");
    e.forbid(nc & sem, "`.nc` takes no `.weak`, `.volatile`, `.relaxed` or `.acquire`");
    e.forbid(nc & cop.is([Lu, Cv]), "the cache operators of `.nc` are `.ca`, `.cg` and `.cs`");
    global_only(&mut e, space, prefetch_size, "a prefetch size");
    e.forbid(mmio & prefetch_size, "`.mmio` takes no prefetch size");
    global_only(&mut e, space, proxy, "`.proxy::readonly`");
    e.forbid(
        proxy & (sem | cop | hints.l1_eviction | hints.cache_hint | prefetch_size),
        "`.proxy::readonly` takes no ordering, cache operator, L1 priority, cache hint or prefetch",
    );
    e.forbid(proxy & ty.is([B128]), "`.proxy::readonly` has no `.b128`");
    e.forbid(proxy & is_256_bits, "`.proxy::readonly` takes no 256-bit vector");
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.needs(prefetch_size, ALL.since(7, 4));
    e.needs(prefetch_size.is([L2Bytes256]), SM_80);
    e.needs(proxy, SM_90.since(9, 4));

    e.has(Traits::LOADS | Traits::LOADS_BYTES);
    e.operands([
        loaded(vec, ty),
        unified(named_when(space, space.is([ParamFunc])), space)
            .falling_in_when(hints.cache_hint, &[Space::Global])
            .accessing(bytes(vec, ty)),
        hints.policy,
    ]);
    e
}

fn ldu() -> Entry {
    let summary = "Loads read-only data from an address that the whole warp shares.";
    let mut e = Entry::new("ldu", Effect::Memory, summary);
    let space = e.optional("space", [Global]);
    let vec = e.optional("vec", [V2, V4]);
    let ty = e.required("type", TYPES);
    e.forbid(vector_width(vec, ty, |bits| bits > 128), "`ldu` loads at most 128 bits");
    e.needs(ty.is([B128]), ALL.since(8, 3));
    e.has(Traits::LOADS | Traits::LOADS_BYTES);
    e.operands([loaded(vec, ty), unified(address("a", space), space).accessing(bytes(vec, ty))]);
    e
}

fn st() -> Entry {
    let mut e = Entry::new("st", Effect::Memory, "Stores to memory.");
    e.has(Traits::IDEMPOTENT);
    let spaces = [Global, Local, Param, ParamFunc, Shared, SharedCta, SharedCluster];
    let ordering = Ordering::add(&mut e, Release, spaces, [Wb, Cg, Cs, Wt]);
    let hints = Hints::add(&mut e, ordering);
    let Data { vec, ty, is_256_bits } = Data::add(&mut e, ordering, &hints);
    let space = ordering.space;
    // ptxas crashes on narrowing these vectors from 128-bit registers.
    let too_wide = vec.is([V8]) | (vec & ty.is([F32, F64]) & !is_256_bits);
    e.operands([
        named_when(space, space.is([Param, ParamFunc]))
            .falling_in_when(hints.cache_hint, &[Space::Global])
            .accessing(bytes(vec, ty)),
        source("b", ty)
            .allow(Allows::WIDER)
            .except_when(too_wide, [Type::B128])
            .allow_when(is_256_bits, Allows::SINK)
            .vector_or_scalar(vec.number()),
        hints.policy,
    ]);
    e
}

fn loaded(vec: Slot, ty: Slot) -> Operand {
    // ptxas crashes on widening eight elements.
    let d = destination("d", ty).allow_when(!vec.matches(|vec| vec == V8), Allows::WIDER);
    d.allow_when(vec, Allows::SINK).vector_or_scalar(vec.number())
}

fn unified(address: Operand, space: Slot) -> Operand {
    address.allow_when(!space | space.is([Global]), Allows::UNIFIED)
}

/// An address that must name a variable where `named` holds: a call's parameters may live in
/// registers, and so have no address to compute.
fn named_when(space: Slot, named: Condition) -> Operand {
    address("a", space).only(Allows::SYMBOL).allow_when(!named, Allows::REGISTER | Allows::ABSOLUTE)
}

/// `{.mmio}{.sem}{.scope}{.space}{.cop}`.
#[derive(Clone, Copy)]
struct Ordering {
    mmio: Slot,
    sem: Slot,
    scope: Slot,
    space: Slot,
    cop: Slot,
}

impl Ordering {
    /// `synchronising` is `.acquire` for a load and `.release` for a store.
    fn add(
        e: &mut Entry,
        synchronising: Modifier,
        spaces: impl IntoIterator<Item = Modifier>,
        cache_operators: impl IntoIterator<Item = Modifier>,
    ) -> Self {
        let mmio = e.flag(Mmio);
        let sem = e.optional("sem", [Weak, Volatile, Relaxed, synchronising]);
        let scope = access::scope(e);
        let space = access::space(e, spaces);
        let cop = e.optional("cop", cache_operators);

        let scoped = sem.is([Relaxed, synchronising]);
        let volatile = sem.is([Volatile]);
        let either = either(&[Relaxed, synchronising]);
        e.require(scoped, scope, format!("{either} needs a scope, such as `.gpu`"));
        e.require(scope, scoped, format!("a scope needs {either}"));
        e.forbid(
            (scoped | volatile) & space.matches(|m| m == Const || m.space() == Some(Space::Param)),
            format!("`.volatile`, {either} cannot address constants or parameters"),
        );
        e.forbid(scoped & space.is([Local]), format!("{either} cannot address `.local`"));
        e.forbid(
            (scoped | volatile) & cop,
            format!("`.volatile`, {either} takes no cache operator"),
        );
        e.require(mmio, scope.is([Sys]), format!("`.mmio` needs {either}, and `.sys`"));
        global_only(e, space, mmio, "`.mmio`");
        e.needs(mmio, ALL.since(8, 2));
        e.needs(mmio & sem.is([synchronising]), ALL.since(9, 3));
        e.needs(volatile & space.is([Local]), ALL.since(9, 1));
        Self { mmio, sem, scope, space, cop }
    }
}

/// `{.l1_eviction}{.l2_eviction}{.L2::cache_hint}`.
struct Hints {
    l1_eviction: Slot,
    l2_eviction: Slot,
    cache_hint: Slot,
    policy: Operand,
}

impl Hints {
    fn add(e: &mut Entry, Ordering { mmio, sem, space, cop, .. }: Ordering) -> Self {
        let l1_eviction = e.optional(
            "l1_eviction",
            [L1EvictNormal, L1EvictUnchanged, L1EvictFirst, L1EvictLast, L1NoAllocate],
        );
        let l2_eviction = e.optional("l2_eviction", [L2EvictNormal, L2EvictFirst, L2EvictLast]);
        let (cache_hint, policy) = access::cache_hint(e, space);

        global_only(e, space, l1_eviction, "an eviction priority");
        e.forbid(
            cop & l1_eviction,
            "a cache operator and an L1 eviction priority exclude each other",
        );
        e.forbid(
            (mmio | sem.is([Volatile])) & (l1_eviction | cache_hint),
            "`.volatile` and `.mmio` take no L1 eviction priority or cache hint",
        );
        e.needs(l1_eviction, ALL.since(7, 4));
        Self { l1_eviction, l2_eviction, cache_hint, policy }
    }
}

/// `{.vec}.type`.
struct Data {
    vec: Slot,
    ty: Slot,
    is_256_bits: Condition,
}

impl Data {
    fn add(e: &mut Entry, Ordering { mmio, scope, space, .. }: Ordering, hints: &Hints) -> Self {
        let vec = e.optional("vec", [V2, V4, V8]);
        let ty = e.required("type", TYPES);
        let is_256_bits = vec.is([V8]) | (vec.is([V4]) & ty.is([B64, U64, S64, F64]));

        // ptxas' front end also takes `.v8` of narrower types, and then crashes on the loads.
        e.require(vec.is([V8]), ty.is([B32, U32, S32, F32]), "`.v8` needs a 32-bit type");
        e.stricter_than_ptxas(Leniency::Crash);
        e.forbid(vec & ty.is([B128]), "`.b128` cannot be a vector's element");
        e.forbid(vec & mmio, "`.mmio` takes no vector");
        global_only(e, space, is_256_bits, "a 256-bit vector");
        e.require(
            hints.l2_eviction,
            is_256_bits,
            "an L2 eviction priority needs 256 bits, as in `.v8.b32` or `.v4.b64`",
        );
        e.needs(is_256_bits, SM_100.since(8, 8));
        e.needs(ty.is([B128]), ALL.since(8, 3));
        e.needs(ty.is([B128]) & scope.is([Sys]), ALL.since(8, 4));
        Self { vec, ty, is_256_bits }
    }
}
