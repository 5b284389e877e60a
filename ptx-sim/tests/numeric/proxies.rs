//! The proxies of matrix operands and of tensor maps.

use ptx_sim::{FaultKind, TensorDataType, TensorMap};

use crate::harness::*;

const FENCE: &str = "fence.proxy.async.shared::cta;";
const RELEASE: &str = "fence.proxy.tensormap::generic.release.gpu;";

fn strict(target: &'static str, threads: usize) -> Kernel {
    let mut kernel = Kernel::new(target, threads);
    kernel.options.strict = true;
    kernel
}

/// Thread 5 changes a word of an operand, and the descriptor of all operands is in `%d0`.
fn after_a_write(between: &str, descriptor: u64, operation: &str) -> String {
    format!(
        "shr.u32 %r1, %s, 4; cvt.u64.u32 %d0, %r1; or.b64 %d0, %d0, {};
         setp.eq.u32 %p, %t, 5; @%p st.shared.u32 [%s + 16], 1; {between} {operation}",
        descriptor | 8 << 16 | 16 << 32
    )
}

#[track_caller]
fn assert_needs_fence(kernel: &Kernel, body: impl Fn(&str) -> String) {
    kernel.run(&body(&format!("{FENCE} bar.sync 0;")));
    kernel.run(&body(&format!("bar.sync 0; {FENCE}")));
    for wrong in ["bar.sync 0;".into(), format!("@!%p {FENCE} bar.sync 0;")] {
        kernel.assert_faults(
            &body(&wrong),
            FaultKind::MissingFence,
            "`fence.proxy.async.shared::cta`",
        );
    }
}

#[test]
fn wgmma_reads_its_operands_through_the_async_proxy() {
    let mut kernel = Kernel { shared: vec![0; 2048], ..strict("sm_90a", 128) };
    let multiply = format!(
        "wgmma.fence.sync.aligned;
         wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {}, %d0, %d0, 0;
         wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
        kernel.output(4)
    );
    assert_needs_fence(&kernel, |between| after_a_write(between, 0, &multiply));
}

#[test]
fn tcgen05_reads_shared_memory_through_the_async_proxy() {
    let kernel = Kernel { shared: vec![0; 4096], ..strict("sm_100a", 32) };
    for operation in [
        "tcgen05.cp.cta_group::1.128x256b [%r2], %d0;".to_owned(),
        format!(
            "tcgen05.mma.cta_group::1.kind::i8 [%r2], %d0, %d0, {}, 0;",
            2 << 4 | 2 << 17 | 8 << 24
        ),
    ] {
        let issue = format!(
            "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32; bar.sync 0;
             ld.shared.u32 %r2, [slot]; @%first {operation}
             @%first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%bar];
             {WAIT} tcgen05.fence::after_thread_sync;
             tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r2, 32;"
        );
        assert_needs_fence(&kernel, |between| after_a_write(between, 1 << 46, &issue));
    }
}

/// Each block's first thread copies a box of four words.
fn with_map(blocks: usize) -> Kernel {
    let map = TensorMap::tiled(TensorDataType::Uint32, &[16], &[4]);
    let shared = vec![0; 128 * blocks];
    Kernel { global: vec![1; 64], shared, map: Some(map), blocks, ..strict("sm_90a", 32) }
}

const EDIT: &str = "setp.eq.u32 %p, %t, 3; setp.eq.and.u32 %p, %rank, 0, %p;
    @%p tensormap.replace.tile.global_dim.global.b1024.b32 [%map], 0, 12;";
const LOAD: &str = "@%first mbarrier.arrive.expect_tx.shared.b64 _, [%bar], 16; @%first
    cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes [%s], [%map, {0}], [%bar];";

#[test]
fn an_edited_map_needs_a_release_and_then_an_acquire_in_each_block() {
    let kernel = with_map(2);
    let body = |between: &str| format!("{EDIT} {between} {LOAD} {WAIT}");
    kernel.run(&body(&format!("{RELEASE} {SYNC} {ACQUIRE_MAP}")));
    kernel.run(&body(&format!("{RELEASE} {SYNC} @!%first {ACQUIRE_MAP} bar.sync 0;")));
    for wrong in [
        format!("{RELEASE} {SYNC}"),
        format!("{SYNC} {ACQUIRE_MAP}"),
        format!("fence.proxy.async; {SYNC} {ACQUIRE_MAP}"),
        format!("{SYNC} {ACQUIRE_MAP} {RELEASE}"),
        format!("@!%p {RELEASE} {SYNC} {ACQUIRE_MAP}"),
        format!("{RELEASE} {ACQUIRE_MAP} {SYNC}"),
        format!("{} {SYNC} {ACQUIRE_MAP}", RELEASE.replace("gpu", "cta")),
        format!("{RELEASE} {SYNC} {}", ACQUIRE_MAP.replace("sys", "cta")),
        format!("{RELEASE} {SYNC} {}", ACQUIRE_MAP.replace("%map", "%g")),
    ] {
        kernel.assert_faults(&body(&wrong), FaultKind::MissingFence, "tensormap::generic.release");
    }
}

#[test]
fn the_two_fences_of_a_map_need_only_a_relaxed_flag_between_them() {
    let kernel = with_map(2);
    // The flag is past the box that is copied.
    let flag = "@%p st.relaxed.gpu.u32 [%g + 60], 7; { .reg .pred unset;
        poll: ld.relaxed.gpu.u32 %r1, [%g + 60]; setp.ne.u32 unset, %r1, 7; @unset bra poll; }";
    let body = |between: &str| format!("{EDIT} {between} {LOAD} {WAIT}");
    kernel.run(&body(&format!("{RELEASE} {flag} {ACQUIRE_MAP}")));
    for wrong in
        [format!("{RELEASE} {ACQUIRE_MAP} {flag}"), format!("{flag} {RELEASE} {ACQUIRE_MAP}")]
    {
        kernel.assert_faults(&body(&wrong), FaultKind::Race, "tensor map");
    }
}

#[test]
fn a_map_that_is_copied_with_its_fence_needs_only_the_acquire() {
    let kernel = with_map(1);
    let copy = "mad.wide.u32 %d1, %t, 4, %map; ld.global.u32 %r1, [%d1]; mad.lo.u32 %r2, %t, 4, %s;
        st.shared.u32 [%r2], %r1; bar.warp.sync -1;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
            [%map], [%s], 128;
        fence.proxy.async; bar.warp.sync -1;";
    kernel.run(&format!("{copy} {ACQUIRE_MAP} {LOAD} {WAIT}"));
    kernel.assert_faults(&format!("{copy} {LOAD} {WAIT}"), FaultKind::MissingFence, "tensor map");
}

#[test]
fn a_map_stays_as_it_is_until_its_copy_has_read_it() {
    let kernel = with_map(1);
    kernel.run(&format!("{LOAD} {WAIT} {EDIT}"));
    kernel.assert_faults(
        &format!("{LOAD} bar.sync 0; {EDIT} {WAIT}"),
        FaultKind::Race,
        "tensor map",
    );
    let store = "@%first cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {0}], [%s];
        cp.async.bulk.commit_group;";
    let wait = "cp.async.bulk.wait_group.read 0;";
    kernel.run(&format!("{store} {wait} bar.sync 0; {EDIT}"));
    kernel.assert_faults(
        &format!("{store} bar.sync 0; {EDIT} {wait}"),
        FaultKind::Race,
        "tensor map",
    );
}

#[test]
fn a_map_in_global_memory_should_be_acquired_even_if_the_host_wrote_it() {
    let map = with_map(1).map.unwrap().encode(1 << 40).unwrap();
    // The harness acquires only `%map`, so this one is in the buffer.
    let kernel = Kernel { global: map.to_vec(), ..strict("sm_90a", 32) };
    let prefetch = "@%first cp.async.bulk.prefetch.tensor.1d.L2.global [%g, {0}];";
    kernel.assert_warns(prefetch, FaultKind::MissingFence, "may be stale");
    kernel.run(&format!("{} {prefetch}", ACQUIRE_MAP.replace("%map", "%g")));
}
