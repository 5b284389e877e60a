//! Matrices of exact values, and their products.

use ptx_table::Target;
use ptx_table::tensor_core::Multiplier;

use super::fragment::bytes_of;
use super::tensor_core::TensorCore;
use super::{Element, Fragment};
use crate::numeric::{Exact, Format, Rounding, vectorized};
use crate::prelude::*;

/// What a multiply does with each pair of elements.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Product {
    /// Adds the product of two integers. On single bits this is `.and.popc`.
    Integer,
    /// Counts whether they differ, as `.xor.popc` does.
    Xor,
    /// One `.f64` fused multiply-add.
    Fused(Rounding),
    /// Adds the product of two narrower floats, as the architecture does.
    Float(TensorCore),
}

impl Product {
    /// The sum of products of these types, none of which is `.f64`. `scale` is the type of the block
    /// scales, if there are any.
    pub(crate) fn new(
        multiplier: Multiplier,
        [accumulator, a, b]: [Element; 3],
        scale: Option<Element>,
    ) -> Self {
        match a.is_integer() {
            true => Self::Integer,
            false => Self::Float(TensorCore { multiplier, a, b, accumulator, scale }),
        }
    }
}

/// A row-major matrix.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    values: Vec<f64>,
    /// Why each element is undefined. Empty while none is.
    undefined: Vec<Option<Undefined>>,
    /// For a sparse A, which holds only its stored half: the K of each element. Otherwise empty.
    pub(super) places_in_k: Vec<u8>,
    /// For each row, the scale of each of its equal blocks. Empty without block scaling.
    scales: Vec<f64>,
}

impl Matrix {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            values: vec![0.0; rows * columns],
            undefined: Vec::new(),
            places_in_k: Vec::new(),
            scales: Vec::new(),
        }
    }

    /// The K of an element of A.
    #[inline(always)]
    fn k(&self, row: usize, column: usize) -> usize {
        self.places_in_k.get(row * self.columns + column).map_or(column, |&k| k.into())
    }

    /// All its elements, and the scales of their equal blocks.
    #[inline(always)]
    pub(super) fn scaled(&self) -> (&[f64], &[f64]) {
        (&self.values, if self.scales.is_empty() { &[1.0] } else { &self.scales })
    }

    /// The elements of a row, and the scales of its blocks.
    #[inline(always)]
    pub(super) fn scaled_row(&self, row: usize) -> (&[f64], &[f64]) {
        let values = &self.values[row * self.columns..][..self.columns];
        match self.scales.len() / self.rows {
            0 => (values, &[1.0]),
            count => (values, &self.scales[row * count..][..count]),
        }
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
        self.mark_undefined(place, reason);
    }

    /// Sets `N` elements of a row, from `column` on, none of which was undefined.
    #[inline]
    pub(crate) fn set_run<const N: usize>(&mut self, row: usize, column: usize, values: [f64; N]) {
        self.values[row * self.columns + column..][..N].copy_from_slice(&values);
    }

    #[inline]
    fn reason(&self, place: usize) -> Option<Undefined> {
        self.undefined.get(place).copied().flatten()
    }

    #[inline]
    fn mark_undefined(&mut self, place: usize, reason: Option<Undefined>) {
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
            self.mark_undefined(start + place, *reason);
        }
    }

    /// The matrix that a warp's `registers` hold.
    pub(crate) fn gather<T: Copy + Into<u64>>(
        fragment: &Fragment,
        element: Element,
        registers: impl Iterator<Item = Lanes<T>>,
    ) -> Self {
        let mut matrix = Self::zeros(fragment.rows, fragment.columns);
        // The first of two elements that each lane has side by side, if it had a register to itself.
        let mut firsts = [0.0; WARP];
        for (number, (elements, register)) in
            fragment.registers(element.bits).zip(registers).enumerate()
        {
            let values = &mut matrix.values[..];
            let register = &register;
            vectorized(
                #[inline(always)]
                || match (fragment.run, elements) {
                    (Some(2), [places, _]) => place_pairs(
                        values,
                        places,
                        &decode(element, register, 0),
                        &decode(element, register, 1),
                    ),
                    (Some(2), [_]) if number % 2 == 0 => firsts = decode(element, register, 0),
                    (Some(2), [_]) => place_pairs(
                        values,
                        &fragment.places[number - 1],
                        &firsts,
                        &decode(element, register, 0),
                    ),
                    _ => {
                        for (index, places) in elements.iter().enumerate() {
                            let decoded = decode(element, register, index);
                            (0..WARP)
                                .for_each(|lane| values[usize::from(places[lane])] = decoded[lane]);
                        }
                    }
                },
            );
            if register.undefined.lanes() == 0 {
                continue;
            }
            for (index, places) in elements.iter().enumerate() {
                let bytes = &register.undefined.bytes[bytes_of(index, element.bits)];
                for lane in lanes_of(bytes.iter().fold(0, |any, byte| any | byte)) {
                    matrix.mark_undefined(places[lane].into(), Some(register.undefined));
                }
            }
        }
        matrix
    }

    /// Writes it to the `registers` that hold it as an accumulator.
    pub(crate) fn scatter(
        &self,
        warp: &mut Warp,
        registers: &[Operand],
        (fragment, element): (&Fragment, Element),
        saturate: bool,
    ) {
        for (&register, elements) in registers.iter().zip(fragment.registers(element.bits)) {
            let mut words = [[0; WARP]; 2];
            let mut undefined = Undefined::NONE;
            for (index, places) in elements.iter().enumerate() {
                let mut values = [0.0; WARP];
                match fragment.run {
                    Some(2) => {
                        for lane in (0..WARP).step_by(4) {
                            let part = &self.values[usize::from(places[lane])..][..7];
                            (0..4).for_each(|at| values[lane + at] = part[2 * at]);
                        }
                    }
                    _ => values = tabulate(|lane| self.values[usize::from(places[lane])]),
                }
                element.encode_into(&mut words, index, &values, saturate);
                if self.undefined.is_empty() {
                    continue;
                }
                for (lane, &place) in places.iter().enumerate() {
                    if let Some(reason) = self.reason(place.into()) {
                        let own = |byte| bytes_of(index, element.bits).contains(&byte).then_some(0);
                        undefined = undefined.bytewise(reason.in_lanes(1 << lane).permute(own));
                    }
                }
            }
            for (word, values) in words.into_iter().enumerate().take(register.words()) {
                warp.write_word(register, word, &Lanes { values, undefined });
            }
        }
    }

    /// Multiplies every element by `factor`.
    pub(crate) fn scale(&mut self, factor: f64) {
        if factor != 1.0 {
            self.values.iter_mut().for_each(|value| *value *= factor);
        }
    }

    /// Splits each row into as many blocks as `scales` has columns, and gives each its scale.
    pub(crate) fn scale_blocks(&mut self, scales: &Self) {
        let length = self.columns / scales.columns;
        for block in 0..scales.values.len() {
            self.mark_undefined(block * length, scales.reason(block));
        }
        self.scales.clone_from(&scales.values);
    }

    /// Adds the product of `a` and the transpose of `b`, as a GPU of this architecture does.
    pub(crate) fn accumulate(&mut self, a: &Self, b: &Self, product: Product, gpu: Target) {
        let n = b.rows;
        let sums = &mut self.values[..];
        match product {
            Product::Float(core) => core.accumulate(gpu, sums, a, b),
            Product::Integer => fold(sums, a, b, |a, b, sum| a * b + sum),
            Product::Xor => fold(sums, a, b, |a, b, sum| (a - b).abs() + sum),
            Product::Fused(rounding) => {
                let exact = Exact { format: Format::F64, rounding };
                fold(sums, a, b, |a, b, sum| exact.fma(a, b, sum));
            }
        }
        for (row, reason) in a.undefined_rows() {
            (0..n).for_each(|column| self.mark_undefined(row * n + column, reason));
        }
        for (column, reason) in b.undefined_rows() {
            (0..a.rows).for_each(|row| self.mark_undefined(row * n + column, reason));
        }
    }

    fn undefined_rows(&self) -> impl Iterator<Item = (usize, Option<Undefined>)> {
        self.undefined
            .chunks(self.columns)
            .map(|row| row.iter().find_map(|reason| *reason))
            .enumerate()
    }
}

/// The element at `index` in each lane of a register.
#[inline(always)]
fn decode<T: Copy + Into<u64>>(element: Element, register: &Lanes<T>, index: usize) -> [f64; WARP] {
    element.decode_all(|lane| register[lane].into() >> (index as u32 * element.bits))
}

/// Puts each lane's two values side by side in `matrix`, for a fragment with runs of two. `places`
/// are those of the `firsts`.
#[inline(always)]
fn place_pairs(
    matrix: &mut [f64],
    places: &[u16; WARP],
    firsts: &[f64; WARP],
    seconds: &[f64; WARP],
) {
    for lane in (0..WARP).step_by(4) {
        let part: [f64; 8] =
            tabulate(|at| if at % 2 == 0 { firsts } else { seconds }[lane + at / 2]);
        matrix[usize::from(places[lane])..][..8].copy_from_slice(&part);
    }
}

/// Takes each of `sums` through K in order, a row at a time so that it vectorises along N.
fn fold<F: Fn(f64, f64, f64) -> f64>(sums: &mut [f64], a: &Matrix, b: &Matrix, step: F) {
    let n = b.rows;
    let mut by_k = vec![0.0; b.values.len()];
    for (column, values) in b.values.chunks(b.columns).enumerate() {
        values.iter().enumerate().for_each(|(k, value)| by_k[k * n + column] = *value);
    }
    vectorized(
        #[inline(always)]
        || fold_rows(sums, a, &by_k, n, step),
    );
}

#[inline(always)]
fn fold_rows<F: Fn(f64, f64, f64) -> f64>(
    sums: &mut [f64],
    a: &Matrix,
    b: &[f64],
    n: usize,
    step: F,
) {
    let rows = sums.chunks_exact_mut(n).zip(a.values.chunks_exact(a.columns));
    for (row, (sums, values)) in rows.enumerate() {
        // N is a multiple of 8, and this many sums stay in the host's registers.
        for (tile, sums) in sums.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut kept = *sums;
            for (column, &value) in values.iter().enumerate() {
                let b = &b[a.k(row, column) * n + 8 * tile..][..8];
                (0..8).for_each(|at| kept[at] = step(value, b[at], kept[at]));
            }
            *sums = kept;
        }
    }
}
