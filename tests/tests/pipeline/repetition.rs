//! The builder takes a short cut when a form is used again, which must change nothing.

use tir::operand::{Sink, pair, selected, vector};
use tir::prelude::*;

#[derive(Clone, Copy)]
struct Values {
    words: [Reg<u32>; 2],
    float: Reg<f32>,
    wide: Reg<u64>,
    p: Reg<bool>,
    global: Ptr<u32>,
    shared: Ptr<u32, Shared>,
    foreign: Reg<u32>,
}

type Case = fn(&Kernel, Values);

/// Uses of one form each, legal and not, that differ in one thing.
const GROUPS: &[&[Case]] = &[
    &[
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], v.words[1])),
        |k, v| k.instruction("add.u32", (v.words[1], v.words[1], v.words[0])),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], v.foreign)),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], v.float)),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0])),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], 1)),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], -1)),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], 1_u64 << 32)),
        |k, v| k.instruction("add.u32", (v.words[0], v.words[0], selected(v.words[1], "b0"))),
        |k, v| k.when(!v.p).instruction("add.u32", (v.words[0], v.words[0], 1)),
        |k, v| k.when(v.p).preserve_dst().instruction("add.u32", (v.words[0], v.words[0], 1)),
        |k, v| k.preserve_dst().instruction("add.u32", (v.words[0], v.words[0], 1)),
    ],
    &[
        |k, v| k.instruction("mov.f32", (v.float, 1.0_f32)),
        |k, v| k.instruction("mov.f32", (v.float, 2.0_f32)),
        |k, v| k.instruction("mov.f32", (v.float, 0.1_f64)),
        |k, v| k.instruction("mov.f32", (v.float, 0.2_f64)),
    ],
    &[
        |k, v| k.instruction("mov.u32", (v.words[0], special::TID_X)),
        |k, v| k.instruction("mov.u32", (v.words[0], special::TID_Y)),
    ],
    &[
        |k, v| k.instruction("mov.b64", (v.words, v.wide)),
        |k, v| k.instruction("mov.b64", (v.wide, v.words)),
        |k, v| k.instruction("mov.b64", (vector((Sink, v.words[0])), v.wide)),
        |k, v| k.instruction("mov.b64", (vector((Sink, Sink)), v.wide)),
    ],
    &[
        |k, v| k.instruction("ld.global.u32", (v.words[0], v.global)),
        |k, v| k.instruction("ld.global.u32", (v.words[0], v.global.at(1))),
        |k, v| k.instruction("ld.global.u32", (v.words[0], v.global.at(-2))),
        |k, v| k.instruction("ld.global.u32", (v.words[0], v.global.at(1_i64 << 40))),
        |k, v| k.instruction("ld.global.u32", (v.words[0], v.shared.at(1))),
    ],
    &[
        |k, v| k.instruction("setp.lt.u32", (v.p, v.words[0], 3)),
        |k, v| k.instruction("setp.lt.u32", (pair(Sink, v.p), v.words[0], 3)),
    ],
    &[
        |k, _| k.instruction("bar.sync", 0),
        |k, _| k.instruction("bar.sync", 15),
        |k, _| k.instruction("bar.sync", 16),
    ],
    &[
        |k, v| k.instruction("cp.async.ca.shared.global", (v.shared, v.global, 8, 4)),
        |k, v| k.instruction("cp.async.ca.shared.global", (v.shared, v.global, 8, 12)),
        |k, v| k.instruction("cp.async.ca.shared.global", (v.shared, v.global, 16, 12)),
        |k, v| k.instruction("cp.async.ca.shared.global", (v.shared, v.global, 5, 4)),
    ],
];

/// The last statement's text, or the mistakes.
fn outcome(cases: &[Case]) -> Result<String, Vec<String>> {
    let mut foreign = None;
    Module::build("other", |k| foreign = Some(k.reg())).unwrap();
    let module = Module::build("test", |k| {
        let global = k.param("global");
        k.device_entry(Launch::new(1, 32), || {
            let words = [k.var(0), k.var(1)];
            let shared = k.shared("tile", 64);
            let float = k.var(0.0);
            let wide = k.var(0);
            let p = k.var(true);
            let foreign = foreign.unwrap();
            for case in cases {
                case(k, Values { words, float, wide, p, global, shared, foreign });
            }
        });
    });
    match module {
        Ok(module) => Ok(module.to_string().lines().rfind(|it| it.contains(';')).unwrap().into()),
        Err(error) => Err(error.findings().iter().map(|it| it.message.clone()).collect()),
    }
}

#[test]
fn an_instruction_is_the_same_whatever_came_before_it() {
    let mut taken = 0;
    let mut refused = 0;
    for group in GROUPS {
        let alone: Vec<_> = group.iter().map(|&case| outcome(&[case])).collect();
        assert!(alone[0].is_ok(), "{:?}", alone[0]);
        let (legal, illegal): (Vec<_>, Vec<_>) =
            group.iter().zip(&alone).partition(|it| it.1.is_ok());
        for &(&first, _) in &legal {
            for (&second, alone) in group.iter().zip(&alone) {
                assert_eq!(outcome(&[first, second]), *alone);
            }
        }
        (taken, refused) = (taken + legal.len(), refused + illegal.len());
    }
    assert_eq!((taken, refused), (24, 12));
}
