//! Each race beside the synchronisation that mends it.

use ptx_sim::FaultKind::Race;

use crate::harness::{Test, assert_contains, kernel};

/// Each thread writes its word of shared memory, and reads that of thread `%t ^ distance`.
fn exchange(barrier: &str, distance: u32) -> Test {
    kernel(format!(
        "st.shared.u32 [%mine], %t; {barrier}
         xor.b32 %r1, %mine, {}; ld.shared.u32 %r0, [%r1]; st.u32 [%own], %r0; /**/",
        4 * distance
    ))
    .on(1, 64)
}

#[test]
fn warps_need_a_block_barrier() {
    exchange("bar.sync 0;", 32).gives(|t| t ^ 32);
    exchange("bar.warp.sync -1;", 32).faults(Race);
    let fault = exchange("", 32).faults(Race);
    let earlier = fault.earlier.as_ref().unwrap();
    assert_eq!((fault.place.thread, earlier.thread), ([32, 0, 0], [0, 0, 0]));
    assert_eq!(
        (&*fault.place.text, &*earlier.text),
        ("st.shared.u32 [%mine], %t", "ld.shared.u32 %r0, [%r1]")
    );
    assert_contains(&fault, "this write and an earlier read");
}

#[test]
fn lanes_need_a_warp_barrier_that_includes_both() {
    exchange("bar.warp.sync -1;", 16).gives(|t| t ^ 16);
    exchange("", 1).faults(Race);
    let halves = "and.b32 %r2, %lane, 16; shl.b32 %r2, 0xffff, %r2; bar.warp.sync %r2;";
    exchange(halves, 8).gives(|t| t ^ 8);
    exchange(halves, 16).faults(Race);
}

#[test]
fn a_write_must_follow_earlier_reads() {
    let test = exchange("bar.sync 0;", 32);
    test.replacing("/**/", "st.shared.u32 [%mine], 99;").faults(Race);
    test.replacing("/**/", "bar.sync 0; st.shared.u32 [%mine], 99;").gives(|t| t ^ 32);
}

#[test]
fn the_writers_own_read_does_not_hide_anothers() {
    let test = kernel(
        "ld.u32 %r0, [%out]; setp.eq.u32 %p0, %t, 63; bar.warp.sync -1; @%p0 st.u32 [%out], 1;",
    );
    test.on(1, 64).with(|options| options.strict = true).faults(Race);
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let test = kernel("mad.wide.u32 %rd0, %i, 1, %out; st.u8 [%rd0], %i; /**/").on(8, 1).words(2);
    test.gives(|word| 0x0302_0100 + word * 0x0404_0404);
    test.replacing("/**/", "ld.u32 %r0, [%out];")
        .with(|options| options.strict = true)
        .faults(Race);
}

#[test]
fn threads_may_all_store_one_value() {
    let test = kernel("st.u32 [%out], 7; ld.u32 %r0, [%out];").on(3, 64).words(1);
    test.gives(|_| 7);
    test.replacing(", 7", ", %lane").faults(Race);
    test.replacing(", 7", ", %block").faults(Race);
}

#[test]
fn blocks_race_whatever_the_number_of_host_threads() {
    let test = kernel("ld.u32 %r0, [%own + 4]; st.u32 [%own], %i;")
        .on(16, 1)
        .words(17)
        .with(|options| options.strict = true);
    let faults = [1, 2, 5]
        .map(|threads| test.clone().with(|options| options.threads = threads).faults(Race));
    assert_eq!(
        (faults[0].place.block, faults[0].earlier.as_ref().unwrap().block),
        ([1, 0, 0], [0, 0, 0])
    );
    assert!(faults.iter().all(|fault| *fault == faults[0]));
}

#[test]
fn an_atomic_races_with_a_plain_access_or_outside_its_scope() {
    let test = kernel("red.relaxed.gpu.add.u32 [%out], 1; /**/").on(2, 64).words(1);
    test.gives(|_| 128);
    test.replacing("/**/", "ld.relaxed.gpu.u32 %r0, [%out];").gives(|_| 128);
    test.replacing("/**/", "ld.u32 %r0, [%out];")
        .with(|options| options.strict = true)
        .faults(Race);
    test.replacing(".gpu", ".cta").faults(Race);
}

/// Block 1 passes a word to block 0, each block's two threads meeting at a barrier on the way.
fn message(publish: &str, poll: &str, then: &str) -> Test {
    kernel(format!(
        "setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %block, 0; @%p1 bra receive;
         @!%p0 st.u32 [%out + 4], 5; bar.sync 0; @!%p0 ret; {publish} [%out], 1; ret;
         receive: @!%p0 bra meet;
         again: {poll} %r0, [%out]; setp.eq.u32 %p2, %r0, 0; @%p2 bra again; {then}
         meet: bar.sync 0; @%p0 ret; ld.u32 %r1, [%out + 4]; st.u32 [%out + 8], %r1;"
    ))
    .on(2, 2)
    .words(3)
}

#[test]
fn a_flag_orders_data_only_with_a_release_and_an_acquire() {
    let delivered = |word| [1, 5, 5][word as usize];
    message("st.release.gpu.u32", "ld.acquire.gpu.u32", "").gives(delivered);
    message("membar.gl; st.volatile.u32", "ld.volatile.u32", "fence.acq_rel.gpu;").gives(delivered);
    message("st.relaxed.gpu.u32", "ld.acquire.gpu.u32", "").faults(Race);
    message("st.release.gpu.u32", "ld.relaxed.gpu.u32", "").faults(Race);
    message("membar.cta; st.volatile.u32", "ld.acquire.gpu.u32", "").faults(Race);
}

#[test]
fn whoever_has_seen_a_flag_may_clear_it() {
    message("membar.gl; st.volatile.u32", "ld.volatile.u32", "membar.gl; st.u32 [%out], 0;")
        .gives(|word| [0, 5, 5][word as usize]);
}

#[test]
fn a_race_within_a_run_of_lanes_blames_the_right_one() {
    let test = kernel("setp.eq.u32 %p0, %t, 3; @%p0 st.u32 [%out + 84], 99; ld.u32 %r0, [%own];")
        .on(1, 32)
        .with(|options| options.strict = true);
    for test in [test.replacing("ld.u32 %r0, [%own]", "st.u32 [%own], %t"), test] {
        let fault = test.faults(Race);
        assert_eq!((fault.place.thread[0], fault.earlier.unwrap().thread[0]), (21, 3));
    }
}

#[test]
fn the_last_block_to_count_itself_sees_all_the_others() {
    let test = kernel(
        "st.u32 [%own + 4], %i; membar.gl; atom.relaxed.gpu.add.u32 %r0, [%out], 1;
         setp.ne.u32 %p0, %r0, 99; @%p0 ret; fence.acq_rel.gpu;
         mov.u32 %r1, 0; sum: mad.wide.u32 %rd0, %r0, 4, %out; ld.u32 %r2, [%rd0 + 4];
         add.u32 %r1, %r1, %r2; sub.u32 %r0, %r0, 1; setp.ge.s32 %p0, %r0, 0; @%p0 bra sum;
         st.u32 [%out], %r1;",
    )
    .on(100, 1)
    .words(101);
    test.gives(|word| word.checked_sub(1).unwrap_or(4950));
    test.is_clean();
    test.replacing("membar.gl;", "").faults(Race);
    assert_contains(test.replacing("fence.acq_rel.gpu;", "").warns(Race), "acquires nothing");
}

#[test]
fn seeds_interleave_blocks_and_repeat_exactly() {
    let lossy =
        kernel("ld.volatile.u32 %r0, [%out]; add.u32 %r0, %r0, 1; st.volatile.u32 [%out], %r0;");
    let count = |seed| lossy.clone().on(64, 1).with(|options| options.seed = seed).run()[0];
    assert_eq!(count(0), 64);
    assert!((1..5).all(|seed| count(seed) < 64 && count(seed) == count(seed)));
    assert!((2..9).any(|seed| count(seed) != count(1)));
}

#[test]
fn with_checks_off_a_race_runs() {
    let test = kernel("st.u32 [%out], %i;").on(4, 32).with(|options| options.checks = false);
    assert_eq!(test.run()[0], 127);
}
