//! `cp.async`, mbarriers and asynchronous stores.

use ptx_sim::FaultKind::{Deadlock, InvalidOperand, Race, UndefinedValue, UninitializedSharedRead};

use crate::harness::{Test, assert_contains, kernel};

const COPY: &str = "cp.async.ca.shared.global [%mine], [%own], 4;";
const COMMIT: &str = "cp.async.commit_group;";

/// Each thread's word holds `%t + 1` before `statements`, and `2 * s[%t]` after them.
fn copying(statements: &str) -> Test {
    kernel(format!(
        "add.u32 %r0, %t, 1; st.u32 [%own], %r0; {statements}
         ld.shared.u32 %r0, [%mine]; add.u32 %r0, %r0, %r0; cp.async.wait_all; st.u32 [%own], %r0;"
    ))
    .on(1, 40)
}

fn set_up(count: u32) -> String {
    format!("setp.eq.u32 %p7, %t, 0; @%p7 mbarrier.init.shared.b64 [bar], {count}; bar.sync 0;")
}

fn wait(parity: &str) -> String {
    format!("{{ wait: mbarrier.try_wait.parity.shared.b64 %p6, [bar], {parity}; @!%p6 bra wait; }}")
}

#[test]
fn a_copy_is_there_only_after_the_wait_for_its_group() {
    for waited in [
        format!("{COPY} cp.async.wait_all;"),
        format!("{COPY} {COMMIT} cp.async.wait_group 0;"),
        format!("{COPY} {COMMIT} {COMMIT} cp.async.wait_group 1;"),
    ] {
        copying(&waited).gives(|t| 2 * t + 2);
    }
    for early in [
        COPY.to_owned(),
        format!("{COPY} cp.async.wait_group 0;"),
        format!("{COPY} {COMMIT} cp.async.wait_group 1;"),
        format!("{COPY} {COMMIT} bar.sync 0;"),
    ] {
        assert_contains(
            copying(&early).faults(Race),
            "this asynchronous write and an earlier read",
        );
    }
}

#[test]
fn a_short_source_is_filled_with_zeros_and_an_empty_one_is_not_read() {
    kernel(
        "st.v2.u32 [%out], {0x11223344, 0x55667788};
         cp.async.cg.shared.global [s], [%out], 16, 6; cp.async.cg.shared.global [s + 16], [%out + 4001], 16, 0;
         cp.async.wait_all; ld.shared.v2.u64 {%rd0, %rd1}, [s]; ld.shared.u64 %rd1, [s + 16];
         st.v2.u64 [%out], {%rd0, %rd1};",
    )
    .words(4)
    .gives(|word| [0x1122_3344, 0x7788, 0, 0][word as usize]);
}

#[test]
fn a_copy_must_not_overtake_earlier_reads_nor_have_its_source_changed() {
    let reuse = format!(
        "st.shared.u32 [%mine], 0; bar.sync 0; ld.shared.u32 %r1, [s]; /**/ {COPY} cp.async.wait_all;"
    );
    copying(&reuse).with(|options| options.strict = true).faults(Race);
    copying(&reuse).replacing("/**/", "bar.sync 0;").gives(|t| 2 * t + 2);
    copying(&format!("{COPY} st.u32 [%own], 0; cp.async.wait_all;")).faults(Race);
}

#[test]
fn a_wait_covers_copies_too_many_to_have_stayed_pending() {
    let many = format!(
        "mov.u32 %r1, 0; more: {COPY} add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 5000; @%p0 bra more;"
    );
    assert_eq!(copying(&format!("{many} cp.async.wait_all;")).on(1, 1).run(), [2]);
}

#[test]
fn an_mbarrier_can_track_copies() {
    let arrivals = [
        "cp.async.mbarrier.arrive.noinc.shared.b64 [bar];",
        "cp.async.mbarrier.arrive.shared.b64 [bar]; mbarrier.arrive.shared.b64 _, [bar];",
    ];
    for arrival in arrivals {
        copying(&format!("{} {COPY} {arrival} {}", set_up(40), wait("0"))).gives(|t| 2 * t + 2);
    }
}

#[test]
fn an_mbarrier_tracks_the_copies_that_were_waited_for_and_no_other_access() {
    let test = kernel(format!(
        "{} st.u32 [%own], %t; {COPY} cp.async.wait_all;
         cp.async.mbarrier.arrive.noinc.shared.b64 [bar]; {}
         xor.b32 %r1, %mine, 128; ld.shared.u32 %r0, [%r1]; st.u32 [%own], %r0;",
        set_up(64),
        wait("0")
    ))
    .on(1, 64)
    .with(|options| options.strict = true);
    test.gives(|t| t ^ 32);
    test.replacing("wait_all;", "wait_all; st.shared.u32 [%mine], 99;").faults(Race);
    let later = format!("[bar]; {COPY} cp.async.wait_all;");
    test.replacing(COPY, "").replacing("b64 [bar];", &format!("b64 {later}")).faults(Race);
}

#[test]
fn each_phase_orders_what_came_before_its_arrivals() {
    let meet = |parity| format!("mbarrier.arrive.shared.b64 _, [bar]; {}", wait(parity));
    let test = kernel(format!(
        "{} st.shared.u32 [%mine], %t; {} xor.b32 %r1, %mine, 128; ld.shared.u32 %r0, [%r1];
         {} st.shared.u32 [%mine], 0; st.u32 [%own], %r0;",
        set_up(64),
        meet("0"),
        meet("1"),
    ))
    .on(1, 64);
    test.gives(|t| t ^ 32);
    test.replacing("arrive.shared", "arrive.relaxed.cta.shared").faults(Race);
    let fault = test.replacing("[bar], 64", "[bar], 65").faults(Deadlock);
    assert_contains(fault, "whose phase 0 lacks 1 of 65 arrivals");
}

#[test]
fn states_counts_and_dropping_out() {
    let test = kernel(format!(
        "{} mbarrier.arrive.noComplete.shared.b64 %rd0, [bar], 2; mbarrier.pending_count.b64 %r0, %rd0;
         mbarrier.test_wait.shared.b64 %p0, [bar], %rd0; mbarrier.arrive_drop.shared.b64 _, [bar], 3;
         mbarrier.test_wait.shared.b64 %p1, [bar], %rd0; mbarrier.arrive.shared.b64 %rd0, [bar], 2;
         mbarrier.test_wait.shared.b64 %p2, [bar], %rd0;
         selp.u32 %r1, 1, 0, %p0; selp.u32 %r2, 1, 0, %p1; selp.u32 %r3, 1, 0, %p2;
         st.v4.u32 [%out], {{%r0, %r1, %r2, %r3}};",
        set_up(5)
    ))
    .words(4);
    assert_eq!(test.run(), [5, 0, 1, 1]);
    test.replacing("[bar], 3", "[bar], 4").faults(InvalidOperand);
    test.replacing("[bar], 5", "[bar], 2").faults(InvalidOperand);
}

#[test]
fn an_mbarrier_is_initialised_before_its_use() {
    let arrive = "mbarrier.arrive.shared.b64 _, [bar];";
    kernel(arrive).faults(UninitializedSharedRead);
    kernel(format!("{} mbarrier.inval.shared.b64 [bar]; {arrive}", set_up(1)))
        .faults(UninitializedSharedRead);
    kernel(format!("{} {arrive}", set_up(32))).on(1, 32).replacing("bar.sync 0;", "").faults(Race);
    // It is a race even where the use comes first.
    let late = set_up(64).replace("%t, 0", "%t, 63").replace("bar.sync 0;", "");
    kernel(format!("{late} {arrive} {}", wait("0"))).on(1, 64).faults(Race);
}

#[test]
fn a_remote_store_completes_bytes_on_its_mbarrier() {
    let test = kernel(format!(
        "{} st.shared.u32 [s + 512], 0; barrier.cluster.arrive; barrier.cluster.wait;
         @%p7 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 64; xor.b32 %r1, %block, 1;
         mapa.shared::cluster.u32 %r2, %mine, %r1; mapa.shared::cluster.u32 %r3, bar, %r1;
         mapa.shared::cluster.u32 %r4, s, %r1;
         st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r2], %i, [%r3];
         red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%r4 + 512], 100, [%r3];
         {} ld.shared.u32 %r0, [%mine]; ld.shared.u32 %r1, [s + 512]; add.u32 %r0, %r0, %r1;
         st.u32 [%own], %r0; barrier.cluster.arrive; barrier.cluster.wait;",
        set_up(1),
        wait("0"),
    ))
    .with(|options| options.capture_warnings = true)
    .on(2, 8)
    .cluster(2);
    test.gives(|i| (i ^ 8) + 800);
    assert_contains(test.replacing("[bar], 64", "[bar], 68").faults(Deadlock), "and 4 bytes");
    test.replacing(&wait("0"), "").faults(Race);
}

#[test]
fn a_block_takes_over_the_clusters_that_it_cancels() {
    let test = kernel(format!(
        "{} mov.u32 %r1, 0;
         work: mad.wide.u32 %own, %block, 4, %out; red.add.u32 [%own], 1;
         mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;
         clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [s], [bar];
         {} xor.b32 %r1, %r1, 1; ld.shared.b128 %q0, [s]; fence.proxy.async;
         clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p0, %q0;
         @%p0 clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %block, %q0; @%p0 bra work;",
        set_up(1),
        wait("%r1"),
    ))
    .on(20, 1);
    test.gives(|_| 1);
    assert_contains(test.replacing("@%p0 bra work", "bra work").faults(InvalidOperand), "fail");
    let unguarded = test.replacing("@%p0 clusterlaunchcontrol.query", "clusterlaunchcontrol.query");
    unguarded.gives(|_| 1);
    unguarded.replacing("bra work;", "bra work; st.u32 [%own], %block;").faults(UndefinedValue);
}
