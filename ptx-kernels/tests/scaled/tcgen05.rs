//! The variants for sm_100a.

use ptx_kernels::gemm::Tcgen05;
use ptx_kernels::scaled::{Format, ScaledGemm, tcgen05};
use tir::library::CtaGroup;
use tir::{Target, bf16, f16};

use crate::support::{is_sweep, strict};
use crate::{Case, assert_clean, check};

const TARGET: Target = Target::Sm100a;
const FORMATS: [Format; 4] = [Format::Fp8, Format::Mxfp8, Format::Mxfp4, Format::Nvfp4];

/// The size with `turns` stages of K, of which the last is short.
fn size(format: Format, [m, n, turns]: [u32; 3]) -> [u32; 3] {
    [m, n, (turns * 128 - 80) * 8 / format.element_bits()]
}

/// Checks the size, after making sure that it gets the shape which the test is about.
#[track_caller]
fn check_shape(format: Format, extent: [u32; 3], shape: (CtaGroup, u32)) {
    let [m, n, k] = size(format, extent);
    let Tcgen05 { group, tile_n, .. } = tcgen05::choose(ScaledGemm::new(format, m, n, k), 4);
    assert_eq!((group, tile_n), shape);
    check(TARGET, format, [m, n, k]);
    assert_clean(TARGET, format, [m, n, k]);
}

fn check_format(format: Format) {
    // Two tiles, each with tails; at seed 0 one cluster takes both, and every ring wraps.
    check_shape(format, [136, 392, 4], (CtaGroup::Two, 256));
    if is_sweep() {
        check_shape(format, [1, 8, 1], (CtaGroup::One, 128));
        check_shape(format, [100, 904, 1], (CtaGroup::One, 256));
        check_shape(format, [130, 8, 9], (CtaGroup::Two, 128));
    }
}

#[test]
fn fp8() {
    check_format(Format::Fp8);
}

#[test]
fn mxfp8() {
    check_format(Format::Mxfp8);
}

#[test]
fn mxfp4() {
    check_format(Format::Mxfp4);
}

#[test]
fn nvfp4() {
    check_format(Format::Nvfp4);
}

#[test]
fn the_other_shapes_give_the_other_types_of_result() {
    for format in FORMATS {
        let kernels = strict(TARGET, 0).with_multiprocessors(148);
        Case::new(format, size(format, [3, 264, 2])).assert_gives(&kernels, f32::NAN, 0.001);
        Case::new(format, size(format, [130, 8, 1])).assert_gives(&kernels, f16::NAN, 0.002);
        // With one multiprocessor, one block takes a wide tile.
        let kernels = kernels.with_multiprocessors(1);
        Case::new(format, size(format, [3, 136, 1])).assert_gives(&kernels, f32::NAN, 0.001);
    }
}

#[test]
fn the_other_targets_with_tcgen05_have_every_format() {
    use Target::*;
    let targets = [Sm100f, Sm103a, Sm107a, Sm110a, Sm103f, Sm107f, Sm110f];
    for (at, &target) in targets.iter().enumerate() {
        for (place, format) in FORMATS.into_iter().enumerate() {
            let size = size(format, [129, 8, 1]);
            if is_sweep() || place == at {
                Case::new(format, size).assert_gives(&strict(target, 1), bf16::NAN, 0.005);
            }
            if is_sweep() {
                assert_clean(target, format, size);
            }
        }
    }
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let refusal = |tile_n, stages| {
        let shape = Tcgen05 { group: CtaGroup::Two, tile_n, stages };
        tcgen05::module::<bf16>(TARGET, Format::Nvfp4, shape).unwrap_err().to_string()
    };
    assert!(refusal(192, 2).contains("128 or 256 columns, not 192"));
    assert!(refusal(256, 6).contains("tensor memory has 512 columns, not 544"));
}
