//! Bad addresses, traps and runs that never end, and how faults are reported.

use ptx_sim::FaultKind::{Deadlock, Misaligned, OutOfBounds, StepLimit, Trap};

use crate::harness::{assert_contains, kernel};

#[test]
fn a_fault_names_its_thread_and_both_its_lines() {
    let test = kernel("\n.loc 1 41 9\nst.global.u32   [%own], %t;")
        .after(".file 1 \"src/copy.rs\"")
        .on(2, 64)
        .words(127);
    let line = test.ptx().lines().position(|line| line.starts_with("st.global")).unwrap() + 1;
    let expected = format!(
        "error[out_of_bounds]: 4-byte write at byte 508 of the 508-byte buffer at 0x1800000000
  at block (1, 0, 0), thread (63, 0, 0), PTX line {line}, src/copy.rs:41:9
      st.global.u32 [%own], %t"
    );
    assert_eq!(test.faults(OutOfBounds).to_string(), expected);
}

#[test]
fn a_fault_in_inlined_code_names_its_callers() {
    let test = kernel(
        "\n.loc 1 10 5\n.loc 1 20 0, function_name name, inlined_at 1 10 5
         .loc 2 3 1, function_name name, inlined_at 1 20 0\ntrap;",
    )
    .after(".file 1 \"k.rs\"\n.file 2 \"helper.cu\"\n.section .debug_str { name: .b8 102, 0 }");
    assert_contains(test.faults(Trap), "helper.cu:3:1, inlined at k.rs:20, inlined at k.rs:10:5\n");
}

#[test]
fn every_space_has_bounds() {
    let cases = [
        ("ld.u32 %r0, [%out + -4];", "byte -4 of the 4-byte buffer"),
        ("ld.u64 %rd0, [%out];", "8-byte read at byte 0"),
        ("mov.u64 %rd0, 0; ld.u32 %r0, [%rd0];", "0x0, which is in no buffer"),
        ("st.shared.u64 [bar], 0; st.shared.u8 [s + 1024], 0;", "byte 1024 of `s`"),
        ("ld.shared.u32 %r0, [bar + 8];", "byte 8 of `bar`"),
        ("mov.u32 %r0, -4; ld.shared.u32 %r0, [%r0];", "not an address in this block's shared"),
        (".local .u32 l[2]; st.local.u32 [l + 8], 0;", "local address"),
        ("ld.const.u32 %r0, [c + 4];", "byte 4 of `c`"),
        ("ld.param.u32 %r0, [out + 8];", "byte 8 of the parameters"),
        ("cvta.const.u64 %rd0, c; st.u32 [%rd0], 1;", "read-only"),
        ("mov.u64 %rd0, s; ld.u32 %r0, [%rd0];", "in no buffer"),
        (
            "mapa.shared::cluster.u32 %r0, s, 1; ld.shared::cluster.u32 %r0, [%r0];",
            "this cluster's",
        ),
        ("table: .branchtargets a; mov.u32 %r0, 1; brx.idx %r0, table; a: ret;", "index 1 into 1"),
    ];
    for (body, message) in cases {
        let test = kernel(body).after(".const .u32 c;");
        assert_contains(test.faults(OutOfBounds), message);
        test.with(|options| options.checks = false).faults(OutOfBounds);
    }
}

#[test]
fn a_block_that_has_exited_has_no_shared_memory() {
    let test = kernel(
        "setp.eq.u32 %p0, %block, 0; @%p0 exit; barrier.cluster.arrive; barrier.cluster.wait;
         mapa.shared::cluster.u32 %r0, s, 0; st.shared::cluster.u32 [%r0], 1;",
    );
    assert_contains(test.on(2, 1).cluster(2).faults(OutOfBounds), "whose block has exited");
}

#[test]
fn an_access_is_aligned_to_its_whole_size() {
    for body in [
        "ld.u16 %h0, [%out + 1];",
        "ld.v2.u32 {%r0, %r1}, [%out + 4];",
        "st.shared.v4.u32 [s + 8], {%t, %t, %t, %t};",
        "atom.add.u64 %rd0, [%out + 4], 1;",
        "cp.async.ca.shared.global [s], [%out + 8], 16;",
        "mbarrier.init.shared.b64 [s + 4], 1;",
    ] {
        kernel(body).words(8).faults(Misaligned);
    }
}

#[test]
fn a_trap_stops_the_launch() {
    let fault = kernel("setp.eq.u32 %p0, %i, 70; @%p0 trap;").on(3, 32).faults(Trap);
    assert_eq!((fault.place.block, fault.place.thread), ([2, 0, 0], [6, 0, 0]));
}

#[test]
fn the_step_limit_ends_an_endless_loop() {
    let test = kernel("again: bra again;").on(2, 1).with(|options| options.step_limit = 10_000);
    assert_contains(test.faults(StepLimit), "still running after 10000 instructions");
}

#[test]
fn a_deadlock_within_a_block_starts_no_others() {
    let mut test = kernel("shr.u32 %r0, %t, 5; bar.sync %r0;").with(|options| options.threads = 1);
    test.config = ptx_sim::LaunchConfig::new(1 << 30, 64);
    assert_contains(test.faults(Deadlock), "\n  32 thread(s) from block (0, 0, 0)");
}

#[test]
fn polling_a_flag_that_nothing_sets_is_a_deadlock() {
    let test = kernel(
        "mov.u32 %r1, 0; again: /**/ ld.volatile.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;",
    )
    .on(3, 40);
    let fault = test.faults(Deadlock);
    assert_contains(&fault, "120 thread(s) from block (0, 0, 0), thread (0, 0, 0) poll byte 0 of");
    assert_eq!(fault.place.text, "ld.volatile.u32 %r0, [%out]");
    test.replacing("/**/", "bar.sync 0;").faults(Deadlock);
    let counting = test.replacing("/**/", "add.u32 %r1, %r1, 1;");
    counting.with(|options| options.step_limit = 100_000).faults(Deadlock);
}
