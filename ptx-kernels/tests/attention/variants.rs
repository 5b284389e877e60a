//! What every variant must do.

use ptx_kernels::attention::Attention;
use tir::{Backend, Half, Target, bf16, f16};

use crate::case::Case;
use crate::support::{Host, assert_assembles_cleanly, beyond_4_gib, is_sweep, strict};

/// Queries and keys both end inside a tile, and the ring of stages goes round.
fn tails(target: Target) {
    Case::even(1, 70, 300, 128).heads(3, 1).check::<bf16>(target);
}

/// Some sequences are empty, and some have queries that see no key.
fn ragged_and_causal(target: Target) {
    let case = Case::ragged(&[270, 0, 9, 5, 1], &[280, 7, 4, 0, 128], 64);
    case.causal().check::<f16>(target);
}

fn batches_of_grouped_heads(target: Target) {
    Case::even(2, 20, 33, 64).heads(4, 2).causal().check_on::<bf16>([strict(target, 3)]);
}

/// The highest score of a row rises by hundreds from one tile of keys to the next.
fn scores_far_beyond_the_range_of_exp(target: Target) {
    Case::even(1, 140, 384, 128).scale(20.0).check_on::<f16>([strict(target, 4)]);
}

/// Scaled scores reach about 2^23.5, and the manual allows 2^24.
fn the_largest_scores(target: Target) {
    Case::even(1, 20, 140, 64).scale(3e5).check_on::<f16>([strict(target, 4)]);
}

fn keys_beyond_4_gib(target: Target) {
    let kernels = strict(target, 0);
    let device = kernels.device();
    let case = Case::even(1, 3, 9, 64);
    let [q, k, _] = case.operands::<f16>();
    let expected = case.run(&kernels, &[q.clone(), k.clone(), k.clone()]);

    let far = beyond_4_gib(&kernels, &k);
    let keys = (far.len() / 64) as u32;
    let [query_offsets, key_offsets] =
        [[0, 3], [keys - 9, keys]].map(|offsets| device.upload(&offsets).unwrap());
    let problem = Attention::new(3, keys, 1, 64).ragged(&query_offsets, &key_offsets);
    let q = device.upload(&q).unwrap();
    let output = device.zeros::<f16>(q.len()).unwrap();
    kernels.attention(problem.scale(case.shape.scale), &q, &far, &far, &output).unwrap();
    assert_eq!(Vec::from_iter(output.read().unwrap().into_iter().map(f16::value)), expected);
}

/// A NaN in a key spoils the queries that see it, and nothing in another sequence does.
fn nan_stays_where_it_is_seen(target: Target) {
    let case = Case::even(2, 10, 10, 64).causal();
    let [q, mut k, mut v] = case.operands::<f16>();
    // The polynomial of sm_100 takes the keys 6 and 7.
    k[7 * 64] = f16::from_f32(f32::NAN);
    v[10 * 64..].fill(f16::from_f32(f32::INFINITY));
    let output = case.run(&strict(target, 5), &[q, k, v]);
    assert!(output[..7 * 64].iter().all(|value| value.is_finite()));
    assert!(output[7 * 64..10 * 64].iter().all(|value| value.is_nan()));
}

/// Each head size and form assembles, and a sweep runs each on larger sizes too.
fn every_form(target: Target) {
    fn check<T: Host + Half>(target: Target, case: Case) {
        assert_assembles_cleanly(&case.prepare(&strict(target, 0), &case.operands::<T>()).0);
        if is_sweep() {
            case.check_on::<T>([strict(target, 6)]);
            case.causal().check_on::<T>([strict(target, 7).with_backend(Backend::Nvrtc)]);
        }
    }
    let even = |head_size| Case::even(1, 385, 513, head_size).heads(2, 1);
    let ragged = |head_size| Case::ragged(&[600, 1, 256], &[520, 700, 256], head_size);
    check::<bf16>(target, ragged(128));
    check::<f16>(target, even(64));
    if is_sweep() {
        check::<f16>(target, ragged(128));
        check::<bf16>(target, even(64));
        for case in [even(128), ragged(64)] {
            check::<f16>(target, case.clone());
            check::<bf16>(target, case);
        }
    }
}

macro_rules! for_each_variant {
    ($($test:ident),*) => {
        for_each_variant!(mma = Sm80: $($test),*);
        for_each_variant!(wgmma = Sm90a: $($test),*);
        for_each_variant!(tcgen05 = Sm100a: $($test),*);
    };
    ($variant:ident = $target:ident: $($test:ident),*) => {
        mod $variant {$(
            #[test]
            fn $test() {
                super::$test(tir::Target::$target);
            }
        )*}
    };
}

for_each_variant!(
    tails,
    ragged_and_causal,
    batches_of_grouped_heads,
    scores_far_beyond_the_range_of_exp,
    the_largest_scores,
    keys_beyond_4_gib,
    nan_stays_where_it_is_seen,
    every_form
);

/// These have less shared memory, and so take fewer keys in a turn.
#[test]
fn smaller_multiprocessors() {
    let case = Case::even(1, 130, 140, 128).causal();
    for target in [Target::Sm86, Target::Sm120a] {
        case.check_on::<f16>([strict(target, 1)]);
    }
}

#[test]
fn related_targets_assemble_cleanly() {
    let case = Case::ragged(&[1], &[1], 128);
    let targets = [Target::Sm120a, Target::Sm86, Target::Sm89, Target::Sm90, Target::Sm103a];
    for target in targets.into_iter().take(if is_sweep() { targets.len() } else { 1 }) {
        assert_assembles_cleanly(&case.prepare(&strict(target, 0), &case.operands::<bf16>()).0);
    }
}

/// ptxas moves a `wgmma.wait_group` up as far as it can, which would end this overlap in silence.
#[test]
fn the_softmax_of_wgmma_runs_while_the_values_are_added() {
    let case = Case::even(1, 1, 1, 64);
    let (calls, _) = case.prepare(&strict(Target::Sm90a, 0), &case.operands::<f16>());
    for binary in calls.modules().flat_map(tests::assemble) {
        let sass = binary.sass().unwrap();
        let (_, scored) = sass.split_once("WARPGROUP.DEPBAR.LE gsb0, 0x1").unwrap();
        let (overlapped, _) = scored.split_once("WARPGROUP.DEPBAR.LE gsb0, 0x0").unwrap();
        let exponentials = overlapped.matches("MUFU.EX2").count();
        assert!(exponentials >= 64, "only {exponentials} of a thread's 64 weights overlap");
    }
}
