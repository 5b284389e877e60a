//! What all variants share: batches, groups, shares of K, epilogues and refusals.

use ptx_kernels::gemm::{Epilogue, Gemm};
use tir::prelude::*;

use crate::case::{Case, check, check_on, prepare};
use crate::support::{runs, strict};

/// It leaves rows out at both ends, and has an empty group and one that is higher than a tile.
const OFFSETS: &[u32] = &[18, 19, 19, 55, 64, 67];

#[test]
fn batches_are_right_whole_and_in_shares() {
    let case = Case { batches: 3, has_epilogue: true, ..Case::new(18, 40, 264) };
    check::<bf16, bf16>(Target::Sm80, case);
    check::<bf16, bf16>(Target::Sm80, Case { splits: Some(3), ..case });
}

#[test]
fn groups_are_right_whole_and_in_shares() {
    let case = Case { offsets: OFFSETS, has_epilogue: true, ..Case::new(70, 24, 72) };
    check::<bf16, bf16>(Target::Sm89, case);
    // More shares are asked for than K has steps.
    check::<bf16, bf16>(Target::Sm89, Case { splits: Some(9), size: [70, 23, 72], ..case });
}

#[test]
fn wrong_offsets_touch_no_other_memory() {
    let kernels = strict(Target::Sm80, 0);
    let device = kernels.device();
    let a = device.upload(&[bf16::from_f32(1.0); 5 * 8]).unwrap();
    let b = device.upload(&[bf16::from_f32(1.0); 3 * 8 * 8]).unwrap();
    let d = device.zeros::<f32>(5 * 8).unwrap();
    let offsets = device.upload(&[3, u32::MAX, 9, 0]).unwrap();
    kernels.gemm(Gemm::new(5, 8, 8).groups(&offsets), &a, &b, &d).unwrap();
    assert_eq!(d.read().unwrap(), [&[0.0; 3 * 8][..], &[8.0; 2 * 8]].concat());
}

#[test]
fn a_deep_product_with_few_tiles_is_split_unasked() {
    let kernels = [strict(Target::Sm80, 0)];
    let launches = |case| prepare::<bf16, bf16>(&kernels[0], case).unwrap().modules().count();
    let deep = Case::new(3, 8, 1032);
    assert_eq!(launches(deep), 2);
    assert_eq!(launches(Case { splits: Some(1), ..deep }), 1);
    assert_eq!(launches(Case { batches: 4, ..deep }), 1);
    check_on::<bf16, bf16>(&kernels, deep);
}

#[test]
fn any_size_may_be_0() {
    let kernels = [strict(Target::Sm90a, 0)];
    check_on::<bf16, bf16>(&kernels, Case { has_epilogue: true, ..Case::new(3, 8, 0) });
    let empty = [Case::new(0, 8, 8), Case::new(8, 0, 8), Case { batches: 0, ..Case::new(8, 8, 8) }];
    for case in empty {
        assert_eq!(prepare::<bf16, bf16>(&kernels[0], case).unwrap().modules().count(), 0);
    }
}

#[test]
fn kernels_are_told_apart_by_what_their_epilogues_write() {
    let kernels = strict(Target::Sm80, 0);
    let a = kernels.device().upload(&[bf16::from_f32(1.0); 8]).unwrap();
    let d = kernels.device().zeros::<f32>(1).unwrap();
    let run = |factor: f32| {
        let scale = Epilogue::new(move |_| move |_, sum, _| sum * factor).unwrap();
        let calls = kernels.prepare(|it| it.gemm(Gemm::new(1, 1, 8).epilogue(&scale), &a, &a, &d));
        let calls = calls.unwrap();
        calls.launch().unwrap();
        (d.read().unwrap()[0], std::ptr::from_ref(calls.modules().next().unwrap()))
    };
    let [first, other, again] = [2.0, 3.0, 2.0].map(run);
    assert_eq!([first.0, other.0], [16.0, 24.0]);
    assert_eq!(again, first);
}

#[test]
fn an_epilogue_s_parameters_may_have_the_names_of_the_kernel_s_own() {
    let add = Epilogue::new(|k| {
        let [b, d, count] = ["b", "d", "count"].map(|name| k.param::<Reg<f32>>(name));
        move |_, sum, _| sum + b + d + count
    });
    let add = add.unwrap();
    for (splits, kernels) in [1, 2, 2].into_iter().zip(runs(Target::Sm90a).iter().rev()) {
        let a = kernels.device().upload(&[bf16::from_f32(1.0); 8 * 72]).unwrap();
        let d = kernels.device().zeros::<f32>(8).unwrap();
        let problem = Gemm::new(1, 8, 72).split_k(splits).epilogue(&add);
        let problem = problem.operand(1.0_f32).operand(2.0_f32).operand(4.0_f32);
        kernels.gemm(problem, &a, &a, &d).unwrap();
        assert_eq!(d.read().unwrap(), [79.0; 8]);
    }
}

#[test]
fn a_mistake_in_an_epilogue_is_reported_at_its_line() {
    let error = Epilogue::new(|_| |_, sum, _| sum.bitcast::<f64>().cast()).unwrap_err().to_string();
    assert!(error.contains(&format!("front.rs:{}", line!() - 1)), "{error}");
}

#[test]
fn a_bad_problem_is_refused_with_the_reason() {
    let kernels = strict(Target::Sm80, 0);
    let array = kernels.device().zeros::<bf16>(64).unwrap();
    let offsets = kernels.device().upload(&[0, 1, 2]).unwrap();
    let d = kernels.device().zeros::<bf16>(64).unwrap();
    let none = offsets.slice(..0).unwrap();
    let biased = Epilogue::new(|k| {
        let bias = k.param::<Reg<f32>>("bias");
        move |_, sum, _| sum + bias
    });
    let cases = [
        (Gemm::new(9, 1, 8), "`a` has 64 elements, but this shape needs 72"),
        (Gemm::new(2, 8, 8).groups(&offsets), "`b` has 64 elements, but this shape needs 128"),
        (Gemm::new(8, 8, 1).batches(2), "`d` has 64 elements, but this shape needs 128"),
        (Gemm::new(1, 1 << 30, 1), "N is 1073741824, but must be below 2^30"),
        (Gemm::new(8, 8, 8).split_k(0), "0 shares"),
        (Gemm::new(2, 2, 2).batches(2).groups(&offsets), "either batches or groups"),
        (Gemm::new(2, 2, 2).groups(&none), "one more element than groups"),
        (Gemm::new(8, 8, 8).epilogue(&biased.unwrap()), "result, bias)` takes 10 arguments"),
    ];
    for (problem, words) in cases {
        let error = kernels.gemm(problem, &array, &array, &d).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let in_place = kernels.gemm(Gemm::new(8, 8, 8), &array, &d, &d);
    assert_eq!(in_place.unwrap_err().to_string(), "`d` overlaps `b`");
    let old = strict(Target::Sm75, 0).gemm(Gemm::new(8, 8, 8), &array, &array, &array);
    assert!(old.unwrap_err().to_string().contains("sm_80 or later"));
}
