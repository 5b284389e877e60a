//! Branches and exits. `call` has a grammar of its own, and so belongs to the reader.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "flow",
    summary: "Branches and exits.",
    names: &["bra", "brx.idx", "ret", "exit", "trap"],
    build: || {
        vec![
            branch("bra", "Jumps to a label.", vec![label("target")]),
            branch("brx.idx", "Jumps through a table.", vec![source("index", U32), label("list")]),
            branch("ret", "Returns to the caller.", vec![]),
            end("exit", "Ends the thread."),
            end("trap", "Aborts the kernel."),
        ]
    },
};

fn branch(name: &'static str, summary: &'static str, operands: Vec<Operand>) -> Entry {
    let mut e = Entry::new(name, Effect::Control, summary);
    e.flag(Uni);
    e.has(Traits::BRANCHES);
    e.operands(operands);
    e
}

fn end(name: &'static str, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Control, summary);
    e.has(Traits::TERMINATES);
    e.operands([]);
    e
}
