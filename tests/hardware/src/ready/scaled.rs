//! Products with block scales.

use ptx_kernels::Kernels;
use ptx_kernels::scaled::{Format, ScaleLayout, ScaledGemm};
use tir::runtime::Buffer;
use tir::{E2m1x2, E4m3, Ue8m0, bf16};

use super::Ready;
use super::problem::{Problem, Size, Work, dot, product, reader, result};
use crate::cublas::{Kind, Product};
use crate::examples::Result;

pub const CASES: &[Ready] = &[
    Ready::new("scaled_fp8", 89, |it, size| scaled(it, size, Format::Fp8)),
    Ready::new("scaled_mxfp8", 100, |it, size| scaled(it, size, Format::Mxfp8)),
    Ready::new("scaled_mxfp4", 100, |it, size| scaled(it, size, Format::Mxfp4)),
    Ready::new("scaled_nvfp4", 100, |it, size| scaled(it, size, Format::Nvfp4)),
];

/// A random matrix with its scales, on the host and on the device.
struct Operand {
    format: Format,
    columns: u32,
    layout: ScaleLayout,
    codes: Vec<u8>,
    scales: Vec<f32>,
    code_buffer: Buffer<u8>,
    scale_buffer: Buffer<u8>,
}

impl Operand {
    fn random(
        kernels: &Kernels,
        seed: u64,
        problem: ScaledGemm,
        rows: u32,
        layout: ScaleLayout,
    ) -> Result<Self> {
        let ScaledGemm { format, k: columns, .. } = problem;
        let mut generator = fastrand::Rng::with_seed(seed);
        let code = |_| match format.element_bits() {
            8 => E4m3::from_f32(generator.f32() * 2.0 - 1.0).0,
            _ => generator.u8(..),
        };
        let codes = Vec::from_iter((0..rows * format.row_bytes(columns)).map(code));
        // Every type of scale holds these.
        let scales =
            Vec::from_iter((0..layout.count()).map(|_| [0.5, 1.0, 2.0][generator.usize(..3)]));
        let scale_bytes: Vec<u8> = match format {
            Format::Fp8 => scales.iter().copied().flat_map(f32::to_le_bytes).collect(),
            Format::Nvfp4 => scales.iter().map(|&scale| E4m3::from_f32(scale).0).collect(),
            _ => scales.iter().map(|&scale| Ue8m0::from_f32(scale).0).collect(),
        };
        let code_buffer = kernels.device().upload(&codes)?;
        let scale_buffer = kernels.device().upload(&scale_bytes)?;
        Ok(Self { format, columns, layout, codes, scales, code_buffer, scale_buffer })
    }

    fn row(&self, row: u32) -> impl Iterator<Item = f64> {
        let codes = &self.codes[(row * self.format.row_bytes(self.columns)) as usize..];
        (0..self.columns).map(move |column| {
            let at = column as usize;
            let element = match self.format.element_bits() {
                8 => E4m3(codes[at]).to_f32(),
                _ => E2m1x2(codes[at / 2]).to_f32()[at % 2],
            };
            f64::from(element * self.scales[self.layout.index(row, column)])
        })
    }
}

fn scaled(kernels: &Kernels, size: Size, format: Format) -> Result<Problem> {
    let size @ [m, n, k] = size.pick([136, 24, 288], [8192, 4096, 8192]);
    let problem = ScaledGemm::new(format, m, n, k);
    let a = Operand::random(kernels, 1, problem, m, problem.a_scales())?;
    let b = Operand::random(kernels, 2, problem, n, problem.b_scales())?;
    let d = result::<bf16>(kernels, m, n)?;
    let [a_codes, b_codes] = [&a.code_buffer, &b.code_buffer];
    let calls = kernels.prepare(|it| match format {
        Format::Fp8 => {
            let [a_scales, b_scales] = [a.scale_buffer.cast::<f32>()?, b.scale_buffer.cast()?];
            it.scaled_gemm(problem, a_codes, &a_scales, b_codes, &b_scales, &d)
        }
        _ => it.scaled_gemm(problem, a_codes, &a.scale_buffer, b_codes, &b.scale_buffer, &d),
    })?;
    let scales = [a.scale_buffer.address(), b.scale_buffer.address()];
    let matrices = [a_codes.address(), b_codes.address(), d.address()];
    // Decoding B again for each row would take longer than all the rest.
    let rights = Vec::from_iter((0..n).map(|row| Vec::from_iter(b.row(row))));
    Ok(Problem {
        shape: format!("{m}x{n}x{k}"),
        calls,
        work: Work::Operations(product([2, m, n, k])),
        yardstick: Some(Product { kind: Kind::Scaled { format, scales }, size, matrices }),
        rows: m as usize,
        read: reader(d),
        expected: Box::new(move |row| {
            let left = Vec::from_iter(a.row(row as u32));
            rights.iter().map(|right| dot(&left, right.iter().copied())).collect()
        }),
        // Some tensor cores keep only 14 bits of an FP8 sum.
        tolerance: 0.01,
    })
}
