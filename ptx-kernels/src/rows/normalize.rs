//! RMS norm, layer norm and softmax, which have the same four steps.
//!
//! | | Center | A value is shifted to | Spread | Scale |
//! |---|---|---|---|---|
//! | RMS norm | none | `x` | the sum of squares | `1 / sqrt(spread / n + ε)` |
//! | layer norm | the mean | `x - center` | the sum of squares | the same |
//! | softmax | the maximum | `exp(x - center)` | the sum | `1 / spread` |
//!
//! The spread is always taken about the center, so a large mean cancels nothing and no power
//! overflows. In a split row each segment has a center of its own, and merging moves its spread to
//! the center of the row.

use tir::prelude::*;

use super::share::{Order, Piece, Segments, Share, Values};
use super::{Element, Variant};

/// What a [`Variant`] does to each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// As [`Kernels::rms_norm`](crate::Kernels::rms_norm).
    RmsNorm,
    /// As [`Kernels::layer_norm`](crate::Kernels::layer_norm).
    LayerNorm,
    /// As [`Kernels::softmax`](crate::Kernels::softmax).
    Softmax,
}

/// All that normalising needs to know of a row or a segment.
#[derive(Clone, Copy)]
struct Summary {
    center: Reg<f32>,
    spread: Reg<f32>,
}

fn add(a: Reg<f32>, b: Reg<f32>) -> Reg<f32> {
    a + b
}

fn max(a: Reg<f32>, b: Reg<f32>) -> Reg<f32> {
    a.max(b)
}

impl Operation {
    /// The name of its function: `rms_norm`, `layer_norm` or `softmax`.
    pub fn name(self) -> &'static str {
        match self {
            Self::RmsNorm => "rms_norm",
            Self::LayerNorm => "layer_norm",
            Self::Softmax => "softmax",
        }
    }

    fn shift(self, values: &Values, center: Reg<f32>) -> Values {
        let shift = |&value: &Reg<f32>| match self {
            Self::RmsNorm => value,
            Self::LayerNorm => value - center,
            Self::Softmax => (value - center).exp_approx(),
        };
        values.iter().map(|piece| piece.iter().map(shift).collect()).collect()
    }

    /// The summary of a segment, and its shifted values.
    fn summarize(self, k: &Kernel, share: &Share, values: &Values) -> (Summary, Values) {
        let center = match self {
            Self::RmsNorm => k.var(0.0),
            Self::LayerNorm => share.reduce(values, 0.0, |x| x, add) / share.length.cast::<f32>(),
            // A finite center keeps a segment that is all masked from giving NaN.
            Self::Softmax => share.reduce(values, f32::MIN, |x| x, max).max(f32::MIN),
        };
        let shifted = self.shift(values, center);
        let spread = match self {
            Self::RmsNorm | Self::LayerNorm => share.reduce(&shifted, 0.0, |x| x * x, add),
            Self::Softmax => share.reduce(&shifted, 0.0, |x| x, add),
        };
        (Summary { center, spread }, shifted)
    }

    /// The summary of a row, from those of its segments.
    fn merge(self, k: &Kernel, segments: Segments, share: &Share, summaries: Ptr<f32>) -> Summary {
        type Term<'a> = &'a dyn Fn(Summary, Reg<f32>) -> Reg<f32>;
        let summaries = summaries + share.row.mul_wide(segments.per_row) * 2;
        let reduce = |identity: f32, term: Term, combine: fn(Reg<f32>, Reg<f32>) -> Reg<f32>| {
            let own = k.var(identity);
            let places = range(share.team.rank(), segments.per_row).step(share.team.size());
            k.for_(places.unroll(Unroll::Never), |place| {
                let [center, spread] = (summaries + place * 2).load_vector();
                let length = segments.length(place).cast();
                own.set(combine(own, term(Summary { center, spread }, length)));
            });
            share.team.reduce(own, combine)
        };
        let center = match self {
            Self::RmsNorm => k.var(0.0),
            Self::LayerNorm => {
                let sum = reduce(0.0, &|part, length| part.center * length, add);
                sum / segments.columns.cast::<f32>()
            }
            Self::Softmax => reduce(f32::MIN, &|part, _| part.center, max),
        };
        let moved = |part: Summary, length: Reg<f32>| match self {
            Self::RmsNorm => part.spread,
            Self::LayerNorm => {
                let distance = part.center - center;
                (distance * distance).mul_add(length, part.spread)
            }
            Self::Softmax => part.spread * (part.center - center).exp_approx(),
        };
        Summary { center, spread: reduce(0.0, &moved, add) }
    }
}

impl Variant {
    /// The function that is [named](Operation::name) after `operation`.
    ///
    /// It takes `x` and `out`, and the `u32`s `rows`, `columns` and `stride`. A norm goes on with
    /// `epsilon` and `weight`, and a layer norm with `bias`. A split variant ends with `summaries`,
    /// which has room for two `f32`s for each segment of each row.
    pub fn module<T: Element>(self, operation: Operation) -> tir::Result<Module> {
        Module::build(operation.name(), |k| {
            if self.check::<T>(k) {
                self.write::<T>(k, operation);
            }
        })
    }

    fn write<T: Element>(self, k: &Kernel, operation: Operation) {
        let [x, out] = ["x", "out"].map(|name| k.param::<Ptr<T>>(name));
        let segments = Segments::declare(k, self);
        let is_norm = operation != Operation::Softmax;
        let epsilon = is_norm.then(|| k.param::<Reg<f32>>("epsilon"));
        let weight = is_norm.then(|| k.param::<Ptr<T>>("weight"));
        let bias = (operation == Operation::LayerNorm).then(|| k.param::<Ptr<T>>("bias"));
        let bytes = u64::from(self.vector) * size_of::<T>() as u64;
        let apart = x.addr() - out.addr();
        k.require((apart % bytes).eq(0), "`x` and `out` start a whole number of vectors apart");
        if !self.is_ragged {
            let starts = weight.into_iter().chain(bias).fold(x.addr(), |all, it| all | it.addr());
            k.require((starts % bytes).eq(0), "the arrays are aligned to a vector");
        }

        let finish = |share: &Share, shifted: Values, spread: Reg<f32>| {
            let scale = match epsilon {
                Some(epsilon) => {
                    (spread.div_approx(segments.columns.cast::<f32>()) + epsilon).rsqrt_approx()
                }
                None => spread.recip_approx(),
            };
            let row = out + share.start;
            let load_factors = |piece: &Piece| {
                [weight, bias].map(|row| row.map(|row| piece.load_factors(k, row, !self.is_ragged)))
            };
            // No load moves above a store. So the factors are one piece ahead, which hides part of
            // their latency and takes few registers. Ragged ones take one for each element, and wait.
            let mut upcoming = share.pieces.iter().map(load_factors);
            let mut early = None;
            for (piece, values) in share.pieces.iter().zip(shifted) {
                let [weights, biases] =
                    early.take().or_else(|| upcoming.next()).unwrap_or_default();
                let result = |(at, value): (usize, Reg<f32>)| match (&weights, &biases) {
                    (Some(weights), Some(biases)) => {
                        (value * scale).mul_add(weights[at], biases[at])
                    }
                    (Some(weights), None) => value * scale * weights[at],
                    (None, _) => value * scale,
                };
                let results = Vec::from_iter(values.into_iter().enumerate().map(result));
                let words = T::narrow(&results);
                if !self.is_ragged {
                    early = upcoming.next();
                }
                piece.store(k, row, &words);
            }
        };

        if !self.is_split {
            return segments.launch(k, x, Order::Forward, |share| {
                let (summary, shifted) = operation.summarize(k, share, &share.load(k, x));
                finish(share, shifted, summary.spread);
            });
        }
        let summaries = k.param::<Ptr<f32>>("summaries");
        k.require((summaries.addr() % 8).eq(0), "`summaries` is aligned to 8 bytes");
        segments.launch(k, x, Order::Forward, |share| {
            let (Summary { center, spread }, _) = operation.summarize(k, share, &share.load(k, x));
            let own = summaries + share.index * 2;
            k.if_(share.team.rank().eq(0), || own.store_vector(&[center, spread]));
        });
        segments.launch(k, x, Order::Backward, |share| {
            let values = share.load(k, x);
            let Summary { center, spread } = operation.merge(k, segments, share, summaries);
            finish(share, operation.shift(&values, center), spread);
        });
    }
}
