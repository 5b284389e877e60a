//! The thread's stack.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "stack",
    summary: "The thread's stack.",
    names: &["stacksave", "stackrestore", "alloca"],
    build: || {
        vec![
            stack("stacksave", "Reads the stack pointer.", |ty| vec![destination("d", ty)]),
            stack("stackrestore", "Goes back to a saved stack pointer.", |ty| {
                vec![register("a", ty)]
            }),
            stack("alloca", "Reserves local memory until the function returns.", |ty| {
                vec![
                    destination("ptr", ty).pointing_to(Space::Local),
                    source("size", ty),
                    immediate("align", U32).within(Range::OneOf(&ALIGNMENTS)).optional(),
                ]
            }),
        ]
    },
};

/// The powers of two up to 2<sup>23</sup>.
const ALIGNMENTS: [i64; 24] = {
    let mut powers = [0; 24];
    let mut exponent = 0;
    while exponent < powers.len() {
        powers[exponent] = 1 << exponent;
        exponent += 1;
    }
    powers
};

fn stack(name: &'static str, summary: &'static str, operands: fn(Slot) -> Vec<Operand>) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    let ty = e.required("type", [U32, U64]);
    e.available(ALL.since(7, 3));
    e.operands(operands(ty));
    e
}
