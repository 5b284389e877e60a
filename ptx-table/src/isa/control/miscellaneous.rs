//! Sleeping, debugging, profiling and the register budget.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "miscellaneous",
    summary: "Sleeping, debugging, profiling and the register budget.",
    names: &["brkpt", "nanosleep", "pmevent", "trace.mark", "setmaxnreg"],
    build: || vec![brkpt(), nanosleep(), pmevent(), trace(), setmaxnreg()],
};

fn brkpt() -> Entry {
    let mut e = Entry::new("brkpt", Effect::Volatile, "Stops at a breakpoint.");
    e.operands([]);
    e
}

fn nanosleep() -> Entry {
    let summary = "Suspends the thread for about `t` nanoseconds.";
    let mut e = Entry::new("nanosleep", Effect::Volatile, summary);
    e.fixed([U32]);
    e.operands([source("t", U32)]);
    e
}

fn pmevent() -> Entry {
    let mut e = Entry::new("pmevent", Effect::Volatile, "Triggers performance-monitor events.");
    let mask = e.flag(Mask);
    let events = mask.choose(Range::between(0, 0xffff), Range::between(0, 15));
    e.operands([immediate("a", U32).within(events)]);
    e
}

fn trace() -> Entry {
    let summary = "Leaves a numbered mark in the trace, with or without a value.";
    let mut e = Entry::new("trace.mark", Effect::Volatile, summary);
    let ty = e.optional("type", [B32, B64]);
    e.available(SM_107F.since(9, 5));
    let id = immediate("id", U32).within(Range::between(0, 4095));
    e.operands([id, source("payload", ty).when(ty)]);
    e
}

fn setmaxnreg() -> Entry {
    let summary = "Changes how many registers each thread of the warpgroup owns.";
    let mut e = Entry::new("setmaxnreg", Effect::Memory, summary);
    e.required("action", [Inc, Dec]);
    e.pin();
    e.fixed([Sync, Aligned, U32]);
    e.available(SM_90A.or(BLACKWELL));
    e.operands([immediate("reg_count", U32).within(Range::Stepped {
        low: 24,
        high: 256,
        step: 8,
    })]);
    e
}
