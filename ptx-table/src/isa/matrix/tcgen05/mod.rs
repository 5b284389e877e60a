//! Fifth-generation tensor cores, which work out of tensor memory.

pub(super) mod allocation;
pub(super) mod mma;
pub(super) mod movement;
pub(super) mod synchronization;

use crate::isa::prelude::*;

fn entry(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.available(TCGEN05);
    e
}

/// Adds the slot that says whether one block or a pair takes part, which a kernel chooses once.
fn cta_group(e: &mut Entry) -> Slot {
    let slot = e.required("cta_group", [CtaGroup1, CtaGroup2]);
    e.kernel_wide = Some(slot);
    slot
}

fn tensor_address(name: &'static str) -> Operand {
    address(name, Space::Tensor)
}
