//! Mistakes made while building are errors at the author's line.

use tir::prelude::*;

use crate::{mistake, module};

#[test]
fn a_mistake_carries_the_rust_line_of_its_own_statement() {
    let line = line!() + 4;
    let error = module(32, |k, data| {
        ptx!(k, {
            bar.sync 0;
            bar.sync 16;
        });
        k.instruction("ld.golbal.u64", (k.reg::<u64>(), data));
    })
    .unwrap_err();
    let places = error.findings().iter().map(|finding| finding.location.clone().unwrap());
    assert_eq!(
        places.map(|place| (place.file, place.line)).collect::<Vec<_>>(),
        [line, line + 2].map(|line| (file!().to_owned(), line))
    );
    assert_eq!(error.findings()[1].help, ["the nearest legal spelling is `ld.global.u64`"]);
}

#[test]
fn each_mistake_names_its_cause() {
    type Body = fn(&Kernel, Ptr<u64>);
    let cases: [(&str, Body); 17] = [
        ("has no modifier `.u32 %r1, 0; trap`", |k, _| k.instruction("mov.u32 %r1, 0; trap", ())),
        ("a kernel has no `ret`", |k, _| k.instruction("ret", ())),
        ("`.rn` cannot be the space of `ld`", |k, data| {
            ptx::ld().with_space(Modifier::Rn).u64().emit(k, (k.reg::<u64>(), data))
        }),
        ("must be a vector of 2, not a vector of 3", |k, data| {
            ptx!(k, ld.global.v2.u64 & k.reg_vec::<u64>(3), [data])
        }),
        ("must be a shared address, not a global address", |k, data| {
            k.instruction("st.shared.u32", (data, 0))
        }),
        ("does not fit in 32 bits", |k, data| ptx!(k, st.global.u32[data + (1_u64 << 31)], 0)),
        ("need a loop around them", |k, _| k.break_()),
        ("step must be positive", |k, _| k.for_(range(0_i32, 4).step(-1), |_| ())),
        ("constant bounds", |k, data| k.for_(range(0, data.load()).unroll(Unroll::Full), |_| ())),
        ("more than 16777216 statements", |k, _| {
            k.for_(range(0, u64::MAX).unroll(Unroll::Full), |_| ())
        }),
        ("takes no results", |k, data| k.return_(data)),
        ("`%d` cannot print a `u64`", |k, data| k.printf("%d", data.load())),
        ("`%s` is not a conversion", |k, data| k.printf("%s", data)),
        ("`%u` has no argument", |k, _| k.printf("%u", ())),
        ("at least one element", |k, _| _ = k.shared::<u8>("s", 0)),
        ("a power of two", |k, _| _ = k.shared_aligned::<u8>("s", 1, 24)),
        ("`bitcast` keeps the width", |_, data| _ = data.load().bitcast::<f32>()),
    ];
    for (cause, body) in cases {
        let message = mistake(module(32, body));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn functions_are_defined_once_and_in_their_own_module() {
    let m = ModuleBuilder::new();
    let other = ModuleBuilder::new();
    let foreign = other.private("foreign", |_, ()| ());
    let twice = m.private("twice", |k, ()| k.call(foreign, ()));
    m.define(twice, |_, ()| ());
    m.declare::<(), ()>("never");
    let messages: Vec<String> =
        m.finish().unwrap_err().findings().iter().map(|finding| finding.message.clone()).collect();
    assert!(
        messages[0].contains("another module")
            && messages[1].contains("has a body")
            && messages[2].contains("never defined")
    );
    other.private("foreign", |_, ()| ());
    assert_eq!(mistake(other.finish()), "there are two functions named `foreign`");
}

#[test]
fn very_deep_kernels_get_an_error() {
    let text =
        format!("private \"f\"() {{\n{}{}", "loop {\n".repeat(100_000), "}\n".repeat(100_001));
    assert_eq!(mistake(Module::parse(&text, "deep")), "blocks are nested more than 200 deep");
    let m = ModuleBuilder::new();
    (0..20_000).fold(m.private("leaf", |_, ()| ()), |callee, depth| {
        m.private(&format!("f{depth}"), |k, ()| k.call(callee, ()))
    });
    assert!(mistake(m.finish().unwrap().compile(Target::Sm80)).contains("more than 200 deep"));
}
