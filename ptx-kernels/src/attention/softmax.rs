//! The online softmax, which sees each row of scores a part at a time.
//!
//! A row has a *reference*, and the weight of a score is `2^(scale * score - reference)`. The
//! reference follows the highest scaled score so far, so that no weight overflows. When it rises,
//! all that was summed with the old weights is multiplied by a *factor* to match. Dividing by the
//! total of the weights at the end then cancels the reference, whatever it is.
//!
//! A reference starts at the lowest finite number and not at minus infinity. So a masked score
//! always has the weight 0, and a row that has seen no key needs no special case.
//!
//! A reference is a rounded product, but an exponent is one fused operation. So the highest score's
//! exponent is that rounding's error, not 0. It is at most 1 while scaled scores are below 2^24.

use std::collections::BTreeSet;
use std::f32::consts::LOG2_E;

use tir::library::{Fragment, Layout};
use tir::prelude::*;

use super::exponential::Pair;

/// How far a lazy reference may stay below the highest score. Weights up to 2^8 fit an `f16`.
const SLACK: f32 = 8.0;
/// The most elements that are combined one after another. Longer rows have several chains.
const CHAIN: usize = 32;
/// A paired softmax takes one in this many exponentials from a polynomial.
const POLYNOMIAL_EVERY: usize = 4;

/// The state of the rows that a thread has a share of.
pub(crate) struct Softmax<'k> {
    k: &'k Kernel,
    layout: Layout,
    /// In units of `log2`.
    scale: Reg<f32>,
    references: Vec<Reg<f32>>,
    /// The thread's own share of each total.
    totals: Vec<Reg<f32>>,
    is_lazy: bool,
    is_paired: bool,
}

impl<'k> Softmax<'k> {
    /// A softmax of scores that come in fragments of `layout`. `scale` must be positive.
    pub fn new(k: &'k Kernel, layout: Layout, scale: Reg<f32>) -> Self {
        let downs = (0..layout.slots()).map(|slot| layout.position(0, slot)[0]);
        let rows = BTreeSet::from_iter(downs).len();
        Self {
            k,
            layout,
            scale: scale * LOG2_E,
            references: k.var_vec(rows, f32::MIN),
            totals: k.var_vec(rows, 0.0),
            is_lazy: false,
            is_paired: false,
        }
    }

    /// Raises a reference only when it is far behind. Most factors are then exactly 1, and a warp
    /// need rescale its sums only if [any is not](Self::has_risen).
    pub fn lazy(self) -> Self {
        Self { is_lazy: true, ..self }
    }

    /// Computes the weights in [pairs](Pair), and some of them by a polynomial. It needs sm_100.
    pub fn paired(self) -> Self {
        Self { is_paired: true, ..self }
    }

    /// Turns `scores` into weights, in place, and gives each row's factor. A masked score is minus
    /// infinity. The whole warp must execute it.
    pub fn update(&self, scores: &Fragment<f32>) -> Vec<Reg<f32>> {
        let weigh = if self.is_paired { Self::weigh_pairs } else { Self::weigh_singly };
        let rows = scores.rows().into_iter().zip(&self.references).zip(&self.totals);
        let factors = rows.map(|((row, &reference), &total)| {
            let highest = self.layout.across_row(combine(&row, Reg::max), Reg::max) * self.scale;
            let raised = if self.is_lazy {
                highest.gt(reference + SLACK).select(highest, reference)
            } else {
                highest.max(reference)
            };
            let factor = (reference - raised).exp2_approx();
            reference.set(raised);
            total.set(total.mul_add(factor, weigh(self, &row, -raised)));
            factor
        });
        factors.collect()
    }

    /// Whether any of the warp's `factors` is not 1. The whole warp must execute it.
    pub fn has_risen(&self, factors: &[Reg<f32>]) -> Reg<bool> {
        let any = self.k.reg::<bool>();
        ptx!(self.k, vote.sync.any.pred any, combine(factors, Reg::min).ne(1.0), 0xffffffff);
        any
    }

    /// Turns a row's scores into weights, and gives their sum.
    fn weigh_singly(&self, row: &[Reg<f32>], shift: Reg<f32>) -> Reg<f32> {
        for score in row {
            score.set(score.mul_add(self.scale, shift).exp2_approx());
        }
        combine(row, |a, b| a + b)
    }

    /// As [`weigh_singly`](Self::weigh_singly), two at a time.
    fn weigh_pairs(&self, row: &[Reg<f32>], shift: Reg<f32>) -> Reg<f32> {
        let [scale, shift] = [self.scale, shift].map(|value| Pair::splat(self.k, value));
        let mut pairs = Vec::new();
        for (index, two) in row.chunks_exact(2).enumerate() {
            let exponents = Pair::new(self.k, [two[0], two[1]]).mul_add(scale, shift);
            let weights = if index % POLYNOMIAL_EVERY == POLYNOMIAL_EVERY - 1 {
                exponents.exp2_by_polynomial()
            } else {
                Pair::new(self.k, exponents.parts().map(|part| part.exp2_approx()))
            };
            two.iter().zip(weights.parts()).for_each(|(score, weight)| score.set(weight));
            pairs.push(weights);
        }
        let [even, odd] = combine(&pairs, Pair::add).parts();
        even + odd
    }

    /// Each row's reference and the total of its weights, by which it can be merged with the same row
    /// of other keys. The whole warp must execute it.
    pub fn summaries(&self) -> Vec<[Reg<f32>; 2]> {
        let rows = self.references.iter().zip(&self.totals);
        rows.map(|(&reference, &own)| [reference, self.layout.across_row(own, |a, b| a + b)])
            .collect()
    }

    /// What makes the weights of each row add up to 1, or 0 for a row that has seen no key. The
    /// whole warp must execute it.
    pub fn normalizers(&self) -> Vec<Reg<f32>> {
        let totals = self.totals.iter().map(|&own| self.layout.across_row(own, |a, b| a + b));
        totals.map(|total| total.eq(0.0).select(0.0, total.recip_approx())).collect()
    }
}

/// Multiplies each of the thread's rows by its factor.
pub(crate) fn rescale(sums: &Fragment<f32>, factors: &[Reg<f32>]) {
    for (row, &factor) in sums.rows().into_iter().zip(factors) {
        row.into_iter().for_each(|sum| sum.set(sum * factor));
    }
}

/// Combines values in chains that can run side by side.
fn combine<V: Copy>(values: &[V], operation: impl Fn(V, V) -> V) -> V {
    let chain = |values: &[V]| values[1..].iter().copied().fold(values[0], &operation);
    chain(&Vec::from_iter(values.chunks(CHAIN).map(chain)))
}
