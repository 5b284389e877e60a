//! Conversions of addresses, and questions about them.

use super::access::space_availability;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "address",
    summary: "Conversions of addresses, and questions about them.",
    names: &["isspacep", "cvta", "mapa", "getctarank"],
    build: || vec![isspacep(), cvta(), mapa(), getctarank()],
};

fn isspacep() -> Entry {
    let summary = "Tests whether a generic address lies in a state space.";
    let mut e = Entry::new("isspacep", Effect::Pure, summary);
    window(&mut e);
    e.operands([
        destination("p", Pred),
        source("a", U64).or_type(Type::U32).pointing_to(Space::Generic),
    ]);
    e
}

fn cvta() -> Entry {
    let summary = "Converts an address in a state space to a generic one, or back with `.to`.";
    let mut e = Entry::new("cvta", Effect::Pure, summary);
    let to = e.flag(To);
    e.pin();
    let space = window(&mut e);
    // `.u32` needs 32-bit addressing, which ptxas no longer compiles.
    let size = e.required("size", [U64]);
    e.operands([
        destination("p", size).pointing_to(to.choose(space, Space::Generic)),
        source("a", size)
            .allow_when(!to, Allows::SYMBOL)
            .pointing_to(to.choose(Space::Generic, space)),
    ]);
    e
}

fn mapa() -> Entry {
    let summary = "Finds a shared-memory address in another block of the cluster.";
    let mut e = Entry::new("mapa", Effect::Pure, summary);
    let (space, ty, a) = cluster_address(&mut e);
    e.operands([destination("d", ty).pointing_to(space), a, source("b", U32)]);
    e
}

fn getctarank() -> Entry {
    let summary = "Finds the block of the cluster that a shared-memory address lies in.";
    let mut e = Entry::new("getctarank", Effect::Pure, summary);
    let (_, _, a) = cluster_address(&mut e);
    e.operands([destination("d", U32), a]);
    e
}

/// Adds a state space that has a window in the generic address space.
fn window(e: &mut Entry) -> Slot {
    let spaces = [Const, Global, Local, Shared, SharedCta, SharedCluster, Param, ParamEntry];
    let space = e.required("space", spaces);
    space_availability(e, space);
    e.needs(space.is([Param]), ALL.since(7, 7));
    space
}

/// Adds `{.space}.type`, and returns them with the address that they describe.
fn cluster_address(e: &mut Entry) -> (Slot, Slot, Operand) {
    let space = e.optional("space", [SharedCluster]);
    let ty = e.required("type", [U32, U64]);
    e.available(SM_90);
    (space, ty, source("a", ty).allow_when(space, Allows::SYMBOL).pointing_to(space))
}
