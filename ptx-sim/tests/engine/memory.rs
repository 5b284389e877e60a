//! State spaces, loads, stores and atomics.

use crate::harness::kernel;

#[test]
fn narrow_loads_extend_by_their_type() {
    let words = kernel(
        "st.u32 [%out], 0x8182f3f4;
         ld.s8 %r0, [%out]; ld.u8 %r1, [%out + 1]; ld.s16 %rd0, [%out + 2]; ld.u32 %rd1, [%out];
         st.v2.u32 [%out + 8], {%r0, %r1}; st.v2.u64 [%out + 16], {%rd0, %rd1};
         ld.v4.u8 {%h0, _, %h1, %h2}, [%out]; st.v2.u8 [%out + 6], {%h2, %h0};",
    );
    let expected =
        [0x8182_f3f4, 0xf481_0000, 0xffff_fff4, 0xf3, 0xffff_8182, u32::MAX, 0x8182_f3f4, 0];
    assert_eq!(words.words(8).run(), expected);
}

#[test]
fn a_sink_in_a_store_leaves_its_element() {
    let body =
        "st.u32 [%out + 4], 9; mov.u32 %r0, 1; st.v8.u32 [%out], {%r0, _, %r0, _, _, _, _, %r0};";
    assert_eq!(kernel(body).words(8).run(), [1, 9, 1, 0, 0, 0, 0, 1]);
}

#[test]
fn generic_addresses_reach_every_space() {
    let declarations = ".const .u32 c[2] = {5, 6}; .global .u32 g = 7;";
    let spaces = [
        ("const", "cvta.const.u64 %rd0, c + 4;", 6),
        ("global", "cvta.global.u64 %rd0, g;", 7),
        ("shared", "st.shared.u32 [s + 8], 8; cvta.shared.u64 %rd0, s + 8;", 8),
        ("local", ".local .u32 l; st.local.u32 [l], 9; cvta.local.u64 %rd0, l;", 9),
    ];
    for (space, address, value) in spaces {
        for (other, ..) in spaces {
            let test = kernel(format!(
                "{address} ld.u32 %r0, [%rd0]; cvta.to.{space}.u64 %rd1, %rd0; ld.{space}.u32 %r1, [%rd1];
                 isspacep.{other} %p0, %rd0; selp.u32 %r2, 1, 0, %p0;
                 st.v4.u32 [%out], {{%r0, %r1, %r2, %r2}};"
            ));
            let is_own = u32::from(space == other);
            assert_eq!(test.after(declarations).words(4).run(), [value, value, is_own, is_own]);
        }
    }
}

#[test]
fn each_thread_has_its_own_local_memory() {
    kernel(".local .u32 l[4]; st.local.u32 [l + 4], %i; bar.sync 0; ld.u32 %r0, [l + 4]; st.u32 [%own], %r0;")
        .on(2, 40)
        .gives(|i| i);
}

#[test]
fn initialisers_hold_addresses() {
    kernel("ld.global.u64 %rd0, [pointer]; ld.v2.u32 {%r0, %r1}, [%rd0]; st.v2.u32 [%out], {%r0, %r1};")
        .after(".const .align 8 .u32 table[4] = {1, 2, 3}; .global .u64 pointer = generic(table) + 8;")
        .words(2)
        .gives(|word| [3, 0][word as usize]);
}

#[test]
fn dynamic_shared_memory_follows_the_static_at_a_multiple_of_1024() {
    let mut test = kernel(
        "mov.u32 %r0, dynamic; and.b32 %r0, %r0, 1023; mov.u32 %r1, %dynamic_smem_size;
         st.shared.u32 [dynamic + 96], %r1; st.shared.u32 [s], 1; ld.shared.u32 %r1, [alias + 96];
         st.v2.u32 [%out], {%r0, %r1};",
    )
    .after(".extern .shared .align 4 .b8 dynamic[]; .extern .shared .align 8 .b8 alias[];")
    .words(2);
    test.config.dynamic_shared_bytes = 100;
    assert_eq!(test.run(), [0, 100]);
}

#[test]
fn reserved_shared_memory_exists_for_kernels_that_ask_for_it() {
    let test = kernel(
        "mov.u32 %r0, %reserved_smem_offset_1; red.shared.or.b32 [%r0 + 284], 3; st.shared.u32 [s], 4;
         ld.shared.u32 %r1, [%r0 + 284]; st.u32 [%out], %r1;",
    );
    test.gives(|_| 3);
    test.replacing("%reserved_smem_offset_1", "128").faults(ptx_sim::FaultKind::OutOfBounds);
}

#[test]
fn atomics_return_the_old_value() {
    let cases = [
        ("add.u32", "-1", 4),
        ("min.s32", "-1", u32::MAX),
        ("min.u32", "-1", 5),
        ("max.s32", "-1", 5),
        ("and.b32", "6", 4),
        ("or.b32", "6", 7),
        ("xor.b32", "6", 3),
        ("inc.u32", "5", 0),
        ("inc.u32", "9", 6),
        ("dec.u32", "3", 3),
        ("dec.u32", "9", 4),
        ("exch.b32", "8", 8),
        ("cas.b32", "5, 8", 8),
        ("cas.b32", "4, 8", 5),
    ];
    for (operation, operands, new) in cases {
        let body = format!(
            "st.u32 [%out], 5; atom.{operation} %r0, [%out], {operands}; st.u32 [%out + 4], %r0;"
        );
        assert_eq!(kernel(body).words(2).run(), [new, 5], "{operation} {operands}");
    }
}

#[test]
fn a_wide_compare_and_swap_compares_every_bit() {
    let test = kernel(
        "mov.b128 %q0, {0, 0, 0, 1}; mov.b128 %q1, {1, 2, 3, 4}; atom.cas.b128 %q2, [%out], %q0, %q1;",
    )
    .words(4);
    test.gives(|_| 0);
    test.replacing("{0, 0, 0, 1}", "{0, 0, 0, 0}").gives(|word| word + 1);
}

#[test]
fn every_thread_gets_its_own_ticket() {
    kernel("atom.add.u32 %r0, [%out], 1; mad.wide.u32 %rd0, %r0, 4, %out; st.u32 [%rd0 + 4], 1;")
        .on(5, 50)
        .words(251)
        .gives(|word| if word == 0 { 250 } else { 1 });
}

#[test]
fn a_bulk_store_zeroes_shared_memory() {
    kernel("st.bulk.shared::cta [%mine], 64, 0; ld.shared.u32 %r0, [s + 60]; add.u32 %r0, %r0, 3; st.u32 [%out], %r0;")
        .gives(|_| 3);
}

#[test]
fn special_registers_describe_the_launch() {
    let mut test = kernel(
        "mov.v4.u32 {%r0, %r1, %r2, _}, %tid; mov.u32 %r3, %ctaid.y; mov.u32 %r4, %clusterid.y;
         mov.u32 %r5, %cluster_ctarank; mov.u32 %r6, %lanemask_lt;
         mad.lo.u32 %i, %r3, 2, %r2; mad.lo.u32 %i, %i, 3, %r1; mad.lo.u32 %i, %i, 7, %r0;
         mad.wide.u32 %own, %i, 12, %out; st.u32 [%own], %r4; st.u32 [%own + 4], %r5; st.u32 [%own + 8], %r6;",
    )
    .words(3 * 4 * 42);
    test.config = ptx_sim::LaunchConfig::new([1, 4], [7, 3, 2]).with_cluster([1, 2]);
    test.gives(|word| {
        let block = word / 3 / 42;
        let thread = word / 3 % 42;
        [block / 2, block % 2, (1 << (thread % 32)) - 1][word as usize % 3]
    });
}
