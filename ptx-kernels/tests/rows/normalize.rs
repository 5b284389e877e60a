//! RMS norm, layer norm and softmax.

use ptx_kernels::Kernels;
use ptx_kernels::rows::Operation::{self, LayerNorm, RmsNorm, Softmax};
use ptx_kernels::rows::{Rows, Variant};
use tir::runtime::{Buffer, Result};
use tir::{Backend, Target, bf16, f16};

use crate::support::{assert_assembles_cleanly, beyond_4_gib, is_sweep, runs, strict};
use crate::{Host, Matrix, POISON, assert_refused};

const OPERATIONS: [Operation; 3] = [RmsNorm, LayerNorm, Softmax];
const EPSILON: f32 = 0.01;

/// An element of `x`, from its column and a random number.
type Value = fn(u32, f32) -> f32;

#[derive(Clone, Copy, Debug)]
struct Case {
    rows: Rows,
    /// How many elements `x`, `out` and the weights start after an aligned address.
    offsets: [usize; 3],
    is_in_place: bool,
    value: Value,
}

impl Case {
    /// The values rise along a row, so that its segments have different centers.
    fn new(count: u32, columns: u32) -> Self {
        let value = |column, random| 3.0 * random + column as f32 * 1e-4;
        Self { rows: Rows::new(count, columns), offsets: [0; 3], is_in_place: false, value }
    }

    fn with_stride(self, stride: u32) -> Self {
        Self { rows: self.rows.with_stride(stride), ..self }
    }

    fn with_offsets(self, offsets: [usize; 3]) -> Self {
        Self { offsets, ..self }
    }
}

fn call<T: Host>(
    kernels: &Kernels,
    operation: Operation,
    rows: Rows,
    [x, weight, bias, out]: [&Buffer<T>; 4],
) -> Result<()> {
    match operation {
        RmsNorm => kernels.rms_norm(rows, EPSILON, x, weight, out),
        LayerNorm => kernels.layer_norm(rows, EPSILON, x, weight, bias, out),
        _ => kernels.softmax(rows, x, out),
    }
}

fn reference(operation: Operation, x: &[f64], weight: &[f64], bias: &[f64]) -> Vec<f64> {
    if operation == Softmax {
        let most = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let sum: f64 = x.iter().map(|x| (x - most).exp()).sum();
        return x.iter().map(|x| (x - most).exp() / sum).collect();
    }
    let length = x.len() as f64;
    let is_centered = f64::from(operation == LayerNorm);
    let mean = is_centered * x.iter().sum::<f64>() / length;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / length;
    let deviation = (variance + f64::from(EPSILON)).sqrt();
    (0..x.len())
        .map(|at| (x[at] - mean) / deviation * weight[at] + is_centered * bias[at])
        .collect()
}

fn check<T: Host>(kernels: &Kernels, operation: Operation, case: Case) {
    let Case { rows, offsets: [x_offset, out_offset, weight_offset], .. } = case;
    let context = format!("{operation:?} of {} on {kernels:?}, {case:?}", T::MODIFIER);
    let x = Matrix::<T>::new(rows, 1, case.value);
    let [weight, bias] =
        [2, 3].map(|seed| Matrix::<T>::new(Rows::new(1, rows.columns), seed, |_, it| it));
    let input = x.upload(kernels, x_offset);
    let out = match case.is_in_place {
        true => input.clone(),
        false => Matrix::<T>::new(rows, 0, |_, _| POISON).upload(kernels, out_offset),
    };
    let factors = [&weight, &bias].map(|factor| factor.upload(kernels, weight_offset));
    let arrays = [&input, &factors[0], &factors[1], &out];
    let (outcome, warnings) = tir::take_warnings(|| call(kernels, operation, rows, arrays));
    assert_eq!(warnings, [], "{context}");
    outcome.unwrap_or_else(|error| panic!("{context}: {error}"));

    let out = Matrix { rows, elements: out.read().unwrap() };
    let mut gaps = (0..).zip(&out.elements).filter(|(at, _)| at % rows.stride >= rows.columns);
    assert!(gaps.all(|(_, element)| element.value().is_nan()), "{context} writes between rows");
    for row in 0..rows.count {
        let x = x.row(row);
        let expected = reference(operation, &x, &weight.row(0), &bias.row(0));
        // The mean has the error of an `f32` of its size, and that stays in a result near 0.
        let floor = if operation == LayerNorm { 1e-6 + 3e-7 * x[0].abs() } else { T::LEAST };
        for (column, (actual, expected)) in out.row(row).into_iter().zip(expected).enumerate() {
            let is_near =
                (actual - expected).abs() <= (T::ROUNDING + 4e-6) * expected.abs() + floor;
            assert!(
                is_near || (actual.is_nan() && expected.is_nan()),
                "{context}: [{row}, {column}] is {actual}, not {expected}"
            );
        }
    }
}

/// One for each way to share a row.
fn cases() -> [Case; 5] {
    [
        // Several teams to a warp, and a last block that is not full.
        Case::new(70, 24).with_stride(32),
        // A block to a row, with several vectors in a thread.
        Case::new(9, 2200),
        // Each row starts at another place within a vector.
        Case::new(9, 333).with_offsets([1, 1, 3]),
        // No vector suits both `x` and `out`.
        Case::new(3, 70).with_offsets([0, 1, 0]),
        // Split rows, whose last segment is shorter than a vector.
        Case::new(2, 32768 + 3),
    ]
}

#[test]
fn every_way_to_share_a_row_is_right_from_both_back_ends() {
    for kernels in runs(Target::Sm80) {
        for (turn, case) in cases().into_iter().enumerate() {
            for (place, operation) in OPERATIONS.into_iter().enumerate() {
                let checks = [check::<f32>, check::<f16>, check::<bf16>];
                let chosen = if is_sweep() { &checks[..] } else { &[checks[(turn + place) % 3]] };
                chosen.iter().for_each(|check| check(&kernels, operation, case));
            }
        }
    }
}

#[test]
fn the_oldest_target_and_the_newest_are_right() {
    let targets = if is_sweep() { Target::ALL } else { &[Target::Sm75, Target::Sm120a] };
    for kernels in targets.iter().flat_map(|&target| runs(target)) {
        check::<bf16>(&kernels, LayerNorm, Case::new(5, 77));
        check::<f16>(&kernels, Softmax, Case::new(5, 77));
    }
}

#[test]
fn short_rows_of_every_length_start_anywhere() {
    let kernels = strict(Target::Sm90, 1);
    for columns in 1..if is_sweep() { 300 } else { 20 } {
        let offset = columns as usize % 8;
        let case = Case::new(8, columns).with_stride(columns | 1).with_offsets([offset, offset, 0]);
        check::<f16>(&kernels, LayerNorm, case);
    }
}

#[test]
fn the_result_may_replace_the_input() {
    let kernels = strict(Target::Sm90, 2);
    for case in [Case::new(5, 301), Case::new(1, 33001)] {
        check::<f32>(&kernels, RmsNorm, Case { is_in_place: true, ..case });
    }
}

#[test]
fn a_row_beyond_4_gib_is_found() {
    let kernels = strict(Target::Sm90, 2);
    let x = beyond_4_gib(&kernels, &[7.0, f32::NEG_INFINITY, 7.0]);
    kernels.softmax(Rows::new(3, 3).with_stride(1 << 29), &x, &x).unwrap();
    assert_eq!(x.slice(1 << 30..).unwrap().read().unwrap(), [0.5, 0.0, 0.5]);
}

#[test]
fn a_large_mean_cancels_nothing_and_no_power_overflows() {
    let kernels = strict(Target::Sm90, 3);
    for case in [Case::new(2, 500), Case::new(1, 33000)] {
        for operation in [LayerNorm, Softmax] {
            check::<f32>(&kernels, operation, Case { value: |_, it| 3000.0 + 2.0 * it, ..case });
        }
    }
}

#[test]
fn softmax_takes_masks_that_cover_whole_segments_or_rows() {
    let kernels = strict(Target::Sm90, 4);
    let cases: [(Case, Value); 4] = [
        (Case::new(1, 33000), |column, it| if column < 20000 { f32::NEG_INFINITY } else { it }),
        (Case::new(2, 100), |column, it| if column % 3 == 0 { it - 500.0 } else { f32::MIN }),
        (Case::new(2, 100), |_, _| f32::MIN),
        (Case::new(2, 100), |_, _| f32::NEG_INFINITY),
    ];
    for (case, value) in cases {
        check::<f32>(&kernels, Softmax, Case { value, ..case });
    }
}

#[test]
fn the_variants_that_hold_the_most_assemble_with_no_spill() {
    fn assemble<T: Host>(target: Target, operation: Operation, columns: u32, out_offset: usize) {
        let kernels = strict(target, 0);
        let [x, out] = [0, out_offset].map(|offset| {
            kernels.device().zeros::<T>(columns as usize + offset).unwrap().slice(offset..).unwrap()
        });
        let rows = Rows::new(1, columns);
        let calls = kernels.prepare(|it| call(it, operation, rows, [&x, &x, &x, &out]));
        assert_assembles_cleanly(&calls.unwrap());
    }
    assemble::<bf16>(Target::Sm75, LayerNorm, 40001, 0);
    assemble::<bf16>(Target::Sm80, LayerNorm, 32768, 0);
    assemble::<f16>(Target::Sm90a, Softmax, 32767, 0);
    assemble::<bf16>(Target::Sm100a, RmsNorm, 32768, 0);
    assemble::<f16>(Target::Sm120a, LayerNorm, 32767, 0);
    assemble::<f32>(Target::Sm90a, LayerNorm, 16383, 2);
    if is_sweep() {
        for target in [Target::Sm75, Target::Sm80, Target::Sm90a, Target::Sm100a, Target::Sm120a] {
            for operation in OPERATIONS {
                for (columns, offset) in [(32768, 0), (32767, 0), (40001, 0), (8192, 1), (16383, 2)]
                {
                    assemble::<f32>(target, operation, columns, offset);
                    assemble::<f16>(target, operation, columns, offset);
                    assemble::<bf16>(target, operation, columns, offset);
                }
            }
        }
    }
}

#[test]
fn a_row_of_odd_length_is_read_once_and_in_vectors() {
    let kernels = strict(Target::Sm90a, 0);
    let x = kernels.device().zeros::<bf16>(100 * 4099).unwrap();
    let calls = kernels.prepare(|it| it.softmax(Rows::new(100, 4099), &x, &x)).unwrap();
    let ptx = calls.modules().next().unwrap().ptx();
    let accesses = |name: &str| {
        let lines = ptx.lines().filter(|line| line.contains(name));
        lines.map(|line| line.contains(".v4.")).collect::<Vec<_>>()
    };
    // 256 threads have three vectors each, and an element at each end.
    assert_eq!(
        [accesses("ld.global"), accesses("st.global")],
        [[true, true, true, false, false]; 2]
    );
}

#[test]
fn every_choice_holds_its_row_and_few_rows_get_more_threads() {
    for columns in (1..70000).step_by(37) {
        for (count, vector) in [(1, 8), (100000, 8), (300, 4), (7, 1)] {
            let variant = Variant::choose(Rows::new(count, columns), vector, true, 132);
            assert!(variant.is_split != (columns <= variant.capacity()), "{columns}: {variant:?}");
            assert!(
                variant.threads <= 1024 && variant.vector * variant.vectors <= 32,
                "{variant:?}"
            );
        }
    }
    let threads = |count| Variant::choose(Rows::new(count, 4096), 8, false, 132).threads;
    assert_eq!([threads(1), threads(100000)], [512, 128]);
}

#[test]
fn a_bad_shape_is_refused_with_the_reason() {
    let kernels = strict(Target::Sm80, 0);
    let [x, short] = [60, 9].map(|len| kernels.device().zeros::<f32>(len).unwrap());
    let rows = Rows::new(3, 10);
    assert_refused(
        kernels.softmax(rows, &short, &x),
        "`x` has 9 elements, but this shape needs 30",
    );
    assert_refused(kernels.softmax(rows, &x, &short), "`out` has 9 elements");
    assert_refused(kernels.rms_norm(rows, 0.0, &x, &short, &x), "`weight` has 9 elements");
    assert_refused(kernels.layer_norm(rows, 0.0, &x, &x, &short, &x), "`bias` has 9 elements");
    assert_refused(kernels.rms_norm(rows, f32::NAN, &x, &x, &x), "`epsilon` is NaN");
    assert_refused(kernels.softmax(rows.with_stride(9), &x, &x), "do not fit in a stride of 9");
    assert_refused(kernels.softmax(Rows::new(1, u32::MAX), &x, &x), "below 2^31");
    let later = x.slice(10..).unwrap();
    assert_refused(kernels.softmax(rows, &x, &later), "`out` overlaps `x`");
    kernels.softmax(rows.with_stride(20), &x, &later).unwrap();
    assert_eq!(x.read().unwrap()[9..11], [0.0, 0.1]);
    for empty in [Rows::new(0, 10), Rows::new(10, 0)] {
        assert_eq!(kernels.prepare(|it| it.softmax(empty, &x, &x)).unwrap().modules().count(), 0);
    }
}

#[test]
fn a_builders_own_guard_refuses_what_its_variant_cannot_take() {
    let variant = Variant::new(8, 4, 1);
    let build = |variant: Variant| variant.module::<f32>(Softmax);
    let device = tir::runtime::Device::simulator();
    let compiled = build(variant).unwrap().compile(Target::Sm80).unwrap();
    let program = device.load(&compiled, Backend::Direct).unwrap();
    let x = device.zeros::<f32>(64).unwrap();
    let later = x.slice(1..).unwrap();
    let call = |x, out, columns: u32| program.call("softmax", (x, out, 1_u32, columns, columns));
    assert_refused(call(&x, &x, 36), "fits in the registers");
    assert_refused(call(&x, &x, 30), "are whole vectors");
    assert_refused(call(&x, &later, 32), "a whole number of vectors apart");
    assert_refused(call(&later, &later, 32), "aligned to a vector");
    call(&x, &x, 32).unwrap();
    for (wrong, reason) in [
        (Variant::new(48, 4, 1), "threads, not 48"),
        (Variant::new(8, 8, 1), "up to 4 elements, not 8"),
        (Variant::new(8, 4, 0), "vectors, not 0"),
    ] {
        assert_refused(build(wrong).map_err(Into::into), reason);
    }
}
