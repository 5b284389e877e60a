//! A product with random operands, and what it should give.

use ptx_kernels::Kernels;
use ptx_kernels::gemm::{Epilogue, Gemm, Input, Output, Variant};
use tir::prelude::*;
use tir::runtime::{Buffer, Result};

use crate::support;

/// What D holds before the call. It stays in the rows that are in no group.
const UNWRITTEN: f32 = -512.0;

/// A type whose values the host can make and read.
pub trait Float: Output {
    /// How far a result may be from the exact one, relative to it.
    const TOLERANCE: f64;
    const FROM: fn(f32) -> Self;
    const TO: fn(Self) -> f32;
}

impl Float for f32 {
    const TOLERANCE: f64 = 1e-4;
    const FROM: fn(f32) -> Self = |value| value;
    const TO: fn(Self) -> f32 = |value| value;
}

impl Float for f16 {
    const TOLERANCE: f64 = 6e-4;
    const FROM: fn(f32) -> Self = Self::from_f32;
    const TO: fn(Self) -> f32 = Self::to_f32;
}

impl Float for bf16 {
    const TOLERANCE: f64 = 4e-3;
    const FROM: fn(f32) -> Self = Self::from_f32;
    const TO: fn(Self) -> f32 = Self::to_f32;
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub size: [u32; 3],
    pub batches: u32,
    /// Where the groups start and end, if there are any.
    pub offsets: &'static [u32],
    pub splits: Option<u32>,
    pub variant: Option<Variant>,
    /// Whether it has an epilogue, which depends on every part of a sum's place.
    pub has_epilogue: bool,
    /// How many elements A, B and D each start after an aligned address.
    pub skews: [usize; 3],
}

impl Case {
    pub const fn new(m: u32, n: u32, k: u32) -> Self {
        Self {
            size: [m, n, k],
            batches: 1,
            offsets: &[],
            splits: None,
            variant: None,
            has_epilogue: false,
            skews: [0; 3],
        }
    }

    /// The matrices of B.
    fn matrices(self) -> usize {
        self.offsets.len().checked_sub(1).unwrap_or(self.batches as usize)
    }

    /// The matrix of B for a row, which is counted through all batches.
    fn matrix_of(self, row: usize) -> Option<usize> {
        if self.offsets.is_empty() {
            return Some(row / self.size[0] as usize);
        }
        self.offsets.windows(2).position(|group| (group[0]..group[1]).contains(&(row as u32)))
    }
}

/// `max(sum * by_row[row] + by_column[matrix][column], floor)`. Its arrays have no element to
/// spare, so the simulator reports a place beyond the result.
fn epilogue() -> Epilogue {
    let epilogue = Epilogue::new(|k| {
        let [by_row, by_column] = ["by_row", "by_column"].map(|name| k.param::<Ptr<f32>>(name));
        let width = k.param::<Reg<u32>>("width");
        let floor = k.param::<Reg<f32>>("floor");
        move |_, sum, at| {
            let bias = (by_column + (at.matrix * width + at.column)).load();
            (sum * (by_row + at.row).load() + bias).max(floor)
        }
    });
    epilogue.unwrap()
}

const FLOOR: f32 = -1.5;

/// A case's values on the host.
struct Values {
    a: Vec<f32>,
    b: Vec<f32>,
    by_row: Vec<f32>,
    by_column: Vec<f32>,
}

impl Values {
    fn new<T: Float>(case: Case) -> Self {
        let [m, n, k] = case.size.map(|length| length as usize);
        let rounded = |seed, len| support::random(seed, len).into_iter().map(T::FROM).map(T::TO);
        Self {
            a: rounded(1, case.batches as usize * m * k).collect(),
            b: rounded(2, case.matrices() * n * k).collect(),
            by_row: support::random(3, m),
            by_column: support::random(4, case.matrices() * n),
        }
    }

    fn expected(&self, case: Case) -> Vec<f64> {
        let [m, n, k] = case.size.map(|length| length as usize);
        let element = |row: usize, column: usize| {
            let Some(matrix) = case.matrix_of(row) else { return UNWRITTEN.into() };
            let b_row = matrix * n + column;
            let terms = self.a[row * k..][..k].iter().zip(&self.b[b_row * k..][..k]);
            let sum: f64 = terms.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
            if !case.has_epilogue {
                return sum;
            }
            (sum * f64::from(self.by_row[row % m]) + f64::from(self.by_column[b_row]))
                .max(FLOOR.into())
        };
        (0..case.batches as usize * m * n).map(|at| element(at / n, at % n)).collect()
    }

    /// Calls the GEMM, and gives D.
    fn call<T: Input + Float, O: Float>(&self, kernels: &Kernels, case: Case) -> Result<Buffer<O>> {
        let [m, n, k] = case.size;
        let a = upload::<T>(kernels, &self.a, case.skews[0])?;
        let b = upload::<T>(kernels, &self.b, case.skews[1])?;
        let d = upload(kernels, &vec![UNWRITTEN; (case.batches * m * n) as usize], case.skews[2])?;
        let by_row = kernels.device().upload(&self.by_row)?;
        let by_column = kernels.device().upload(&self.by_column)?;
        let offsets = kernels.device().upload(case.offsets)?;
        let mut problem = Gemm::new(m, n, k).batches(case.batches);
        if !case.offsets.is_empty() {
            problem = problem.groups(&offsets);
        }
        if let Some(splits) = case.splits {
            problem = problem.split_k(splits);
        }
        if let Some(variant) = case.variant {
            problem = problem.variant(variant);
        }
        if case.has_epilogue {
            problem = problem.epilogue(&epilogue()).operand(&by_row).operand(&by_column);
            problem = problem.operand(n).operand(FLOOR);
        }
        kernels.gemm(problem, &a, &b, &d)?;
        Ok(d)
    }
}

fn upload<T: Float>(kernels: &Kernels, values: &[f32], skew: usize) -> Result<Buffer<T>> {
    let values = std::iter::repeat_n(&f32::NAN, skew).chain(values);
    kernels.device().upload(&Vec::from_iter(values.copied().map(T::FROM)))?.slice(skew..)
}

/// The case's calls, which have not run.
pub fn prepare<T: Input + Float, O: Float>(
    kernels: &Kernels,
    case: Case,
) -> Result<ptx_kernels::Calls> {
    kernels.prepare(|kernels| Values::new::<T>(case).call::<T, O>(kernels, case).map(drop))
}

/// The case is right on each of `runs`.
pub fn check_on<T: Input + Float, O: Float>(runs: &[Kernels], case: Case) {
    let values = Values::new::<T>(case);
    let expected = values.expected(case);
    for (run, kernels) in runs.iter().enumerate() {
        let (d, warnings) = tir::take_warnings(|| values.call::<T, O>(kernels, case));
        assert_eq!(warnings, [], "{case:?}, run {run}");
        let d = d.and_then(|d| d.read());
        let d = d.unwrap_or_else(|error| panic!("{case:?}, run {run}: {error}"));
        let output = support::Output::exact("d", d.into_iter().map(O::TO), expected.clone());
        let verdict = output.within(O::TOLERANCE).check();
        verdict.unwrap_or_else(|error| panic!("{case:?}, run {run}: {error}"));
    }
}

/// The case is right on the strict simulator, from both back ends and under several seeds, and its
/// kernels assemble cleanly.
pub fn check<T: Input + Float, O: Float>(target: Target, case: Case) {
    let runs = support::runs(target);
    check_on::<T, O>(&runs, case);
    support::assert_assembles_cleanly(&prepare::<T, O>(&runs[0], case).unwrap());
}
