//! Norms, softmax and SwiGLU, against plain Rust.

mod normalize;
#[path = "../support/mod.rs"]
mod support;
mod swiglu;

use ptx_kernels::Kernels;
use ptx_kernels::rows::{Element, Rows};
use tir::runtime::{Buffer, Result};
use tir::{bf16, f16};

/// What lies between rows and before them. An input that is read there spoils the result.
const POISON: f32 = f32::NAN;

/// An element, as the host sees it.
trait Host: Element {
    /// Half of the distance from 1 to the next value.
    const ROUNDING: f64;
    /// The least positive value.
    const LEAST: f64;

    fn of(value: f32) -> Self;
    fn value(self) -> f64;
}

macro_rules! hosts {
    ($($ty:ty: $digits:literal, $least:literal, $of:expr, $value:expr;)*) => {$(
        impl Host for $ty {
            const ROUNDING: f64 = 1.0 / (1_u32 << $digits) as f64;
            const LEAST: f64 = $least;

            fn of(value: f32) -> Self {
                $of(value)
            }

            fn value(self) -> f64 {
                $value(self).into()
            }
        }
    )*};
}

hosts! {
    f32: 24, 1e-37, f32::from, f32::from;
    f16: 11, 6e-8, f16::from_f32, f16::to_f32;
    bf16: 8, 1e-37, bf16::from_f32, bf16::to_f32;
}

/// A matrix of `T` that ends with its last row.
struct Matrix<T> {
    rows: Rows,
    elements: Vec<T>,
}

impl<T: Host> Matrix<T> {
    /// `value` gets the column, and a random number between -1 and 1.
    fn new(rows: Rows, seed: u64, value: impl Fn(u32, f32) -> f32) -> Self {
        let len = (rows.count - 1) * rows.stride + rows.columns;
        let element = |(at, random): (u32, f32)| {
            let column = at % rows.stride;
            T::of(if column < rows.columns { value(column, random) } else { POISON })
        };
        let elements = (0..).zip(support::random(seed, len as usize)).map(element).collect();
        Self { rows, elements }
    }

    fn row(&self, row: u32) -> Vec<f64> {
        let elements = self.elements.iter().skip((row * self.rows.stride) as usize);
        elements.take(self.rows.columns as usize).map(|element| element.value()).collect()
    }

    /// On the device, starting `offset` elements after an aligned address.
    fn upload(&self, kernels: &Kernels, offset: usize) -> Buffer<T> {
        let padded = [&vec![T::of(POISON); offset], &self.elements[..]].concat();
        kernels.device().upload(&padded).unwrap().slice(offset..).unwrap()
    }
}

#[track_caller]
fn assert_refused(outcome: Result<impl std::fmt::Debug>, reason: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(reason), "expected `{reason}` in: {message}");
}
