//! The variants for sm_89 and sm_120a.

use ptx_kernels::scaled::{Format, Mma};
use tir::{Target, bf16, f16};

use crate::support::{is_sweep, strict};
use crate::{Case, assert_clean, check};

fn check_format(target: Target, format: Format) {
    // The ring goes round, and the last stage ends within a block of scales or an atom.
    let k = 128 * Mma::new(format).stages + 16 * 8 / format.element_bits();
    check(target, format, [131, 136, k]);
    assert_clean(target, format, [131, 136, k]);
    if is_sweep() {
        check(target, format, [1, 8, 32]);
        check(target, format, [256, 384, 256]);
        check(target, format, [1100, 136, 96]);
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
fn what_cannot_work_is_refused() {
    for target in [Target::Sm89, Target::Sm120] {
        let error = Case::new(Format::Mxfp4, [8, 8, 32]).call(&strict(target, 0), 0.0_f32);
        assert!(error.unwrap_err().to_string().contains("sm_120a"));
    }
    let error = Mma { stages: 1, ..Mma::new(Format::Fp8) }.module::<bf16>().unwrap_err();
    assert!(error.to_string().contains("from 2 to 16 stages"), "{error}");
}
