//! The choice of a variant, empty problems, and refusals.

use ptx_kernels::attention::{Attention, Form, Variant};
use tir::{Backend, Target, f16};

use crate::case::Case;
use crate::support::{assert_refused, strict};

#[test]
fn each_target_multiplies_with_its_own_instructions() {
    let case = Case::even(1, 1, 1, 64);
    for (target, instruction) in [
        (Target::Sm89, "\tmma.sync"),
        (Target::Sm90a, "\twgmma.mma_async"),
        (Target::Sm103a, "\ttcgen05.mma"),
    ] {
        let (calls, _) = case.prepare(&strict(target, 0), &case.operands::<f16>());
        let ptx = calls.modules().next().unwrap().ptx().replace(' ', "\t");
        assert!(ptx.contains(instruction), "{target}");
    }
    for target in [Target::Sm90, Target::Sm100, Target::Sm120a] {
        assert_eq!(Variant::choose(target), Variant::Mma);
    }
}

#[test]
fn queries_with_no_keys_get_zeros_and_no_queries_is_no_work() {
    for case in [Case::even(2, 3, 0, 64), Case::even(1, 0, 5, 64), Case::ragged(&[], &[], 64)] {
        case.check_on::<f16>([strict(Target::Sm90a, 0)]);
    }
}

/// More than a warp tries in one round of its search.
#[test]
fn each_of_many_sequences_is_found() {
    let lengths = Vec::from_iter((0..70).map(|at| u32::from([0, 31, 32, 33, 69].contains(&at))));
    Case::ragged(&lengths, &[2; 70], 64).check_on::<f16>([strict(Target::Sm80, 0)]);
}

#[test]
fn offsets_that_fall_or_pass_the_end_touch_nothing_outside_the_arrays() {
    for target in [Target::Sm80, Target::Sm90a] {
        let kernels = strict(target, 0);
        let device = kernels.device();
        let input = device.upload(&[f16::from_f32(1.0); 8 * 64]).unwrap();
        let output = device.zeros::<f16>(8 * 64).unwrap();
        let queries = device.upload(&[0, 4, 99, 6]).unwrap();
        let keys = device.upload(&[5, u32::MAX, 2, 3]).unwrap();
        let problem = Attention::new(8, 8, 1, 64).ragged(&queries, &keys);
        kernels.attention(problem, &input, &input, &input, &output).unwrap();
        assert!(output.read().unwrap()[..4 * 64].iter().all(|value| value.to_f32() == 1.0));
    }
}

/// Its blocks draw tickets, so each launch must start their counter again.
#[test]
fn a_prepared_call_writes_everything_each_time() {
    let case = Case::even(4, 2, 2, 64).causal();
    let kernels = strict(Target::Sm90a, 0).with_multiprocessors(1);
    let (calls, output) = case.prepare(&kernels, &case.operands::<f16>());
    calls.launch().unwrap();
    let first = output.read().unwrap();
    output.write(&vec![f16::NAN; first.len()]).unwrap();
    calls.launch().unwrap();
    assert_eq!(output.read().unwrap(), first);
}

#[test]
fn a_builders_own_guard_refuses_what_its_kernel_cannot_take() {
    let device = tir::runtime::Device::simulator();
    let module = Variant::Mma.module::<f16>(Target::Sm80, Form::new(64)).unwrap();
    let program = device.load(&module.compile(Target::Sm80).unwrap(), Backend::Direct).unwrap();
    let [input, output] = [(); 2].map(|()| device.zeros::<f16>(3 * 64).unwrap());
    let odd = input.slice(1..).unwrap();
    let call = |k, scale: f32, sequences: u32| {
        let arguments =
            (&input, k, &input, &output, scale, sequences, 2_u32, 2_u32, 1_u32, 1_u32, false);
        program.call("attention", arguments)
    };
    assert_refused(call(&odd, 1.0, 1), "`k` must start at a multiple of 16 bytes");
    assert_refused(call(&input, 0.0, 1), "the scale must be positive");
    assert_refused(call(&input, 1.0, 3), "the sequences must divide");
    call(&input, 1.0, 2).unwrap();
}

#[test]
fn a_bad_shape_is_refused_with_the_reason() {
    let kernels = strict(Target::Sm80, 0);
    let device = kernels.device();
    let data = device.zeros::<f16>(1032).unwrap();
    let [none, two, three] = [0, 2, 3].map(|len| device.zeros::<u32>(len).unwrap());
    let good = || Attention::new(2, 2, 4, 64);
    for (problem, reason) in [
        (Attention::new(2, 2, 4, 96), "the head size is 96, but must be 64 or 128"),
        (good().key_heads(0), "there must be at least one head"),
        (good().key_heads(3), "the key heads must divide the heads, but 3 does not divide 4"),
        (good().scale(-1.0), "the scale is -1, but must be positive and finite"),
        (good().scale(f32::NAN), "the scale is NaN, but must be positive and finite"),
        (good().batches(3), "`q` has 1032 elements, but this shape needs 1536"),
        (
            Attention::new(2, 9, 4, 64).key_heads(2),
            "`k` has 1032 elements, but this shape needs 1152",
        ),
        (good().batches(1 << 31), "there must be fewer than 2^30 queries, not 4294967296"),
        (good().ragged(&two, &three), "`query_offsets` has 2 elements, but `key_offsets` has 3"),
        (good().ragged(&none, &none), "there must be from 1 to 2^30 offsets, not 0"),
        (good().batches(2).ragged(&two, &two), "a ragged problem has one batch, not 2"),
        (good().variant(Variant::Wgmma), "the attention kernel `Wgmma` does not run on sm_80"),
        (good(), "`output` overlaps `q`"),
    ] {
        let error = kernels.attention(problem, &data, &data, &data, &data).unwrap_err();
        assert_eq!(error.to_string(), reason);
    }
    let error = kernels.attention(good(), &data, &data, &data.slice(1..).unwrap(), &data);
    assert_eq!(error.unwrap_err().to_string(), "`v` must start at a multiple of 16 bytes");
    let error = Variant::Mma.module::<f16>(Target::Sm80, Form::new(0)).unwrap_err();
    assert!(error.to_string().contains("the head size is 0"), "{error}");
}
