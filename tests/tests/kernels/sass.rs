//! The machine code that each back end leads to.

pub use tests::assert_clean;
use tests::has_complaint;
use tests::sass::Sass;

use crate::examples::{self, gamma};

#[test]
fn a_serialised_wgmma_is_noticed() {
    use tir::prelude::*;
    let compiled = crate::block::<u64>(Target::Sm90a, 128, |k, data| {
        let sums = [0.0_f32; 4].map(|zero| k.var(zero));
        let matrix = data.load();
        ptx!(k, {
            wgmma.fence.sync.aligned;
            wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 sums, matrix, matrix, true, 1, 1, 0, 0;
        });
        k.printf("a call while it is in flight", ());
        ptx!(k, {
            wgmma.commit_group.sync.aligned;
            wgmma.wait_group.sync.aligned 0;
            st.global.v4.f32 [data], sums;
        });
    });
    for binary in tests::assemble(&compiled) {
        assert!(has_complaint(&binary.log), "{}", binary.log);
    }
}

#[test]
fn gamma_is_what_one_would_write_by_hand() {
    let target = gamma::EXAMPLE.target;
    let [direct, _] = Sass::of_both(&gamma::module().unwrap().compile(target).unwrap());
    assert!(direct.instructions.iter().any(|instruction| instruction.contains("MUFU.EX2")));
    pretty_assertions::assert_eq!(direct, Sass::of_handwritten_gamma(target));
}

#[test]
fn every_example_is_clean_and_the_direct_back_end_keeps_up_with_nvrtc() {
    for example in examples::all() {
        let binaries = tests::assemble(&(example.compile)(example.target, &[]).unwrap());
        binaries.iter().for_each(assert_clean);
        let [direct, nvrtc] = binaries.each_ref().map(Sass::of);
        let [ours, theirs] = [&direct, &nvrtc].map(|it| (it.instructions.len(), it.registers));
        assert!(direct.keeps_up_with(&nvrtc), "{}: {ours:?} against {theirs:?}", example.name);
    }
}
