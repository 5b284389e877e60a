//! The variant that multiplies with `wgmma`.

use ptx_kernels::gemm::{Size, Variant, Wgmma};
use tir::prelude::*;

use crate::case::{Case, check, check_on, prepare};
use crate::support::{assert_assembles_cleanly, is_sweep, runs, strict};

const TARGET: Target = Target::Sm90a;

fn on(shape: Wgmma, case: Case) -> Case {
    Case { variant: Some(Variant::Wgmma(shape)), ..case }
}

/// As `check`, with one cluster, which so takes every item.
fn check_in_one_cluster(shape: Wgmma, case: Case) {
    let runs = runs(TARGET).into_iter().map(|it| it.with_multiprocessors(shape.cluster));
    let runs = Vec::from_iter(runs);
    check_on::<bf16, bf16>(&runs, on(shape, case));
    assert_assembles_cleanly(&prepare::<bf16, bf16>(&runs[0], on(shape, case)).unwrap());
}

#[test]
fn every_shape_is_right_with_tails() {
    for shape in Wgmma::candidates() {
        // Two items, or four, with enough K between them for the ring to go round.
        let [height, width, step] = shape.tile();
        let m = if is_sweep() { height + 3 } else { height - 3 };
        check_in_one_cluster(shape, Case::new(m, width + 8, shape.stages / 2 * step + 8));
    }
}

#[test]
fn warpgroups_that_take_turns_skip_each_other_s_stages() {
    // The shares have 4, 3 and 3 turns, so a skip is now more and now less than two laps.
    let shape = Wgmma::new([64, 64]).ping_pong().with_stages(2);
    let case = Case { splits: Some(3), ..Case::new(70, 16, 584) };
    check_in_one_cluster(shape.paired(), case);
    check_in_one_cluster(shape, Case::new(5, 264, 136));
}

#[test]
fn batches_are_right_in_every_type() {
    let shape = Wgmma::new([128, 64]).paired();
    let case = on(shape, Case { batches: 3, has_epilogue: true, ..Case::new(140, 40, 72) });
    check::<f16, f16>(TARGET, case);
    check::<f16, f32>(TARGET, case);
}

#[test]
fn groups_are_right_whole_and_in_shares() {
    // Rows are left out at both ends, one group is empty, and one has a whole tile and a part.
    let offsets = &[2, 3, 3, 140, 150];
    let case = Case { offsets, has_epilogue: true, ..Case::new(153, 24, 72) };
    check::<bf16, bf16>(TARGET, case);
    check_in_one_cluster(Wgmma::new([128, 64]).paired(), Case { splits: Some(2), ..case });
}

#[test]
fn the_largest_tiles_have_room_for_an_epilogue() {
    let case = Case { offsets: &[0, 3, 9], has_epilogue: true, ..Case::new(9, 8, 8) };
    for shape in [Wgmma::new([256, 128]), Wgmma::new([64, 256]).ping_pong()] {
        check::<f16, f16>(TARGET, on(shape, case));
    }
}

#[test]
fn the_shape_follows_the_size() {
    let size = Size::new;
    let choose = |size| Variant::choose(TARGET, size, 132);
    let is = |shape| Variant::Wgmma(shape);
    assert_eq!(choose(size(8192, 8192, 8192)), is(Wgmma::new([128, 256]).paired()));
    assert_eq!(choose(size(8192, 8192, 512)), is(Wgmma::new([128, 128]).ping_pong().paired()));
    assert_eq!(choose(size(16, 4096, 4096)), is(Wgmma::new([64, 64]).ping_pong()));
    assert_eq!(choose(size(8192, 8192, 8192).groups(8)).blocks(), 1);
    assert_eq!(Wgmma::choose(size(8192, 8192, 8192), 1).cluster, 1);
}

#[test]
fn a_shape_that_cannot_work_is_refused() {
    let good = Wgmma::new([128, 256]);
    let mut no_blocks = good;
    no_blocks.cluster = 0;
    let cases = [
        (Wgmma::new([64, 64]), TARGET, "128 or 256 rows, not 64"),
        (Wgmma::new([u32::MAX, 64]).ping_pong(), TARGET, "64 or 128 rows"),
        (Wgmma::new([128, 0]), TARGET, "256 columns, not 0"),
        (good.ping_pong(), TARGET, "more than 128 sums"),
        (good.with_stages(1), TARGET, "from 2 to 8 stages"),
        (good.with_stages(5), TARGET, "shared memory"),
        (no_blocks, TARGET, "1 or 2 blocks, not 0"),
        (good, Target::Sm100a, "sm_90a"),
    ];
    for (shape, target, words) in cases {
        let refusal = prepare::<bf16, bf16>(&strict(target, 0), on(shape, Case::new(8, 8, 8)));
        let error = refusal.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
