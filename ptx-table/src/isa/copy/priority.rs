//! Changes to the eviction priority of data that is already in the L2 cache.

use super::parts::{CHUNK, size};
use super::tensor_access::{LOAD_MODES, TensorAccess, dimensions};
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "cache_priority",
    summary: "Changes to the eviction priority of data in the L2 cache.",
    names: &["applypriority", "applypriority.async.bulk", "applypriority.async.bulk.tensor"],
    build: || vec![line(), bulk(), tensor()],
};

fn line() -> Entry {
    let summary = "Sets the eviction priority of 128 bytes.";
    let mut e = Entry::new("applypriority", Effect::Memory, summary);
    let space = e.optional("space", [Global]);
    e.required("eviction_priority", [L2EvictNormal]);
    e.available(SM_80.since(7, 4));
    e.operands([
        address("a", space).falling_in(&[Space::Global]).accessing(128),
        immediate("size", U32).within(Range::OneOf(&[128])),
    ]);
    e
}

fn bulk() -> Entry {
    let summary = "Starts to set the eviction priority of contiguous bytes.";
    let mut e = Entry::new("applypriority.async.bulk", Effect::Memory, summary);
    let space = e.optional("space", [Global]);
    e.required("completion_mechanism", [BulkGroup]);
    e.required("eviction_priority", [L2EvictNormal]);
    e.available(SM_107F);
    e.operands([address("a", space).accessing(CHUNK), size()]);
    e
}

fn tensor() -> Entry {
    let summary = "Starts to set the eviction priority of a box of a tensor.";
    let mut e = Entry::new("applypriority.async.bulk.tensor", Effect::Memory, summary);
    let dim = dimensions(&mut e);
    e.optional("space", [Global]);
    e.required("completion_mechanism", [BulkGroup]);
    let mode = e.optional("load_mode", LOAD_MODES);
    e.required("eviction_priority", [L2EvictNormal]);
    let tensor = TensorAccess::new(&mut e, dim, mode);
    e.available(SM_107F);
    e.operands([tensor.operand(), tensor.im2col_info()]);
    e
}
