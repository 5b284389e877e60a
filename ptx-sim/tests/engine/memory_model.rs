//! Release and acquire patterns, scopes and restricted fences.

use ptx_sim::FaultKind::{MissingFence, Race};

use crate::harness::{Test, assert_contains, kernel};

const MEET: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
const MEET_RELAXED: &str = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";

/// Every thread of block 1 stores a word and runs `send`, which raises the flag at `%out + 1020`.
/// Every thread of block 0 runs `receive`, and reads another thread's word. `%p0` is thread 0.
fn message(send: &str, receive: &str) -> Test {
    let poll = |how| {
        format!(
            "{{ @!%p0 bra over; again: {how}; setp.eq.u32 %p2, %r0, 0; @%p2 bra again; over: }}"
        )
    };
    let receive = receive
        .replace("RELAXED", &poll("ld.relaxed.SCOPE.u32 %r0, [%out + 1020]"))
        .replace("ACQUIRE", &poll("ld.acquire.SCOPE.u32 %r0, [%out + 1020]"));
    let send = send.replace("FLAG", "[%out + 1020], 1;");
    let body = format!(
        "setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %block, 0; @%p1 bra receive;
         st.u32 [%own], %i; {send} ret;
         receive: {receive} xor.b32 %r1, %t, 33; mad.wide.u32 %rd0, %r1, 4, %out;
         ld.u32 %r1, [%rd0 + 256]; st.u32 [%own], %r1;"
    );
    kernel(body.replace("SCOPE", "gpu")).on(2, 64).words(256)
}

const RELEASE: &str = "bar.sync 0; @%p0 st.release.SCOPE.u32 FLAG";
const RAISE: &str = "@%p0 st.relaxed.SCOPE.u32 FLAG";
const FENCE: &str = "fence.acq_rel.SCOPE;";

#[test]
fn a_fence_stands_for_its_own_thread_and_for_what_a_barrier_brought_it() {
    let sent = |send: String| message(&send, "ACQUIRE bar.sync 0;");
    sent(format!("bar.sync 0; @%p0 {FENCE} {RAISE}")).is_clean();
    sent(format!("{FENCE} bar.sync 0; {RAISE}")).is_clean();
    sent(format!("@%p0 {FENCE} bar.sync 0; {RAISE}")).faults(Race);
    sent(format!("bar.sync 0; @!%p0 {FENCE} {RAISE}")).faults(Race);
    sent(format!("bar.sync 0; {RAISE} {FENCE}")).faults(Race);
    sent(format!("bar.sync 0; fence.acquire.gpu; {RAISE}")).faults(Race);

    let received = |receive: String| message(RELEASE, &receive);
    received(format!("RELAXED @%p0 {FENCE} bar.sync 0;")).is_clean();
    received(format!("RELAXED bar.sync 0; {FENCE}")).is_clean();
    received(format!("RELAXED @!%p0 {FENCE} bar.sync 0;")).faults(Race);
    received(format!("RELAXED bar.sync 0; @%p0 {FENCE}")).faults(Race);
    received("RELAXED fence.release.gpu; bar.sync 0;".into()).faults(Race);
}

#[test]
fn lanes_that_fence_together_do_not_fence_for_each_other() {
    let test = message(&format!("{FENCE} /**/ {RAISE}"), "ACQUIRE bar.sync 0;");
    let test = test.on(2, 32).words(256).replacing("%t, 33", "%t, 1").replacing("+ 256", "+ 128");
    test.faults(Race);
    test.replacing("/**/", "bar.warp.sync -1;").is_clean();
}

#[test]
fn a_store_after_a_release_continues_it_only_in_the_same_thread() {
    let test = message(
        &format!("{RELEASE} bar.sync 0; @%p0 st.relaxed.gpu.u32 [%out + 1020], 2;"),
        "ACQUIRE bar.sync 0;",
    );
    let test = test.replacing("setp.eq.u32 %p2, %r0, 0;", "setp.ne.u32 %p2, %r0, 2;");
    test.is_clean();
    let other = test.replacing("@%p0 st.relaxed", "setp.eq.u32 %p3, %t, 5; @%p3 st.relaxed");
    // Thread 5 has no release of its own, so a reader that missed the 1 gets nothing.
    let late = other.replacing("ld.acquire.gpu", "ld.relaxed.gpu");
    late.replacing("over: }", "ld.acquire.gpu.u32 %r0, [%out + 1020]; over: }").faults(Race);
}

#[test]
fn every_part_of_a_pattern_needs_a_scope_that_holds_both_threads() {
    let parts = ["fence.release", "st.relaxed", "ld.relaxed", "fence.acquire"];
    let test = message(
        &format!("bar.sync 0; fence.release.gpu; {RAISE}"),
        "RELAXED fence.acquire.gpu; bar.sync 0;",
    );
    for part in parts {
        let narrowed = |scope| test.replacing(&format!("{part}.gpu"), &format!("{part}.{scope}"));
        narrowed("cluster").cluster(2).is_clean();
        narrowed("cta").cluster(2).faults(Race);
    }
    for fence in [parts[0], parts[3]] {
        test.replacing(&format!("{fence}.gpu"), &format!("{fence}.cluster")).faults(Race);
    }
}

#[test]
fn atomics_of_two_blocks_need_more_than_the_blocks_scope() {
    let test = kernel("red.relaxed.cluster.add.u32 [%out], 1;").on(2, 64).words(1).cluster(2);
    test.gives(|_| 128);
    test.replacing(".cluster", ".cta").faults(Race);
}

#[test]
fn only_a_warp_barrier_orders_the_lanes_that_meet() {
    let between = |meeting: &str| {
        kernel(format!(
            "st.shared.u32 [%mine], %t; setp.eq.u32 %p0, %t, 0; {meeting}
             xor.b32 %r1, %mine, 4; ld.shared.u32 %r0, [%r1]; st.u32 [%own], %r0;"
        ))
        .on(1, 32)
    };
    between("bar.warp.sync -1;").is_clean();
    for meeting in [
        "shfl.sync.idx.b32 %r2, %t, 0, 31, -1;",
        "vote.sync.any.pred %p1, %p0, -1;",
        "elect.sync _|%p1, -1;",
        "match.any.sync.b32 %r2, %t, -1;",
        "redux.sync.add.u32 %r2, %t, -1;",
        "and.b32 %r2, %t, 16; shl.b32 %r2, 0xffff, %r2; vote.sync.any.pred %p1, %p0, %r2;",
    ] {
        assert_contains(between(meeting).faults(Race), "put `bar.warp.sync` there");
        let overwrite = format!("st.u32 [%own], %r0; {meeting} st.shared.u32 [%mine], 99;");
        between("bar.warp.sync -1;").replacing("st.u32 [%own], %r0;", &overwrite).warns(Race);
    }
    between("movmatrix.sync.aligned.m8n8.trans.b16 %r2, %t;").warns(Race);
}

#[test]
fn a_blocks_fence_and_a_relaxed_barrier_order_only_that_block() {
    let test = neighbours(&format!("fence.acq_rel.cta; {MEET_RELAXED}"));
    test.faults(Race);
    let within = test
        .replacing("mapa.shared::cluster.u32 %r1, %mine, %r6;", "xor.b32 %r1, %mine, 4;")
        .replacing("ld.shared::cluster", "ld.shared");
    within.is_clean();
    within.replacing("fence.acq_rel.cta;", "").faults(Race);
}

#[test]
fn an_aligned_relaxed_barrier_lacks_its_fence_within_one_warp_too() {
    let test = kernel(
        "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [bar], 32;
         barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;
         mbarrier.arrive.shared.b64 _, [bar];",
    );
    test.on(2, 32).cluster(2).warns(MissingFence);
}

#[test]
fn a_matrix_load_is_the_whole_warps() {
    let test = kernel(
        "st.shared.u32 [%mine], %t; bar.warp.sync -1; and.b32 %r1, %t, 7; mov.u32 %r2, s;
         mad.lo.u32 %r1, %r1, 16, %r2; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r1];
         st.u32 [%own], %r0; st.shared.u32 [%mine], 99;",
    )
    .on(1, 32);
    test.is_clean();
    test.replacing("bar.warp.sync -1;", "").warns(Race);
}

/// Each block fills `s`, runs `between`, and reads its neighbour's. `%r7` is the neighbour's `bar`.
fn neighbours(between: &str) -> Test {
    kernel(format!(
        "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [bar], 32; {MEET}
         xor.b32 %r6, %block, 1; mapa.shared::cluster.u32 %r7, bar, %r6;
         st.shared.u32 [%mine], %i; st.u32 [%own], %i; {between}
         mapa.shared::cluster.u32 %r1, %mine, %r6; ld.shared::cluster.u32 %r0, [%r1]; /**/
         st.u32 [%own + 256], %r0; {MEET}"
    ))
    .on(2, 32)
    .cluster(2)
    .words(128)
}

fn signal(arrive: &str, wait: &str) -> String {
    format!(
        "mbarrier.arrive{arrive}.shared::cluster.b64 _, [%r7];
         wait: mbarrier.try_wait.parity{wait}.shared.b64 %p1, [bar], 0; @!%p1 bra wait;"
    )
}

#[test]
fn an_mbarrier_between_blocks_needs_the_clusters_scope_at_both_ends() {
    neighbours(&signal(".release.cluster", ".acquire.cluster")).is_clean();
    for (arrive, wait) in [("", ".acquire.cluster"), (".release.cluster", ""), ("", "")] {
        assert_contains(neighbours(&signal(arrive, wait)).warns(Race), "with the scope `.cta`");
    }
    neighbours(&signal(".relaxed.cluster", ".acquire.cluster")).faults(Race);
    neighbours(&signal(".release.cluster", ".relaxed.cluster")).faults(Race);
}

#[test]
fn a_restricted_fence_covers_only_what_it_names() {
    let release = "fence.release.sync_restrict::shared::cta.cluster;";
    let acquire = "fence.acquire.sync_restrict::shared::cluster.cluster;";
    let relaxed = signal(".relaxed.cluster", ".relaxed.cluster");
    let global = "xor.b32 %r2, %i, 32; mad.wide.u32 %rd0, %r2, 4, %out; ld.u32 %r0, [%rd0];";
    let test = neighbours(&format!("{release} {relaxed} {acquire}"));
    test.is_clean();
    test.replacing(release, "fence.mbarrier_init.release.cluster;").faults(Race);
    let test = test.replacing("/**/", global);
    let full = "fence.acq_rel.cluster;";
    test.replacing(release, full).faults(Race);
    test.replacing(acquire, full).faults(Race);
    test.replacing(release, full).replacing(acquire, full).is_clean();

    neighbours(&format!("{release} {MEET_RELAXED}")).is_clean();
    neighbours(MEET_RELAXED).faults(Race);
    // A store to the neighbour is not in `.shared::cta`.
    let push = "mapa.shared::cluster.u32 %r3, %mine, %r6; st.shared::cluster.u32 [%r3 + 512], 1;";
    let test = neighbours(&format!("{push} {release} {MEET_RELAXED}"));
    test.replacing("/**/", "ld.shared.u32 %r0, [%mine + 512];").faults(Race);
}

#[test]
fn a_relaxed_barrier_publishes_an_mbarrier_only_after_its_own_threads_fence() {
    let fence = "fence.mbarrier_init.release.cluster;";
    let init = "@%p0 mbarrier.init.shared.b64 [bar], 32;";
    let after = |set_up: String| {
        neighbours(&signal(".release.cluster", ".acquire.cluster"))
            .replacing(&format!("{init} {MEET}"), &format!("{set_up} {MEET_RELAXED}"))
    };
    after(format!("{init} {fence}")).is_clean();
    after(format!("{init} fence.acq_rel.cluster;")).is_clean();
    for set_up in [format!("{fence} {init}"), format!("{init} bar.sync 0; @!%p0 {fence}")] {
        assert_contains(after(set_up).warns(MissingFence), "`fence.mbarrier_init.release.cluster`");
    }
}

#[test]
fn every_unordered_reader_is_found() {
    // All warps but one meet, and then the word is overwritten.
    for absent in 1..8 {
        let test = kernel(format!(
            "st.shared.u32 [s], 1; bar.sync 0; ld.shared.u32 %r0, [s]; st.u32 [%own], %r0;
             shr.u32 %r1, %t, 5; setp.eq.u32 %p0, %r1, {absent}; @%p0 ret;
             barrier.sync 1, 224; setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [s], 2;"
        ));
        let fault = test.on(1, 256).faults(Race);
        assert_eq!(fault.earlier.unwrap().thread[0] / 32, absent);
    }
    // The same for one lane of a warp that read the word together.
    let test = kernel(
        "ld.u32 %r0, [%out]; st.u32 [%own + 4], %r0; setp.eq.u32 %p0, %t, 17;
         @!%p0 bar.warp.sync 0xfffdffff; setp.eq.u32 %p1, %t, 0; @%p1 st.u32 [%out], 2;",
    );
    assert_eq!(test.on(1, 32).words(33).faults(Race).earlier.unwrap().thread[0], 17);
}

#[test]
fn a_reader_is_remembered_however_many_follow_it() {
    // Every block but one releases its read to the last, which overwrites the word.
    let test = kernel(
        "ld.u32 %r0, [%out]; st.u32 [%own + 8], %r0; setp.ne.u32 %p0, %block, ABSENT;
         @%p0 fence.acq_rel.gpu; atom.relaxed.gpu.add.u32 %r1, [%out + 4], 1; fence.acq_rel.gpu;
         setp.eq.u32 %p1, %r1, 199; @%p1 st.u32 [%out], 1;",
    )
    .on(200, 1)
    .words(202);
    test.replacing("ABSENT", "999").is_clean();
    assert_eq!(test.replacing("ABSENT", "77").faults(Race).earlier.unwrap().block[0], 77);
}

#[test]
fn an_atomic_hides_no_earlier_access() {
    // Thread 0 is ordered with its own plain access, and the other warp is not.
    for plain in ["st.u32 [%out], 5;", "ld.u32 %r0, [%out]; @%p0 st.u32 [%out + 4], %r0;"] {
        let body = format!(
            "setp.eq.u32 %p0, %t, 0; @%p0 {plain} bar.warp.sync -1; red.add.u32 [%out], 1;"
        );
        kernel(body).on(1, 64).faults(Race);
    }
    // A plain read must follow every update, and not just the last.
    for (update, reader) in
        [("red.add.u32", 63), ("atom.add.u32 %r0,", 63), ("atom.add.u32 %r2,", 32)]
    {
        let test = kernel(format!(
            "mov.u32 %r2, 0; setp.ge.u32 %p1, %t, {}; @%p1 {update} [%out], 1; /**/
             setp.eq.u32 %p0, %t, {reader}; @%p0 ld.u32 %r1, [%out];
             @%p0 add.u32 %r1, %r1, %r2; @%p0 st.u32 [%out + 4], %r1;",
            if reader == 32 { 32 } else { 0 }
        ))
        .on(1, 64);
        test.faults(Race);
        test.replacing("/**/", "bar.sync 0;").is_clean();
    }
}

#[test]
fn storing_the_same_value_does_not_hide_a_reader_of_the_old_one() {
    let test = kernel(
        "setp.eq.u32 %p0, %t, 0; @%p0 ld.u32 %r0, [%out]; @%p0 st.u32 [%out + 4], %r0;
         bar.warp.sync -1; st.u32 [%out], 7;",
    );
    test.clone().on(1, 32).is_clean();
    test.on(1, 64).faults(Race);
}

#[test]
fn read_only_loads_are_for_data_that_the_kernel_never_writes() {
    for load in ["ld.global.nc.u32 %r0, [%out];", "ldu.global.u32 %r0, [%out];"] {
        let load = format!("{load} st.u32 [%out + 4], %r0;");
        kernel(format!("st.u32 [%out + 8], 1; {load}")).words(3).is_clean();
        for body in [
            format!("st.u32 [%out], 1; fence.sc.sys; {load}"),
            format!("{load} red.add.u32 [%out], 1;"),
        ] {
            assert_contains(kernel(body).words(3).faults(Race), "nothing in the kernel writes");
        }
    }
}
