//! Constant and global arrays with initial values.

use tir::prelude::*;

use crate::{compile, on_both};

const SQUARES: [i16; 4] = [0, -1, 4, -9];

/// Two kernels and a private function, which share a table of each kind.
fn sharing() -> Module {
    let module = ModuleBuilder::new();
    let square = module.private("square", |k, index: Reg<u32>| {
        (k.const_table("a table", &SQUARES) + index).load().cast::<f32>()
    });
    module.exposed("add", |k| {
        k.device_entry(Launch::new(1, 4), || {
            let thread = k.thread_index();
            let total = k.global_table("a-table", &[0.5_f32; 4]) + thread;
            total.store(total.load() + k.call(square, thread) + k.call(square, 3 - thread));
        });
    });
    module.exposed("read", |k| {
        let out = k.param::<Ptr<f32>>("out");
        k.device_entry(Launch::new(1, 1), || {
            out.store_vector(&k.global_table("a-table", &[0.5_f32; 4]).load_vector::<4>());
            let squares = k.const_table("a table", &SQUARES).load_vector::<4>();
            (out + 4).store_vector(&squares.map(Reg::cast));
        });
    });
    module.finish().unwrap()
}

#[test]
fn functions_share_a_table_and_a_global_one_keeps_what_was_written() {
    let compiled = sharing().compile(Target::Sm80).unwrap();
    assert_eq!(compiled.ptx().matches("\n.const ").count(), 1);
    on_both(&compiled, |device, program| {
        let out = device.zeros::<f32>(8).unwrap();
        program.call("add", ()).unwrap();
        program.call("add", ()).unwrap();
        program.call("read", &out).unwrap();
        assert_eq!(out.read().unwrap(), [-17.5, 6.5, 6.5, -17.5, 0.0, -1.0, 4.0, -9.0]);
    });
}

#[test]
fn tables_go_through_text_once_each() {
    let compiled = sharing().compile(Target::Sm80).unwrap();
    for module in [&sharing(), compiled.ir()] {
        let text = module.to_string();
        assert!(text.starts_with("tir 2\n"));
        assert_eq!(text.matches("const s16[4] align(16) = (0x0, 0xffff, 0x4, 0xfff7)").count(), 1);
        assert_eq!(&Module::parse(&text, "tables.tir").unwrap(), module);
    }
}

#[test]
fn a_malformed_table_in_text_is_refused() {
    let text = sharing().to_string();
    for (old, new, message) in [
        (", 0xfff7)", ")", "one value for each"),
        ("0xfff7", "0x1fff7", "more bits than its type"),
        ("0xfff7", "-9", "expected an element's bits"),
        (": const s16", ": shared s16", "constant or global memory"),
        ("table \"a table\"", "table \"other\"", "no earlier `table` is named `a table`"),
        ("table \"a table\"", "table \"a-table\"", "two tables named `a-table`"),
    ] {
        let error = Module::parse(&text.replacen(old, new, 1), "tables.tir").unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn mistakes_with_tables_are_named() {
    let mistake = |body: fn(&Kernel)| {
        let module = Module::build("f", |k| k.device_entry(Launch::new(1, 1), || body(k)));
        module.and_then(|module| module.compile(Target::Sm80)).unwrap_err().to_string()
    };
    for (message, expected) in [
        (
            mistake(|k| _ = [1_u8, 2].map(|it| k.const_table("t", &[it]))),
            "different table named `t`",
        ),
        (mistake(|k| _ = k.const_table::<u8>("t", &[])), "at least one element"),
        (mistake(|k| _ = k.const_table("t", &[0_u64; 8193])), "the limit is 65536"),
        (mistake(|k| k.const_table("t", &[1_u8]).store(2)), ".const"),
        (mistake(|k| _ = (k.global_table("t", &[1_u8]) + 1).load()), "`t`"),
    ] {
        assert!(message.contains(expected) && message.contains("tables.rs:"), "{message}");
    }
    let on_host = Module::build("f", |k| _ = k.global_table("t", &[1_u8])).unwrap();
    let message = on_host.compile(Target::Sm80).unwrap_err().to_string();
    assert!(message.contains("a table's address ends up on the host"), "{message}");
}

#[test]
fn the_simulator_stops_a_read_past_a_table() {
    let compiled = compile(Target::Sm80, |k| {
        let out = k.param::<Ptr<i16>>("out");
        let index = k.param::<Reg<u32>>("index");
        k.device_entry(Launch::new(1, 1), || {
            out.store((k.const_table("t", &SQUARES) + index).load())
        });
    });
    on_both(&compiled, |device, program| {
        let out = device.zeros::<i16>(1).unwrap();
        program.call("f", (&out, 3_u32)).unwrap();
        assert!(program.call("f", (&out, 4_u32)).is_err());
    });
}
