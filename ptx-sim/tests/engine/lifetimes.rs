//! When a block's shared memory exists, and when an mbarrier does.

use ptx_sim::FaultKind::{InvalidOperand, OutOfBounds, Race};

use crate::harness::{Test, assert_contains, kernel};

const MEET: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
const MEET_RELAXED: &str = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
/// Keeps block 1 alive for longer than block 0 could take.
const LINGER: &str = "mul.lo.u32 %r5, %block, 5000;
    linger: sub.s32 %r5, %r5, 1; setp.gt.s32 %p5, %r5, 0; @%p5 bra linger;";

/// `%p0` is block 0, and `%r0` and `%r1` are a word and `bar` in block 1.
fn pair(body: String) -> Test {
    kernel(format!(
        "setp.eq.u32 %p0, %block, 0; mapa.shared::cluster.u32 %r0, %mine, 1;
         mapa.shared::cluster.u32 %r1, bar, 1; {body}"
    ))
    .on(2, 1)
    .cluster(2)
}

#[test]
fn a_peer_must_be_known_to_have_started() {
    for access in ["st.shared::cluster.u32 [%r0], 1;", "red.shared::cluster.max.u32 [%r0], 1;"] {
        let after = |start: &str| pair(format!("{start} @%p0 {access} {MEET}"));
        after(MEET_RELAXED).is_clean();
        assert_contains(after("").faults(OutOfBounds), "may not have started");
        // Arriving alone tells a thread nothing.
        let test =
            pair(format!("barrier.cluster.arrive; @%p0 {access} barrier.cluster.wait; {MEET}"));
        test.faults(OutOfBounds);
        let flag = "@!%p0 st.relaxed.cluster.u32 [%out], 1;
            again: ld.relaxed.cluster.u32 %r2, [%out]; setp.eq.u32 %p1, %r2, 0; @%p1 bra again;";
        after(flag).is_clean();
    }
}

#[test]
fn a_peer_must_know_of_a_visit_before_it_exits() {
    let before =
        |end: &str| pair(format!("{MEET} @%p0 st.shared::cluster.u32 [%r0], 1; {LINGER} {end}"));
    before(MEET).is_clean();
    for end in ["", MEET_RELAXED, "barrier.cluster.arrive;"] {
        assert_contains(before(end).faults(OutOfBounds), "exited");
    }
}

#[test]
fn a_peer_may_exit_once_it_has_seen_a_signal() {
    let set_up = format!("st.shared.u32 [%mine], 0; mbarrier.init.shared.b64 [bar], 1; {MEET}");
    let wait = "mbarrier.try_wait.parity.relaxed.cluster.shared.b64 %p1, [bar], 0;";
    let poll = "ld.relaxed.cluster.shared.u32 %r2, [%mine]; setp.ne.u32 %p1, %r2, 0;";
    let store = "mbarrier.expect_tx.shared::cluster.b64 [%r1], 4;
        st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r0], 1, [%r1];
        mbarrier.arrive.shared::cluster.b64 _, [%r1];";
    for (signal, see) in [
        ("mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%r1];", wait),
        ("st.relaxed.cluster.shared::cluster.u32 [%r0], 1;", poll),
        (store, wait),
    ] {
        let test =
            |then: &str| pair(format!("{set_up} @!%p0 bra peer; {signal} ret; peer: {then}"));
        test(&format!("{see} @!%p1 bra peer;")).is_clean();
        assert_contains(test(LINGER).faults(OutOfBounds), "exited");
    }
}

#[test]
fn a_block_must_outlast_its_bulk_stores_reads() {
    let test = kernel(
        "st.shared.v4.u32 [s], {1, 2, 3, 4}; fence.proxy.async;
         cp.async.bulk.global.shared::cta.bulk_group [%out], [s], 16;
         cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;",
    )
    .words(4);
    test.gives(|word| word + 1);
    for (old, new) in [("read 0", "read 1"), ("cp.async.bulk.commit_group;", "")] {
        let fault = test.replacing(old, new).faults(OutOfBounds);
        assert_contains(&fault, "`cp.async.bulk.wait_group.read`");
        assert!(fault.place.text.starts_with("cp.async.bulk.global"), "{fault}");
    }
}

const INIT: &str = "mbarrier.init.shared.b64 [bar], 1;";
const INVAL: &str = "mbarrier.inval.shared.b64 [bar];";
const ARRIVE: &str = "mbarrier.arrive.shared.b64 _, [bar];";

#[test]
fn an_mbarriers_bytes_are_free_only_after_inval() {
    for reuse in [
        INIT,
        "st.shared.u32 [bar + 4], 0;",
        "red.shared.add.u32 [bar], 1;",
        "ld.shared.u32 %r0, [bar];",
        "cp.async.ca.shared.global [bar], [%out], 4; cp.async.wait_all;",
    ] {
        kernel(format!("{INIT} {ARRIVE} {INVAL} {reuse}")).is_clean();
        let fault = kernel(format!("{INIT} {ARRIVE} {reuse}")).warns(InvalidOperand);
        assert_contains(fault, "put `mbarrier.inval` before it");
    }
    let overwritten = kernel(format!("{INIT} st.shared.u32 [bar], 0; {ARRIVE}"));
    let overwritten = overwritten.with(|options| options.capture_warnings = true);
    assert_contains(overwritten.faults(InvalidOperand), "has put other data there");
}

#[test]
fn inval_must_follow_every_wait() {
    let test = kernel(format!(
        "setp.eq.u32 %p0, %t, 0; @%p0 {INIT} bar.sync 0; @%p0 {ARRIVE}
         wait: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra wait; /**/ @%p0 {INVAL}"
    ))
    .on(1, 64);
    test.faults(Race);
    test.replacing("/**/", "bar.sync 0;").is_clean();
}
