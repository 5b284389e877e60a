//! The async proxy, for bulk copies.

use ptx_sim::FaultKind::{MissingFence, Race};

use crate::harness::{Test, assert_contains, kernel};

const FENCE: &str = "fence.proxy.async;";
const STORE: &str = "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%out], [s], 256;
    cp.async.bulk.commit_group;";
const DRAIN: &str = "cp.async.bulk.wait_group 0;";

/// Thread 0 loads the buffer into `s`, and all wait for that.
fn load(parity: u32) -> String {
    format!(
        "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;
         @%p0 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [s], [%out], 256, [bar];
         {{ wait: mbarrier.try_wait.parity.shared.b64 %p6, [bar], {parity}; @!%p6 bra wait; }}"
    )
}

/// Two warps, where `%p0` is thread 0 and `bar` waits for one arrival.
fn block(body: String) -> Test {
    let set_up = "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [bar], 1; bar.sync 0;";
    kernel(format!("{set_up} {body}")).on(1, 64).words(128)
}

#[test]
fn a_proxy_fence_must_be_on_the_path_from_the_write_to_the_copy() {
    let write = "st.shared.u32 [%mine], %t;";
    let stored = |before: String| block(format!("{before} {STORE} {DRAIN}"));
    for right in [
        format!("{write} {FENCE} bar.sync 0;"),
        format!("{write} bar.sync 0; @%p0 {FENCE}"),
        format!("{write} bar.sync 0; @!%p0 {FENCE} bar.sync 0;"),
        format!("{write} membar.proxy.async; bar.sync 0;"),
    ] {
        stored(right.clone()).is_clean();
        stored(right).gives(|word| if word < 64 { word } else { 0 });
    }
    for wrong in [
        format!("{write} bar.sync 0;"),
        format!("{FENCE} {write} bar.sync 0;"),
        format!("{write} @%p0 {FENCE} bar.sync 0;"),
        format!("{write} elect.sync _|%p1, -1; @%p1 {FENCE} bar.sync 0;"),
        format!(
            "{write} movmatrix.sync.aligned.m8n8.trans.b16 %r2, %t;
                 setp.eq.u32 %p1, %lane, 0; @%p1 {FENCE} bar.sync 0;"
        ),
        format!("{write} bar.sync 0; @!%p0 {FENCE}"),
        format!("{write} fence.sc.sys; fence.proxy.alias; bar.sync 0;"),
    ] {
        let fault = stored(wrong).faults(MissingFence);
        assert_contains(&fault, "put `fence.proxy.async.shared::cta` after the write");
        assert_eq!(fault.earlier.unwrap().text, "st.shared.u32 [%mine], %t");
    }
    stored(format!("{write} {FENCE}")).faults(Race);
}

#[test]
fn a_proxy_fence_covers_only_its_state_space() {
    let shared = block(format!("st.shared.u32 [%mine], %t; {FENCE} bar.sync 0; {STORE} {DRAIN}"));
    let global = block(format!("st.u32 [%own], %t; {FENCE} bar.sync 0; {}", load(0)));
    let only = |test: &Test, space| test.replacing(FENCE, &format!("fence.proxy.async.{space};"));
    for space in ["shared::cta", "shared::cluster"] {
        only(&shared, space).is_clean();
        assert_contains(only(&global, space).faults(MissingFence), "`fence.proxy.async.global`");
    }
    only(&global, "global").is_clean();
    only(&shared, "global").faults(MissingFence);
}

#[test]
fn another_blocks_shared_memory_is_not_in_the_blocks_own_space() {
    let meet = "barrier.cluster.arrive; barrier.cluster.wait;";
    let test = kernel(format!(
        "setp.eq.u32 %p0, %i, 0; {meet} setp.eq.u32 %p1, %block, 1;
         mapa.shared::cluster.u32 %r0, %mine, 0; @%p1 st.shared::cluster.u32 [%r0], %t;
         /*before*/ {meet} /*after*/ {STORE} {DRAIN}"
    ))
    .on(2, 64)
    .cluster(2);
    let own = "fence.proxy.async.shared::cta;";
    assert_contains(test.replacing("/*before*/", own).faults(MissingFence), "shared::cluster");
    test.replacing("/*before*/", "fence.proxy.async.shared::cluster;").is_clean();
    test.replacing("/*after*/", own).is_clean();
}

#[test]
fn a_copy_over_data_needs_a_fence_after_writes_and_should_have_one_after_reads() {
    let again = |access: &str| block(format!("{} {access} bar.sync 0; {}", load(0), load(1)));
    let read = "ld.shared.u32 %r0, [%mine]; st.u32 [%own + 256], %r0;";
    let write = "st.shared.u32 [%mine], %t;";
    assert_contains(again(read).warns(MissingFence), "after the read");
    again(write).faults(MissingFence);
    again(&format!("{read} {write} {FENCE}")).is_clean();
    // A copy ends with a fence of its own, so other copies and plain accesses may follow it.
    block(format!("{} {STORE} {DRAIN} bar.sync 0; {read} {write} st.u32 [%own], 1;", load(0)))
        .is_clean();
}

#[test]
fn a_small_copy_is_in_the_generic_proxy_until_its_wait() {
    let copied = |then: String| {
        let copy = "cp.async.ca.shared.global [%mine], [%own + 256], 4;";
        block(format!("{copy} {then} bar.sync 0; {STORE} {DRAIN}"))
    };
    copied(format!("cp.async.wait_all; {FENCE}")).is_clean();
    copied(format!("{FENCE} cp.async.wait_all;")).warns(MissingFence);
}

#[test]
fn a_small_copy_follows_only_its_own_lane() {
    let test = block(
        "st.shared.u32 [%mine], %t; /**/ xor.b32 %r0, %mine, 4;
         cp.async.ca.shared.global [%r0], [%own], 4; cp.async.wait_all;"
            .into(),
    );
    test.faults(Race);
    test.replacing("/**/", "bar.warp.sync -1;").is_clean();
}

#[test]
fn a_wait_for_reads_frees_only_the_source() {
    let after = |waits: &str, access: &str| {
        let fill = format!("st.shared.u32 [%mine], %t; {FENCE} bar.sync 0;");
        block(format!("{fill} {STORE} {waits} bar.sync 0; {access}"))
    };
    let reads = "cp.async.bulk.wait_group.read 0;";
    let look = "ld.u32 %r0, [%own]; st.u32 [%own + 256], %r0;";
    after(reads, "st.shared.u32 [%mine], 99;").is_clean();
    after(reads, look).faults(Race);
    after(reads, "st.u32 [%own], 99;").faults(Race);
    after(&format!("{reads} {DRAIN}"), look).is_clean();
    after(&format!("{reads} @!%p0 {DRAIN}"), look).faults(Race);
    after(&format!("{reads} cp.async.bulk.wait_group 1;"), look).faults(Race);
    after(&format!("{reads} cp.async.bulk.commit_group; cp.async.bulk.wait_group 1;"), look)
        .is_clean();
    after("cp.async.bulk.wait_group.read 1;", &format!("st.shared.u32 [%mine], 99; {DRAIN}"))
        .faults(Race);
}

#[test]
fn two_copies_are_not_ordered_by_sharing_an_mbarrier() {
    let copy = |to, from| {
        format!(
            "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [s + {to}], [%out + {from}], 16, [bar];"
        )
    };
    let both = |to| {
        kernel(format!(
            "mbarrier.init.shared.b64 [bar], 1; st.u32 [%out], 1; {FENCE}
             mbarrier.arrive.expect_tx.shared.b64 _, [bar], 32; {} {}
             wait: mbarrier.try_wait.parity.shared.b64 %p6, [bar], 0; @!%p6 bra wait;",
            copy(0, 0),
            copy(to, 16)
        ))
        .words(8)
    };
    both(16).is_clean();
    both(0).faults(Race);
}

#[test]
fn a_copys_completion_does_not_release_its_threads_other_writes() {
    let write = "@%p0 st.shared.u32 [s + 512], 1;";
    let read = "ld.shared.u32 %r0, [s + 512]; st.u32 [%own + 256], %r0;";
    block(format!("{write} {} {read}", load(0))).is_clean();
    let test = block(format!("{} {read}", load(0)));
    test.replacing("@%p0 cp.async.bulk", &format!("{write} @%p0 cp.async.bulk")).faults(Race);
}

#[test]
fn the_fences_with_a_direction_order_a_response_across_a_relaxed_barrier() {
    let release = "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;";
    let acquire = "fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;";
    let test = block(format!(
        "st.shared.u32 [%mine], 9; {release} barrier.cluster.arrive.relaxed; barrier.cluster.wait;
         {acquire} @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;
         @%p0 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [s], [bar];
         wait: mbarrier.try_wait.parity.shared.b64 %p6, [bar], 0; @!%p6 bra wait;"
    ));
    test.is_clean();
    test.replacing(release, "").faults(Race);
    test.replacing(release, "fence.acq_rel.cluster;").is_clean();
    test.replacing(release, "fence.acq_rel.cluster;").replacing(acquire, "").faults(MissingFence);
}
