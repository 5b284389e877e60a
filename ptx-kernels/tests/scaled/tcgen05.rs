//! The variants for sm_100a.

use ptx_kernels::gemm::Tcgen05;
use ptx_kernels::scaled::{Format, ScaledGemm, Variant};
use tir::library::CtaGroup;
use tir::{Target, bf16, f16};

use crate::support::{is_sweep, strict};
use crate::{Case, check};

const TARGET: Target = Target::Sm100a;
const FORMATS: [Format; 4] = [Format::Fp8, Format::Mxfp8, Format::Mxfp4, Format::Nvfp4];

/// The size with `turns` stages of K, of which the last is short.
fn size(format: Format, [m, n, turns]: [u32; 3]) -> [u32; 3] {
    [m, n, (turns * 128 - 80) * 8 / format.element_bits()]
}

/// The test command takes the widest pair, and for each format another of the four shapes.
fn check_format(format: Format) {
    let own = FORMATS.iter().position(|&other| other == format);
    for (at, variant) in Variant::candidates(TARGET, format).into_iter().enumerate() {
        let Variant::Tcgen05(shape) = variant else { panic!("{variant:?}") };
        let [height, width, _] = shape.tile();
        // Two tiles, each with tails; at seed 0 one cluster takes both, and every ring wraps.
        let extent = [height - 120, width + width / 2 + 8, shape.stages / 2 + 1];
        if at == 0 || Some(at) == own || is_sweep() {
            check(TARGET, 4, &Case::new(format, size(format, extent)).on(variant));
        }
    }
}

#[test]
fn the_shape_follows_the_size() {
    let choose = |m, n| {
        let variant = Variant::choose(TARGET, ScaledGemm::new(Format::Nvfp4, m, n, 8192), 148);
        let Ok(Variant::Tcgen05(shape)) = variant else { panic!("{variant:?}") };
        (shape.group, shape.tile_n)
    };
    assert_eq!(choose(8192, 8192), (CtaGroup::Two, 256));
    assert_eq!(choose(1024, 2048), (CtaGroup::Two, 128));
    assert_eq!(choose(16, 32768), (CtaGroup::One, 256));
    assert_eq!(choose(16, 8192), (CtaGroup::One, 128));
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
                Case::new(format, size).assert_clean(target, bf16::NAN);
            }
        }
    }
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let refusal = |tile_n, stages| {
        let shape = Tcgen05::new(CtaGroup::Two, tile_n).with_stages(stages);
        let case = Case::new(Format::Nvfp4, [8, 8, 32]).on(Variant::Tcgen05(shape));
        case.call(&strict(TARGET, 0), 0.0_f32).unwrap_err().to_string()
    };
    assert!(refusal(0, 2).contains("128 or 256 columns, not 0"));
    assert!(refusal(192, 2).contains("128 or 256 columns, not 192"));
    assert!(refusal(256, 6).contains("tensor memory has 512 columns, not 544"));
}
