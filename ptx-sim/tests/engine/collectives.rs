//! Warp collectives and barriers, checked on every lane.

use ptx_sim::FaultKind::{Deadlock, DivergentBarrier, InvalidOperand, Race};

use crate::harness::{Test, assert_contains, kernel};

fn warp(statements: &str) -> Test {
    kernel(format!("{statements}; st.u32 [%own], %r0;")).on(1, 32)
}

#[test]
fn shuffles_stay_in_their_segment() {
    warp("shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1").gives(|t| if t % 8 < 3 { t } else { t - 3 });
    warp("shfl.sync.down.b32 %r0, %t, 5, 0x101f, -1")
        .gives(|t| if t % 16 > 10 { t } else { t + 5 });
    warp("shfl.sync.bfly.b32 %r0, %t, 9, 31, -1").gives(|t| t ^ 9);
    warp("shfl.sync.idx.b32 %r0, %t, 6, 0x1c1f, -1").gives(|t| t / 4 * 4 + 2);
    warp("shfl.sync.up.b32 %r1|%p0, %t, 2, 0, -1; selp.u32 %r0, 1, 0, %p0")
        .gives(|t| (t >= 2).into());
}

#[test]
fn lanes_in_both_arms_of_a_branch_exchange() {
    warp(
        "setp.lt.u32 %p0, %t, 16; @%p0 bra low;
         add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra done;
         low: shfl.sync.bfly.b32 %r2, %t, 16, 31, -1; mov.u32 %r0, %r2;
         done: mov.u32 %r0, %r0",
    )
    .gives(|t| if t < 16 { t + 116 } else { t - 16 });
}

#[test]
fn votes_matches_and_reductions() {
    const SMALL: &str = "setp.lt.u32 %p0, %t, 5";
    const RESULT: &str = "selp.u32 %r0, 1, 0, %p1";
    warp(&format!("{SMALL}; vote.sync.ballot.b32 %r0, !%p0, -1")).gives(|_| !0x1f);
    for (mode, expected) in [("all", 0), ("any", 1), ("uni", 0)] {
        warp(&format!("{SMALL}; vote.sync.{mode}.pred %p1, %p0, -1; {RESULT}")).gives(|_| expected);
    }
    warp("and.b32 %r1, %t, 1; mov.b64 %rd0, {%block, %r1}; match.any.sync.b64 %r0, %rd0, -1")
        .gives(|t| 0x5555_5555 << (t % 2));
    warp("match.all.sync.b32 %r0|%p0, %t, -1").gives(|_| 0);
    warp("match.all.sync.b32 %r0|%p0, %block, -1").on(1, 20).gives(|_| 0xf_ffff);
    warp("sub.s32 %r1, %t, 7; redux.sync.min.s32 %r0, %r1, -1").gives(|_| -7_i32 as u32);
    warp("and.b32 %r1, %t, 24; shl.b32 %r1, 0xff, %r1; redux.sync.add.u32 %r0, %t, %r1")
        .gives(|t| 28 + t / 8 * 64);
    warp(&format!("elect.sync _|%p1, -1; {RESULT}")).gives(|t| (t == 0).into());
}

#[test]
fn a_lane_must_be_in_its_own_mask() {
    let fault = warp("shfl.sync.idx.b32 %r0, %t, 0, 31, 0xffff").faults(InvalidOperand);
    assert_eq!(fault.place.thread, [16, 0, 0]);
}

#[test]
fn lanes_at_different_collectives_deadlock() {
    let test = warp("setp.eq.u32 %p0, %t, 0; @%p0 bar.warp.sync -1; redux.sync.or.b32 %r0, %t, -1");
    assert_contains(test.faults(Deadlock), "lanes 0x00000001 wait for the other lanes");
}

#[test]
fn a_barrier_reduces_over_the_block() {
    let reduce = |statements| {
        kernel(format!("setp.lt.u32 %p0, %t, 45; {statements}; st.u32 [%own], %r0;")).on(1, 70)
    };
    reduce("bar.red.popc.u32 %r0, 0, %p0").gives(|_| 45);
    reduce("bar.red.and.pred %p1, 0, %p0; selp.u32 %r0, 1, 2, %p1").gives(|_| 2);
    reduce("bar.red.or.pred %p1, 0, !%p0; selp.u32 %r0, 1, 2, %p1").gives(|_| 1);
}

#[test]
fn a_producer_arrives_without_waiting() {
    let test = kernel(
        "setp.ge.u32 %p0, %t, 64; @%p0 ret; setp.lt.u32 %p0, %t, 32; @%p0 bra consume;
         st.shared.u32 [%mine], %t; bar.arrive 3, 64; ret;
         consume: bar.sync 3, 64; ld.shared.u32 %r0, [%mine + 128]; st.u32 [%own], %r0;",
    );
    test.on(1, 96).gives(|t| if t < 32 { t + 32 } else { 0 });
}

#[test]
fn threads_that_exit_count_as_arrived() {
    warp("setp.ge.u32 %p0, %t, 20; @%p0 exit; bar.sync 0; mov.u32 %r0, 1")
        .on(1, 96)
        .gives(|t| (t < 20).into());
}

#[test]
fn only_an_unaligned_barrier_may_be_reached_apart() {
    let test = warp(
        "mov.u32 %r0, 1; setp.lt.u32 %p0, %lane, 9; @%p0 bra few;
         barrier.sync 0; bra done; few: barrier.sync 0; done: mov.u32 %r0, %r0",
    )
    .on(1, 64);
    test.gives(|_| 1);
    assert_contains(
        test.replacing("barrier.sync", "bar.sync").faults(DivergentBarrier),
        "lanes 0x000001ff",
    );
    warp("setp.lt.u32 %p0, %t, 9; @%p0 bar.sync 0; mov.u32 %r0, 0").faults(DivergentBarrier);
}

#[test]
fn warps_at_different_barriers_deadlock() {
    let fault = kernel("shr.u32 %r0, %t, 5; bar.sync %r0;").on(1, 64).faults(Deadlock);
    assert_contains(&fault, "thread (0, 0, 0) wait for barrier 0, where 1 of 2 warps have arrived");
    assert_contains(&fault, "thread (32, 0, 0) wait for barrier 1");
}

#[test]
fn blocks_of_a_cluster_share_memory_across_its_barrier() {
    const BARRIER: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
    let test = kernel(format!(
        "st.shared.u32 [%mine], %i; {BARRIER}
         mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 1; mapa.shared::cluster.u32 %r1, %mine, %r1;
         ld.shared::cluster.u32 %r0, [%r1]; st.u32 [%own], %r0; {BARRIER}"
    ))
    .on(4, 8)
    .cluster(2);
    test.gives(|i| i ^ 8);
    test.replacing("arrive;", "arrive.relaxed;").faults(Race);
}
