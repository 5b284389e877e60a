//! Branches, reconvergence and forward progress.

use crate::harness::kernel;

const ACTIVE: &str = "activemask.b32 %r0; st.u32 [%own], %r0;";

#[test]
fn lanes_meet_again_wherever_the_arms_lie_in_the_text() {
    kernel(format!(
        "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra even; bra odd;
         join: {ACTIVE} ret;
         even: add.u32 %r1, %r1, 1; bra join;
         odd: add.u32 %r1, %r1, 2; bra join;"
    ))
    .on(1, 40)
    .gives(|t| if t < 32 { u32::MAX } else { 0xff });
}

#[test]
fn lanes_that_leave_a_loop_wait_after_it() {
    kernel(format!(
        "mov.u32 %r1, 0; bra head;
         after: {ACTIVE} ret;
         head: setp.eq.u32 %p0, %r1, %t; @%p0 bra after; add.u32 %r1, %r1, 1; bra head;"
    ))
    .on(1, 32)
    .gives(|_| u32::MAX);
}

#[test]
fn lanes_that_skip_the_rest_of_a_lap_wait_for_the_next() {
    kernel(
        "mov.u32 %r0, -1; mov.u32 %r1, 0;
         head: activemask.b32 %r2; and.b32 %r0, %r0, %r2;
         add.u32 %r1, %r1, 1; setp.eq.u32 %p0, %r1, 5; @%p0 bra done;
         setp.lt.u32 %p0, %t, %r1; @%p0 bra head;
         add.u32 %r3, %r1, 1; bra head;
         done: st.u32 [%own], %r0;",
    )
    .on(1, 32)
    .gives(|_| u32::MAX);
}

#[test]
fn a_loop_may_have_two_entries() {
    kernel(
        "mov.u32 %r0, 0; mov.u32 %r1, %t; setp.lt.u32 %p0, %t, 4; @%p0 bra second;
         first: add.u32 %r0, %r0, 100;
         second: add.u32 %r0, %r0, 1; sub.u32 %r1, %r1, 1; setp.gt.s32 %p0, %r1, 0; @%p0 bra first;
         st.u32 [%own], %r0;",
    )
    .on(1, 8)
    .gives(|t| 101 * t.max(1) - if t < 4 { 100 } else { 0 });
}

#[test]
fn a_table_sends_each_lane_its_own_way() {
    kernel(
        "table: .branchtargets a, b, c; rem.u32 %r1, %t, 3; mov.u32 %r0, 0; brx.idx %r1, table;
         a: add.u32 %r0, %r0, 1; b: add.u32 %r0, %r0, 10; c: st.u32 [%own], %r0;",
    )
    .on(1, 32)
    .gives(|t| [11, 10, 0][t as usize % 3]);
}

#[test]
fn a_spinning_lane_lets_its_neighbours_run() {
    // Each lane waits for the one above it, which the order of the text would run later.
    kernel(
        "sub.u32 %r1, 39, %t;
         wait: ld.acquire.cta.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, %r1; @%p0 bra wait;
         add.u32 %r0, %r0, 1; st.release.cta.u32 [%out], %r0;",
    )
    .on(1, 40)
    .words(1)
    .gives(|_| 40);
}

#[test]
fn a_lock_fought_over_by_lanes_and_blocks_loses_nothing() {
    kernel(
        "lock: atom.acquire.gpu.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra lock;
         ld.u32 %r1, [%out + 4]; add.u32 %r1, %r1, 1; st.u32 [%out + 4], %r1;
         st.release.gpu.u32 [%out], 0;",
    )
    .on(3, 34)
    .words(2)
    .gives(|word| word * 102);
}

#[test]
fn a_block_may_wait_for_blocks_that_have_not_started() {
    kernel(
        "red.release.gpu.add.u32 [%out], 1;
         wait: ld.acquire.gpu.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, 40; @%p0 bra wait;",
    )
    .on(40, 1)
    .words(1)
    .gives(|_| 40);
}

#[test]
fn a_loop_that_gives_up_polling_is_no_deadlock() {
    kernel(
        "mov.u32 %r1, 0;
         again: ld.volatile.u32 %r0, [%out]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 3000;
         @%p0 bra again; st.u32 [%out], %r1;",
    )
    .gives(|_| 3000);
}

#[test]
fn a_timed_loop_ends() {
    kernel(
        "mov.u64 %rd0, %globaltimer;
         again: nanosleep.u32 500; mov.u64 %rd1, %globaltimer; sub.u64 %rd1, %rd1, %rd0;
         setp.lt.u64 %p0, %rd1, 100000; @%p0 bra again; st.u32 [%out], 1;",
    )
    .gives(|_| 1);
}
