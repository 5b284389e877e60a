//! Norms, softmax and SwiGLU, against plain Rust.

mod normalize;
#[path = "../support/mod.rs"]
mod support;
mod swiglu;

use ptx_kernels::Kernels;
use ptx_kernels::rows::Rows;
use support::{Host, assert_refused};
use tir::runtime::Buffer;

/// What lies between rows and before them. An input that is read there spoils the result.
const POISON: f32 = f32::NAN;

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
