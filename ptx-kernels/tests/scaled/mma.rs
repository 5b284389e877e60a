//! The variants for sm_89 and sm_120a.

use ptx_kernels::scaled::{Format, Mma, ScaledGemm, Variant};
use tir::{Target, bf16, f16};

use crate::support::{is_sweep, strict};
use crate::{Case, check};

fn check_format(target: Target, format: Format) {
    // The ring goes round, and the last stage ends within a block of scales or an atom.
    let k = 128 * Mma::new(format).stages + 16 * 8 / format.element_bits();
    check(target, 4, &Case::new(format, [131, 136, k]));
    if is_sweep() {
        for size in [[1, 8, 32], [256, 384, 256], [1100, 136, 96]] {
            check(target, 4, &Case::new(format, size));
        }
    }
}

#[test]
fn fp8_on_sm_89() {
    check_format(Target::Sm89, Format::Fp8);
}

#[test]
fn fp8_on_sm_120a() {
    check_format(Target::Sm120a, Format::Fp8);
}

#[test]
fn mxfp8() {
    check_format(Target::Sm120a, Format::Mxfp8);
}

#[test]
fn mxfp4() {
    check_format(Target::Sm120a, Format::Mxfp4);
}

#[test]
fn nvfp4() {
    check_format(Target::Sm120a, Format::Nvfp4);
}

#[test]
fn the_rest_of_the_family_gives_the_other_types_of_result() {
    Case::new(Format::Fp8, [3, 8, 16]).assert_gives(&strict(Target::Sm120, 0), f32::NAN, 0.001);
    Case::new(Format::Nvfp4, [3, 8, 32]).assert_gives(&strict(Target::Sm121f, 0), f16::NAN, 0.002);
}

#[test]
fn an_array_of_scales_may_have_any_length_to_spare() {
    let kernels = strict(Target::Sm120a, 0);
    // Every element is 1, and every scale 2.
    let elements = kernels.device().upload(&[0x22_u8; 8 * 16]).unwrap();
    let scales = kernels.device().upload(&[128_u8; 513]).unwrap();
    let d = kernels.device().zeros::<f32>(64).unwrap();
    let problem = ScaledGemm::new(Format::Mxfp4, 8, 8, 32);
    kernels.scaled_gemm(problem, &elements, &scales, &elements, &scales, &d).unwrap();
    assert_eq!(d.read().unwrap(), [128.0; 64]);
}

#[test]
fn what_cannot_work_is_refused() {
    for target in [Target::Sm89, Target::Sm120] {
        let error = Case::new(Format::Mxfp4, [8, 8, 32]).call(&strict(target, 0), 0.0_f32);
        assert!(error.unwrap_err().to_string().contains("sm_120a"));
    }
    let error = Variant::Mma(Mma::new(Format::Fp8).with_stages(1))
        .module::<bf16>(Target::Sm89, Format::Fp8)
        .unwrap_err();
    assert!(error.to_string().contains("from 2 to 16 stages"), "{error}");
}
