//! Operands with arithmetic of their own. The expected values are those of ptxas' machine code.

use ptx_sim::FaultKind::OutOfBounds;

use crate::harness::kernel;

#[test]
fn a_constant_may_be_added_to_any_source() {
    let set_up = "mov.u32 %r1, 0xfffffffe; mov.u64 %rd1, 0x1ffffffff; mov.u16 %h1, 0x8001;";
    for (statements, expected) in [
        ("mov.u32 %r0, %r1 + 5", 3),
        ("mad.lo.u32 %r0, %r1 + 4, %r1 + 2 * 3, %r1 + -1", 5),
        ("setp.eq.u32 %p0, %r1 + 2, 0; selp.u32 %r0, %t + 7, 1, %p0", 7),
        ("add.u32 %r0, %laneid + 9, 1", 10),
        ("mov.u32 %r2, s; sub.u32 %r0, s + 24, %r2", 24),
        (
            "st.shared.u32 [s], %r1 + 3; atom.shared.add.u32 %r2, [s], %r1 + 4; ld.shared.u32 %r0, [s]",
            3,
        ),
        // The sum wraps in its register's width, and is then cut or extended with zeros.
        ("add.u64 %rd0, %r1 + 1, 1; mov.b64 {_, %r0}, %rd0", 1),
        ("add.u64 %rd0, %r1 + 2, 0; mov.b64 {_, %r0}, %rd0", 0),
        ("mov.b64 {_, %r0}, %rd1 + 1", 2),
        ("add.u32 %r0, %rd1 + 3, 0", 2),
        ("add.u32 %r0, %h1 + 1, 0", 0x8002),
        // Even where the instruction is one for floats, it is a sum of integers.
        ("mov.b32 %r2, 0x3f7fffff; add.f32 %r0, %r2 + 1, 0f3f800000", 2_f32.to_bits()),
    ] {
        kernel(format!("{set_up} {statements}; st.u32 [%out], %r0;")).gives(|_| expected);
    }
}

#[test]
fn a_register_may_index_an_array() {
    let test = kernel(
        ".local .u16 own[4]; .shared .u32 all[4];
         ld.const.u32 %r0, table[%t + 1]; st.local.u16 own[%t], %r0; ld.u16 %r1, own[%t];
         st.shared.u32 all[%t], %r1; bar.sync 0;
         sub.u32 %r2, 4, %t; mov.u32 %r3, all[%r2 + -1]; ld.shared.u32 %r0, [%r3];
         st.u32 [%own], %r0;",
    );
    let test = test.after(".const .u32 table[5] = {1, 10, 20, 30, 40};").on(1, 4);
    test.gives(|t| 40 - 10 * t);
    assert_eq!(test.replacing("%t + 1", "%t + 2").faults(OutOfBounds).place.thread, [3, 0, 0]);
}

#[test]
fn a_special_register_may_index_an_array() {
    let test = kernel("bra on; on: ld.const.u32 %r0, table[%laneid + 1]; st.u32 [%own], %r0;");
    let test = test.after(".const .u32 table[5] = {1, 10, 20, 30, 40};").on(1, 4);
    test.gives(|t| 10 + 10 * t);
    assert!(test.replacing("%laneid", "%tid").try_run().is_err());
}

#[test]
fn a_range_of_labels_stands_for_each_of_them() {
    let test = kernel(
        "table: .branchtargets end, case<2>; brx.idx %t, table;
         case0: st.u32 [%own], 10; ret; case1: st.u32 [%own], 20; end: ret;",
    );
    test.on(1, 3).gives(|t| 10 * t);
}

#[test]
fn an_open_array_takes_variable_arguments() {
    let sum = ".func (.reg .b32 %sum) sum(.reg .b32 %count, .param .align 4 .b8 rest[]) {
        .reg .pred %done; .reg .b32 %term; .reg .b64 %at;
        mov.u32 %sum, 0; mov.u64 %at, rest;
        next: setp.eq.u32 %done, %count, 0; @%done ret;
        ld.local.u32 %term, [%at]; add.u32 %sum, %sum, %term;
        add.u64 %at, %at, 4; sub.u32 %count, %count, 1; bra next; }";
    let test = kernel(
        "{ .param .align 4 .b8 terms[12];
           st.param.u32 [terms], 1; st.param.u32 [terms + 4], 20; st.param.u32 [terms + 8], 300;
           call (%r0), sum, (3, terms); }
         call (%r1), sum, (0); add.u32 %r0, %r0, %r1; st.u32 [%out], %r0;",
    );
    test.after(sum).gives(|_| 321);
}

#[test]
fn a_special_register_may_be_an_element_of_a_vector() {
    let test = kernel(
        ".reg .v2 .u32 %pair; mov.v2.u32 %pair, {%laneid, 7};
         mad.lo.u32 %r2, %t, 4, %mine; st.shared.v2.u32 [%r2], {%pair.y, %tid.x};
         ld.shared.v2.u32 {%r0, %r1}, [%r2]; mad.lo.u32 %r0, %r0, %r1, %pair.x; st.u32 [%own], %r0;",
    );
    let test = test.on(1, 40);
    test.gives(|t| 7 * t + t % 32);
    assert!(test.replacing("{%r0, %r1}", "{%r0, %laneid}").try_run().is_err());
}

#[test]
fn a_shared_address_may_have_16_bits() {
    let test = kernel(
        "st.shared.u32 [%mine + 4], %t; cvt.u16.u32 %h0, %mine;
         add.u16 %h0, %h0, 0x8000; add.u16 %h0, %h0, 0x8000;
         ld.shared.u32 %r0, [%h0 + 4]; st.u32 [%own], %r0;",
    );
    test.on(1, 4).gives(|t| t);
}

#[test]
fn a_global_address_of_16_bits_is_in_no_buffer() {
    for load in ["ld.global.u32", "ld.u32"] {
        kernel(format!("cvt.u16.u64 %h0, %out; {load} %r0, [%h0];")).faults(OutOfBounds);
    }
}
