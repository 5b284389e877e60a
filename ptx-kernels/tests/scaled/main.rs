//! GEMMs with block scales, against plain Rust.

#[path = "../support/mod.rs"]
mod support;

mod front;
mod mma;
mod tcgen05;
mod wgmma;

use ptx_kernels::Kernels;
use ptx_kernels::gemm::Output;
use ptx_kernels::scaled::{Format, ScaleLayout, ScaledGemm, Variant};
use tir::runtime::{Buffer, Result};
use tir::{E2m1x2, E4m3, Target, Ue8m0, bf16, f16};

/// A random matrix as it is stored, and the values that it stands for.
struct Matrix {
    elements: Vec<u8>,
    scale_bytes: Vec<u8>,
    values: Vec<f64>,
}

impl Matrix {
    /// Elements have few bits and scales lie close together, so that tensor cores lose little
    /// when they add, and a small tolerance finds one wrong product.
    fn random(format: Format, [rows, columns]: [u32; 2], layout: ScaleLayout, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let byte = |_| match format.element_bits() {
            8 => E4m3::from_f32(f32::from(random.i8(-8..=8)) / 4.0).0,
            _ => random.u8(..),
        };
        let elements = Vec::from_iter((0..rows * format.row_bytes(columns)).map(byte));
        let mut scale_bytes = Vec::new();
        let scale = |_| match format {
            Format::Fp8 => {
                let scale = 0.25 + 2.0 * random.f32();
                scale_bytes.extend(scale.to_le_bytes());
                scale
            }
            Format::Nvfp4 => {
                let code = random.u8(0x28..=0x40);
                scale_bytes.push(code);
                E4m3(code).to_f32()
            }
            _ => {
                let code = random.u8(125..=128);
                scale_bytes.push(code);
                Ue8m0(code).to_f32()
            }
        };
        let scales = Vec::from_iter((0..layout.count()).map(scale));
        let value = |at: u32| {
            let element = match format.element_bits() {
                8 => E4m3(elements[at as usize]).to_f32(),
                _ => E2m1x2(elements[at as usize / 2]).to_f32()[at as usize % 2],
            };
            f64::from(element) * f64::from(scales[layout.index(at / columns, at % columns)])
        };
        let values = (0..rows * columns).map(value).collect();
        Self { elements, scale_bytes, values }
    }
}

/// A problem with random operands.
struct Case {
    problem: ScaledGemm,
    a: Matrix,
    b: Matrix,
}

impl Case {
    fn new(format: Format, [m, n, k]: [u32; 3]) -> Self {
        let problem = ScaledGemm::new(format, m, n, k).alpha(0.75);
        let a = Matrix::random(format, [m, k], problem.a_scales(), 1);
        let b = Matrix::random(format, [n, k], problem.b_scales(), 2);
        Self { problem, a, b }
    }

    fn on(self, variant: Variant) -> Self {
        Self { problem: self.problem.variant(variant), ..self }
    }

    fn expected(&self) -> Vec<f64> {
        let depth = self.problem.k as usize;
        let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
        let row = |x| self.b.values.chunks(depth).map(move |y| dot(x, y));
        let sums = self.a.values.chunks(depth).flat_map(row);
        sums.map(|sum| sum * f64::from(self.problem.alpha)).collect()
    }

    /// Calls the kernel. An element of the result that it misses keeps the value `fill`.
    fn call<O: Output>(&self, kernels: &Kernels, fill: O) -> Result<Buffer<O>> {
        let problem = self.problem;
        let upload = |bytes: &[u8]| kernels.device().upload(bytes);
        let a = upload(&self.a.elements)?;
        let b = upload(&self.b.elements)?;
        let a_scales = upload(&self.a.scale_bytes)?;
        let b_scales = upload(&self.b.scale_bytes)?;
        let d = kernels.device().upload(&vec![fill; (problem.m * problem.n) as usize])?;
        if problem.format == Format::Fp8 {
            let a_scales = a_scales.cast::<f32>()?;
            kernels.scaled_gemm(problem, &a, &a_scales, &b, &b_scales.cast::<f32>()?, &d)?;
        } else {
            kernels.scaled_gemm(problem, &a, &a_scales, &b, &b_scales, &d)?;
        }
        Ok(d)
    }

    #[track_caller]
    fn assert_clean<O: Output>(&self, target: Target, fill: O) {
        let calls = support::strict(target, 0).prepare(|it| self.call(it, fill).map(drop));
        support::assert_assembles_cleanly(&calls.unwrap());
    }

    #[track_caller]
    fn assert_gives<O: Output + Into<f64>>(&self, kernels: &Kernels, nan: O, tolerance: f64) {
        let problem = self.problem;
        let d = self.call(kernels, nan).and_then(|d| d.read());
        let d = d.unwrap_or_else(|error| panic!("{problem:?}: {error}"));
        let verdict = support::Output::exact("d", d, self.expected()).within(tolerance).check();
        verdict.unwrap_or_else(|error| panic!("{problem:?}: {error}"));
    }
}

/// The product is right in `bf16`, from both back ends and under several seeds. Its kernel has no
/// spill or stack frame, and in a sweep nor have those for the other types of result.
#[track_caller]
fn check(target: Target, multiprocessors: u32, case: &Case) {
    for kernels in support::runs(target) {
        // Rounding to `bf16` errs by up to 2^-8.
        case.assert_gives(&kernels.with_multiprocessors(multiprocessors), bf16::NAN, 0.005);
    }
    case.assert_clean(target, bf16::NAN);
    if support::is_sweep() {
        case.assert_clean(target, f16::NAN);
        case.assert_clean(target, f32::NAN);
    }
}
