//! The variant that multiplies with `mma`.

use ptx_kernels::gemm::{Mma, Size, Variant};
use tir::prelude::*;

use crate::case::{Case, check, check_on, prepare};
use crate::support::{assert_assembles_cleanly, is_sweep, strict};

/// A tile and a little more each way, and enough K for the ring to go round, with a tail.
fn overhanging(shape: Mma) -> Case {
    let case = Case::new(shape.tile_m + 3, shape.tile_n + 8, shape.stages * shape.tile_k + 8);
    Case { variant: Some(Variant::Mma(shape)), ..case }
}

#[test]
fn every_shape_is_right_with_tails() {
    let targets = [Target::Sm80, Target::Sm89, Target::Sm120a];
    let mut seen = Vec::new();
    for (turn, target) in targets.into_iter().enumerate() {
        for (at, shape) in Mma::candidates(target).into_iter().enumerate() {
            // A shape that all targets have is tried on one of them.
            let is_common = targets.iter().all(|&other| Mma::candidates(other).contains(&shape));
            let is_due =
                if is_common { at % targets.len() == turn } else { !seen.contains(&shape) };
            if is_due || is_sweep() {
                seen.push(shape);
                check::<bf16, bf16>(target, overhanging(shape));
            }
        }
    }
    assert!(seen.len() >= 8, "{seen:?}");
}

#[test]
fn every_type_of_result_is_right() {
    let case = Case { has_epilogue: true, ..Case::new(19, 40, 72) };
    check::<f16, f16>(Target::Sm80, case);
    check::<f16, f32>(Target::Sm120a, case);
}

#[test]
fn no_option_makes_a_tile_spill() {
    let tiles = if is_sweep() { usize::MAX } else { 1 };
    let grouped = Case { offsets: &[0, 3, 9], has_epilogue: true, ..Case::new(9, 8, 128) };
    for target in [Target::Sm80, Target::Sm89, Target::Sm120a] {
        let assert_clean = |shape, case| {
            let case = Case { variant: Some(Variant::Mma(shape)), ..case };
            assert_assembles_cleanly(&prepare::<f16, f16>(&strict(target, 0), case).unwrap());
        };
        for shape in Mma::candidates(target).into_iter().take(tiles) {
            assert_clean(shape, grouped);
            if is_sweep() {
                assert_clean(shape, Case { splits: Some(2), ..grouped });
                assert_clean(shape.for_alignment(2, false), grouped);
                assert_clean(shape.for_alignment(4, true), grouped);
            }
        }
    }
}

#[test]
fn rows_of_any_alignment_are_right() {
    let large = Mma::candidates(Target::Sm80)[0].for_alignment(2, false);
    check::<bf16, bf16>(
        Target::Sm80,
        Case { variant: Some(Variant::Mma(large)), ..Case::new(70, 131, 99) },
    );
    check::<f16, f32>(Target::Sm89, Case { has_epilogue: true, ..Case::new(21, 33, 134) });
    // No tensor map can describe these rows.
    check::<bf16, bf16>(Target::Sm90a, Case::new(33, 16, 68));
    check::<bf16, bf16>(Target::Sm100a, Case { skews: [0, 0, 1], ..Case::new(5, 8, 8) });
    for skews in [[1, 0, 0], [0, 2, 0]] {
        check_on::<bf16, bf16>(&[strict(Target::Sm90a, 1)], Case { skews, ..Case::new(5, 8, 8) });
    }
}

#[test]
fn the_tile_follows_the_size() {
    let tile = |target, m, n| {
        let size = Size::new(m, n, 4096);
        Mma::choose(target, size, 108).tile()
    };
    assert_eq!(tile(Target::Sm80, 8192, 8192), [128, 256, 64]);
    assert_eq!(tile(Target::Sm89, 8192, 8192), [128, 256, 32]);
    assert_eq!(tile(Target::Sm80, 1024, 1536), [128, 128, 32]);
    assert_eq!(tile(Target::Sm80, 8, 4096), [16, 128, 64]);
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let good = Mma::new([64, 64, 32], [2, 2], 3);
    let cases = [
        (Mma::new([64, 64, 32], [0, 2], 3), 8, "0 by 2 warps"),
        (Mma::new([64, 48, 32], [2, 2], 3), 8, "multiple of 16 rows and of 32 columns"),
        (Mma::new([1 << 31, 64, 32], [2, 2], 3), 8, "more than 128 sums"),
        (Mma::new([64, 64, 0], [2, 2], 3), 8, "64 or 128 bytes"),
        (good.with_stages(u32::MAX), 8, "from 2 to 16 stages"),
        (good.for_alignment(0, true), 8, "the alignment is 0"),
        (Mma::new([64, 64, 64], [2, 2], 16), 8, "shared memory"),
        (good, 12, "must start at multiples of 16 bytes"),
    ];
    for (shape, k, words) in cases {
        let case = Case { variant: Some(Variant::Mma(shape)), ..Case::new(8, 8, k) };
        let error = prepare::<bf16, bf16>(&strict(Target::Sm80, 0), case).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
