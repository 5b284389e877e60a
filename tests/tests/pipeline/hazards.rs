//! Faults of inline asm that others have shipped.

use tir::B128;
use tir::prelude::*;

use crate::{compile, run};

#[test]
fn a_128_bit_compare_and_swap_stores_the_right_halves() {
    let compiled = compile(Target::Sm90, 1, |k, data| {
        let wide = data.cast::<B128>();
        let old = k.reg::<B128>();
        let expected = (wide + 1).load();
        let new = (wide + 2).load();
        ptx!(k, atom.global.cas.b128 old, [wide], expected, new);
        (wide + 2).store(old);
    });
    assert_eq!(run(&compiled, 1, &[1, 2, 1, 2, 3, 4]).0, [3, 4, 1, 2, 1, 2]);
}

#[test]
fn a_carry_chain_stays_whole_though_its_low_words_are_unused() {
    let compiled = compile(Target::Sm80, 1, |k, data| {
        let [a, b] = [0, 1].map(|at| (data + at).load());
        let [low, high] = k.regs::<u64, 2>();
        for at in 0..2 {
            ptx!(k, { add.cc.u64 low, a, b; addc.u64 high, at, 10 });
            (data + at).store(high);
        }
    });
    assert_eq!(run(&compiled, 1, &[u64::MAX, 1]).0, [11, 12]);
}

#[test]
fn a_kept_output_may_equal_an_input_and_a_block_may_appear_twice() {
    let compiled = compile(Target::Sm80, 1, |k, data| {
        let p = data.load().ne(0);
        let q = k.var(p);
        for at in 0..2 {
            ptx!(k, #[preserve_dst] @p xor.pred q, q, p);
            (data + at).store(q.cast::<u64>());
        }
    });
    assert_eq!(run(&compiled, 1, &[5, 5]).0, [0, 1]);
}

#[test]
fn collectives_and_waits_are_neither_merged_nor_dropped() {
    let compiled = compile(Target::Sm90, 32, |k, _| {
        let x = k.reg::<u32>();
        let done = k.reg::<bool>();
        let barrier = k.shared::<u64>("barrier", 1);
        for _ in 0..2 {
            ptx!(k, { shfl.sync.idx.b32 x, 1, 0, 31, -1; mbarrier.try_wait.parity.shared.b64 done, [barrier], 0 });
        }
    });
    let [_, nvrtc] = tests::assemble(&compiled);
    assert_eq!(
        ["shfl.sync", "mbarrier.try_wait"].map(|opcode| nvrtc.ptx.matches(opcode).count()),
        [2, 2]
    );
    assert_eq!(
        compiled.cuda().matches("\"memory\"").count(),
        1,
        "the wait clobbers memory, and the shuffle does not"
    );
}

#[test]
fn arithmetic_on_an_accumulator_stays_below_the_wait() {
    let compiled = compile(Target::Sm90a, 128, |k, data| {
        let descriptor = data.load();
        let d = k.regs::<f32, 4>();
        let product = k.reg::<f32>();
        ptx!(k, {
            wgmma.fence.sync.aligned;
            wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 d, descriptor, descriptor, 0, 1, 1;
            wgmma.commit_group.sync.aligned;
            wgmma.wait_group.sync.aligned 0;
            mul.rz.f32 product, d[0], d[3];
            st.global.f32 [data], product;
        });
    });
    for binary in tests::assemble(&compiled) {
        assert!(
            binary.ptx.find("wgmma.wait_group").unwrap() < binary.ptx.find("mul.rz.f32").unwrap()
        );
        assert!(
            !binary.log.contains("injected") && !binary.log.contains("serialized"),
            "{}",
            binary.log
        );
    }
    assert!(compiled.cuda().contains("wait_group_sync_aligned<0>(); asm volatile(\"\" : \"+f\""));
}
