//! SwiGLU with FP8 quantisation.

use ptx_kernels::Kernels;
use ptx_kernels::rows::{Rows, SCALE_BLOCK, swiglu_module};
use ptx_kernels::scaled::{Format, ScaledGemm};
use tir::{E4m3, Target, bf16, f16};

use crate::support::{Output, assert_assembles_cleanly, is_sweep, runs, strict};
use crate::{Host, Matrix, assert_refused};

/// The second block of each row is all zeros, and the gates of the third overflow `exp`.
fn gate(column: u32, random: f32) -> f32 {
    [8.0, 0.0, 200.0][(column / SCALE_BLOCK % 3) as usize] * random
}

fn check<T: Host>(kernels: &Kernels, rows: Rows, offset: usize) {
    let context = format!("{} on {kernels:?}, {rows:?} at {offset}", T::MODIFIER);
    let gates = Matrix::<T>::new(rows, 1, gate);
    let ups = Matrix::<T>::new(rows, 2, |_, it| it);
    let columns = rows.columns as usize;
    let blocks = rows.columns.div_ceil(SCALE_BLOCK) as usize;
    let out = kernels.device().upload(&vec![0x7f_u8; rows.count as usize * columns]).unwrap();
    let scales = kernels.device().zeros::<f32>(rows.count as usize * blocks).unwrap();
    let inputs = [gates.upload(kernels, 0), ups.upload(kernels, offset)];
    let outcome = kernels.swiglu_fp8(rows, &inputs[0], &inputs[1], &out, &scales);
    outcome.unwrap_or_else(|error| panic!("{context}: {error}"));

    let mut codes = out.read().unwrap().into_iter();
    let mut scales = scales.read().unwrap().into_iter().map(f64::from);
    for row in 0..rows.count {
        let pairs = gates.row(row).into_iter().zip(ups.row(row));
        let exact = Vec::from_iter(pairs.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up));
        for block in exact.chunks(SCALE_BLOCK as usize) {
            let scale = scales.next().unwrap();
            let wanted = block.iter().fold(1e-30, |most: f64, it| most.max(it.abs() / 448.0));
            assert!((scale / wanted - 1.0).abs() < 1e-5, "{context}: {scale} is not {wanted}");
            for (value, code) in block.iter().zip(&mut codes) {
                // Only a value that is all but a tie may round either way.
                let nearest =
                    [0.99999, 1.00001].map(|it| E4m3::from_f32((value / scale * it) as f32));
                let actual = E4m3(code).to_f32();
                let is_nearest = nearest.iter().any(|code| code.to_f32() == actual);
                assert!(is_nearest, "{context}: {actual} is not nearest to {}", value / scale);
            }
        }
    }
}

#[test]
fn every_vector_is_right_with_the_instruction_and_without() {
    let targets = if is_sweep() { Target::ALL } else { &[Target::Sm75, Target::Sm89] };
    for kernels in targets.iter().flat_map(|&target| runs(target)) {
        check::<bf16>(&kernels, Rows::new(7, 392).with_stride(784), 0);
        check::<f32>(&kernels, Rows::new(3, 260), 0);
        check::<f16>(&kernels, Rows::new(3, 264), 2);
        check::<f16>(&kernels, Rows::new(2, 301), 0);
    }
}

/// B is the identity, so the product is what the codes and the scales stand for.
#[test]
fn its_results_are_the_a_operand_of_the_fp8_gemm() {
    const COLUMNS: u32 = 144;
    let kernels = strict(Target::Sm89, 0);
    let device = kernels.device();
    let rows = Rows::new(3, COLUMNS);
    let problem = ScaledGemm::new(Format::Fp8, rows.count, COLUMNS, COLUMNS);
    let len = (rows.count * COLUMNS) as usize;
    // The scales differ from row to row, and from block to block.
    let up = Vec::from_iter((0..len).map(|at| 1.0 + at as f32));
    let inputs = [&vec![32.0; len], &up].map(|values| device.upload(values).unwrap());
    let a = device.zeros::<E4m3>(len).unwrap();
    let a_scales = device.zeros::<f32>(problem.a_scales().count()).unwrap();
    kernels.swiglu_fp8(rows, &inputs[0], &inputs[1], &a, &a_scales).unwrap();

    let identity = |at| E4m3::from_f32(f32::from(at / COLUMNS == at % COLUMNS));
    let b = device.upload(&Vec::from_iter((0..COLUMNS * COLUMNS).map(identity))).unwrap();
    let b_scales = device.upload(&vec![1.0_f32; problem.b_scales().count()]).unwrap();
    let d = device.zeros::<f32>(len).unwrap();
    kernels.scaled_gemm(problem, &a, &a_scales, &b, &b_scales, &d).unwrap();
    let output = Output::exact("d", d.read().unwrap(), up.iter().map(|up| 32.0 * up));
    output.within(1.0 / 16.0).check().unwrap();
}

#[test]
fn it_assembles_with_no_spill() {
    fn assemble<T: Host>(target: Target, columns: u32) {
        let kernels = strict(target, 0);
        let x = kernels.device().zeros::<T>(256).unwrap();
        let out = kernels.device().zeros::<u8>(256).unwrap();
        let scales = kernels.device().zeros::<f32>(2).unwrap();
        let calls =
            kernels.prepare(|it| it.swiglu_fp8(Rows::new(1, columns), &x, &x, &out, &scales));
        assert_assembles_cleanly(&calls.unwrap());
    }
    assemble::<f16>(Target::Sm75, 255);
    assemble::<f32>(Target::Sm80, 256);
    assemble::<bf16>(Target::Sm100a, 256);
}

#[test]
fn a_short_array_or_a_wrong_type_or_vector_is_refused() {
    let kernels = strict(Target::Sm89, 0);
    let [x, short] = [260, 3].map(|len| kernels.device().zeros::<f32>(len).unwrap());
    let [out, few] = [260, 259].map(|len| kernels.device().zeros::<u8>(len).unwrap());
    let rows = Rows::new(2, 130);
    assert_refused(kernels.swiglu_fp8(rows, &short, &x, &out, &x), "`gate` has 3");
    assert_refused(kernels.swiglu_fp8(rows, &x, &short, &out, &x), "`up` has 3");
    assert_refused(kernels.swiglu_fp8(rows, &x, &x, &few, &x), "`out` has 259");
    assert_refused(kernels.swiglu_fp8(rows, &x, &x, &out, &short), "this shape needs 4");
    assert_refused(kernels.swiglu_fp8(rows, &x, &x, &out, &x), "`scales` overlaps `gate`");
    assert_refused(kernels.swiglu_fp8(rows, &x, &x, &x, &x), "an array of `f32` does not hold");
    assert_refused(swiglu_module::<f16>(0).map_err(Into::into), "elements, not 0");
}
