//! Undefined values are harmless until they reach a result, an address or a branch.

use ptx_sim::FaultKind::{UndefinedValue, UninitializedSharedRead};

use crate::harness::{assert_contains, kernel};

#[test]
fn an_unwritten_register_faults_where_it_matters() {
    for (body, role) in [
        ("add.u32 %r1, %r0, 1; st.u32 [%out], %r1;", "global memory"),
        ("mad.wide.u32 %rd0, %r0, 4, %out; ld.u32 %r1, [%rd0];", "an address"),
        ("setp.eq.u32 %p0, %r0, 0; @%p0 bra end; end: ret;", "a branch"),
        ("red.add.u32 [%out], %r0;", "an atomic update"),
        ("st.shared.u32 [s], %r0; ld.shared.u32 %r1, [s]; st.u32 [%out], %r1;", "global memory"),
        ("addc.u32 %r1, 1, 1; st.u32 [%out], %r1;", "global memory"),
    ] {
        let fault = kernel(body).faults(UndefinedValue);
        assert_contains(&fault, &format!("reaches {role}"));
        assert_contains(&fault, "a register that nothing wrote");
    }
}

#[test]
fn a_guard_leaves_the_other_lanes_as_they_were() {
    let test = kernel("setp.lt.u32 %p0, %t, 7; @%p0 mov.u32 %r0, 1; st.u32 [%own], %r0;").on(1, 32);
    assert_eq!(test.faults(UndefinedValue).place.thread, [7, 0, 0]);
    test.replacing("st.u32", "@%p0 st.u32").gives(|t| (t < 7).into());
    test.with(|options| (options.checks, options.undefined_value) = (false, 42))
        .gives(|t| if t < 7 { 1 } else { 42 });
}

#[test]
fn bytes_that_are_dropped_do_no_harm() {
    let set_up =
        "st.shared.u16 [s], 0x1234; ld.shared.v2.u32 {%r1, %r2}, [s]; setp.eq.u32 %p1, %r2, 0;";
    let test = |statements| kernel(format!("{set_up} {statements}; st.u32 [%out], %r0;"));
    for (statements, expected) in [
        ("and.b32 %r0, %r1, 0xffff", 0x1234),
        ("or.b32 %r0, %r1, 0xffff0000", 0xffff_1234),
        ("shl.b32 %r0, %r1, 16", 0x1234_0000),
        ("bfe.u32 %r0, %r1, 4, 12", 0x123),
        ("prmt.b32 %r0, %r1, %r2, 0x1010", 0x1234_1234),
        ("mov.b32 {%h0, %h1}, %r1; mov.b32 %r0, {%h0, %h0}", 0x1234_1234),
        (
            "mov.b64 %rd0, {%r2, %r1}; shr.u64 %rd0, %rd0, 24; mov.b64 {%r3, _}, %rd0; bfe.u32 %r0, %r3, 8, 8",
            0x34,
        ),
        ("setp.eq.u32 %p0, 0, 0; selp.u32 %r0, 5, %r2, %p0", 5),
        ("setp.eq.u32 %p0, 0, 1; and.pred %p0, %p0, %p1; selp.u32 %r0, 5, 6, %p0", 6),
    ] {
        test(statements).gives(|_| expected);
    }
    for statements in [
        "mov.b32 %r0, %r1",
        "and.b32 %r0, %r1, 0x1ffff",
        "xor.b32 %r0, %r2, %r1",
        "shl.b32 %r0, 1, %r2",
        "selp.u32 %r0, 5, 6, %p1",
        "atom.shared.add.u32 %r3, [s + 4], 1; ld.shared.u32 %r0, [s + 4]",
    ] {
        test(statements).faults(UninitializedSharedRead);
    }
}

#[test]
fn one_block_does_not_inherit_anothers_shared_memory() {
    kernel("setp.eq.u32 %p0, %block, 0; @%p0 st.shared.u32 [s], 1; ld.shared.u32 %r0, [s]; st.u32 [%own], %r0;")
        .on(2, 1)
        .with(|options| options.threads = 1)
        .faults(UninitializedSharedRead);
}

#[test]
fn local_memory_and_division_by_zero_are_undefined_too() {
    let local = kernel(".local .u32 l; ld.local.u32 %r0, [l]; st.u32 [%out], %r0;");
    assert_contains(local.faults(UndefinedValue), "local memory that nothing wrote");
    let division = kernel("div.u32 %r0, 1, %t; st.u32 [%out], %r0;");
    assert_contains(division.faults(UndefinedValue), "PTX leaves undefined");
}

#[test]
fn a_reduction_that_assumes_a_full_warp_reads_an_absent_lane() {
    let step = |distance| {
        format!("shfl.sync.down.b32 %r1, %r0, {distance}, 31, -1; add.u32 %r0, %r0, %r1;")
    };
    let steps = [16, 8, 4, 2, 1].map(step).concat();
    let test =
        kernel(format!("mov.u32 %r0, 1; {steps} setp.eq.u32 %p0, %t, 0; @%p0 st.u32 [%out], %r0;"));
    test.clone().on(1, 32).words(1).gives(|_| 32);
    assert_contains(test.on(1, 20).faults(UndefinedValue), "a lane that took no part");
}
