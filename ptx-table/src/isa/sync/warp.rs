//! Exchanges among the lanes of a warp.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "warp",
    summary: "Exchanges among the lanes of a warp.",
    build: || vec![shfl()],
};

fn shfl() -> Entry {
    let mut e = Entry::new("shfl", Effect::Collective, "Reads a register of another lane.");
    e.fixed([Sync]);
    e.required("mode", [Up, Down, Bfly, Idx]);
    e.fixed([B32]);
    e.operands([
        pair(destination("d", B32), destination("p", Pred).optional()),
        source("a", B32),
        source("b", B32).sensibly(Range::between(0, 31)),
        source("c", B32),
        source("membermask", U32),
    ]);
    e
}
