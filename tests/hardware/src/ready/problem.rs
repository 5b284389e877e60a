//! A prepared call, with what it should compute.

use ptx_kernels::{Calls, Kernels};
use tir::runtime::{Buffer, BufferElement};
use tir::{bf16, f16};

use crate::cublas::Product;
use crate::examples::{Output, Result};

/// The rows of a large result that are checked, beyond its first and its last.
const SAMPLES: usize = 14;

#[derive(Clone, Copy)]
pub enum Size {
    /// What the simulator can run.
    Small,
    /// What is worth timing.
    Large,
}

impl Size {
    pub fn pick<T>(self, small: T, large: T) -> T {
        match self {
            Self::Small => small,
            Self::Large => large,
        }
    }
}

/// What a rate is made of.
#[derive(Clone, Copy)]
pub enum Work {
    /// Multiplications and additions.
    Operations(f64),
    /// What must be read and written at the least.
    Bytes(f64),
}

pub struct Problem {
    pub shape: String,
    pub calls: Calls,
    pub work: Work,
    pub yardstick: Option<Product>,
    /// The rows of the result.
    pub rows: usize,
    pub read: Box<dyn Fn() -> Result<Output>>,
    /// One row, from plain Rust.
    pub expected: Box<dyn Fn(usize) -> Vec<f64>>,
    /// The error allowed, relative to the larger of a value and its row's root mean square.
    pub tolerance: f64,
}

impl Problem {
    /// Runs it, and gives its result if that is right.
    pub fn check(&self, size: Size) -> Result<Output> {
        self.calls.launch()?;
        let result = (self.read)()?;
        let mut generator = fastrand::Rng::with_seed(1);
        let sample = (0..SAMPLES).map(|_| generator.usize(..self.rows)).chain([0, self.rows - 1]);
        let width = result.len() / self.rows;
        for row in size.pick(Vec::from_iter(0..self.rows), sample.collect()) {
            let expected = (self.expected)(row);
            let typical = (expected.iter().map(|it| it * it).sum::<f64>() / width as f64).sqrt();
            for (column, &actual) in result[row * width..][..width].iter().enumerate() {
                let expected = expected[column];
                let is_near =
                    (actual - expected).abs() <= self.tolerance * expected.abs().max(typical);
                if !is_near {
                    let place = self.place(row * width + column, width);
                    return Err(format!("{place} is {actual}, not {expected}").into());
                }
            }
        }
        // A result starts as NaN, so this finds a tile that was missed, in any row.
        match result.iter().position(|value| !value.is_finite()) {
            Some(at) => Err(format!("{} is {}", self.place(at, width), result[at]).into()),
            None => Ok(result),
        }
    }

    /// Fails unless later launches have left the result that `first` had. No kernel adds in an
    /// order that varies, so a difference is a race.
    pub fn check_again(&self, first: &Output) -> Result<()> {
        let last = (self.read)()?;
        let Some(at) = (0..first.len()).find(|&at| first[at] != last[at]) else { return Ok(()) };
        let place = self.place(at, first.len() / self.rows);
        Err(format!("{place} was {}, and after more launches is {}", first[at], last[at]).into())
    }

    fn place(&self, at: usize, width: usize) -> String {
        format!("[{}, {}] of {}", at / width, at % width, self.shape)
    }
}

/// An element, as the host sees it.
pub trait Number: BufferElement {
    fn of(value: f32) -> Self;
    fn value(self) -> f64;
}

macro_rules! numbers {
    ($($ty:ty: $of:expr, $value:expr;)*) => {$(
        impl Number for $ty {
            fn of(value: f32) -> Self {
                $of(value)
            }

            fn value(self) -> f64 {
                $value(self).into()
            }
        }
    )*};
}

numbers! {
    f32: f32::from, f32::from;
    f16: f16::from_f32, f16::to_f32;
    bf16: bf16::from_f32, bf16::to_f32;
}

/// Random numbers between -1 and 1, on the host and on the device.
pub struct Matrix<T> {
    host: Vec<T>,
    width: usize,
    pub buffer: Buffer<T>,
}

impl<T: Number> Matrix<T> {
    pub fn random(kernels: &Kernels, seed: u64, rows: u32, width: u32) -> Result<Self> {
        let mut generator = fastrand::Rng::with_seed(seed);
        let width = width as usize;
        let values = (0..rows as usize * width).map(|_| T::of(generator.f32() * 2.0 - 1.0));
        let host = Vec::from_iter(values);
        Ok(Self { buffer: kernels.device().upload(&host)?, host, width })
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.host[row * self.width..][..self.width].iter().map(|element| element.value())
    }
}

/// Room for a result. An element that the kernel misses stays NaN.
pub fn result<T: Number>(kernels: &Kernels, rows: u32, width: u32) -> Result<Buffer<T>> {
    Ok(kernels.device().upload(&vec![T::of(f32::NAN); rows as usize * width as usize])?)
}

pub fn reader<T: Number>(buffer: Buffer<T>) -> Box<dyn Fn() -> Result<Output>> {
    Box::new(move || Ok(buffer.read()?.into_iter().map(T::value).collect()))
}

pub fn dot(a: &[f64], b: impl Iterator<Item = f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The product of some counts.
pub fn product<const N: usize>(counts: [u32; N]) -> f64 {
    counts.map(f64::from).iter().product()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: usize = 10_000;

    /// A column that should be all ones, and has `value` in a row that is not sampled.
    fn ones_but_for(value: f64) -> Problem {
        let result = move |row| if row == 77 { value } else { 1.0 };
        Problem {
            shape: "ones".to_owned(),
            calls: Calls::default(),
            work: Work::Bytes(0.0),
            yardstick: None,
            rows: ROWS,
            read: Box::new(move || Ok((0..ROWS).map(result).collect())),
            expected: Box::new(|_| vec![1.0]),
            tolerance: 0.0,
        }
    }

    #[test]
    fn a_row_that_is_not_sampled_must_still_be_written_and_stay_the_same() {
        let error = ones_but_for(f64::NAN).check(Size::Large).unwrap_err();
        assert_eq!(error.to_string(), "[77, 0] of ones is NaN");

        let first = ones_but_for(2.0).check(Size::Large).unwrap();
        ones_but_for(2.0).check_again(&first).unwrap();
        let error = ones_but_for(1.0).check_again(&first).unwrap_err();
        assert_eq!(error.to_string(), "[77, 0] of ones was 2, and after more launches is 1");
    }
}
