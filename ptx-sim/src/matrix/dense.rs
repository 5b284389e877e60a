//! Matrices of exact values, and their products.

use super::fragment::bytes_of;
use super::{Element, Fragment};
use crate::numeric::{Exact, Format, Rounding, vectorized};
use crate::prelude::*;

/// What a multiply does with each pair of elements.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Product {
    /// Adds their exact product. On single bits this is `.and.popc`.
    Exact,
    /// Counts whether they differ, as `.xor.popc` does.
    Xor,
    /// One `.f64` fused multiply-add.
    Fused(Rounding),
}

/// A row-major matrix.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    values: Vec<f64>,
    /// Why each element is undefined. Empty while none is.
    undefined: Vec<Option<Undefined>>,
}

impl Matrix {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: vec![0.0; rows * columns], undefined: Vec::new() }
    }

    /// An element, and why it is undefined if it is.
    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> (f64, Option<Undefined>) {
        let place = row * self.columns + column;
        (self.values[place], self.reason(place))
    }

    #[inline]
    pub(crate) fn set(
        &mut self,
        row: usize,
        column: usize,
        (value, reason): (f64, Option<Undefined>),
    ) {
        let place = row * self.columns + column;
        self.values[place] = value;
        self.spoil(place, reason);
    }

    #[inline]
    fn reason(&self, place: usize) -> Option<Undefined> {
        self.undefined.get(place).copied().flatten()
    }

    #[inline]
    fn spoil(&mut self, place: usize, reason: Option<Undefined>) {
        if reason.is_some() {
            self.undefined.resize(self.values.len(), None);
            self.undefined[place] = reason;
        }
    }

    /// The matrix of `rows` by `columns` that starts at this one's `row` and `column`.
    pub(crate) fn part(&self, [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> Self {
        let mut part = Self::zeros(rows, columns);
        for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
            part.set(i, j, self.get(row + i, column + j));
        }
        part
    }

    /// Adds the rows of `other` below its own.
    pub(crate) fn append(&mut self, other: &Self) {
        let start = self.values.len();
        self.rows += other.rows;
        self.values.extend(&other.values);
        for (place, reason) in other.undefined.iter().enumerate() {
            self.spoil(start + place, *reason);
        }
    }

    /// The matrix that a warp's `registers` hold.
    pub(crate) fn gather<T: Copy + Into<u64>>(
        fragment: &Fragment,
        element: Element,
        registers: impl Iterator<Item = Lanes<T>>,
    ) -> Self {
        let mut matrix = Self::zeros(fragment.rows, fragment.columns);
        for (elements, register) in fragment.registers(element.bits).zip(registers) {
            for (index, places) in elements.iter().enumerate() {
                let shift = index as u32 * element.bits;
                for (&place, &bits) in places.iter().zip(&register.values) {
                    matrix.values[usize::from(place)] = element.decode(bits.into() >> shift);
                }
                let bytes = &register.undefined.bytes[bytes_of(index, element.bits)];
                for lane in lanes_of(bytes.iter().fold(0, |any, byte| any | byte)) {
                    matrix.spoil(places[lane].into(), Some(register.undefined));
                }
            }
        }
        matrix
    }

    /// The registers that hold it as an accumulator.
    pub(crate) fn scatter<'a>(
        &'a self,
        fragment: &'a Fragment,
        element: Element,
        saturate: bool,
    ) -> impl Iterator<Item = Lanes<u64>> + 'a {
        fragment.registers(element.bits).map(move |elements| {
            let mut register = Lanes::splat(0);
            for (index, places) in elements.iter().enumerate() {
                for (lane, &place) in places.iter().enumerate() {
                    let bits = element.encode(self.values[usize::from(place)], saturate);
                    register.values[lane] |= bits << (index as u32 * element.bits);
                    if let Some(reason) = self.reason(place.into()) {
                        let own = |byte| bytes_of(index, element.bits).contains(&byte).then_some(0);
                        register.undefined =
                            register.undefined.bytewise(reason.in_lanes(1 << lane).permute(own));
                    }
                }
            }
            register
        })
    }

    /// Multiplies every element by `factor`.
    pub(crate) fn scale(&mut self, factor: f64) {
        if factor != 1.0 {
            self.values.iter_mut().for_each(|value| *value *= factor);
        }
    }

    /// Splits each row into as many blocks as `scales` has columns, and multiplies each by its own.
    pub(crate) fn scale_blocks(&mut self, scales: &Self) {
        let length = self.columns / scales.columns;
        for (block, &scale) in scales.values.iter().enumerate() {
            self.values[block * length..][..length].iter_mut().for_each(|value| *value *= scale);
            self.spoil(block * length, scales.reason(block));
        }
    }

    /// Adds the product of `a` and the transpose of `b`.
    pub(crate) fn accumulate(&mut self, a: &Self, b: &Self, product: Product) {
        let (n, k) = (b.rows, b.columns);
        let mut by_k = vec![0.0; n * k];
        for (column, values) in b.values.chunks(k).enumerate() {
            values.iter().enumerate().for_each(|(row, value)| by_k[row * n + column] = *value);
        }
        let (sums, a_values) = (&mut self.values[..], &a.values[..]);
        match product {
            Product::Exact => fold(sums, a_values, &by_k, n, |a, b, sum| a * b + sum),
            Product::Xor => fold(sums, a_values, &by_k, n, |a, b, sum| (a - b).abs() + sum),
            Product::Fused(rounding) => {
                let exact = Exact { format: Format::F64, rounding };
                fold(sums, a_values, &by_k, n, |a, b, sum| exact.fma(a, b, sum));
            }
        }
        for (row, reason) in a.undefined_rows() {
            (0..n).for_each(|column| self.spoil(row * n + column, reason));
        }
        for (column, reason) in b.undefined_rows() {
            (0..a.rows).for_each(|row| self.spoil(row * n + column, reason));
        }
    }

    fn undefined_rows(&self) -> impl Iterator<Item = (usize, Option<Undefined>)> {
        self.undefined
            .chunks(self.columns)
            .map(|row| row.iter().find_map(|reason| *reason))
            .enumerate()
    }
}

/// Takes each of `sums` through K in order, a row at a time so that it vectorises along N.
fn fold<F: Fn(f64, f64, f64) -> f64>(sums: &mut [f64], a: &[f64], b: &[f64], n: usize, step: F) {
    vectorized(
        #[inline(always)]
        || fold_rows(sums, a, b, n, step),
    );
}

#[inline(always)]
fn fold_rows<F: Fn(f64, f64, f64) -> f64>(
    sums: &mut [f64],
    a: &[f64],
    b: &[f64],
    n: usize,
    step: F,
) {
    for (sums, a) in sums.chunks_exact_mut(n).zip(a.chunks_exact(b.len() / n)) {
        // N is a multiple of 8, and this many sums stay in the host's registers.
        for (tile, sums) in sums.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut kept = *sums;
            for (&a, b) in a.iter().zip(b.chunks_exact(n)) {
                let b = &b[8 * tile..][..8];
                (0..8).for_each(|at| kept[at] = step(a, b[at], kept[at]));
            }
            *sums = kept;
        }
    }
}
