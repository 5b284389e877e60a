//! Sums of products, bit for bit as a tensor core makes them.
//!
//! [`Summation`] says what each architecture does. Most use a [`BlockAdder`], which keeps only so
//! many bits below a block's greatest exponent. With 24 such bits, `1 + 2^-24 + 2^-24` is
//! `1 + 2^-23`, but `1 + 2^-25 + 2^-25 + 2^-25 + 2^-25` is 1, since each small term is cut first.
//!
//! All of it is done in `f64`, which vectorises and takes care of infinities and NaNs:
//!
//! - Every product is exact in an `f64`, with its scales, and is far from overflow and underflow.
//! - A term that was cut is a whole number of units below 2^47, so their sum is exact in any order.
//! - An exponent is held as a *weight*: the power of two itself, or 0 for a term that is zero.

use ptx_table::Target;
use ptx_table::tensor_core::{BlockAdder, Factors, Multiplier, Summation};

use super::{Element, Matrix};
use crate::numeric::{Format, Rounding, power_of_two, vectorized};
use crate::prelude::*;

/// The columns of D that are summed together. N is always a multiple of it.
const COLUMNS: usize = 8;
type Columns = [f64; COLUMNS];
/// Every block has a multiple of so many products.
const UNROLLED: usize = 4;

/// A floating-point multiply, on no architecture in particular.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorCore {
    pub(super) multiplier: Multiplier,
    pub(super) a: Element,
    pub(super) b: Element,
    pub(super) accumulator: Element,
    /// The type of the block scales, if there are any.
    pub(super) scale: Option<Element>,
}

/// The greatest power of two at or below `value`, from `least` up to one past the range of an `f32`.
/// An infinity or a NaN has that last one. It is of no account, as the sum is then not finite.
#[inline(always)]
fn power_below(value: f64, least: f64) -> f64 {
    let power = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    lesser(greater(power, least), power_of_two(128))
}

/// The same, but 0 for zero, which has no exponent.
#[inline(always)]
fn weight(value: f64, least: f64) -> f64 {
    // A test for zero would not vectorise. This bound is above the power for any other value.
    lesser(power_below(value, least), value.abs() * power_of_two(200))
}

/// `f64::max`, without the cost of its rules for NaNs.
#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// `f64::min`, but `a` if `b` is a NaN.
#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

/// The reciprocal of a power of two.
#[inline(always)]
fn inverse(power: f64) -> f64 {
    f64::from_bits((2 * 1f64.to_bits()).wrapping_sub(power.to_bits()))
}

/// Some elements of a row of A with their scales applied, in the order in which they are added, and
/// the elements of B that each multiplies.
#[derive(Clone, Copy)]
struct Terms<'a> {
    values: &'a [f64],
    weights: &'a [f64],
    right: &'a [Right],
}

impl Terms<'_> {
    #[inline(always)]
    fn chunks(self, length: usize) -> impl Iterator<Item = Self> {
        let parts = self
            .values
            .chunks(length)
            .zip(self.weights.chunks(length))
            .zip(self.right.chunks(length));
        parts.map(|((values, weights), right)| Self { values, weights, right })
    }
}

/// Neighbouring elements of a row of B, with their scales applied.
#[derive(Clone, Copy, Default)]
struct Right {
    values: Columns,
    weights: Columns,
}

/// How the elements of a matrix are weighed.
#[derive(Clone, Copy)]
struct Weigher {
    /// The weight of a subnormal element; `None` if elements have only the weight of their scale.
    least: Option<f64>,
    /// The weight of a subnormal scale.
    least_scale: f64,
}

impl Weigher {
    /// The weight of an element under its scale.
    #[inline(always)]
    fn weigh(self, value: f64, scale: f64) -> f64 {
        let own = match self.least {
            Some(least) => weight(value, least),
            None => 1.0,
        };
        own * weight(scale, self.least_scale)
    }
}

impl TensorCore {
    fn summation(&self, gpu: Target) -> Summation {
        let factors = match self.a.bits {
            32 => Factors::Tf32,
            16 => Factors::Half,
            8 => Factors::Byte,
            _ => Factors::Nibble,
        };
        let accumulator = if self.accumulator.bits == 16 { Modifier::F16 } else { Modifier::F32 };
        Summation::of(gpu, self.multiplier, factors, accumulator)
    }

    fn format(&self) -> Format {
        if self.accumulator.bits == 16 { Format::F16 } else { Format::F32 }
    }

    fn weigher(&self, element: Element, summation: Summation) -> Weigher {
        let least = match summation {
            Summation::Blocks(adder) if adder.products_per_term > 1 => None,
            Summation::Blocks(_) | Summation::Scalar(_) => Some(element.least_normal()),
            Summation::Widened(_) => Some(Format::F16.least_normal()),
        };
        Weigher { least, least_scale: self.scale.map_or(1.0, Element::least_normal) }
    }

    /// Adds the product of `a` and the transpose of `b` to `sums`, which is row-major.
    pub(super) fn accumulate(&self, gpu: Target, sums: &mut [f64], a: &Matrix, b: &Matrix) {
        let summation = self.summation(gpu);
        let format = self.format();
        let left = vectorized(
            #[inline(always)]
            || Left::new(a, self.weigher(self.a, summation), summation),
        );
        let mut right = vec![Right::default(); b.columns];
        for first in (0..b.rows).step_by(COLUMNS) {
            vectorized(
                #[inline(always)]
                || fill_right_factors(&mut right, b, first, self.weigher(self.b, summation)),
            );
            let strip =
                Strip { sums: &mut sums[first..], pitch: b.rows, left: &left, right: &right };
            match summation {
                // The usual case has a loop of its own, whose constants stay in the host's registers.
                Summation::Blocks(adder @ BlockAdder { products_per_term: 1, .. }) => strip.add(
                    adder.products,
                    #[inline(always)]
                    move |c, terms| {
                        add_block(BlockAdder { products_per_term: 1, ..adder }, format, c, terms)
                    },
                ),
                Summation::Blocks(_) | Summation::Widened(_) | Summation::Scalar(_) => strip.add(
                    a.columns,
                    #[inline(always)]
                    move |c, terms| add_row(summation, format, c, terms),
                ),
            }
        }
    }
}

/// Some columns of D, in all of its rows, and what is added to them.
struct Strip<'a> {
    /// D from the first of those columns on.
    sums: &'a mut [f64],
    /// The length of a row of D.
    pitch: usize,
    left: &'a Left,
    right: &'a [Right],
}

impl Strip<'_> {
    /// Has `add` take in the terms of each row, `step` at a time.
    #[inline(always)]
    fn add(self, step: usize, add: impl Fn(Columns, Terms) -> Columns) {
        let Self { sums, pitch, left, right } = self;
        let Left { columns, values, weights, places_in_k } = left;
        let step = step.min(*columns);
        let mut picked = Vec::new();
        vectorized(
            #[inline(always)]
            move || {
                // A row's steps depend on each other, so the host overlaps those of different rows.
                for k in (0..*columns).step_by(step) {
                    let in_order = &right[k..][..step];
                    for row in 0..values.len() / columns {
                        let first = row * columns + k;
                        let right = match places_in_k.is_empty() {
                            true => in_order,
                            false => pick(&mut picked, right, &places_in_k[first..][..step]),
                        };
                        let terms = Terms {
                            values: &values[first..][..step],
                            weights: &weights[first..][..step],
                            right: &right[..step],
                        };
                        let sums = &mut sums[row * pitch..].as_chunks_mut().0[0];
                        *sums = add(*sums, terms);
                    }
                }
            },
        );
    }
}

/// Those of `right` that are at `places`, which are kept in `picked`.
#[inline(never)]
fn pick<'a>(picked: &'a mut Vec<Right>, right: &[Right], places: &[u8]) -> &'a [Right] {
    picked.clear();
    picked.extend(places.iter().map(|&k| right[usize::from(k)]));
    picked
}

/// The elements of A with their scales applied, each row in the order in which it is added.
struct Left {
    columns: usize,
    values: Vec<f64>,
    weights: Vec<f64>,
    /// The row of B that each multiplies. It is empty if that is always its own column.
    places_in_k: Vec<u8>,
}

impl Left {
    #[inline(always)]
    fn new(a: &Matrix, weigher: Weigher, summation: Summation) -> Self {
        let columns = a.columns;
        let (elements, scales) = a.scaled();
        let mut values = Vec::with_capacity(elements.len());
        let mut weights = Vec::with_capacity(elements.len());
        for (block, &scale) in elements.chunks_exact(elements.len() / scales.len()).zip(scales) {
            values.extend_from_slice(block);
            weights.extend_from_slice(block);
            let first = values.len() - block.len();
            for (value, weight) in values[first..].iter_mut().zip(&mut weights[first..]) {
                *weight = weigher.weigh(*value, scale);
                *value *= scale;
            }
        }
        let mut places_in_k = a.places_in_k.clone();
        if let Summation::Blocks(_) | Summation::Scalar(_) = summation {
            return Self { columns, values, weights, places_in_k };
        }
        if places_in_k.is_empty() {
            places_in_k = Vec::from_iter((0..columns).map(|k| k as u8)).repeat(a.rows);
        }
        Self {
            columns,
            values: alternate_pairs(&values, columns),
            weights: alternate_pairs(&weights, columns),
            places_in_k: alternate_pairs(&places_in_k, columns),
        }
    }
}

/// Each row of so many `columns`, with every other pair first, and then the rest.
fn alternate_pairs<T: Copy>(elements: &[T], columns: usize) -> Vec<T> {
    let pairs = elements.chunks_exact(columns).flat_map(|row| {
        let every_other = |first| row.chunks_exact(2).skip(first).step_by(2);
        every_other(0).chain(every_other(1))
    });
    pairs.flatten().copied().collect()
}

/// Sets `right` to the columns of B from `first` on. `b` holds them as its rows.
#[inline(always)]
fn fill_right_factors(right: &mut [Right], b: &Matrix, first: usize, weigher: Weigher) {
    let rows: [_; COLUMNS] = tabulate(|at| b.scaled_row(first + at));
    let length = b.columns / rows[0].1.len();
    for (block, right) in right.chunks_exact_mut(length).enumerate() {
        let scales = each(|at| rows[at].1[block]);
        for (k, right) in (block * length..).zip(right) {
            let values = each(|at| rows[at].0[k]);
            right.values = each(|at| values[at] * scales[at]);
            right.weights = each(|at| weigher.weigh(values[at], scales[at]));
        }
    }
}

/// `c` plus the products of a row of A with some columns of B.
#[inline(always)]
fn add_row(summation: Summation, format: Format, c: Columns, terms: Terms) -> Columns {
    let mut sums = c;
    match summation {
        Summation::Blocks(adder) => {
            for block in terms.chunks(adder.products) {
                sums = add_block(adder, format, sums, block);
            }
        }
        Summation::Widened(adder) => {
            let mut products = [0.0; COLUMNS];
            for block in terms.chunks(terms.values.len() / 2) {
                products = add_block(adder, format, products, block);
            }
            // An `f64` has over twice the precision of the format, so rounding twice is safe.
            for (sum, product) in sums.iter_mut().zip(products) {
                *sum = format.decode(format.encode(*sum + product, Rounding::NearestEven));
            }
        }
        Summation::Scalar(length) => {
            for (column, sum) in sums.iter_mut().enumerate() {
                for run in terms.chunks(length) {
                    let chain = run.values.iter().zip(run.right).fold(-0.0, |chain, (&a, b)| {
                        (a as f32).mul_add(b.values[column] as f32, chain)
                    });
                    *sum = (*sum as f32 + chain).into();
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn add_block(adder: BlockAdder, format: Format, c: Columns, terms: Terms) -> Columns {
    let least_normal = format.least_normal();
    let least = power_of_two(adder.least_exponent);
    let mut greatest = each(|at| greater(weight(c[at], least_normal), least));
    let (right, _) = terms.right.as_chunks::<UNROLLED>();
    for (weights, right) in terms.weights.as_chunks::<UNROLLED>().0.iter().zip(right) {
        for k in 0..UNROLLED {
            greatest = each(|at| greater(weights[k] * right[k].weights[at], greatest[at]));
        }
    }
    let unit = each(|at| greatest[at] * power_of_two(-adder.fraction_bits));
    let per_unit = each(|at| inverse(unit[at]));
    // It starts from a positive zero, so that a sum of zero is never negative.
    let mut units = each(|at| 0.0 + (c[at] * per_unit[at]).trunc());
    if adder.products_per_term == 1 {
        for (a, b) in terms.values.as_chunks::<UNROLLED>().0.iter().zip(right) {
            for k in 0..UNROLLED {
                units = each(|at| units[at] + (a[k] * b[k].values[at] * per_unit[at]).trunc());
            }
        }
    } else {
        for group in terms.chunks(adder.products_per_term) {
            let mut term = [0.0; COLUMNS];
            for (a, b) in group.values.iter().zip(group.right) {
                term = each(|at| term[at] + a * b.values[at]);
            }
            units = each(|at| units[at] + (term[at] * per_unit[at]).trunc());
        }
    }
    round(adder, format, each(|at| units[at] * unit[at]))
}

/// The results of a block whose exact sums these are. One that is too large is infinite, even
/// where results are cut toward zero.
#[inline(always)]
fn round(adder: BlockAdder, format: Format, sums: Columns) -> Columns {
    let least_normal = format.least_normal();
    let last_bit = power_of_two(-adder.result_bits);
    let unit = each(|at| power_below(sums[at], least_normal) * last_bit);
    let units = each(|at| sums[at] * inverse(unit[at]));
    let units = match adder.rounds_to_nearest {
        true => each(|at| units[at].round_ties_even()),
        false => each(|at| units[at].trunc()),
    };
    let too_large = 4.0 * inverse(least_normal);
    each(|at| {
        let result = units[at] * unit[at];
        if result.abs() >= too_large { f64::INFINITY.copysign(result) } else { result }
    })
}

/// `array::from_fn`, but sure to be inlined into the vectorised caller.
#[inline(always)]
fn each(value: impl Fn(usize) -> f64) -> Columns {
    let mut columns = [0.0; COLUMNS];
    for (at, column) in columns.iter_mut().enumerate() {
        *column = value(at);
    }
    columns
}
