//! Watches on threads and on memory.

use ptx_sim::Watch;

use crate::harness::{Test, assert_contains, kernel};

/// What is printed, even after a fault.
fn watched(test: Test, watch: &str) -> String {
    test.with(|options| options.watches.push(watch.parse().unwrap())).launch().0.take_output()
}

/// Each line's write, without its thread and its place.
fn writes(text: &str) -> Vec<&str> {
    let write = |line| str::split_once(line, "): ")?.1.split(" (PTX line").next();
    text.lines().map(|line| write(line).unwrap_or(line)).collect()
}

#[test]
fn a_thread_shows_each_register_and_store_by_its_type() {
    let body = "mov.f32 %r0, 1.5; sub.s32 %r1, 3, %t; setp.eq.u32 %p0, %t, 37;
        @!%p0 mov.u32 %r2, 9;
        shfl.sync.down.b32 %r3|%p1, %t, 1, 31, -1;
        cvt.rn.f16x2.f32 %r4, %r0, 2.0;
        st.global.b32 [%own], %r0;";
    let text = watched(kernel(body).on(2, 64), "thread:1/37");
    let wanted = [
        "%r0 = 1.5",
        "%r1 = -34",
        "%p0 = true",
        "%r3 = 0x26 (38), %p1 = true",
        "%r4 = 2.0 and 1.5",
        "[byte 404 of `out`, which has 512 bytes] = 0x3fc00000 (f32 1.5)",
    ];
    assert!(writes(&text).ends_with(&wanted), "{text}");
    assert!(text.lines().all(|line| line.contains("block (1, 0, 0), thread (37, 0, 0)")), "{text}");
}

#[test]
fn a_result_is_shown_once_its_call_returns() {
    let twice = ".func (.reg .u32 d) twice(.reg .u32 a) { add.u32 d, a, a; ret; }";
    let text = watched(kernel("call (%r0), twice, (%t);").on(1, 8).after(twice), "thread:5");
    assert!(writes(&text).ends_with(&["d = 10", "%r0 = 0xa (10)"]), "{text}");
}

#[test]
fn an_address_shows_each_writer_in_order_with_its_source_line() {
    let body = ".loc 1 12 5\n red.global.add.u32 [%out + 4], 5;";
    let test = kernel(body).on(3, 1).after(".file 1 \"sum.cu\"");
    let text = watched(test.clone(), "out+6");
    let wanted = [5, 10, 15].map(|sum| format!("[byte 4 of `out`, which has 12 bytes] = {sum}"));
    assert_eq!(writes(&text), wanted);
    assert_contains(text.lines().last().unwrap(), "block (2, 0, 0)");
    assert_contains(&text, "sum.cu:12:5)");
    assert_eq!(watched(test, "out+8..12"), "");
}

#[test]
fn shared_memory_shows_copies_undefined_values_and_what_came_before_a_fault() {
    let body =
        "st.shared.u32 [%mine], %t; ld.shared.u32 %r0, [s + 512]; st.shared.u32 [%mine], %r0;
        cp.async.ca.shared.global [%mine], [%own], 4; cp.async.wait_all; trap;";
    for watch in ["s+12", "shared:0x40c"] {
        let text = watched(kernel(body).on(1, 32), watch);
        let values = writes(&text).into_iter().map(|it| it.rsplit(" = ").next().unwrap());
        assert_eq!(Vec::from_iter(values), ["3", "undefined", "0x0 (0)"], "{text}");
        assert_eq!(text.matches("thread (3, 0, 0)").count(), 3);
    }
}

#[test]
fn what_a_watch_prints_is_bounded() {
    let body =
        "mov.u32 %r0, 0; top: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 20000; @%p0 bra top;";
    let text = watched(kernel(body), "thread:0");
    assert!(text.len() < ptx_sim::limits::OUTPUT_BYTES as usize + 1000);
    assert_contains(text.lines().last().unwrap(), "left out");
}

#[test]
fn a_watch_on_nothing_says_so() {
    let test = kernel("mov.u32 %r0, s;").on(2, 32);
    for (watch, why) in [
        ("output", "nothing is called `output`; the names are [`out`, `s`]"),
        ("out+256", "`out` has 256 bytes, and none at 256"),
        ("thread:2/0", "no block (2, 0, 0) among (2, 1, 1)"),
        ("thread:0/0,1", "no thread (0, 1, 0) among (32, 1, 1)"),
        ("thread:(2, 0, 0)/(1, 0, 0)", "no block (2, 0, 0) among (2, 1, 1)"),
        ("global:16", "no buffer is at global address 0x10"),
        ("shared:12", "no variable is at shared address 0xc"),
        ("shared:0x9000", "no variable is at shared address 0x9000"),
    ] {
        assert_contains(watched(test.clone(), watch), why);
    }
    let bad_numbers = ["thread:", "thread:1,2,3,4", "out+", "out+8..8", "global:-1"];
    for text in bad_numbers.into_iter().chain(["local:4", "0x400", ""]) {
        assert_contains(text.parse::<Watch>().unwrap_err(), "is not a watch");
    }
}
