//! The variant for sm_90a.

use ptx_kernels::gemm::Wgmma;
use ptx_kernels::scaled::{Format, ScaledGemm, Variant};
use tir::{Target, Version, bf16, f16};

use crate::support::{is_sweep, strict};
use crate::{Case, check};

const TARGET: Target = Target::Sm90a;

#[test]
fn every_shape_is_right_with_tails() {
    // One cluster takes every tile, so its ring goes round. The last block of K is short.
    let k = if is_sweep() { 1168 } else { 272 };
    let sizes = [[250, 392], [100, 392], [250, 328], [100, 328], [300, 56]];
    let variants = Variant::candidates(TARGET, Format::Fp8);
    assert_eq!(sizes.len(), variants.len());
    for ([m, n], variant) in sizes.into_iter().zip(variants) {
        let Variant::Wgmma(Wgmma { cluster, .. }) = variant else { panic!("{variant:?}") };
        let case = Case::new(Format::Fp8, [m, n, k]);
        assert_eq!(Variant::choose(TARGET, case.problem, cluster).unwrap(), variant);
        check(TARGET, cluster, &case.on(variant));
    }
}

#[test]
fn shapes_that_are_never_chosen_are_right() {
    for shape in [Wgmma::new([256, 64]), Wgmma::new([128, 64]).ping_pong()] {
        let case = Case::new(Format::Fp8, [200, 136, 144]).on(Variant::Wgmma(shape));
        case.assert_gives(&strict(TARGET, 1).with_multiprocessors(1), bf16::NAN, 0.005);
    }
}

#[test]
fn a_variant_with_no_cluster_runs_on_cuda_12_0() {
    let version = |problem| {
        let case = Case { problem, ..Case::new(Format::Fp8, [256, 256, 16]) };
        let kernels = strict(TARGET, 0).with_multiprocessors(2);
        let calls = kernels.prepare(|it| case.call(it, bf16::NAN).map(drop)).unwrap();
        calls.modules().map(tir::Compiled::version).max().unwrap()
    };
    let problem = ScaledGemm::new(Format::Fp8, 256, 256, 16);
    let wide = Wgmma::new([128, 256]);
    assert_eq!(version(problem.variant(Variant::Wgmma(wide.paired()))), Version::new(8, 6));
    assert_eq!(version(problem.variant(Variant::Wgmma(wide))), Version::new(8, 0));
}

#[test]
fn every_type_of_result_is_right() {
    let case = Case::new(Format::Fp8, [3, 136, 144]);
    case.assert_gives(&strict(TARGET, 3), f16::NAN, 6e-4);
    case.assert_gives(&strict(TARGET, 4), f32::NAN, 1e-5);
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let refusal = |shape, format| {
        Variant::Wgmma(shape).module::<bf16>(TARGET, format).unwrap_err().to_string()
    };
    assert!(refusal(Wgmma::new([128, 192]), Format::Fp8).contains("not 192"));
    assert!(refusal(Wgmma::new([256, 256]), Format::Fp8).contains("more than 128 sums"));
    assert!(refusal(Wgmma::new([128, 128]), Format::Mxfp8).contains("`wgmma` has no MXFP8"));
}
