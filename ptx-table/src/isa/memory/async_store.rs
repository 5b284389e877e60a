//! Stores and reductions that the thread does not wait for, and bulk initialisation.

use super::access::{
    TYPES, bits, bytes, element_bytes, global_only, operand_b, operation_types, vector_width,
};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "async_store",
    summary: "Asynchronous stores and reductions, and bulk initialisation.",
    names: &["st.async", "red.async", "st.bulk"],
    build: || vec![st_async(), red_async(), st_bulk()],
};

fn st_async() -> Entry {
    let summary = "Stores to another block's shared memory, or to global memory, asynchronously.";
    let mut e = Entry::new("st.async", Effect::Memory, summary);
    let mmio = e.flag(Mmio);
    let sem = e.optional("sem", [Weak, Release]);
    let scope = e.optional("scope", [Cluster, Gpu, Sys]);
    let (space, completion, mbar) =
        destination_space(&mut e, mmio, sem, scope, &[Shared, SharedCta]);
    let vec = e.optional("vec", [V2, V4]);
    let ty = e.required("type", TYPES);
    e.forbid(sem.is([Weak]) & scope, "`.weak` takes no scope");
    e.require(vec | ty.is([B128]), completion, "`.release` stores one value of up to 64 bits");
    e.forbid(
        completion & ty.matches(|ty| bits(ty) < 32),
        "a store that signals an mbarrier needs a type of at least 32 bits",
    );
    e.forbid(vector_width(vec, ty, |bits| bits > 128), "a vector has at most 128 bits");
    e.forbid(
        scope.is([Cluster]) & space.is([Shared, SharedCta]),
        "`.cluster` needs `.shared::cluster` or a generic address",
    );
    e.needs(ty.is([B128]), ALL.since(9, 2));
    e.operands([
        address("a", space).accessing(bytes(vec, ty)),
        operand_b(vec, ty).allow_when(completion & !ty.is([B128]), Allows::EITHER_BRACING),
        mbar,
    ]);
    e
}

fn red_async() -> Entry {
    let summary = "Reduces into another block's shared memory, or global memory, asynchronously.";
    let mut e = Entry::new("red.async", Effect::Memory, summary);
    let mmio = e.flag(Mmio);
    let sem = e.required("sem", [Relaxed, Release]);
    let scope = e.required("scope", [Cluster, Gpu, Sys]);
    let (space, _, mbar) = destination_space(&mut e, mmio, sem, scope, &[]);
    let op = e.required("op", [And, Or, Xor, Add, Inc, Dec, Min, Max]);
    let ty = e.required("type", [B32, U32, S32, U64, S64]);
    operation_types(&mut e, op, ty);
    // ptxas takes the other operations too, and silently compiles each of them to an addition.
    e.require(sem.is([Release]), op.is([Add]), "`.release` takes only `.add`");
    e.stricter_than_ptxas(Leniency::Miscompilation);
    e.require(ty.is([U64, S64]), op.is([Add]), "only `.add` takes a 64-bit type");
    e.operands([address("a", space).accessing(element_bytes(ty)), source("b", ty), mbar]);
    e
}

/// Adds `{.space}{.completion_mechanism}`, and returns them with the mbarrier operand. An update
/// either goes to the cluster and signals an mbarrier, or is released to global memory.
fn destination_space(
    e: &mut Entry,
    mmio: Slot,
    sem: Slot,
    scope: Slot,
    more_spaces: &[Modifier],
) -> (Slot, Slot, Operand) {
    let space = e.optional("space", [more_spaces, &[SharedCluster, Global]].concat());
    let completion = e.optional("completion_mechanism", [MbarrierCompleteTxBytes]);
    let release = sem.is([Release]);
    e.together(
        !release,
        completion,
        format!("`{}` needs either `.mbarrier::complete_tx::bytes` or `.release`", e.name),
    );
    e.stricter_than_ptxas(Leniency::Omission);
    e.together(release, scope.is([Gpu, Sys]), "`.release` goes together with `.gpu` or `.sys`");
    e.require(space.is([Global]), release, "`.global` needs `.release`");
    global_only(e, space, release, "`.release`");
    e.require(mmio, scope.is([Sys]), "`.mmio` needs `.release.sys`");
    e.available(SM_90.since(8, 1));
    e.needs(release, SM_100.since(8, 7));
    (space, completion, address("mbar", space).accessing(8).when(completion))
}

fn st_bulk() -> Entry {
    let mut e = Entry::new("st.bulk", Effect::Memory, "Fills a range of shared memory with zeros.");
    e.flag(Weak);
    let space = e.optional("space", [SharedCta]);
    e.available(SM_100);
    // ptxas takes even a generic address in 32 bits, but fails on a name after `.shared::cta`.
    let a = address("a", space).accessing(8).or_type(Type::U32);
    let a = a.only(Allows::REGISTER).allow_when(!space, Allows::SYMBOL);
    let sizes = Range::Stepped { low: 0, high: 1 << 24, step: 8 };
    for size in [source("size", U64).within(sizes), register("size", U32).needs(ALL.since(9, 0))] {
        let zero = immediate("initval", U64).within(Range::OneOf(&[0]));
        e.operands([a.clone(), size, zero]);
    }
    e
}
