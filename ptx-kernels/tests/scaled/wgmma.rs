//! The variant for sm_90a.

use ptx_kernels::gemm::Wgmma;
use ptx_kernels::scaled::{Format, wgmma};
use tir::{Target, bf16, f16};

use crate::Case;
use crate::support::{assert_assembles_cleanly, is_sweep, runs, strict};

const TARGET: Target = Target::Sm90a;

#[test]
fn every_shape_is_right_with_tails() {
    // One cluster takes every tile, so its ring goes round. The last block of K is short.
    let k = if is_sweep() { 1168 } else { 272 };
    let sizes = [[250, 392], [100, 392], [250, 328], [100, 328], [300, 56]];
    assert_eq!(sizes.len(), wgmma::candidates().len());
    for ([m, n], shape) in sizes.into_iter().zip(wgmma::candidates()) {
        let case = Case::new(Format::Fp8, [m, n, k]);
        assert_eq!(wgmma::choose(case.problem, shape.cluster), shape);
        let runs = runs(TARGET).into_iter().map(|it| it.with_multiprocessors(shape.cluster));
        let runs = Vec::from_iter(runs);
        runs.iter().for_each(|kernels| case.assert_gives(kernels, bf16::NAN, 0.005));
        let calls = runs[0].prepare(|it| case.call(it, bf16::NAN).map(drop));
        assert_assembles_cleanly(&calls.unwrap());
    }
}

#[test]
fn every_type_of_result_is_right() {
    let case = Case::new(Format::Fp8, [3, 136, 144]);
    case.assert_gives(&strict(TARGET, 3), f16::NAN, 6e-4);
    case.assert_gives(&strict(TARGET, 4), f32::NAN, 1e-5);
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let refusal = |shape| wgmma::module::<bf16>(shape).unwrap_err().to_string();
    assert!(refusal(Wgmma::new([128, 192])).contains("not 192"));
    assert!(refusal(Wgmma::new([256, 256])).contains("more than 128 sums"));
}
