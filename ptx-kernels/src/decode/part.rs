//! Attention to some of the keys, in a form that can be merged with that to the others.
//!
//! In memory a part is a head's sums, then its highest score and its total, then two unused floats
//! that keep the next one aligned. The warps of a block meet through shared memory, and the splits
//! of a sequence through global memory, in the same way.

use tir::prelude::*;
use tir::{Half, StateSpace};

/// The columns of a head that one thread merges.
pub(super) const COLUMNS: u32 = 4;

/// The size of a part in memory.
pub(super) fn floats(head_size: u32) -> u32 {
    head_size + COLUMNS
}

/// One thread's columns of a part.
#[derive(Clone, Copy)]
pub(super) struct Part {
    head_size: u32,
    column: Reg<u32>,
    /// The score, as a power of two, that the weights are relative to.
    highest: Reg<f32>,
    /// The sum of the weights.
    total: Reg<f32>,
    /// The sums of the weighted values.
    sums: [Reg<f32>; COLUMNS as usize],
}

impl Part {
    /// Merges `count` parts that lie back to back. It loads `batch` of them at a time, so that their
    /// latencies overlap.
    pub fn merge<S: StateSpace>(
        k: &Kernel,
        parts: Ptr<f32, S>,
        count: Reg<u32>,
        head_size: u32,
        batch: u32,
    ) -> Self {
        let column = k.thread_index() % (head_size / COLUMNS) * COLUMNS;
        // A finite start keeps parts that saw no key from giving NaN.
        let all = Self {
            head_size,
            column,
            highest: k.var(f32::MIN),
            total: k.var(0.0),
            sums: k.vars(0.0),
        };
        k.for_(range(0, count.div_ceil(batch)).unroll(Unroll::Never), |turn| {
            let load = |index: Reg<u32>| {
                // Past the end it takes the last part again, with no weight.
                let part = parts + index.min(count - 1) * floats(head_size);
                let [highest, total] = (part + head_size).load_vector();
                let highest = index.lt(count).select(highest, f32::NEG_INFINITY);
                Self { highest, total, sums: (part + column).load_vector(), ..all }
            };
            let loaded = Vec::from_iter((0..batch).map(|index| load(turn * batch + index)));
            let highest = loaded.iter().fold(all.highest, |most, part| most.max(part.highest));
            let factor = (all.highest - highest).exp2_approx();
            all.terms().for_each(|sum| sum.set(sum * factor));
            for part in loaded {
                let factor = (part.highest - highest).exp2_approx();
                for (sum, term) in all.terms().zip(part.terms()) {
                    sum.set(term.mul_add(factor, sum));
                }
            }
            all.highest.set(highest);
        });
        all
    }

    /// All that is proportional to the weights.
    fn terms(self) -> impl Iterator<Item = Reg<f32>> {
        self.sums.into_iter().chain([self.total])
    }

    pub fn store(&self, k: &Kernel, part: Ptr<f32>) {
        (part + self.column).store_vector(&self.sums);
        k.if_(self.column.eq(0), || {
            (part + self.head_size).store_vector(&[self.highest, self.total])
        });
    }

    /// Writes the result of attending to these keys alone.
    pub fn finish<T: Half>(&self, head: Ptr<T>) {
        let factor = self.total.eq(0.0).select(0.0, self.total.recip_approx());
        let [a, b, c, d] = self.sums.map(|sum| sum * factor);
        let pairs = [Reg::<T::Pair>::pack(a, b), Reg::pack(c, d)];
        (head + self.column).cast::<T::Pair>().store_vector(&pairs);
    }
}
