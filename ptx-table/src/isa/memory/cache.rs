//! Prefetches, and the policies that tell caches what to keep.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "cache",
    summary: "Prefetches and cache policies.",
    names: &[
        "prefetch",
        "prefetchu",
        "discard",
        "createpolicy.range",
        "createpolicy.fractional",
        "createpolicy.cvt",
    ],
    build: || vec![prefetch(), prefetchu(), discard(), range(), fractional(), cvt()],
};

fn prefetch() -> Entry {
    let mut e = Entry::new("prefetch", Effect::Memory, "Brings a line into a cache.");
    let space = e.optional("space", [Global, Local, Const, Param]);
    let level = e.required("level", [L1, L2, L1Bytes32, L2EvictLast, L2EvictNormal, Tensormap]);
    let valid_addr = e.flag(ValidAddr);
    let evicting = level.is([L2EvictLast, L2EvictNormal]);
    let tensormap = level.is([Tensormap]);
    e.require(space.is([Const, Param]), tensormap, "`.const` and `.param` need `.tensormap`");
    e.forbid(
        tensormap & space.is([Global, Local]),
        "`.tensormap` needs `.const`, `.param` or a generic address",
    );

    e.together(level.is([L1Bytes32]), valid_addr, "`.L1::32B` and `.valid_addr` go together");
    e.forbid(space.is([Local]) & (evicting | valid_addr), "`.local` takes only `.L1` or `.L2`");
    e.needs(evicting, SM_80.since(7, 4));
    e.needs(tensormap, SM_90.since(8, 0));
    e.needs(valid_addr, SM_90.since(9, 4));
    e.has(Traits::LOADS);
    e.operands([address("a", space).falling_in(&[Space::Global])]);
    e
}

fn prefetchu() -> Entry {
    let mut e = Entry::new("prefetchu", Effect::Memory, "Brings a line into the uniform cache.");
    e.required("level", [L1]);
    e.has(Traits::LOADS);
    e.operands([address("a", Space::Generic).falling_in(&[Space::Global])]);
    e
}

fn discard() -> Entry {
    let mut e =
        Entry::new("discard", Effect::Memory, "Drops a cache line without writing it back.");
    let space = e.optional("space", [Global]);
    e.required("level", [L2]);
    e.available(SM_80.since(7, 4));
    e.operands([
        address("a", space).falling_in(&[Space::Global]).accessing(128),
        immediate("size", U32).within(Range::OneOf(&[128])),
    ]);
    e
}

fn range() -> Entry {
    let mut e =
        createpolicy("createpolicy.range", "Makes a cache policy for a range of addresses.");
    let space = e.optional("space", [Global, Fabric]);
    priorities(&mut e);
    let fabric = space.is([Fabric]);
    e.needs(fabric, SM_100.since(9, 4));
    let handle = bracket([register("endpoint", U32), register("offset", U64)]);
    for (when, start) in [(!fabric, address("a", space)), (fabric, handle)] {
        let primary = source("primary_size", U32);
        let total = source("total_size", U32);
        e.operands_when(when, [destination("cache_policy", U64), start, primary, total]);
    }
    e
}

fn fractional() -> Entry {
    let summary = "Makes a cache policy for a fraction of all accesses.";
    let mut e = createpolicy("createpolicy.fractional", summary);
    priorities(&mut e);
    e.operands([destination("cache_policy", U64), source("fraction", F32).optional()]);
    e
}

fn cvt() -> Entry {
    let mut e = createpolicy("createpolicy.cvt", "Makes a cache policy of a CUDA access property.");
    e.required("level", [L2]);
    e.fixed([B64]);
    e.operands([destination("cache_policy", U64), source("access_property", U64)]);
    e
}

fn createpolicy(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Pure, summary);
    e.available(SM_80.since(7, 4));
    e
}

/// Adds `.primary_priority{.secondary_priority}.b64`.
fn priorities(e: &mut Entry) {
    e.required("primary_priority", [L2EvictLast, L2EvictNormal, L2EvictFirst, L2EvictUnchanged]);
    e.optional("secondary_priority", [L2EvictFirst, L2EvictUnchanged]);
    e.fixed([B64]);
}
