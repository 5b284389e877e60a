//! Who may meet at a block's barriers.

use ptx_sim::FaultKind::{DivergentBarrier, Race};

use crate::harness::*;

/// Warp 0 runs `first`, and the other warps `rest`. Then each thread stores 1.
fn arms(threads: u32, first: &str, rest: &str) -> Test {
    let body = format!(
        "setp.lt.u32 %p0, %t, 32; @%p0 bra first;
         {rest} bra done;
         first: {first}
         done: st.u32 [%own], 1;"
    );
    kernel(body).on(1, threads).with(|options| options.strict = true)
}

#[test]
fn the_whole_block_executes_the_same_aligned_barrier() {
    for (first, rest) in [
        ("bar.sync 0;", "bar.sync 0;"),
        ("barrier.sync 2;", "barrier.sync.aligned 2;"),
        ("bar.red.or.pred %p1, 0, %p0;", "bar.red.or.pred %p1, 0, %p0;"),
    ] {
        let test = arms(96, first, rest).with(|options| options.strict = false);
        assert_contains(test.faults(DivergentBarrier), "the same aligned barrier");
    }
    // Warp 0 skips the first of two.
    kernel("setp.ge.u32 %p0, %t, 32; @%p0 bar.sync 0; bar.sync 0;")
        .on(1, 64)
        .faults(DivergentBarrier);
}

#[test]
fn other_barriers_may_be_different_instructions() {
    for (first, rest) in [
        ("barrier.sync 0;", "barrier.sync 0;"),
        ("bar.sync 1, 96;", "bar.sync 1, 96;"),
        ("bar.arrive 0, 96;", "bar.sync 0;"),
    ] {
        arms(96, first, rest).gives(|_| 1);
    }
    arms(96, "call meet;", "call meet;").after(".func meet() { bar.sync 0; }").gives(|_| 1);
}

#[test]
fn a_reduction_meets_only_reductions() {
    let test = arms(64, "barrier.red.popc.u32 %r0, 1, %p0;", "barrier.sync 1;");
    assert_contains(test.faults(DivergentBarrier), "only other reductions");
}

#[test]
fn threads_that_go_round_an_aligned_barrier_are_a_warning() {
    for (below, barrier) in [
        (20, "bar.sync 0;"),
        (32, "bar.sync 0;"),
        (40, "bar.sync 1, 64;"),
        (32, "bar.sync 1, 64;"),
        (50, "call meet;"),
        (50, "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"),
    ] {
        let test = kernel(format!(
            "setp.ge.u32 %p0, %t, {below}; @%p0 bra done; {barrier} done: st.u32 [%own], 1;"
        ));
        let test = test.after(".func meet() { bar.sync 0; }").on(1, 64);
        test.clone().with(|options| options.capture_warnings = true).gives(|_| 1);
        let fault = test.with(|options| options.strict = true).faults(DivergentBarrier);
        assert_contains(fault, &format!("threads of warp {}", below / 32));
    }
}

#[test]
fn a_warp_that_leaves_a_loop_early_skips_its_barrier() {
    let test = kernel(
        "mov.u32 %r0, %t; again: bar.sync 0; add.u32 %r0, %r0, 64;
         setp.lt.u32 %p0, %r0, 96; @%p0 bra again;",
    );
    let test = test.on(1, 64).with(|options| options.strict = true);
    test.faults(DivergentBarrier);
    test.replacing("96", "128").gives(|_| 0);
}

#[test]
fn threads_may_leave_at_once_or_skip_a_barrier_that_is_not_theirs() {
    for (first, rest) in [
        ("bar.sync 0;", "exit;"),
        ("bar.sync 0;", "ret;"),
        ("barrier.sync 0;", ""),
        ("bar.sync 1, 32;", ""),
    ] {
        arms(64, first, rest).gives(|thread| u32::from(thread < 32 || rest.is_empty()));
    }
}

#[test]
fn threads_that_work_their_way_to_an_end_of_their_own_have_skipped_the_barrier() {
    for rest in ["st.u32 [%own], 1; ret;", "st.u32 [%own], 1; bra own; own: exit;"] {
        let test = arms(64, "bar.sync 0;", rest).with(|options| options.strict = false);
        for test in [test.replacing("%t, 32", "%t, 20"), test] {
            assert_contains(test.warns(DivergentBarrier), "skip this aligned barrier");
        }
    }
}

#[test]
fn groups_of_different_sizes_may_not_share_a_barrier_either() {
    for (first, rest) in [
        ("bar.sync 1, 32;", "bar.sync 1, 96;"),
        ("bar.sync 0, 32; barrier.sync 1;", "bar.sync 0, 96;"),
        ("barrier.sync 0;", "bar.sync 0, 96;"),
    ] {
        assert_contains(arms(128, first, rest).faults(Race), "a barrier of its own");
    }
}

#[test]
fn a_group_agrees_on_its_size() {
    for action in ["sync", "arrive"] {
        let test = arms(64, &format!("bar.{action} 1, 96;"), &format!("bar.{action} 1, 128;"));
        assert_contains(test.faults(DivergentBarrier), "warps disagree");
    }
}

#[test]
fn groups_share_a_barrier_only_in_turn() {
    // No memory is shared, so only the barrier itself can show it.
    let shared = kernel("barrier.sync 1, 64;").on(1, 128);
    assert_contains(shared.faults(Race), "arrival at barrier 1");
    // Warps 2 and 3 wait at barrier 2 until warps 0 and 1 have had their turn.
    let in_turn = "setp.ge.u32 %p0, %t, 64; @%p0 barrier.sync 2, 128;
                   barrier.sync 1, 64; @!%p0 barrier.arrive 2, 128;";
    kernel(in_turn).on(1, 128).gives(|_| 0);
}

#[test]
fn a_producer_may_not_arrive_a_turn_ahead() {
    let consume = "bar.sync 1, 64; bar.arrive 2, 64; bar.sync 1, 64;";
    arms(64, "bar.arrive 1, 64; bar.sync 2, 64; bar.arrive 1, 64;", consume).gives(|_| 1);
    arms(64, "bar.arrive 1, 64; bar.arrive 1, 64; bar.sync 2, 64;", consume).faults(Race);
}
