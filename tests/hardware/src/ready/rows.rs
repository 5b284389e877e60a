//! Norms, softmax and SwiGLU.

use ptx_kernels::Kernels;
use ptx_kernels::rows::Operation::{self, LayerNorm, RmsNorm, Softmax};
use ptx_kernels::rows::{Element, Rows, SCALE_BLOCK};
use tir::{E4m3, bf16, f16};

use super::Ready;
use super::problem::{Matrix, Number, Problem, Size, Work, product, reader, result};
use crate::examples::Result;

const EPSILON: f32 = 1e-5;
const SMALL: [u32; 2] = [5, 1000];
const LARGE: [u32; 2] = [16384, 8192];

pub const CASES: &[Ready] = &[
    Ready::new("rms_norm", 0, |it, size| normalize::<bf16>(it, size.pick(SMALL, LARGE), RmsNorm)),
    Ready::new("layer_norm", 0, |it, size| {
        normalize::<f16>(it, size.pick(SMALL, LARGE), LayerNorm)
    }),
    Ready::new("layer_norm_odd", 0, |it, size| {
        normalize::<bf16>(it, size.pick([5, 333], [32768, 4099]), LayerNorm)
    }),
    Ready::new("softmax", 0, |it, size| {
        normalize::<f32>(it, size.pick(SMALL, [65536, 1024]), Softmax)
    }),
    Ready::new("softmax_long", 0, |it, size| {
        normalize::<bf16>(it, size.pick([1, 33001], [2048, 50257]), Softmax)
    }),
    Ready::new("swiglu_fp8", 0, swiglu),
];

fn normalize<T: Element + Number>(
    kernels: &Kernels,
    [count, columns]: [u32; 2],
    operation: Operation,
) -> Result<Problem> {
    let x = Matrix::<T>::random(kernels, 1, count, columns)?;
    let weight = Matrix::<T>::random(kernels, 2, 1, columns)?;
    let bias = Matrix::<T>::random(kernels, 3, 1, columns)?;
    let out = result::<T>(kernels, count, columns)?;
    let rows = Rows::new(count, columns);
    let calls = kernels.prepare(|it| match operation {
        RmsNorm => it.rms_norm(rows, EPSILON, &x.buffer, &weight.buffer, &out),
        LayerNorm => it.layer_norm(rows, EPSILON, &x.buffer, &weight.buffer, &bias.buffer, &out),
        _ => it.softmax(rows, &x.buffer, &out),
    })?;
    let expected = move |row| {
        if operation == Softmax {
            let sum: f64 = x.row(row).map(f64::exp).sum();
            return x.row(row).map(|x| x.exp() / sum).collect();
        }
        let is_centered = f64::from(operation == LayerNorm);
        let mean = is_centered * x.row(row).sum::<f64>() / f64::from(columns);
        let variance = x.row(row).map(|x| (x - mean).powi(2)).sum::<f64>() / f64::from(columns);
        let deviation = (variance + f64::from(EPSILON)).sqrt();
        let terms = x.row(row).zip(weight.row(0)).zip(bias.row(0));
        terms
            .map(|((x, weight), bias)| (x - mean) / deviation * weight + is_centered * bias)
            .collect()
    };
    Ok(Problem {
        shape: format!("{count}x{columns}{}", T::MODIFIER),
        calls,
        work: Work::Bytes(product([2, count, columns, size_of::<T>() as u32])),
        yardstick: None,
        rows: count as usize,
        read: reader(out),
        expected: Box::new(expected),
        tolerance: if size_of::<T>() == 4 { 1e-5 } else { 0.005 },
    })
}

fn swiglu(kernels: &Kernels, size: Size) -> Result<Problem> {
    let [count, columns] = size.pick(SMALL, [8192, 14336]);
    let gate = Matrix::<bf16>::random(kernels, 1, count, columns)?;
    let up = Matrix::<bf16>::random(kernels, 2, count, columns)?;
    let blocks = columns.div_ceil(SCALE_BLOCK);
    let out = kernels.device().zeros::<u8>((count * columns) as usize)?;
    let scales = result::<f32>(kernels, count, blocks)?;
    let rows = Rows::new(count, columns);
    let calls =
        kernels.prepare(|it| it.swiglu_fp8(rows, &gate.buffer, &up.buffer, &out, &scales))?;
    let read = move || {
        let codes = out.read()?;
        let blocks =
            codes.chunks(columns as usize).flat_map(|row| row.chunks(SCALE_BLOCK as usize));
        let values = blocks.zip(scales.read()?).flat_map(|(block, scale)| {
            block.iter().map(move |&code| f64::from(E4m3(code).to_f32() * scale))
        });
        Ok(values.collect())
    };
    Ok(Problem {
        shape: format!("{count}x{columns}.bf16"),
        calls,
        work: Work::Bytes(product([count, columns, 5]) + product([count, blocks, 4])),
        yardstick: None,
        rows: count as usize,
        read: Box::new(read),
        expected: Box::new(move |row| {
            gate.row(row)
                .zip(up.row(row))
                .map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up)
                .collect()
        }),
        // Half a step of E4M3.
        tolerance: 1.0 / 16.0,
    })
}
