//! Allocating tensor memory.

use super::{cta_group, entry};
use crate::isa::prelude::*;

pub(in crate::isa::matrix) const FAMILY: Family = Family {
    name: "tcgen05_allocation",
    summary: "Allocation of tensor memory.",
    names: &["tcgen05.alloc", "tcgen05.dealloc", "tcgen05.relinquish_alloc_permit"],
    build: || vec![alloc(), dealloc(), relinquish_alloc_permit()],
};

/// The columns of the largest tensor memory, that of sm_107.
const MAX_COLUMNS: i64 = 576;

/// Adds the slots that `alloc` and `dealloc` start with, and returns their column count.
fn columns(e: &mut Entry) -> Operand {
    let exclusive = e.flag(Exclusive);
    cta_group(e);
    e.fixed([Sync, Aligned]);
    e.needs(exclusive, ALL.since(9, 4));
    let up_to = |high| Range::Stepped { low: 32, high, step: 32 };
    let powers_of_two = Range::OneOf(&[32, 64, 128, 256, 512]);
    let taken = exclusive.choose(up_to(u32::MAX.into()), powers_of_two);
    source("n_cols", U32).within(taken).sensibly(up_to(MAX_COLUMNS))
}

fn alloc() -> Entry {
    let summary = "Allocates columns of tensor memory, and writes their address to shared memory.";
    let mut e = entry("tcgen05.alloc", summary);
    let columns = columns(&mut e);
    let space = e.optional("space", [SharedCta]);
    e.fixed([B32]);
    e.operands([address("dst", space).accessing(4), columns]);
    e
}

fn dealloc() -> Entry {
    let mut e = entry("tcgen05.dealloc", "Frees columns of tensor memory.");
    let columns = columns(&mut e);
    e.fixed([B32]);
    e.operands([source("taddr", U32).pointing_to(Space::Tensor), columns]);
    e
}

fn relinquish_alloc_permit() -> Entry {
    let summary = "Promises that the block allocates no more tensor memory.";
    let mut e = entry("tcgen05.relinquish_alloc_permit", summary);
    cta_group(&mut e);
    e.fixed([Sync, Aligned]);
    e.operands([]);
    e
}
