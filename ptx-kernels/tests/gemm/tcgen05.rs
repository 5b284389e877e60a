//! The variant for sm_100a.

use ptx_kernels::gemm::{Size, Tcgen05, Variant};
use tir::library::CtaGroup::{self, One, Two};
use tir::prelude::*;

use crate::case::{Case, check, check_on, prepare};
use crate::support::{is_sweep, strict};

const TARGET: Target = Target::Sm100a;

/// With two stages, a short K already wraps the ring.
fn shaped(group: CtaGroup, tile_n: u32, case: Case) -> Case {
    Case { variant: Some(Variant::Tcgen05(Tcgen05::new(group, tile_n).with_stages(2))), ..case }
}

#[test]
fn a_large_product_gets_pairs_and_a_small_one_fills_the_device() {
    let choose = |m, n| Variant::choose(TARGET, Size::new(m, n, 8192), 148);
    let shape =
        |group, tile_n, stages| Variant::Tcgen05(Tcgen05::new(group, tile_n).with_stages(stages));
    assert_eq!(choose(8192, 8192), shape(Two, 256, 6));
    assert_eq!(choose(1024, 2048), shape(Two, 128, 8));
    assert_eq!(choose(16, 8192), shape(One, 64, 8));

    let calls = prepare::<bf16, bf16>(&strict(TARGET, 0), Case::new(129, 8, 8)).unwrap();
    let ptx = calls.modules().next().unwrap().ptx();
    assert_eq!(ptx.matches("tcgen05.mma.cta_group::2.kind::f16").count(), 4);
}

#[test]
fn a_pair_is_right_with_tails() {
    check::<bf16, bf16>(TARGET, Case::new(136, 392, 72));
    // In the second row of tiles, a pair's other block has no rows at all.
    check::<f16, f16>(
        TARGET,
        shaped(Two, 64, Case { has_epilogue: true, ..Case::new(260, 136, 136) }),
    );
}

#[test]
fn one_block_is_right_with_tails() {
    check::<f16, f32>(TARGET, shaped(One, 192, Case::new(3, 200, 136)));
}

/// More clusters than the simulator starts at once, so that several take work from the queue.
#[test]
fn batches_are_right_in_shares() {
    let case = Case { batches: 5, splits: Some(2), ..Case::new(130, 8, 136) };
    check::<bf16, bf16>(TARGET, shaped(Two, 64, case));
}

/// The groups end within a warp, at one, and in either block of a pair. One is empty.
#[test]
fn groups_are_right() {
    let offsets = &[5, 69, 69, 330, 500];
    let case = Case { offsets, has_epilogue: true, ..Case::new(510, 24, 72) };
    check::<bf16, bf16>(TARGET, shaped(Two, 64, case));
    check_on::<bf16, bf16>(&[strict(TARGET, 3)], shaped(One, 64, Case { splits: Some(2), ..case }));
}

#[test]
fn the_other_targets_with_tcgen05_run_it() {
    for target in [Target::Sm100f, Target::Sm103a, Target::Sm107a, Target::Sm110a] {
        let kernels = [strict(target, 1)];
        let case = Case::new(129, 8, 8);
        check_on::<bf16, bf16>(&kernels, case);
        let calls = prepare::<bf16, bf16>(&kernels[0], case).unwrap();
        assert!(calls.modules().all(|module| module.ptx().contains("tcgen05.mma")));
    }
}

#[test]
fn the_other_shapes_are_right() {
    if !is_sweep() {
        return check::<bf16, bf16>(TARGET, shaped(Two, 128, Case::new(1, 8, 8)));
    }
    for variant in Variant::candidates(TARGET) {
        let Variant::Tcgen05(shape) = variant else { panic!("{variant:?}") };
        // Two tiles, with enough K between them for the ring to go round.
        let [height, width, step] = shape.tile();
        let case = Case::new(height - 120, width + 8, shape.stages / 2 * step + 8);
        check::<bf16, bf16>(TARGET, Case { variant: Some(variant), has_epilogue: true, ..case });
    }
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let refusal = |target, tile_n, stages| {
        let variant = Some(Variant::Tcgen05(Tcgen05::new(Two, tile_n).with_stages(stages)));
        let calls =
            prepare::<bf16, bf16>(&strict(target, 0), Case { variant, ..Case::new(8, 8, 8) });
        calls.unwrap_err().to_string()
    };
    let cases = [
        (refusal(TARGET, 96, 2), "64, 128, 192 or 256 columns, not 96"),
        (refusal(TARGET, 256, 7), "shared memory"),
        (refusal(Target::Sm90a, 64, 2), "sm_90a"),
    ];
    for (error, words) in cases {
        assert!(error.contains(words), "{error}");
    }
}
