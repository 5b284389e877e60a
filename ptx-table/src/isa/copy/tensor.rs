//! Copies of a box of a tensor, through a tensor map (TMA).

use super::parts::{Direction, cache_hint, completion, multicast, prefetch_policy, report};
use super::tensor_access::{LOAD_MODES, STORE_MODES, TensorAccess, dimensions};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "tensor_copy",
    summary: "Copies of a box of a tensor, through a tensor map (TMA).",
    names: &[
        "cp.async.bulk.tensor",
        "cp.reduce.async.bulk.tensor",
        "cp.async.bulk.prefetch.tensor",
    ],
    build: || vec![copy(), reduce(), prefetch()],
};

fn copy() -> Entry {
    let summary = "Starts to copy a box of a tensor between global and shared memory.";
    let mut e = Entry::new("cp.async.bulk.tensor", Effect::Memory, summary);
    let dim = dimensions(&mut e);
    let direction @ Direction { dst, src } = Direction::new(&mut e);
    let loads = direction.from_global();
    let stores = direction.to_global();
    e.forbid(!loads & !stores, "a tensor is copied from `.global` or to it");
    let mode =
        e.optional("load_mode", LOAD_MODES.into_iter().chain(STORE_MODES.into_iter().skip(1)));
    let mbar = completion(&mut e, dst);
    let report = report(&mut e);
    let (multicast, cta_mask) = multicast(&mut e, direction);
    let cta_group = e.optional("cta_group", [CtaGroup1, CtaGroup2]);
    let (_, cache_policy) = cache_hint(&mut e);
    let tensor = TensorAccess::new(&mut e, dim, mode);

    e.require(
        mode & loads,
        mode.is(LOAD_MODES),
        "`.tile::scatter4` and the `.im2col_no_offs` modes are for a copy to `.global`",
    );
    e.require(
        mode & stores,
        mode.is(STORE_MODES),
        "a copy to `.global` takes `.tile`, `.tile::scatter4` or an `.im2col_no_offs` mode",
    );
    e.require(report, loads, "only a copy that signals an mbarrier can report to it");
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.require(cta_group, loads, "only a copy that signals an mbarrier takes `.cta_group`");
    e.forbid(
        tensor.attribute & multicast.is([MulticastCluster, MulticastCluster16b]),
        "a multicast that overrides the dimensions needs `.multicast::cluster::32b`",
    );

    e.available(SM_90.since(8, 0));
    e.needs(dst.is([SharedCta]), ALL.since(8, 6));
    e.needs(cta_group | mode.is([TileScatter4, Im2colW128]), TCGEN05);
    e.needs(mode.is([TileGather4, Im2colW]), SM_100);
    e.needs(mode.is([TileGather4, Im2colW]) & dst.is([SharedCluster]), TCGEN05);
    e.needs(mode.is([Im2colNoOffsW]), SM_107F);

    e.operands_when(
        loads,
        [
            address("dst_mem", dst),
            tensor.operand(),
            mbar,
            tensor.im2col_info(),
            cta_mask,
            cache_policy.clone(),
        ],
    );
    e.operands_when(stores, [tensor.operand(), address("src_mem", src), cache_policy]);
    e
}

fn reduce() -> Entry {
    let summary = "Starts to reduce a box in shared memory into a tensor in global memory.";
    let mut e = Entry::new("cp.reduce.async.bulk.tensor", Effect::Memory, summary);
    let dim = dimensions(&mut e);
    e.required("dst", [Global]);
    let src = e.required("src", [SharedCta]);
    e.required("red_op", [Add, Min, Max, Inc, Dec, And, Or, Xor]);
    let mode = e.optional("load_mode", STORE_MODES);
    e.required("completion_mechanism", [BulkGroup]);
    let (_, cache_policy) = cache_hint(&mut e);
    let tensor = TensorAccess::new(&mut e, dim, mode);
    e.available(SM_90.since(8, 0));
    e.needs(mode.is([TileScatter4]), TCGEN05);
    e.needs(mode.is([Im2colNoOffsW]), SM_107F);
    e.operands([tensor.operand(), address("src_mem", src), cache_policy]);
    e
}

fn prefetch() -> Entry {
    let summary = "Asks for a box of a tensor to be brought into the L2 cache.";
    let mut e = Entry::new("cp.async.bulk.prefetch.tensor", Effect::Memory, summary);
    let dim = dimensions(&mut e);
    e.required("level", [L2]);
    e.required("src", [Global]);
    let mode = e.optional("load_mode", LOAD_MODES);
    let cache_policy = prefetch_policy(&mut e);
    let tensor = TensorAccess::new(&mut e, dim, mode);
    e.available(SM_90.since(8, 0));
    e.needs(mode.is([TileGather4, Im2colW, Im2colW128]), TCGEN05);
    e.operands([tensor.operand(), tensor.im2col_info(), cache_policy]);
    e
}
