//! Sleeping, debugging, profiling and the register budget.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "miscellaneous",
    summary: "Sleeping, debugging, profiling and the register budget.",
    build: || vec![setmaxnreg()],
};

fn setmaxnreg() -> Entry {
    let summary = "Changes how many registers each thread of the warpgroup owns.";
    let mut e = Entry::new("setmaxnreg", Effect::Volatile, summary);
    e.required("action", [Inc, Dec]);
    e.fixed([Sync, Aligned, U32]);
    e.available(SM_90A.or(BLACKWELL));
    e.operands([immediate("reg_count", U32).within(Range::Stepped { low: 24, high: 256, step: 8 })]);
    e
}
